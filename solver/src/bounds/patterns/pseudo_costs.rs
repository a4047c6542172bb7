//! Chooses the branching variable by pseudo-costs.
//!
//! A variable scores the product of what its two values are expected to add to the bound. At first that is guessed
//! from the replica's size and cost, and later from what the same variable gave elsewhere in the tree.

use std::mem::{Discriminant, discriminant};

use rustc_hash::FxHashMap;

use super::master::{Master, Pattern};
use super::relaxation::Relaxation;
use super::variable::{BranchingVariable, Fixing, Test};
use crate::dense::pattern::{Change, ReplicaDecision};
use crate::parameters::branch_and_price::{
    ARRIVAL_PRIORITY, INTEGRALITY_TOLERANCE, LEAST_DISTANCE, LEAST_GAIN, LEAST_PRIORITY, LIKELY_CHANGE, ROLE_PRIORITY,
};

/// One side of a split, with what is needed to learn its pseudo-cost afterwards.
#[derive(Clone, Copy)]
pub(super) struct Split {
    pub(super) fixing: Fixing,
    /// How far the fixing moves the variable from its fractional value.
    distance: f64,
    priority: f64,
    /// The relaxation's value in the parent branch.
    parent_value: f64,
}

impl Split {
    pub(super) fn opposite(self) -> Self {
        Self { fixing: Fixing { value: !self.fixing.value, ..self.fixing }, distance: 1.0 - self.distance, ..self }
    }
}

#[derive(Clone, Copy, Default)]
struct Mean {
    sum: f64,
    count: f64,
}

impl Mean {
    fn add(&mut self, value: f64) {
        *self = Self { sum: self.sum + value, count: self.count + 1.0 };
    }

    /// The mean, with `prior` counted as one more observation.
    fn with_prior(self, prior: f64) -> f64 {
        (self.sum + prior) / (self.count + 1.0)
    }
}

/// The gains in the relaxation's value that fixings have given, for each unit of distance.
#[derive(Default)]
pub(super) struct PseudoCosts {
    by_fixing: FxHashMap<Fixing, Mean>,
    /// The gains of all fixings with one test and value, divided by their priorities. They stand in for unseen ones.
    by_test: FxHashMap<(Discriminant<Test>, bool), Mean>,
}

impl PseudoCosts {
    /// Records that the relaxation's value became `value` after `split`.
    pub(super) fn learn(&mut self, split: Split, value: f64) {
        let gain = (value - split.parent_value).max(0.0) / split.distance.max(LEAST_DISTANCE);
        self.by_fixing.entry(split.fixing).or_default().add(gain);
        self.by_test.entry(test_and_value(split.fixing)).or_default().add(gain / split.priority);
    }

    fn expected_gain(&self, split: Split) -> f64 {
        let rate = self.by_test.get(&test_and_value(split.fixing)).copied().unwrap_or_default().with_prior(1.0);
        let own = self.by_fixing.get(&split.fixing).copied().unwrap_or_default();
        split.distance * own.with_prior(rate * split.priority)
    }

    /// The likelier side of the best fractional variable, or `None` if the master's solution is whole.
    pub(super) fn choose(&self, relaxation: &Relaxation, master: &Master, parent_value: f64) -> Option<Split> {
        let splits = master.pools.iter().enumerate().filter(|(_, pool)| pool.len() > 1).flat_map(|(block, pool)| {
            let weights = changed_weights(relaxation, block, pool).into_iter();
            weights.filter(|&(_, weight)| weight.min(1.0 - weight) > INTEGRALITY_TOLERANCE).map(|(variable, weight)| {
                let fixing = Fixing { variable, value: !variable.value(relaxation, &[]) };
                let priority = priority(relaxation, variable);
                let split = Split { fixing, distance: 1.0 - weight, priority, parent_value };
                if weight > LIKELY_CHANGE { split } else { split.opposite() }
            })
        });
        let gain = |split: Split| self.expected_gain(split) + LEAST_GAIN;
        let scored = splits.map(|split| (gain(split) * gain(split.opposite()), split));
        scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, split)| split)
    }
}

fn test_and_value(fixing: Fixing) -> (Discriminant<Test>, bool) {
    (discriminant(&fixing.variable.test), fixing.value)
}

/// For each variable of a block, the weight of the patterns in which its value differs from today's.
fn changed_weights(relaxation: &Relaxation, block: usize, pool: &[Pattern]) -> FxHashMap<BranchingVariable, f64> {
    let mut weights = FxHashMap::default();
    for pattern in pool.iter().filter(|pattern| pattern.weight > 0.0) {
        for &Change { partition, node, origin, decision, .. } in &pattern.changes {
            let today = origin.map(|origin| relaxation.today(partition, origin));
            let arrives = if let ReplicaDecision::Arrive(class) = decision { Some(Test::Arrives(class)) } else { None };
            for test in [Test::Stays, Test::Leads, Test::Drops].into_iter().chain(arrives) {
                if test.holds(decision) != today.is_some_and(|today| test.holds(today)) {
                    let variable = BranchingVariable { block, partition, node, origin, test };
                    *weights.entry(variable).or_default() += pattern.weight;
                }
            }
        }
    }
    weights
}

/// A guess at how much a variable matters: large and costly replicas most, and who leaves more than roles or arrivals.
fn priority(relaxation: &Relaxation, variable: BranchingVariable) -> f64 {
    let dense = relaxation.context.dense;
    let partition = &dense.problem.partitions[variable.partition];
    let loads = partition.loads(variable.origin);
    let priority = match variable.test {
        Test::Stays | Test::Drops => {
            dense.size(loads.secondary)
                * (1.0
                    + (relaxation.rates.per_move)(partition.price(variable.origin)) as f64
                        / relaxation.scale.cheap_move)
        }
        Test::Leads => ROLE_PRIORITY * (dense.size(loads.primary) - dense.size(loads.secondary)).abs(),
        Test::Arrives(class) => ARRIVAL_PRIORITY * dense.size(class.load),
    };
    priority + LEAST_PRIORITY
}
