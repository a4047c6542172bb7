//! Lists and counts within a sentence.

use quorate_models::{NodeId, NodeSet, Objective, Problem, ServiceId};

/// The most names in a sentence.
const MOST_LISTED: usize = 6;

/// `a`, `a and b`, `a, b and 7 more`. Only as many of the `total` items are read as are shown.
pub fn list_some(items: impl IntoIterator<Item = impl ToString>, total: usize) -> String {
    let shown = if total > MOST_LISTED { MOST_LISTED - 1 } else { total };
    let mut names: Vec<String> = items.into_iter().take(shown).map(|item| item.to_string()).collect();
    names.extend((total > shown).then(|| format!("{} more", total - shown)));
    match names.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => "none".into(),
    }
}

/// The first few names of `nodes`.
pub fn list_nodes(problem: &Problem, nodes: &NodeSet) -> String {
    list_some(nodes.ones().map(|node| &problem.nodes[node].name), nodes.count_ones(..))
}

/// The first few names of `nodes`, in the order given.
pub fn list_node_ids(problem: &Problem, nodes: &[NodeId]) -> String {
    list_some(nodes.iter().map(|&node| &problem.nodes[node].name), nodes.len())
}

/// The first few names of `services`.
pub fn list_services(problem: &Problem, services: &[ServiceId]) -> String {
    list_some(services.iter().map(|&id| &problem.services[id].name), services.len())
}

/// The form that agrees with `count` subjects.
pub fn agree<'a>(count: usize, one: &'a str, several: &'a str) -> &'a str {
    if count == 1 { one } else { several }
}

/// Such as `a, b and 3 more`; nothing if there are no `names`.
pub fn name_some(names: impl ExactSizeIterator<Item = String>, most: usize) -> Option<String> {
    let more = names.len().saturating_sub(most);
    let shown = names.take(most).reduce(|all, one| format!("{all}, {one}"))?;
    Some(if more > 0 { format!("{shown} and {more} more") } else { shown })
}

/// Such as ` within 20 moves and 90% utilisation`, to end a sentence with; nothing if there are no `ceilings`.
pub fn within_ceilings(ceilings: impl Iterator<Item = (Objective, u64)>) -> String {
    let all = Vec::from_iter(ceilings.map(|(objective, ceiling)| objective.describe_ceiling(ceiling)));
    if all.is_empty() { String::new() } else { format!(" within {}", list_some(&all, all.len())) }
}

/// A [gap](quorate_models::Measured::gap) as a percentage. It is rounded up, so only a proof shows as `0%`.
pub fn format_gap(gap: f64) -> String {
    // The small term keeps the error of a double from adding a hundredth.
    if gap > 0.0 { format!("{:.2}%", (gap * 1e4 - 1e-9).ceil().max(1.0) / 100.0) } else { "0%".into() }
}
