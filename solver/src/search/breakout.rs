//! Removes every breach by breakout search.
//!
//! Each step makes the best move found for one breach. Where none lowers the energy, that breach
//! gains weight, until moving it elsewhere pays. Breaches thus wander until they find room.

use quorate_models::NodeId;

use super::best_move::{BestMove, Breadth};
use super::cost_scale::CostScale;
use super::index_set::pick;
use super::moves::Move;
use super::state::{State, WeightUpdate};

const NARROW: Breadth = Breadth { residents: 256, candidates: 4, destinations: 24, partners: 0 };
const IMPROVES: f64 = -1e-9;
/// Replicas of the node times destinations, when looking for an exchange.
const EXCHANGE_BREADTH: usize = 400;

impl State<'_> {
    /// Resets the weights for a squeeze that seeks the last bit of room, heeding the cost or not.
    pub(crate) fn reset_weights_for_breakout(&mut self, thrifty: bool, prices: CostScale) {
        let price = if thrifty { prices.cheap_move * 0.5 } else { 1.0 };
        (self.objective_weight, self.weight_update) =
            (f64::from(u8::from(thrifty)), WeightUpdate::Additive(if thrifty { 0.3 } else { 0.1 } * price));
        self.reset_weights(price);
    }

    /// Resets the weights for a cheap repair. The more `patience`, the lighter they start and the slower they rise.
    pub(crate) fn reset_weights_for_repair(&mut self, patience: u32, prices: CostScale) {
        let slowness = f64::from(1 << patience);
        (self.objective_weight, self.weight_update) =
            (1.0, WeightUpdate::Multiplicative(1.0 + 0.3 / slowness.powf(0.7)));
        self.reset_weights(prices.cheap_move * (0.3 / slowness).max(0.01));
    }

    /// Melts, and if that leaves breaches after `effort`, presses on for the last room.
    pub(crate) fn repair(&mut self, effort: u64, prices: CostScale) -> bool {
        self.breakout(effort) || {
            self.reset_weights_for_breakout(true, prices);
            self.reset_weights(prices.cheap_move * 3.0);
            self.breakout_while_gaining(2 * effort)
        }
    }

    /// Sets every weight so that an overload of one typical load counts as `price`.
    pub(crate) fn reset_weights(&mut self, price: f64) {
        for node in self.dense.problem.node_ids() {
            self.set_weights(node, price);
        }
        self.side_constraints.reset_weights(4.0 * price, self.objective_weight);
    }

    pub(crate) fn set_weights(&mut self, node: NodeId, price: f64) {
        let lanes = self.lanes(node);
        for (weight, unit) in self.weights[lanes].as_flattened_mut().iter_mut().zip(self.dense.units.as_flattened()) {
            *weight = price / unit;
        }
        self.refresh(node);
    }

    /// Makes each overload of `node` weigh `factor` times as much, and `price` for each typical load more.
    pub(crate) fn raise_weights(&mut self, node: NodeId, factor: f64, price: f64) {
        let lanes = self.lanes(node);
        let dimensions = self.excess[lanes.clone()].as_flattened().iter().zip(self.dense.units.as_flattened());
        for (weight, (&excess, unit)) in self.weights[lanes].as_flattened_mut().iter_mut().zip(dimensions) {
            if excess > 0.0 {
                *weight = (*weight * factor + price / unit).min(1e30);
            }
        }
        self.refresh(node);
    }

    /// Searches for at most `effort`, and returns whether no breach is left.
    pub(crate) fn breakout(&mut self, effort: u64) -> bool {
        let (end, mask) = (self.work.saturating_add(effort), self.dense.clock_mask(64));
        for step in 1u64.. {
            if self.is_feasible() || self.work > end || (step & mask == 0 && self.shared.is_over()) {
                break;
            }
            self.begin();
            self.work += 10;
            let (overloads, side_constraints) = (self.overloaded.members(), self.side_constraints.violated.members());
            match self.rng.usize(..overloads.len() + side_constraints.len()) {
                index if index < overloads.len() => self.unload(NodeId(overloads[index])),
                index => self.mend(side_constraints[index - overloads.len()] as usize),
            }
        }
        self.is_feasible()
    }

    /// Squeezes, and goes on for as long as each further `effort` removes a fair share of the breaches.
    pub(crate) fn breakout_while_gaining(&mut self, effort: u64) -> bool {
        let breaches =
            |state: &Self| state.overloaded.members().len() + state.side_constraints.violated.members().len();
        loop {
            let before = breaches(self);
            if self.breakout(effort) || 10 * breaches(self) > 7 * before {
                return self.is_feasible();
            }
        }
    }

    fn unload(&mut self, node: NodeId) {
        let residents = self.residents[node].len();
        let mut best = BestMove { step: None, change: IMPROVES };
        if residents > 8 || self.objective_weight > 0.0 {
            best = self.best_move_off(node, NARROW, IMPROVES, None);
        }
        if self.dense.dimensions.last().is_some_and(|dimension| dimension.sign < 0.0) {
            self.consider_arrivals(node, 64, &mut best);
        }
        if best.step.is_none() && self.objective_weight > 0.0 {
            self.consider_free_exchanges(node, 32, &mut best);
        }
        let exchange_odds = if let WeightUpdate::Multiplicative(_) = self.weight_update { 16 } else { 2 };
        if best.step.is_none() && self.rng.u8(..exchange_odds) == 0 {
            let destinations = (EXCHANGE_BREADTH / residents.max(1)).min(2 * self.residents.len()).max(8);
            best = self.best_move_off(
                node,
                Breadth { residents: 8, candidates: 8, destinations, partners: 32 },
                IMPROVES,
                None,
            );
        }
        if let Some(step) = best.step {
            self.perform(step);
            return;
        }
        if let Some(id) = pick(&self.residents[node], &mut self.rng)
            && self.counts[self.slots[id].partition] > 1
            && self.rng.u8(..4) == 0
            && self.perform(Move::Reassign(self.slots[id].partition)) > 0.0
        {
            self.undo(0);
        }
        match self.weight_update {
            WeightUpdate::Multiplicative(factor) => self.raise_weights(node, factor, 0.0),
            WeightUpdate::Additive(price) => {
                self.raise_weights(node, 1.0, price);
                let growth = 1.0 + self.objective_weight / self.residents.len() as f64;
                self.weight_update = WeightUpdate::Additive((price * growth).min(1e20));
            }
        }
    }

    fn mend(&mut self, tie: usize) {
        let mut best = BestMove { step: None, change: IMPROVES };
        for _ in 0..8 {
            let Some(step) = self.propose_mending(tie) else { continue };
            self.consider(step, 0.0, true, &mut best);
        }
        if let Some(step) = best.step {
            self.perform(step);
            return;
        }
        if let Some(id) = self.culprit(tie) {
            // A step sideways now and then gets off a plateau.
            let tolerance = if self.rng.u8(..8) == 0 { 0.2 * self.side_constraints.weights[tie] } else { IMPROVES };
            if self.perform(Move::ReassignNear(self.slots[id].partition, tie)) < tolerance {
                return;
            }
            self.undo(0);
        }
        self.side_constraints.weights[tie] = (self.side_constraints.weights[tie] * 1.5).min(1e30);
    }
}
