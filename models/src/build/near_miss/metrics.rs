//! Metrics whose load, limit or setting misses the metric that it was meant for.

use rustc_hash::{FxHashMap, FxHashSet};

use super::likeness::Spelling;
use super::{MOST_WARNINGS, suggestion};
use crate::build::metrics::{DEFAULT_METRICS, amounts_of, loads_of};
use crate::description::Amounts;
use crate::{Description, Finding, MetricId, Problem};

/// What bears on one metric.
#[derive(Clone, Copy, Default)]
struct Use {
    load: bool,
    capacity: bool,
    application_limit: bool,
}

/// What a metric lacks that another, with nearly its name, has. The gravest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lack {
    Limit,
    Load,
    /// It only has settings.
    Use,
    /// The names differ only in letter case or separators.
    Nothing,
}

impl Use {
    fn is_limited(self) -> bool {
        self.capacity || self.application_limit
    }

    fn lack_beside(self, other: Self) -> Lack {
        match (self.load, self.is_limited()) {
            (true, limited) if !self.capacity && (other.capacity || (other.is_limited() && !limited)) => Lack::Limit,
            (false, true) if other.load => Lack::Load,
            (false, false) if other.load || other.is_limited() => Lack::Use,
            _ => Lack::Nothing,
        }
    }
}

impl Problem {
    /// Each metric whose load has no limit, with a limited metric of nearly its name.
    pub fn misspelt_loads(&self) -> Vec<(MetricId, MetricId)> {
        let slips = slips(self, &uses(self)).into_iter();
        slips.filter(|&(lack, ..)| lack == Lack::Limit).map(|(_, metric, meant)| (metric, meant)).collect()
    }
}

pub(super) fn find(problem: &Problem) -> Vec<Finding> {
    let (description, uses) = (&*problem.description, uses(problem));
    let slips = slips(problem, &uses);
    let warn = |&(lack, metric, meant): &(Lack, MetricId, MetricId)| {
        let (name, meant) = (&problem.metrics[metric].name, &problem.metrics[meant].name);
        let finding = Finding::new(match lack {
            Lack::Limit => format!("no node has a capacity for `{name}`, so its load is unlimited"),
            Lack::Load => format!("no service has load on `{name}`, so its limit has no effect"),
            Lack::Use => format!("the metric `{name}` has neither load nor a capacity"),
            Lack::Nothing => format!("`{meant}` and `{name}` are two metrics, as their spellings differ"),
        });
        let help = if lack == Lack::Nothing { "spell them alike if they are one".into() } else { suggestion(meant) };
        locate(finding.help(help), description, name)
    };
    let mut findings: Vec<Finding> = slips.iter().take(MOST_WARNINGS).map(warn).collect();
    let named: FxHashSet<MetricId> = slips.iter().map(|&(_, metric, _)| metric).collect();
    findings.extend(idle_settings(description, &uses, &named));
    findings
}

fn uses(problem: &Problem) -> Vec<Use> {
    let mut uses = vec![Use::default(); problem.metrics.len()];
    problem.loaded_metrics().into_iter().for_each(|metric| uses[metric].load = true);
    for node in &problem.nodes {
        uses.iter_mut().zip(&node.capacities).for_each(|(own, capacity)| own.capacity |= capacity.is_some());
    }
    for limit in problem.groups.iter().flat_map(|group| &group.metrics) {
        uses[limit.metric].application_limit |= limit.node_capacity.or(limit.total_capacity).is_some();
    }
    uses
}

