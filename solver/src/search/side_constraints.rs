//! The violation and the weight of each coupling. What a violation is, each [rule](crate::rules) says for itself.

use quorate_models::{CouplingId, PartitionId, Problem};

use super::index_set::IndexSet;
use crate::dense::slots::SlotView;
use crate::parameters::breakout::MOST_WEIGHT;
use crate::parameters::work;
use crate::rules::{self, Trackers};

#[derive(Clone)]
pub(crate) struct SideConstraints {
    pub(super) trackers: Trackers,
    /// By coupling, the least that a repairing move costs.
    repair_costs: Vec<f64>,
    /// By coupling, the violation when it was last measured.
    violations: Vec<f64>,
    /// By coupling, the penalty for one unit of violation.
    pub(super) weights: Vec<f64>,
    /// The couplings whose violation is not zero.
    pub(crate) violated: IndexSet,
    /// While a batch of changes is open, the partitions whose couplings have not been measured since they changed.
    pub(super) stale: Option<Vec<PartitionId>>,
    /// Scratch space, which is empty between calls.
    affected: Vec<CouplingId>,
}

impl SideConstraints {
    pub(super) fn new(problem: &Problem) -> Self {
        let couplings = problem.couplings();
        Self {
            trackers: Trackers::new(problem),
            repair_costs: couplings.iter().map(|coupling| rules::rule(coupling).repair_cost(problem) as f64).collect(),
            violations: vec![0.0; couplings.len()],
            weights: vec![1.0; couplings.len()],
            violated: IndexSet::new(couplings.len()),
            stale: None,
            affected: Vec::new(),
        }
    }

    /// Each coupling weighs `weight` more than it takes to pay for a repairing move.
    pub(super) fn reset_weights(&mut self, weight: f64, objective_weight: f64) {
        for (own, cost) in self.weights.iter_mut().zip(&self.repair_costs) {
            *own = weight + objective_weight * cost;
        }
    }

    pub(super) fn raise_weight(&mut self, id: CouplingId, factor: f64) {
        self.weights[id] = (self.weights[id] * factor).min(MOST_WEIGHT);
    }

    /// Measures again the couplings that changes to `partitions` have affected, and returns the change in penalty.
    pub(super) fn measure(&mut self, layout: SlotView, partitions: &[PartitionId], work: &mut u64) -> f64 {
        for &partition in partitions {
            self.trackers.list_affected(layout.problem, partition, &mut self.affected);
        }
        self.affected.sort_unstable();
        self.affected.dedup();
        *work += work::VIOLATION * self.affected.len() as u64;
        let mut change = 0.0;
        for id in self.affected.drain(..) {
            let violation = self.trackers.violation(layout, id);
            self.violated.set(id.index(), violation > 0.0);
            change += self.weights[id] * (violation - std::mem::replace(&mut self.violations[id], violation));
        }
        change
    }
}
