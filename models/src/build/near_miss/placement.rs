//! Constraints, domain policies and required tags that do not select the nodes that they seem to.

use std::cell::{LazyCell, RefCell};
use std::collections::BTreeMap;

use quorate_grammar::{Comparison, Constraint, Identity, Operator, Pass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::likeness::{Spelling, fold};
use super::{MOST_WARNINGS, suggestion};
use crate::build::properties::PropertyIndex;
use crate::description::{PolicyKind, Service};
use crate::{Description, Finding, Name, NodeSet, closest, trim_name};

/// The most distinct expressions that are read again for warnings.
const MOST_EXPRESSIONS: usize = 5_000;
/// The work of one inspector over all questions, in nodes looked at, and what it takes to compare one value.
const EFFORT: usize = 2_000_000;
const EFFORT_PER_VALUE: usize = 4;
const MOST_SHOWN: usize = 5;

/// Something about a comparison or a tag that may surprise.
#[derive(Clone, Debug)]
pub struct Remark {
    /// What it is.
    pub message: String,
    /// The likely fix.
    pub help: Option<String>,
    /// Whether it looks like a mistake even where the service can be placed.
    is_slip: bool,
}

impl Remark {
    fn slip(message: String, meant: Option<&str>) -> Self {
        Self { message, help: meant.map(suggestion), is_slip: true }
    }
}

pub(super) fn find(description: &Description) -> Vec<Finding> {
    let inspector = LazyCell::new(|| RefCell::new(Inspector::new(description)));
    let (mut rules, mut tags, mut said) = (FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
    let (mut findings, mut selectors) = (Vec::new(), FxHashSet::default());
    // The slips in an expression that only selects nodes, which belongs to `owner`.
    let mut slips_in = |text: &str, owner: &dyn Fn() -> String| {
        let is_new = !text.is_empty() && selectors.len() < MOST_EXPRESSIONS && selectors.insert(text.to_owned());
        let remarks = (is_new && !description.nodes.is_empty()).then(|| inspector.borrow_mut().expression(text));
        let say = |Remark { message, help, .. }| Finding { help, ..Finding::new(format!("{}: {message}", owner())) };
        Vec::from_iter(remarks.into_iter().flatten().filter(|one| one.is_slip).map(|one| say(one).under("constraint")))
    };
    let of_cluster = slips_in(&description.settings.constraint, &|| "the cluster's constraint".into());
    findings.extend(of_cluster.into_iter().map(|finding| finding.under("settings")));
    for (index, service) in description.services.iter().enumerate().filter(|_| !description.nodes.is_empty()) {
        let mut found = Vec::new();
        let has_rule = !(service.constraint.is_empty() && service.policies.is_empty());
        if has_rule && rules.len() < MOST_EXPRESSIONS && rules.insert((&service.constraint, &service.policies)) {
            let remarks = inspector.borrow_mut().compare(&service.expression()).into_iter();
            let remarks = remarks.filter(|(_, remark)| remark.is_slip && said.insert(remark.message.clone()));
            found.extend(remarks.map(|(comparison, remark)| place(service, &comparison, remark)));
        }
        for (position, quota) in service.quotas.iter().enumerate() {
            let slips = slips_in(&quota.constraint, &|| format!("a quota of `{}`", service.name));
            found.extend(slips.into_iter().map(|finding| finding.in_item("quotas", position)));
        }
        let lists = [&service.tags_required_to_place, &service.tags_required_to_run];
        for (key, list) in ["tagsRequiredToPlace", "tagsRequiredToRun"].into_iter().zip(lists) {
            for (position, tag) in list.iter().enumerate().filter(|&(_, tag)| tags.insert(tag)) {
                let Some(Remark { message, help, .. }) = inspector.borrow_mut().tag(tag) else { continue };
                found.push(Finding { help, ..Finding::new(message) }.in_item(key, position));
            }
        }
        findings.extend(found.into_iter().map(|finding| finding.in_item("services", index)));
        if findings.len() >= MOST_WARNINGS {
            break;
        }
    }
    findings
}

/// Puts `remark` at the policy that `comparison` stands for, or else at the constraint.
fn place(service: &Service, comparison: &Comparison, remark: Remark) -> Finding {
    let (kind, noun) = match comparison.operator {
        Operator::NotPrefix => (PolicyKind::InvalidDomain, "invalid domain"),
        Operator::PrimaryPrefix => (PolicyKind::PreferredPrimaryDomain, "preferred primary domain"),
        _ => (PolicyKind::RequiredDomain, "required domain"),
    };
    let domain = Some(comparison.constant.as_str()).filter(|_| comparison.property == "FaultDomain");
    let policy = service.policies.iter().position(|own| own.kind == kind && own.domain.as_deref() == domain);
    let say = |part: &str| Finding {
        help: remark.help.clone(),
        ..Finding::new(format!("{part} of `{}`: {}", service.name, remark.message))
    };
    match policy {
        Some(index) => say(&format!("the {noun}")).under("domain").in_item("policies", index),
        None => say("the constraint").under("constraint"),
    }
}

/// Holds services' expressions and tags against the nodes of one cluster.
pub struct Inspector<'a> {
    description: &'a Description,
    index: PropertyIndex<'a>,
    /// The name of each property that some node has, in order.
    properties: Vec<&'a str>,
    censuses: FxHashMap<String, Option<Census<'a>>>,
    mismatches: FxHashMap<Comparison, Option<Remark>>,
    tags: Option<Census<'a>>,
    effort: usize,
}

/// The values of one property, or the tags.
struct Census<'a> {
    /// How many nodes have each.
    counts: BTreeMap<&'a str, usize>,
    folded: FxHashMap<String, Vec<&'a str>>,
    identities: FxHashSet<Identity<'a>>,
    /// The nodes that have none.
    lacking: NodeSet,
}

