//! The random first moves of the chains with which [balancing](super::balancing) anneals.

use quorate_models::NodeId;

use super::band_moves::Request;
use super::best_move::BestMove;
use super::index_set::pick;
use super::moves::Move;
use super::state::State;
use crate::dense::WIDE;
use crate::dense::slots::{NOWHERE, SlotId};
use crate::parameters::{balancing as tuning, work};

impl State<'_> {
    /// An allowed move at a random node of `focus`: the best one found, or a random change that a chain may make good.
    pub(super) fn propose_band_move(&mut self, focus: &[u32], price: f64, threshold: f64) -> Option<Move> {
        self.work += work::STEP;
        let (node, roll) = (NodeId::new(pick(focus, &mut self.rng)?), self.rng.u8(..100));
        if roll < tuning::RELIEF_PERCENT && self.bands().node_costs[node] > 0 {
            return self.best_band_move(Request::new(node, price, threshold));
        }
        let (is_revision, roll) = (self.rng.u8(..100) < tuning::REVISION_PERCENT, self.rng.u8(..100));
        let id = pick(if is_revision { &self.changes_at[node] } else { &self.residents[node] }, &mut self.rng)?;
        let (slot, siblings) = (self.slots[id], self.slots_of(self.slots[id].partition));
        let step = if is_revision && slot.node == slot.home {
            Move::Promote(siblings.start + self.dense.problem.partitions[slot.partition].primary? as usize)
        } else if slot.stateful && tuning::PROMOTION_ROLLS.contains(&roll) {
            Move::Promote(if slot.primary { self.rng.usize(siblings) } else { id })
        } else if tuning::RETURN_ROLLS.contains(&roll) && slot.has_moved() && self.may_shift(id, slot.home) {
            Move::Shift(id, slot.home)
        } else if tuning::PAIR_ROLLS.contains(&roll) && (2..=WIDE).contains(&siblings.len()) {
            return self.propose_pair(id);
        } else {
            return self.best_destination_in_bands(id, price);
        };
        self.allows(step).then_some(step)
    }

    /// Sends the replica home or to a random node, and a sibling elsewhere if the domain rules ask for that.
    fn propose_pair(&mut self, id: SlotId) -> Option<Move> {
        let (slot, siblings) = (self.slots[id], self.slots_of(self.slots[id].partition));
        let destination = |state: &mut Self, id: SlotId| {
            let (own, goes_home) = (state.slots[id], state.slots[id].has_moved() && state.rng.bool());
            let node = if goes_home { own.home } else { state.dense.sample_node(own.partition, &mut state.rng) };
            (own.movable && own.node != NOWHERE && state.may_hold(id, node)).then_some(node)
        };
        let node = (0..tuning::PARTNER_DRAWS).find_map(|_| destination(self, id))?;
        if self.may_shift(id, node) {
            return Some(Move::Shift(id, node));
        }
        let shares_domain = |state: &Self, a: NodeId, b: NodeId| {
            state.dense.path(a).iter().zip(state.dense.path(b)).any(|(a, b)| a == b)
        };
        for _ in 0..tuning::PAIR_DRAWS {
            let sibling = self.rng.usize(siblings.clone());
            let Some(other) = destination(self, sibling).filter(|&other| sibling != id && other != node) else {
                continue;
            };
            let step = Move::ShiftBoth([(id, node), (sibling, other)]);
            self.work += work::SHIFT_TEST;
            if shares_domain(self, self.slots[sibling].node, node)
                && shares_domain(self, other, slot.node)
                && self.allows(step)
            {
                return Some(step);
            }
        }
        None
    }

    /// The best of a few nodes for the replica, or now and then any one, though that may have no room for it.
    fn best_destination_in_bands(&mut self, id: SlotId, price: f64) -> Option<Move> {
        let (slot, mut best) = (self.slots[id], BestMove { step: None, change: f64::MAX });
        if self.rng.u8(..100) < tuning::BLIND_PERCENT {
            let step = Move::Shift(id, self.draw_partner(slot.node)?);
            return self.allows(step).then_some(step);
        }
        for _ in 0..tuning::DESTINATIONS {
            let node = self.dense.sample_node(slot.partition, &mut self.rng);
            self.consider_shift((id, 0.0), node, price, &mut best);
        }
        self.work += work::BAND_ESTIMATE * tuning::DESTINATIONS as u64;
        best.step
    }
}
