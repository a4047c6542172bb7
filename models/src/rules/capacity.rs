//! Rule `capacity`: no node's load passes its total limit.

use crate::violation::Facts;
use crate::{NodeLoads, Problem, Rule, Violation};

/// A node's limits on one metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Capacity {
    /// The declared capacity.
    pub declared: u64,
    /// Load above this counts as `reserve`.
    pub normal: u64,
    /// Load above this is illegal; `None` with unlimited overbooking.
    pub total: Option<u64>,
}

impl Capacity {
    /// A limit of `room`, with no buffer below it and no overbooking above it.
    pub fn exactly(room: u64) -> Self {
        Self { declared: room, normal: room, total: Some(room) }
    }
}

/// Judges the load of every metric on every node.
pub(crate) fn check(problem: &Problem, loads: &NodeLoads, violations: &mut Vec<Violation>) {
    for node in problem.node_ids() {
        for (metric, &load) in problem.metric_ids().zip(loads.on(node)) {
            let total = problem.nodes[node].capacities[metric].and_then(|capacity| capacity.total);
            if let Some(total) = total.filter(|&total| load > total) {
                violations.push(Violation::new(Rule::Capacity).node(node).metric(metric).amounts(load, total));
            }
        }
    }
}

pub(super) fn describe(Facts { node, found, metric, limit, .. }: &Facts) -> String {
    format!("{node} carries {found} of {metric}; its limit is {limit}")
}