impl<'a> Census<'a> {
    fn new(counts: BTreeMap<&'a str, usize>, lacking: NodeSet) -> Self {
        let mut folded = FxHashMap::<_, Vec<_>>::default();
        counts.keys().for_each(|&value| folded.entry(fold(value)).or_default().push(value));
        Self { identities: counts.keys().map(|value| Identity::of(value)).collect(), counts, folded, lacking }
    }

    /// Every value, or none once `effort` is used up.
    fn scan(&self, effort: &mut usize) -> Option<impl Iterator<Item = &'a str> + Clone + use<'a, '_>> {
        *effort = effort.checked_sub(EFFORT_PER_VALUE * self.counts.len())?;
        Some(self.counts.keys().copied())
    }

    /// A value that is `wanted` but for letter case or separators.
    fn twin(&self, wanted: &str) -> Option<&'a str> {
        // Beside a value that is spelt right, `n-1` and `n1` are rather two names.
        let is_known = self.identities.contains(&Identity::of(wanted));
        let is_number = |text: &str| text.parse::<f64>().is_ok();
        let is_twin = |value: &&str| {
            Identity::of(value) != Identity::of(wanted)
                && !(is_number(value) && is_number(wanted))
                && (!is_known || trim_name(value).to_lowercase() == trim_name(wanted).to_lowercase())
        };
        self.folded.get(&fold(wanted))?.iter().copied().find(is_twin)
    }

    fn holders(&self, value: &str) -> String {
        nodes_have(self.counts[value])
    }

    fn list(&self) -> String {
        let shown: Vec<_> = self.counts.keys().take(MOST_SHOWN).map(|value| format!("`{value}`")).collect();
        let more = self.counts.len() - shown.len();
        shown.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
    }
}

impl<'a> Inspector<'a> {
    /// An inspector of the nodes of `description`.
    pub fn new(description: &'a Description) -> Self {
        let mut properties: Vec<_> = description.property_names().collect();
        properties.sort_unstable();
        properties.dedup();
        let (index, (censuses, mismatches)) = (PropertyIndex::new(description), Default::default());
        Self { description, index, properties, censuses, mismatches, tags: None, effort: EFFORT }
    }

    /// What may surprise in a placement expression.
    pub fn expression(&mut self, text: &str) -> Vec<Remark> {
        self.compare(text).into_iter().map(|(_, remark)| remark).collect()
    }

