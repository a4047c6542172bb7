//! The checker. Every layout passes through it on its way out, so it stays short and plain.
//!
//! It only calls each rule's own check, which lies with the rule in `rules/`.

use crate::rules::{budget, capacity, eligibility, group, primary, sharing, size, spread, survival};
use crate::{
    Cost, CouplingId, Form, Layout, NodeLoads, Objective, PartitionId, Problem, Replica, Tree, Values, Violation,
};

/// What the checker finds in a layout.
#[derive(Clone, Debug)]
pub struct Report {
    /// The rules that it breaks; none if it is legal.
    pub violations: Vec<Violation>,
    /// The value of every objective.
    pub values: Values,
    /// The load on every node.
    pub loads: NodeLoads,
}

impl Report {
    /// Also holds the layout to rule `budget`, if there is one.
    pub fn within(mut self, budget: Option<Cost>) -> Self {
        self.violations.extend(budget.and_then(|budget| budget::check(self.values[Objective::MoveCost], budget)));
        self
    }
}

/// Judges `layout` by every rule of `problem`.
///
/// # Panics
/// If the layout belongs to another problem: it must have one placement for each partition, on known nodes.
pub fn check(problem: &Problem, layout: &Layout) -> Report {
    assert_eq!(layout.placements.len(), problem.partitions.len(), "the layout belongs to another problem");
    let (loads, mut violations) = (NodeLoads::new(problem, layout), Vec::new());
    for (partition, placement) in problem.partition_ids().zip(&layout.placements) {
        check_partition(problem, partition, placement, &mut violations);
    }
    capacity::check(problem, &loads, &mut violations);
    for (id, coupling) in (0..).map(CouplingId).zip(problem.couplings()) {
        match coupling.form() {
            Form::Group(members) => group::check(problem, members, layout, &loads, &mut violations),
            Form::Affinity(pair) => violations.extend(pair.check(|id| &layout.placements[id])),
            Form::Sharing(_) => sharing::check(problem, id, layout, &mut violations),
        }
    }
    // Each partition's breaches stand together, ahead of those of nodes and groups.
    violations.sort_by_key(|violation| (violation.partition.is_none(), violation.partition));
    Report { violations, values: Values::measure(problem, layout, &loads), loads }
}

/// Adds to `violations` each rule that `replicas` break as the placement of partition `id`, taken alone.
pub fn check_partition(problem: &Problem, id: PartitionId, replicas: &[Replica], violations: &mut Vec<Violation>) {
    let mut report = |violation: Violation| violations.push(violation.partition(id));
    size::check(problem, id, replicas.len() as u64, &mut report);
    survival::check(problem, id, replicas, &mut report);
    eligibility::check(problem, id, replicas, &mut report);
    primary::check(problem, id, replicas, &mut report);
    for tree in Tree::BOTH {
        spread::check(problem, id, tree, replicas, &mut report);
    }
}
