//! Lists and counts within a sentence.

use quorate_models::{NodeId, NodeSet, Problem, ServiceId, Tree};

/// The most names in a sentence.
const MOST_LISTED: usize = 6;

/// `a`, `a and b`, `a, b and 7 more`. Only as many of the `total` items are read as are shown.
pub(crate) fn list_some(items: impl IntoIterator<Item = impl ToString>, total: usize) -> String {
    let shown = if total > MOST_LISTED { MOST_LISTED - 1 } else { total };
    let mut names: Vec<String> = items.into_iter().take(shown).map(|item| item.to_string()).collect();
    names.extend((total > shown).then(|| format!("{} more", total - shown)));
    match names.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => "none".into(),
    }
}

pub(super) fn list_nodes(problem: &Problem, nodes: &NodeSet) -> String {
    list_some(nodes.ones().map(|node| &problem.nodes[node].name), nodes.count_ones(..))
}

pub(super) fn list_node_ids(problem: &Problem, nodes: &[NodeId]) -> String {
    list_some(nodes.iter().map(|&node| &problem.nodes[node].name), nodes.len())
}

pub(super) fn list_services(problem: &Problem, services: &[ServiceId]) -> String {
    list_some(services.iter().map(|&id| &problem.services[id].name), services.len())
}

/// The form that agrees with `count` subjects.
pub(super) fn agree<'a>(count: usize, one: &'a str, several: &'a str) -> &'a str {
    if count == 1 { one } else { several }
}

pub(super) fn domain_kind(tree: Tree) -> &'static str {
    if tree == Tree::Fault { "fault domain" } else { "upgrade domain" }
}