    /// What may surprise about a required `tag`.
    pub fn tag(&mut self, tag: &Name) -> Option<Remark> {
        let census = self.tags.get_or_insert_with(|| {
            let mut counts = BTreeMap::new();
            let tags = self.description.nodes.iter().flat_map(|node| &node.tags);
            tags.for_each(|tag| *counts.entry(tag.as_str()).or_default() += 1);
            Census::new(counts, NodeSet::new())
        });
        if !census.counts.contains_key(tag.as_str()) {
            let meant = census.twin(tag).or_else(|| closest(tag, census.scan(&mut self.effort)?));
            return Some(Remark::slip(format!("no node has the tag `{tag}`"), meant));
        }
        // A slip on one node takes only that node away, so the tag with the slip is the rarer.
        let is_rare = |other: &&str| census.counts[other] < census.counts[tag.as_str()];
        let near = census.twin(tag).or_else(|| nearest(tag, census.scan(&mut self.effort)?.filter(is_rare)))?;
        Some(Remark::slip(format!("{} the tag `{near}`, {}", census.holders(near), is_not(near, tag)), None))
    }

    fn compare(&mut self, text: &str) -> Vec<(Comparison, Remark)> {
        let Ok(constraint) = Constraint::parse(text) else { return Vec::new() };
        let comparisons = constraint.comparisons().iter().filter(|one| one.operator != Operator::Directive);
        let mut remarks = Vec::new();
        let (mut seen, mut lost) = (FxHashSet::default(), None);
        for comparison in comparisons {
            if !self.count(&comparison.property) {
                continue;
            }
            if seen.insert(&comparison.property) {
                remarks.extend(self.absence(&constraint, comparison, &mut lost).map(|one| (comparison.clone(), one)));
            }
            if !self.mismatches.contains_key(comparison) {
                let remark = self.mismatch(comparison);
                self.mismatches.insert(comparison.clone(), remark);
            }
            remarks.extend(self.mismatches[comparison].clone().map(|remark| (comparison.clone(), remark)));
            if remarks.len() >= MOST_WARNINGS {
                break;
            }
        }
        remarks
    }

    /// Takes the census of `property` unless the effort is used up, and returns whether it is taken.
    fn count(&mut self, property: &str) -> bool {
        if self.censuses.contains_key(property) {
            return true;
        }
        let is_known = self.properties.binary_search(&property).is_ok();
        let Some(left) = self.effort.checked_sub(usize::from(is_known) * self.description.nodes.len()) else {
            return false;
        };
        let census = is_known.then(|| {
            let (counts, present) = self.index.values(property);
            Census::new(counts, self.index.everything() ^ &present)
        });
        self.censuses.insert(property.into(), census);
        self.effort = left;
        true
    }

    /// A remark on the nodes that lack the property. `lost` keeps the nodes that fail only for lack of one.
    fn absence(&mut self, whole: &Constraint, comparison: &Comparison, lost: &mut Option<NodeSet>) -> Option<Remark> {
        let property = comparison.property.as_str();
        let effort = self.effort.checked_sub(self.properties.len());
        self.effort = effort.unwrap_or(0);
        let others = self.properties.iter().copied().filter(|&other| effort.is_some() && other != property);
        let Some(census) = &self.censuses[property] else {
            let remark = Remark::slip(format!("no node has the property `{property}`"), closest(property, others));
            let help = "only plain spaces part the words of an expression, and this name has another kind around it";
            return Some(if trim_name(property) == property {
                remark
            } else {
                Remark { help: Some(help.into()), ..remark }
            });
        };
        if let Some(near) = nearest(property, others) {
            // A name that stands beside the property on its nodes is another property, unless it fails to override it.
            let holders = self.index.values(near).1;
            self.effort = self.effort.saturating_sub(holders.len());
            if holders.is_subset(&census.lacking) || near.eq_ignore_ascii_case(property) {
                let holders = nodes_have(holders.count_ones(..));
                return Some(Remark::slip(
                    format!("{holders} the property `{near}`, {}", is_not(near, property)),
                    None,
                ));
            }
        }
        if census.lacking.is_clear() || !Pass::Ordinary.reads(comparison) {
            return None;
        }
        let lost = &*lost.get_or_insert_with(|| self.index.failed_by_absence(whole)) & &census.lacking;
        let first = &self.description.nodes[lost.minimum()?].name;
        let test = match comparison.operator {
            Operator::NotEqual | Operator::NotPrefix => "even a negative test",
            _ => "the node wherever it is in the expression",
        };
        let (count, such) = (lost.count_ones(..), if lost.count_ones(..) > 1 { "such as " } else { "" });
        let message =
            format!("{} no `{property}` ({such}{first}), and a missing property fails {test}", nodes_have(count));
        Some(Remark { message, help: Some(format!("give `{property}` a value on every node")), is_slip: true })
    }

