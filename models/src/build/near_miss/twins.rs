//! Names of one kind that differ only in letter case, and domains and clusters that differ in little more.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::likeness::{Spelling, fold};
use super::{MOST_WARNINGS, suggestion};
use crate::description::{Node, fault_levels};
use crate::{Description, Finding, Name};

pub(super) fn find(description: &Description) -> Vec<Finding> {
    let Description { nodes, node_types, services, applications, packages, .. } = description;
    let listed = |list: &str, things: &str, names: &mut dyn Iterator<Item = &Name>| {
        let twins = twins(names.map(|name| name.as_str()).enumerate(), Caseless);
        twins.map(|twin| twin.warn(things).under("name").in_item(list, twin.position)).collect::<Vec<_>>()
    };
    let labelled = |key: &str, things: &str, label: fn(&Node) -> Option<&str>| {
        let labels = first_uses(nodes.iter().enumerate().filter_map(|(index, node)| Some((index, label(node)?))));
        twins(labels, fold).map(|twin| twin.warn(things).under(key).in_item("nodes", twin.position)).collect::<Vec<_>>()
    };
    [
        listed("nodes", "nodes", &mut nodes.iter().map(|node| &node.name)),
        listed("services", "services", &mut services.iter().map(|service| &service.name)),
        listed("applications", "applications", &mut applications.iter().map(|application| &application.name)),
        listed("packages", "packages", &mut packages.iter().map(|package| &package.name)),
        match node_types.is_empty() {
            true => labelled("type", "node types", |node| node.node_type.as_deref()),
            false => listed("nodeTypes", "node types", &mut node_types.iter().map(|kind| &kind.name)),
        },
        fault_domains(nodes),
        labelled("upgradeDomain", "upgrade domains", |node| node.upgrade_domain.as_deref()),
        clusters(description),
    ]
    .concat()
}

#[derive(Clone, Copy)]
struct Twin<'a> {
    first: &'a str,
    second: &'a str,
    /// That of `second`.
    position: usize,
}

impl Twin<'_> {
    fn warn(self, things: &str) -> Finding {
        let Self { first, second, .. } = self;
        let reason = if Caseless(first) == Caseless(second) { "letter case matters" } else { "their spellings differ" };
        Finding::new(format!("`{first}` and `{second}` are two {things}, as {reason}"))
            .help("spell them alike if they are one")
    }
}

/// Those of the distinct `names` that have the `key` of an earlier one.
fn twins<'a, K: Hash + Eq>(
    names: impl Iterator<Item = (usize, &'a str)>,
    key: impl Fn(&'a str) -> K,
) -> impl Iterator<Item = Twin<'a>> {
    let mut firsts = FxHashMap::with_capacity_and_hasher(names.size_hint().0, FxBuildHasher);
    let twin = move |(position, second)| {
        let first = *firsts.entry(key(second)).or_insert(second);
        (first != second).then_some(Twin { first, second, position })
    };
    names.filter_map(twin).take(MOST_WARNINGS)
}

fn first_uses<'a>(names: impl Iterator<Item = (usize, &'a str)>) -> impl Iterator<Item = (usize, &'a str)> {
    let mut seen = FxHashSet::default();
    names.filter(move |&(_, name)| seen.insert(name))
}

/// Only siblings are compared, so two data centres may each spell their racks in their own way.
fn fault_domains(nodes: &[Node]) -> Vec<Finding> {
    let (mut siblings, mut serials) = (FxHashMap::default(), 0..);
    let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
    for (position, node) in nodes.iter().enumerate() {
        let Some(path) = node.fault_domain.as_deref().filter(|&path| seen.insert((&node.cluster, path))) else {
            continue;
        };
        let mut parent = None;
        for (level, upto) in fault_levels(path) {
            let spellings: &mut Vec<(&str, &str, Option<usize>)> =
                siblings.entry((&node.cluster, parent, fold(level))).or_default();
            let known = spellings.iter().position(|&(spelling, ..)| spelling == level);
            if known.is_none() {
                found.extend(spellings.first().map(|&(_, first, _)| Twin { first, second: upto, position }));
                spellings.push((level, upto, serials.next()));
            }
            parent = spellings[known.unwrap_or(spellings.len() - 1)].2;
        }
        if found.len() >= MOST_WARNINGS {
            break;
        }
    }
    let warn = |twin: Twin| twin.warn("fault domains").under("faultDomain").in_item("nodes", twin.position);
    found.into_iter().map(warn).collect()
}

/// The nodes of a cluster that is not joined are emptied, so a slip in its id moves every replica there.
fn clusters(description: &Description) -> Vec<Finding> {
    const MOST_COMPARED: usize = 1_000;
    let joined = description.multi_cluster.joined();
    let spellings: Vec<_> = joined.iter().take(MOST_COMPARED).map(|id| (id, Spelling::of(id))).collect();
    let joined: FxHashSet<&str> = joined.iter().map(Name::as_str).collect();
    let ids = description.nodes.iter().enumerate().filter_map(|(index, node)| Some((index, node.cluster.as_deref()?)));
    let left_out = first_uses(ids).filter(|(_, id)| !joined.contains(id)).take(MOST_COMPARED);
    let warnings = left_out.filter_map(|(index, id)| {
        let own = Spelling::of(id);
        let (meant, _) = spellings.iter().find(|(_, other)| own.is_near(other))?;
        let finding = Finding::new(format!("the cluster `{id}` is not joined, so none of its nodes is eligible"));
        Some(finding.help(suggestion(meant)).under("cluster").in_item("nodes", index))
    });
    warnings.take(MOST_WARNINGS).collect()
}

/// Text that is compared and hashed in lower case, without a copy.
struct Caseless<'a>(&'a str);

impl PartialEq for Caseless<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(other.0)
    }
}

impl Eq for Caseless<'_> {}

impl Hash for Caseless<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.bytes().for_each(|byte| state.write_u8(byte.to_ascii_lowercase()));
    }
}
