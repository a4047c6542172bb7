//! The penalty for load above the soft limits, and its weights.

use std::ops::Range;

use quorate_models::{LoadId, NodeId};

use super::state::State;
use crate::dense::Lanes;
use crate::dense::limits::Limits;
use crate::parameters::breakout::MOST_WEIGHT;
use crate::parameters::side_constraints::FIRST_WEIGHT_IN_LOADS;

impl<'a> State<'a> {
    /// The entries of `node` in `excess` and `weights`.
    pub(crate) fn lanes(&self, node: NodeId) -> Range<usize> {
        node.index() * self.dense.width..(node.index() + 1) * self.dense.width
    }

    /// The load on `node` in one dimension.
    pub(crate) fn load_on(&self, node: NodeId, dimension: usize) -> f64 {
        self.excess[self.lanes(node)].as_flattened()[dimension] + self.limits.of(node).as_flattened()[dimension]
    }

    /// Replaces the soft limits.
    pub(crate) fn set_limits(&mut self, limits: &Limits) {
        for node in self.dense.problem.node_ids() {
            let lanes = self.lanes(node);
            let changes = self.limits.of(node).as_flattened().iter().zip(limits.of(node).as_flattened());
            for (excess, (old, new)) in self.excess[lanes].as_flattened_mut().iter_mut().zip(changes) {
                *excess += old - new;
            }
            self.refresh(node);
        }
        self.limits.clone_from(limits);
        self.work += self.excess.len() as u64;
    }

    /// The penalty of `node` if it gained one load and lost another.
    #[inline(always)]
    pub(crate) fn penalty_with(&self, node: NodeId, gained: LoadId, lost: LoadId) -> f64 {
        let (first, width) = (self.lanes(node).start, self.dense.width);
        let (gained, lost) = (self.dense.load(gained), self.dense.load(lost));
        let mut sums = [0.0; 4];
        for chunk in 0..width {
            let (excess, weight, unit) =
                (self.excess[first + chunk], self.weights[first + chunk], self.dense.units[chunk]);
            let (gained, lost) = (gained[chunk], lost[chunk]);
            for lane in 0..4 {
                let over = excess[lane] + gained[lane] - lost[lane];
                let penalty = weight[lane] * (over + self.fixed_charge * unit[lane]);
                // This uses a mask, because a branch here is mispredicted half the time.
                sums[lane] += f64::from_bits(penalty.to_bits() & u64::from(over > 0.0).wrapping_neg());
            }
        }
        (sums[0] + sums[2]) + (sums[1] + sums[3])
    }

    /// How the penalty of `node` changes if it gains one load and loses another.
    #[inline]
    pub(crate) fn penalty_delta(&self, node: NodeId, gained: LoadId, lost: LoadId) -> f64 {
        self.penalty_with(node, gained, lost) - self.penalties[node]
    }

    /// The dimension in which `node` is furthest above its limit, or least below it, in typical loads.
    pub(super) fn fullest_dimension(&self, node: NodeId) -> usize {
        let (excess, units) = (self.excess[self.lanes(node)].as_flattened(), self.dense.units.as_flattened());
        let fullness = (0..self.dense.dimensions.len()).map(|at| (excess[at] / units[at], at));
        fullness.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, at)| at)
    }

    /// A quick lower bound on how the penalties of two `nodes` change if the first gains one load from the second and
    /// gives it another. It looks only at the fullest dimension of each.
    pub(super) fn exchange_screen(&self, nodes: [NodeId; 2]) -> impl Fn(LoadId, LoadId) -> f64 + use<'a> {
        let (dense, before) = (self.dense, self.penalties[nodes[0]] + self.penalties[nodes[1]]);
        // With few dimensions, the exact change is as quick.
        let dimensions = (dense.width > 1).then(|| nodes.map(|node| self.fullest_dimension(node)));
        let hinges = dimensions.map(|[first, second]| {
            [(first, 1.0), (second, f64::from(first != second))].map(|(at, counts)| {
                let of = |table: &[Lanes]| nodes.map(|node| table[self.lanes(node)].as_flattened()[at]);
                let charge = self.fixed_charge * dense.units.as_flattened()[at];
                (at, of(&self.excess), of(&self.weights).map(|weight| weight * counts), charge)
            })
        });
        move |gained, lost| {
            let Some(hinges) = &hinges else { return f64::NEG_INFINITY };
            let (gained, lost) = (dense.load(gained).as_flattened(), dense.load(lost).as_flattened());
            hinges.iter().fold(-before, |sum, &(at, excess, weights, charge)| {
                let shift = gained[at] - lost[at];
                let penalty = |over: f64, weight: f64| f64::from(over > 0.0) * weight * (over + charge);
                sum + penalty(excess[0] + shift, weights[0]) + penalty(excess[1] - shift, weights[1])
            })
        }
    }

    /// Recomputes the penalty of `node` after its excess or its weights have changed, and returns the difference.
    pub(crate) fn refresh(&mut self, node: NodeId) -> f64 {
        let penalty = self.penalty_with(node, self.dense.no_load, self.dense.no_load);
        self.overloaded.set(node.index(), penalty > 0.0);
        penalty - std::mem::replace(&mut self.penalties[node], penalty)
    }

    /// Makes an overload of one typical load weigh `weight` on every node, and resets the couplings' weights to match.
    pub(crate) fn reset_weights(&mut self, weight: f64) {
        for node in self.dense.problem.node_ids() {
            self.set_weights(node, weight);
        }
        self.side_constraints.reset_weights(FIRST_WEIGHT_IN_LOADS * weight, self.objective_weight);
    }

    /// Makes an overload of one typical load weigh `weight` in each dimension of `node`.
    pub(crate) fn set_weights(&mut self, node: NodeId, weight: f64) {
        let lanes = self.lanes(node);
        for (own, unit) in self.weights[lanes].as_flattened_mut().iter_mut().zip(self.dense.units.as_flattened()) {
            *own = weight / unit;
        }
        self.refresh(node);
    }

    /// In each overloaded dimension of `node`, multiplies the weight by `factor` and adds `increment` for a typical load.
    pub(crate) fn raise_weights(&mut self, node: NodeId, factor: f64, increment: f64) {
        let lanes = self.lanes(node);
        let dimensions = self.excess[lanes.clone()].as_flattened().iter().zip(self.dense.units.as_flattened());
        for (weight, (&excess, unit)) in self.weights[lanes].as_flattened_mut().iter_mut().zip(dimensions) {
            if excess > 0.0 {
                *weight = (*weight * factor + increment / unit).min(MOST_WEIGHT);
            }
        }
        self.refresh(node);
    }
}
