//! Removes every violation by breakout search (Morris, 1993).
//!
//! Each step makes the best move found for one random violation. Where none lowers the penalised cost, that violation
//! gains weight, until moving it elsewhere pays. Overloads thus wander until they find room.

use quorate_models::{CouplingId, NodeId};

use super::best_move::{BestMove, Breadth};
use super::cost_scale::CostScale;
use super::index_set::pick;
use super::moves::Move;
use super::state::{State, WeightUpdate};
use crate::dense::WIDE;
use crate::dense::slots::{Slot, SlotId};
use crate::parameters::breakout::{self as tuning, IMPROVES};
use crate::parameters::work;

impl State<'_> {
    /// Resets the weights for a search that must find the last free room, and that `heeds_cost` or ignores it.
    pub(crate) fn reset_weights_for_breakout(&mut self, heeds_cost: bool, scale: CostScale) {
        let (weight, increment) = match heeds_cost {
            true => (scale.cheap_move * tuning::FIRST_WEIGHT, tuning::INCREMENT_WITH_COST),
            false => (1.0, tuning::INCREMENT_WITHOUT_COST),
        };
        self.objective_weight = f64::from(u8::from(heeds_cost));
        self.weight_update = WeightUpdate::Additive(increment * weight);
        self.reset_weights(weight);
    }

    /// Resets the weights for a cheap repair. The more `patience`, the lower they start and the slower they rise.
    pub(crate) fn reset_weights_for_repair(&mut self, patience: u32, scale: CostScale) {
        let slowness = f64::from(1 << patience);
        let growth = tuning::REPAIR_GROWTH / slowness.powf(tuning::REPAIR_GROWTH_POWER);
        (self.objective_weight, self.weight_update) = (1.0, WeightUpdate::Multiplicative(1.0 + growth));
        self.reset_weights(
            scale.cheap_move * (tuning::FIRST_REPAIR_WEIGHT / slowness).max(tuning::LEAST_REPAIR_WEIGHT),
        );
    }

    /// Runs breakout search for `effort`; if violations remain, retries with higher weights. Returns whether none is left.
    pub(crate) fn repair(&mut self, effort: u64, scale: CostScale) -> bool {
        self.breakout(effort) || {
            self.reset_weights_for_breakout(true, scale);
            self.reset_weights(scale.cheap_move * tuning::RETRY_WEIGHT);
            self.breakout_while_gaining(tuning::RETRY_EFFORT * effort)
        }
    }

    /// Searches for at most `effort`, and returns whether no violation is left.
    pub(crate) fn breakout(&mut self, effort: u64) -> bool {
        let (end, mask) = (self.work.saturating_add(effort), self.dense.clock_mask(tuning::STEPS_PER_CLOCK));
        for step in 1u64.. {
            if self.is_feasible() || self.work > end || (step & mask == 0 && self.shared.is_over()) {
                break;
            }
            self.begin();
            self.work += work::STEP;
            let (nodes, couplings) = (self.overloaded.members(), self.side_constraints.violated.members());
            match self.rng.usize(..nodes.len() + couplings.len()) {
                index if index < nodes.len() => self.relieve_node(NodeId(nodes[index])),
                index => self.repair_coupling(CouplingId(couplings[index - nodes.len()])),
            }
        }
        self.is_feasible()
    }

    /// Searches for at most `effort` on the violated couplings alone, which may overload more nodes.
    pub(crate) fn repair_couplings(&mut self, effort: u64) {
        let end = self.work.saturating_add(effort);
        while let Some(id) = pick(self.side_constraints.violated.members(), &mut self.rng)
            && self.work < end
            && !self.shared.is_over()
        {
            self.begin();
            self.work += work::STEP;
            self.repair_coupling(CouplingId::new(id));
        }
    }

    /// Runs breakout search for as long as each further `effort` removes a fair share of the violations.
    pub(crate) fn breakout_while_gaining(&mut self, effort: u64) -> bool {
        loop {
            // A few large overloads first spread over many nodes, so the count is also taken after a part of the work.
            let (first, part) = (self.violation_count(), effort / tuning::SPREADING_PARTS);
            self.breakout(part);
            let before = self.violation_count().max(first);
            if self.breakout(effort - part) || 10 * self.violation_count() > tuning::TENTHS_LEFT_WHILE_GAINING * before
            {
                return self.is_feasible();
            }
        }
    }

    /// How many nodes are overloaded and couplings violated.
    pub(crate) fn violation_count(&self) -> usize {
        self.overloaded.members().len() + self.side_constraints.violated.members().len()
    }

    /// One step on an overloaded node: the best move found, or else perhaps a new placement, and higher weights.
    fn relieve_node(&mut self, node: NodeId) {
        if let Some(step) = self.find_improving_move(node) {
            self.perform(step);
            return;
        }
        if let Some(id) = pick(&self.residents[node], &mut self.rng)
            && self.counts[self.slots[id].partition] > 1
            && self.is_worth_reassigning(id)
            && self.rng.u8(..tuning::REASSIGN_ODDS) == 0
            && self.perform(Move::Reassign(self.slots[id].partition)) > 0.0
        {
            self.undo(0);
        }
        match self.weight_update {
            WeightUpdate::Multiplicative(factor) => self.raise_weights(node, factor, 0.0),
            WeightUpdate::Additive(increment) => {
                self.raise_weights(node, 1.0, increment);
                // The increment itself grows, so that in the end the weights outweigh any move cost.
                // It does so more slowly where many replicas have moved already, as exchanging those is free.
                let free_exchanges = (self.moves as f64).powi(2) / tuning::FREE_EXCHANGES_PER_NODE;
                let growth = 1.0 + self.objective_weight / free_exchanges.max(self.residents.len() as f64);
                self.weight_update = WeightUpdate::Additive((increment * growth).min(tuning::MOST_INCREMENT));
            }
        }
    }

    /// Placing a wide partition again takes long, and shifts do as well unless domain rules or couplings tie its replicas.
    pub(super) fn is_worth_reassigning(&mut self, id: SlotId) -> bool {
        let Slot { partition, moves_alone, .. } = self.slots[id];
        let count = self.counts[partition];
        count as usize <= WIDE || !moves_alone || !self.domain_limits_at(partition, count).levels.is_empty()
    }

    /// Tries the kinds of move in the order of the work that they take.
    fn find_improving_move(&mut self, node: NodeId) -> Option<Move> {
        let (residents, heeds_cost) = (self.residents[node].len(), self.objective_weight > 0.0);
        let mut best = BestMove { step: None, change: IMPROVES };
        if residents > tuning::FEW_RESIDENTS || heeds_cost {
            best = self.best_move_off(node, tuning::SHIFT_SEARCH, IMPROVES, None);
        }
        if best.step.is_none() && heeds_cost {
            self.consider_free_exchanges(node, tuning::FREE_EXCHANGE_NODES, &mut best);
        }
        let exchange_odds = match self.weight_update {
            WeightUpdate::Multiplicative(_) => tuning::EXCHANGE_ODDS_MULTIPLICATIVE,
            WeightUpdate::Additive(_) => tuning::EXCHANGE_ODDS_ADDITIVE,
        };
        if best.step.is_none() && self.rng.u8(..exchange_odds) == 0 {
            let destinations = (tuning::EXCHANGE_BUDGET / residents.max(1))
                .min(tuning::EXCHANGE_DRAWS_PER_NODE * self.residents.len())
                .max(tuning::EXCHANGE_SEARCH.destinations);
            best = self.best_move_off(node, Breadth { destinations, ..tuning::EXCHANGE_SEARCH }, IMPROVES, None);
        }
        best.step
    }
}