    /// A remark on the values that the constant misses.
    fn mismatch(&mut self, comparison: &Comparison) -> Option<Remark> {
        use Operator::*;
        let Comparison { property, operator, constant } = comparison;
        let census = self.censuses[property].as_ref()?;
        let differs = |value: &str, wrong: &str| {
            Remark::slip(format!("{} `{property}` = `{value}`, {wrong}", census.holders(value)), None)
        };
        let unmatched = |relation: &str| {
            format!("`{constant}` {relation} no node's `{property}`; its values are {}", census.list())
        };
        if matches!(operator, Equal | NotEqual) {
            if let Some(twin) = census.twin(constant) {
                return Some(differs(twin, &is_not(twin, constant)));
            }
            let is_known = census.identities.contains(&Identity::of(constant));
            let values = (!is_known).then(|| census.scan(&mut self.effort))??;
            let near = nearest(constant, values.clone());
            let meant = near.or_else(|| closest(constant, values));
            // A value that no node has is common, as where a constraint lists node types or keeps off a node that left.
            let is_worth_saying = near.is_some() || *operator == Equal;
            return is_worth_saying
                .then(|| Remark { is_slip: near.is_some(), ..Remark::slip(unmatched("equals"), meant) });
        }
        let mut values = census.scan(&mut self.effort)?;
        if let Some(value) = values.clone().find(|value| comparison.test(value).is_none()) {
            return Some(differs(value, &format!("which this operator cannot compare with `{constant}`")));
        }
        if !matches!(operator, Prefix | NotPrefix | PrimaryPrefix | PrimaryNotPrefix) {
            let passes = values.any(|value| comparison.test(value) == Some(true));
            return (!passes).then(|| Remark { is_slip: false, ..Remark::slip(unmatched("as a bound admits"), None) });
        }
        let within = Comparison { operator: Prefix, ..comparison.clone() };
        let lowered = Comparison { constant: constant.to_lowercase(), ..within.clone() };
        let is_within = |value: &str| within.test(value) == Some(true);
        let differs_in_case = |value: &&str| !is_within(value) && lowered.test(&value.to_lowercase()) == Some(true);
        if let Some(value) = values.clone().find(differs_in_case) {
            return Some(differs(value, &format!("which is not within `{constant}`: letter case matters")));
        }
        let levels = constant.matches('/').count();
        let heads = values.clone().map(|value| value.match_indices('/').nth(levels).map_or(value, |at| &value[..at.0]));
        (!values.any(is_within)).then(|| Remark::slip(unmatched("matches"), nearest(constant, heads)))
    }
}

/// The first of `others` that is another spelling of `name`, or one letter from it.
fn nearest<'a>(name: &str, mut others: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let spelling = Spelling::of(name);
    let is_number = name.parse::<f64>().is_ok();
    others.find(|&other| !is_number && other != name && spelling.is_near(&Spelling::of(other)))
}

fn is_not(found: &str, wanted: &str) -> String {
    let reason = match found {
        _ if trim_name(found) == trim_name(wanted) => ": in a value, spaces count",
        _ if found.to_lowercase() == wanted.to_lowercase() => ": letter case matters",
        _ => "",
    };
    format!("which is not `{wanted}`{reason}")
}

fn nodes_have(count: usize) -> String {
    if count == 1 { "1 node has".into() } else { format!("{count} nodes have") }
}
