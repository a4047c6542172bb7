//! The checker. Every layout passes through it on its way out, so it stays short and plain.
//!
//! It only calls each rule's own check, which lies with the rule in `rules/`.

use crate::rules::{capacity, ceilings, eligibility, group, primary, quota, sharing, size, spread, survival};
use crate::{
    Cost, CouplingId, Form, Layout, NodeLoads, Objective, PartitionId, Problem, Replica, Tree, Values, Violation,
};

/// What the checker finds in a layout.
#[derive(Clone, Debug)]
pub struct Report {
    /// The rules that it breaks; none if it is legal.
    pub violations: Vec<Violation>,
    /// The soft rules that it breaks, which a legal layout may.
    pub soft: Vec<Violation>,
    /// The value of every objective.
    pub values: Values,
    /// The load on every node.
    pub loads: NodeLoads,
}

impl Report {
    /// Also holds the layout to a `budget` on its `move-cost`, if there is one.
    pub fn within(mut self, budget: Option<Cost>) -> Self {
        let (spent, breach) = (self.values[Objective::MoveCost], Violation::above_ceiling(Objective::MoveCost));
        self.violations.extend(budget.filter(|budget| spent > budget.0).map(|budget| breach.amounts(spent, budget.0)));
        self
    }
}

/// Judges `layout` by every rule of `problem`.
///
/// # Panics
/// If the layout belongs to another problem: it must have one placement for each partition, on known nodes.
pub fn check(problem: &Problem, layout: &Layout) -> Report {
    assert_eq!(layout.placements.len(), problem.partitions.len(), "the layout belongs to another problem");
    let loads = NodeLoads::new(problem, layout);
    let violations = find_violations(problem, layout, &loads);
    let add_up = |problem: &Problem, violations: &[Violation]| {
        violations.iter().map(|violation| violation.points(problem, layout)).fold(0, u64::saturating_add)
    };
    let breach = match problem.leniency.measured() {
        Some(stricter) => add_up(stricter, &find_violations(stricter, layout, &loads)),
        None => add_up(problem, &violations),
    };
    let (soft, mut violations) =
        violations.into_iter().partition(|violation| problem.leniency.soft.contains(violation.rule));
    let values = Values::measure(problem, layout, &loads, breach.saturating_add(ceilings::points(problem, &loads)));
    ceilings::check(problem, &values, &loads, &mut violations);
    Report { violations, soft, values, loads }
}

/// The violations of hard and soft rules alike.
fn find_violations(problem: &Problem, layout: &Layout, loads: &NodeLoads) -> Vec<Violation> {
    let mut violations = Vec::new();
    for (id, placement) in problem.partition_ids().zip(&layout.placements) {
        judge_partition(problem, id, placement, |violation| violations.push(violation));
    }
    capacity::check(problem, loads, &mut violations);
    for (id, coupling) in (0..).map(CouplingId).zip(problem.couplings()) {
        match coupling.form() {
            Form::Group(members) => group::check(problem, members, layout, loads, &mut violations),
            Form::Affinity(pair) => violations.extend(pair.check(|id| &layout.placements[id])),
            Form::Sharing(_) => sharing::check(problem, id, layout, &mut violations),
            Form::Domains(_) | Form::Arrivals(_) => {
                problem.check_placements(id, |member| &layout.placements[member], &mut violations)
            }
        }
    }
    // Each partition's breaches stand together, ahead of those of nodes and groups.
    violations.sort_by_key(|violation| (violation.partition.is_none(), violation.partition));
    violations
}

/// Adds to `violations` each hard rule that `replicas` break as the placement of partition `id`, taken alone.
pub fn check_partition(problem: &Problem, id: PartitionId, replicas: &[Replica], violations: &mut Vec<Violation>) {
    let is_hard = |violation: &Violation| !problem.leniency.soft.contains(violation.rule);
    judge_partition(problem, id, replicas, |violation| violations.extend(Some(violation).filter(is_hard)));
}

fn judge_partition(problem: &Problem, id: PartitionId, replicas: &[Replica], mut found: impl FnMut(Violation)) {
    let mut report = |violation: Violation| found(violation.partition(id));
    size::check(problem, id, replicas.len() as u64, &mut report);
    survival::check(problem, id, replicas, &mut report);
    eligibility::check(problem, id, replicas, &mut report);
    primary::check(problem, id, replicas, &mut report);
    quota::check(problem, id, replicas, &mut report);
    for tree in Tree::BOTH {
        spread::check(problem, id, tree, replicas, &mut report);
    }
}
