//! Finds moves that repair a violated coupling, from the hints that its rule gives.

use quorate_models::{CouplingId, NodeId};

use super::best_move::BestMove;
use super::moves::Move;
use super::state::{State, view};
use crate::dense::slots::{Slot, SlotId};
use crate::parameters::breakout::IMPROVES;
use crate::parameters::side_constraints as tuning;

impl State<'_> {
    /// One step of breakout search on a violated coupling: the best of a few single moves, else a new placement of a
    /// whole partition, else a higher weight.
    pub(super) fn repair_coupling(&mut self, coupling: CouplingId) {
        let mut best = BestMove { step: None, change: IMPROVES };
        for _ in 0..tuning::REPAIRS_PER_STEP {
            let Some(step) = self.propose_repair(coupling) else { continue };
            self.consider(step, 0.0, true, &mut best);
        }
        if let Some(step) = best.step {
            self.perform(step);
            return;
        }
        if let Some(id) = self.culprit(coupling).filter(|&id| self.is_worth_reassigning(id)) {
            let is_sideways = self.rng.u8(..tuning::SIDEWAYS_ODDS) == 0;
            let tolerance = if is_sideways {
                tuning::SIDEWAYS_TOLERANCE * self.side_constraints.weights[coupling]
            } else {
                IMPROVES
            };
            if self.perform(Move::ReassignNear(self.slots[id].partition, coupling)) < tolerance {
                return;
            }
            self.undo(0);
        }
        self.side_constraints.raise_weight(coupling, tuning::WEIGHT_GROWTH);
    }

    /// A random allowed move that may reduce the violation of `coupling`.
    pub(super) fn propose_repair(&mut self, coupling: CouplingId) -> Option<Move> {
        let id = self.culprit(coupling)?;
        let slot = self.slots[id];
        let side = self.rng.u8(..tuning::REPAIR_DIE);
        let may_promote = self.side_constraints.trackers.repairs_by_promotion(self.dense.problem, coupling);
        let step = if may_promote && tuning::PROMOTION_SIDES.contains(&side) {
            Move::Promote(id)
        } else if side == tuning::RANDOM_NODE_SIDE {
            Move::Shift(id, self.dense.sample_node(slot.partition, &mut self.rng))
        } else if let Some(nodes) = self.repair_nodes(coupling, slot.partition) {
            Move::Shift(id, self.rng.choice(nodes)?)
        } else {
            Move::Shift(id, self.draw_acceptable_node(&slot)?)
        };
        self.allows(step).then_some(step)
    }

    fn culprit(&mut self, coupling: CouplingId) -> Option<SlotId> {
        self.side_constraints.trackers.culprit(view!(self), coupling, &mut self.rng)
    }

    /// A random open node for the replica to which no coupling objects, if a few draws find one.
    fn draw_acceptable_node(&mut self, slot: &Slot) -> Option<NodeId> {
        (0..tuning::DRAWS_PER_REPAIR).find_map(|_| {
            let node = self.dense.sample_node(slot.partition, &mut self.rng);
            (self.open[node.index()] && !self.coupling_objects(slot.partition, slot.load(), node)).then_some(node)
        })
    }
}