/// Each doubtful metric with the one that was probably meant. The limit on metrics keeps the pairs few.
fn slips(problem: &Problem, uses: &[Use]) -> Vec<(Lack, MetricId, MetricId)> {
    let name = |metric: MetricId| problem.metrics[metric].name.as_str();
    let spellings: Vec<Spelling> = problem.metric_ids().map(|metric| Spelling::of(name(metric))).collect();
    let mut found = Vec::new();
    for metric in problem.metric_ids().filter(|&metric| !DEFAULT_METRICS.contains(&name(metric))) {
        let slip = |other: MetricId| {
            let (own, its, lack) = (&spellings[metric], &spellings[other], uses[metric].lack_beside(uses[other]));
            let is_slip = match lack {
                Lack::Nothing => own.folds_like(its) && (other < metric || DEFAULT_METRICS.contains(&name(other))),
                _ => own.is_near(its) || own.differs_by_unit(its),
            };
            is_slip.then_some((lack, metric, other))
        };
        let slips = problem.metric_ids().filter(|&other| other != metric).filter_map(slip);
        found.extend(slips.min_by_key(|&(lack, _, other)| (lack, !spellings[metric].folds_like(&spellings[other]))));
    }
    found.sort_unstable();
    let mut pairs = FxHashSet::default();
    found.retain(|&(_, metric, meant)| pairs.insert((metric.min(meant), metric.max(meant))));
    // Whoever writes both names side by side means two metrics.
    let apart = written_together(&problem.description, found.iter().map(|&(_, one, other)| (name(one), name(other))));
    found.retain(|&(_, one, other)| spellings[one].folds_like(&spellings[other]) || !apart.contains(name(one)));
    found
}

/// The first names of those `pairs` that some load or list of capacities has both of.
fn written_together<'a>(
    description: &Description,
    pairs: impl Iterator<Item = (&'a str, &'a str)>,
) -> FxHashSet<&'a str> {
    let (mut open, mut together) = (FxHashMap::from_iter(pairs), FxHashSet::default());
    for map in amounts_of(description) {
        if open.is_empty() {
            break;
        }
        for (name, _) in &map.0 {
            if open.get(name.as_str()).is_some_and(|other| map.get(other).is_some()) {
                together.extend(open.remove_entry(name.as_str()).map(|(name, _)| name));
            }
        }
    }
    together
}

/// Entries of `metrics` that change nothing, other than those of the metrics that are `named` already.
fn idle_settings(description: &Description, uses: &[Use], named: &FxHashSet<MetricId>) -> Vec<Finding> {
    let mentioned = std::cell::LazyCell::new(|| {
        let limits = description.applications.iter().flat_map(|application| &application.metrics);
        let names = amounts_of(description).flat_map(|map| &map.0).map(|(name, _)| name);
        names.chain(limits.map(|limit| &limit.name)).map(|name| name.as_str()).chain(DEFAULT_METRICS).collect()
    });
    // The metrics that have settings come first, in their written order.
    let settings = description.metrics.iter().zip(uses).enumerate();
    let settings = settings.filter(|&(index, (_, uses))| !uses.capacity && !named.contains(&MetricId::new(index)));
    let warnings = settings.filter_map(|(index, (setting, uses))| {
        let name = setting.name.as_str();
        let message = if !uses.load && !FxHashSet::contains(&mentioned, name) {
            format!("no load or capacity names the metric `{name}`, so its settings have no effect")
        } else if uses.load && setting.buffer.is_some_and(|buffer| buffer > 0.0) {
            format!("no node has a capacity for `{name}`, so its buffer has no effect")
        } else {
            return None;
        };
        Some(Finding::new(message).in_item("metrics", index))
    });
    warnings.take(MOST_WARNINGS).collect()
}

/// Puts `finding` where the metric `name` first has a load, or else a limit or a setting.
fn locate(finding: Finding, description: &Description, name: &str) -> Finding {
    let Description { services, packages, node_types, nodes, applications, metrics, .. } = description;
    let has = |map: &Amounts| map.get(name).is_some();
    if let Some(index) = services.iter().position(|service| loads_of(service).any(has)) {
        let own = [("load", &services[index].load), ("primaryLoad", &services[index].primary_load)];
        return match own.into_iter().find(|(_, load)| load.as_ref().is_some_and(has)) {
            Some((key, _)) => finding.under(name).under(key),
            None => finding.under("partitions"),
        }
        .in_item("services", index);
    }
    let places = [
        ("packages", "load", packages.iter().position(|package| has(&package.load))),
        ("nodeTypes", "capacities", node_types.iter().position(|kind| has(&kind.capacities))),
        ("nodes", "capacities", nodes.iter().position(|node| has(&node.capacities))),
        ("applications", "metrics", applications.iter().position(|own| own.metrics.iter().any(|m| &*m.name == name))),
        ("metrics", "name", metrics.iter().position(|metric| &*metric.name == name)),
    ];
    match places.into_iter().find_map(|(list, key, index)| Some((list, key, index?))) {
        Some((list, key, index)) => finding.under(key).in_item(list, index),
        None => finding,
    }
}
