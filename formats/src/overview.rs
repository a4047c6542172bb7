//! The lines with which every summary opens.

use quorate_models::{NodeState, Problem};

use crate::outage::{describe_missing_seeds, describe_outage};
use crate::text::{Page, counted};

/// Lost quorums and seed nodes, if there are any, and one line with the problem's size.
pub fn summarize_problem(problem: &Problem) -> String {
    let mut page = Page::default();
    describe_outage(problem).iter().for_each(|sentence| page.line(sentence));
    if !page.0.is_empty() {
        page.line("");
    }
    page.line(&describe_size(problem));
    describe_missing_seeds(problem).iter().for_each(|sentence| page.line(sentence));
    page.0
}

/// Such as `9 nodes (1 down), 5 services, 6 partitions, 21 replicas running`.
pub fn describe_size(problem: &Problem) -> String {
    let states = [(NodeState::Down, "down"), (NodeState::Draining, "draining"), (NodeState::Paused, "paused")];
    let unusual = states.into_iter().filter_map(|(state, name)| {
        let count = problem.nodes.iter().filter(|node| node.state == state).count();
        (count > 0).then(|| format!("{count} {name}"))
    });
    let unusual = unusual.collect::<Vec<_>>().join(", ");
    format!(
        "{}{}, {}, {}, {} running",
        counted(problem.nodes.len(), "node"),
        if unusual.is_empty() { unusual } else { format!(" ({unusual})") },
        counted(problem.services.len(), "service"),
        counted(problem.partitions.len(), "partition"),
        counted(problem.partitions.iter().map(|partition| partition.running.len()).sum(), "replica"),
    )
}
