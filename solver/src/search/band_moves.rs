//! Finds the move that does most for the bands of one node, at a price on the cost of moves.
//!
//! A node may be above one band and below another, so replicas are sought both to give and to take. No move that it
//! finds adds to the overloads or breaks a coupling.

use quorate_models::{LoadId, NodeId};
use smallvec::SmallVec;

use super::band_tracker::BandTracker;
use super::best_move::BestMove;
use super::index_set::{pick, sample};
use super::moves::Move;
use super::state::State;
use crate::dense::slots::{NOWHERE, SlotId};
use crate::parameters::{balancing as tuning, work};

/// What a search for a move is to look at.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) node: NodeId,
    /// A node to pair it with, beside some random ones.
    pub(super) partner: Option<NodeId>,
    /// A replica that stays as it is.
    pub(super) tabu: Option<SlotId>,
    /// The penalty that a tenth of move cost is worth.
    pub(super) price: f64,
    /// The change in the priced sum that a move must beat.
    pub(super) below: f64,
}

impl Request {
    pub(super) fn new(node: NodeId, price: f64, below: f64) -> Self {
        Self { node, partner: None, tabu: None, price, below }
    }
}

impl<'a> State<'a> {
    #[inline]
    pub(crate) fn bands(&self) -> &BandTracker<'a> {
        self.bands.as_ref().expect("only a run that minimises `imbalance` balances")
    }

    pub(super) fn bands_mut(&mut self) -> &mut BandTracker<'a> {
        self.bands.as_mut().expect("only a run that minimises `imbalance` balances")
    }

    /// How many couplings are violated, and the penalty of all overloads.
    #[inline]
    pub(super) fn strain(&self) -> (usize, f64) {
        let overloads = self.overloaded.members().iter().map(|&node| self.penalties[node as usize]);
        (self.side_constraints.violated.members().len(), overloads.sum())
    }

    pub(super) fn best_band_move(&mut self, request: Request) -> Option<Move> {
        let (node, mut best) = (request.node, BestMove { step: None, change: request.below });
        let mut leavers: SmallVec<[(SlotId, f64); 64]> = SmallVec::new();
        for id in self.sample_residents(node, request.tabu) {
            self.consider_roles(id, request.price, &mut best);
            let slot = &self.slots[id];
            if slot.movable {
                let (relief, home) = (self.bands().departure(slot), slot.home);
                leavers.push((id, relief));
                if home != node && home != NOWHERE {
                    self.consider_shift((id, relief), home, request.price, &mut best);
                }
            }
        }
        self.work += 3 * work::BAND_ESTIMATE * leavers.len() as u64;
        for turn in 0..tuning::PARTNERS {
            let Some(other) = request.partner.filter(|_| turn == 0).or_else(|| self.draw_partner(node)) else {
                continue;
            };
            leavers.iter().for_each(|&leaver| self.consider_shift(leaver, other, request.price, &mut best));
            let comers = self.sample_residents(other, request.tabu);
            comers.iter().for_each(|&id| self.consider_arrival(id, node, request.price, &mut best));
            self.work += work::BAND_ESTIMATE * (leavers.len() + comers.len()) as u64;
        }
        best.step
    }

    /// Some replicas on `node`. Those that have come there can move again for nothing, so they get a share of their own.
    fn sample_residents(&mut self, node: NodeId, tabu: Option<SlotId>) -> SmallVec<[SlotId; 64]> {
        let mut chosen = sample(&self.residents[node], tuning::RESIDENTS, &mut self.rng);
        if chosen.len() < self.residents[node].len() {
            chosen.extend(sample(&self.changes_at[node], tuning::RESIDENTS, &mut self.rng));
        }
        chosen.iter().map(|&id| id as SlotId).filter(|&id| Some(id) != tabu && self.slots[id].node == node).collect()
    }

    /// A node that `node` is likely to be able to trade with: the far end of a move, one outside a band, or any.
    pub(super) fn draw_partner(&mut self, node: NodeId) -> Option<NodeId> {
        for _ in 0..tuning::PARTNER_DRAWS {
            let resident = pick(&self.residents[node], &mut self.rng).map(|id| self.slots[id].partition);
            let outside = self.bands.as_ref().map_or(&[][..], |bands| bands.outside.members());
            let drawn = match self.rng.u8(..100) {
                roll if tuning::LINKED_ROLLS.contains(&roll) => {
                    pick(&self.changes_at[node], &mut self.rng).map(|id| self.slots[id].far_end(node))
                }
                roll if tuning::OUTSIDE_ROLLS.contains(&roll) => pick(outside, &mut self.rng).map(NodeId::new),
                _ => resident.map(|partition| self.dense.sample_node(partition, &mut self.rng)),
            };
            let other = drawn.unwrap_or_else(|| NodeId::new(self.rng.usize(..self.residents.len())));
            if other == node || other == NOWHERE {
                continue;
            }
            let theirs = pick(&self.residents[other], &mut self.rng).map(|id| self.slots[id].partition);
            let may_go = |partition, to: NodeId| self.dense.problem.pool_of(partition).arrive[to.index()];
            if resident.is_some_and(|own| may_go(own, other)) || theirs.is_some_and(|own| may_go(own, node)) {
                return Some(other);
            }
        }
        None
    }

    /// What the replica adds to the cost if it goes to `node`. No balance is worth a move that an earlier objective counts.
    #[inline]
    fn extra_cost(&self, id: SlotId, node: NodeId) -> f64 {
        let slot = &self.slots[id];
        let cost = self.move_cost(slot, node) - self.move_cost(slot, slot.node);
        if cost < self.move_weights.precedence() { cost } else { f64::INFINITY }
    }

    /// Considers sending a replica to `node`, given the `relief` where it leaves.
    #[inline]
    pub(super) fn consider_shift(
        &mut self,
        (id, relief): (SlotId, f64),
        node: NodeId,
        price: f64,
        best: &mut BestMove,
    ) {
        let known = relief + price * self.extra_cost(id, node);
        if known - self.bands().penalties[node] < best.change {
            let change = known + self.bands().arrival(&self.slots[id], node);
            self.consider_band_move(Move::Shift(id, node), change, price, best);
        }
    }

    /// Considers bringing a replica to `node`.
    #[inline]
    fn consider_arrival(&mut self, id: SlotId, node: NodeId, price: f64, best: &mut BestMove) {
        let (slot, bands) = (&self.slots[id], self.bands());
        let (cost, most_relief) = (price * self.extra_cost(id, node), bands.penalties[slot.node]);
        if cost - most_relief - bands.penalties[node] < best.change {
            let known = cost + bands.arrival(slot, node);
            if known - most_relief < best.change {
                let change = known + bands.departure(slot);
                self.consider_band_move(Move::Shift(id, node), change, price, best);
            }
        }
    }

    /// Considers each promotion that changes the replica's role, if that relieves its node or takes back a swap.
    fn consider_roles(&mut self, id: SlotId, price: f64, best: &mut BestMove) {
        let slot = self.slots[id];
        let relief = if slot.stateful { self.bands().role_change(&slot) } else { return };
        if relief >= 0.0 && !(slot.primary && slot.swaps) {
            return;
        }
        for other_id in self.slots_of(slot.partition) {
            let other = &self.slots[other_id];
            if other.node != NOWHERE && other.primary != slot.primary {
                let (promoted, new, old) = if slot.primary { (other_id, other, &slot) } else { (id, &slot, other) };
                let cost = price * (self.swap_cost(new) - self.swap_cost(old));
                let change = relief + cost + self.bands().role_change(other);
                self.consider_band_move(Move::Promote(promoted), change, price, best);
                self.work += work::BAND_ESTIMATE;
            }
        }
    }

    /// Makes `step` the best move if it is better, is allowed and fits. `estimate` is exact unless a replica is coupled.
    #[inline]
    fn consider_band_move(&mut self, step: Move, estimate: f64, price: f64, best: &mut BestMove) {
        if estimate < best.change && self.allows(step) {
            let change = self.change_if_fitting(step, estimate, price);
            if let Some(change) = change.filter(|&change| change < best.change) {
                *best = BestMove { step: Some(step), change };
            }
        }
    }

    fn change_if_fitting(&mut self, step: Move, estimate: f64, price: f64) -> Option<f64> {
        let (Move::Shift(id, _) | Move::Promote(id)) = step else { return None };
        let (slot, none) = (self.slots[id], self.dense.no_load);
        if slot.coupled {
            let (mark, before, strain) = (self.mark(), self.bands().penalty + price * self.cost, self.strain());
            self.perform(step);
            let change = (self.strain() <= strain).then(|| self.bands().penalty + price * self.cost - before);
            self.undo(mark);
            return change;
        }
        let changes: [(NodeId, LoadId, LoadId); 2] = match step {
            Move::Shift(_, node) => [(node, slot.load(), none), (slot.node, none, slot.load())],
            _ => [slot, self.slots[self.primary_of(slot.partition)?]]
                .map(|own| (own.node, own.loads.of(!own.primary), own.load())),
        };
        let [first, second] = changes.map(|(node, gained, lost)| self.penalty_delta(node, gained, lost));
        (first <= 0.0 && second <= 0.0).then_some(estimate)
    }
}
