//! A drain is asked for, so what it does to today's layout is told apart from what is broken.

use quorate_models::{Description, Layout, NodeState, Problem, Rule, Violation, check};
use rustc_hash::FxHashSet;

use crate::text::{agree, counted, list_nodes};

/// Parts today's `violations` into those that would be there without the drain, and those that it brings about.
///
/// The replicas on the draining nodes themselves are in neither.
pub fn split_off_drain(problem: &Problem, mut violations: Vec<Violation>) -> (Vec<Violation>, Vec<Violation>) {
    let draining = problem.nodes_where(|node| node.state == NodeState::Draining);
    violations
        .retain(|broken| broken.rule != Rule::Eligibility || broken.node.is_none_or(|node| !draining[node.index()]));
    if violations.is_empty() || draining.is_clear() {
        return (violations, Vec::new());
    }
    let mut description = Description::clone(&problem.description);
    draining.ones().for_each(|node| description.nodes[node].state = NodeState::Up);
    let Ok(earlier) = Problem::new(description) else { return (violations, Vec::new()) };
    let old: FxHashSet<_> =
        check(&earlier.hardened(), &Layout::today(&earlier)).violations.iter().map(Violation::subject).collect();
    violations.into_iter().partition(|broken| old.contains(&broken.subject()))
}

/// Such as `Draining: 25 replicas leave n8`; nothing if no replica is on a draining node.
pub fn describe_drain(problem: &Problem) -> Option<String> {
    let draining = problem.nodes_where(|node| node.state == NodeState::Draining);
    if draining.is_clear() {
        return None;
    }
    let running = problem.partitions.iter().flat_map(|partition| &partition.running);
    let count = running.filter(|running| draining[running.node.index()]).count();
    let (replicas, nodes) = (counted(count, "replica"), list_nodes(problem, &draining));
    (count > 0).then(|| format!("Draining: {replicas} {} to leave {nodes}", agree(count, "has", "have")))
}
