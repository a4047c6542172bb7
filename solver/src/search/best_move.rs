//! Finds the move that does most for one overloaded node.
//!
//! The change in penalised cost is cheaper to estimate than legality is to check, so a move is checked only once its
//! estimate beats the best so far. Estimates ignore couplings, so a move of a coupled replica is also tried out.

use quorate_models::{LoadId, NodeId};
use smallvec::SmallVec;

use super::moves::Move;
use super::state::State;
use crate::dense::slots::{NOWHERE, SlotId};
pub(crate) use crate::parameters::breakout::Breadth;
use crate::parameters::breakout::{
    FREE_EXCHANGE_REPLICAS, MOST_ROOM_DRAWS, NODES_PER_ROOM_DRAW, OWN_CELL_PERIOD, RANKING_NOISE,
};
use crate::parameters::work;

/// The best move so far. The methods named `consider…` replace it with any better one that they find.
pub(crate) struct BestMove {
    pub(crate) step: Option<Move>,
    /// Its change in penalised cost; or, while there is no move, the change that one must beat.
    pub(crate) change: f64,
}

impl State<'_> {
    /// The best move found that takes load off `node` and changes the penalised cost by less than `below`.
    /// The replica `tabu` stays as it is.
    pub(crate) fn best_move_off(
        &mut self,
        node: NodeId,
        breadth: Breadth,
        below: f64,
        tabu: Option<SlotId>,
    ) -> BestMove {
        let mut best = BestMove { step: None, change: below };
        let mut candidates: SmallVec<[(f64, SlotId); 64]> = SmallVec::new();
        let count = self.residents[node].len();
        let offset = self.rng.usize(..count.max(1));
        for index in (offset..count).chain(0..offset).take(breadth.residents) {
            let id = self.residents[node][index] as usize;
            if Some(id) == tabu {
                continue;
            }
            self.consider_promotions(id, &mut best);
            let slot = self.slots[id];
            let relief = self.penalty_delta(node, self.dense.no_load, slot.load());
            if slot.home != node && slot.home != NOWHERE {
                let change = relief + self.penalty_delta(slot.home, slot.load(), self.dense.no_load)
                    - self.objective_weight * self.move_cost(&slot, node);
                self.consider(Move::Shift(id, slot.home), change, slot.coupled, &mut best);
            }
            let best_case = relief + if slot.home == node { self.objective_weight * slot.move_cost } else { 0.0 };
            if slot.movable && (best_case < best.change || slot.coupled || breadth.partners > 0) {
                candidates.push((best_case * (1.0 + RANKING_NOISE * self.rng.f64()), id));
            }
        }
        self.work += work::RESIDENT_ESTIMATE * count.min(breadth.residents) as u64;
        if candidates.len() > breadth.candidates {
            candidates.select_nth_unstable_by(breadth.candidates, |a, b| a.0.total_cmp(&b.0));
            candidates.truncate(breadth.candidates);
        }
        candidates.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        for (_, id) in candidates {
            self.consider_destinations(id, breadth, &mut best);
        }
        best
    }

    /// Considers each promotion that changes the replica's role, if that relieves its node.
    fn consider_promotions(&mut self, id: SlotId, best: &mut BestMove) {
        let slot = self.slots[id];
        if slot.loads.primary == slot.loads.secondary {
            return;
        }
        let relief = self.penalty_delta(slot.node, slot.loads.of(!slot.primary), slot.load());
        if relief >= 0.0 {
            return;
        }
        for other_id in self.slots_of(slot.partition) {
            let other = self.slots[other_id];
            if other.node != NOWHERE && other.primary != slot.primary {
                let (promoted, new, old) = if slot.primary { (other_id, &other, &slot) } else { (id, &slot, &other) };
                let cost = self.objective_weight * (self.swap_cost(new) - self.swap_cost(old));
                let change = relief + cost + self.penalty_delta(other.node, other.loads.of(slot.primary), other.load());
                self.consider(Move::Promote(promoted), change, slot.coupled, best);
                self.work += work::PROMOTION_ESTIMATE;
            }
        }
    }

    /// Considers shifting the replica to random nodes, and exchanging it with their residents.
    pub(crate) fn consider_destinations(&mut self, id: SlotId, breadth: Breadth, best: &mut BestMove) {
        let (dense, slot) = (self.dense, self.slots[id]);
        let relief = self.penalty_delta(slot.node, dense.no_load, slot.load());
        let paid = self.move_cost(&slot, slot.node);
        let best_case = relief + self.objective_weight * (slot.move_cost - paid);
        let cell = &dense.cells[dense.cell_of[slot.node] as usize];
        for attempt in 0..breadth.destinations {
            if best_case >= best.change && !slot.coupled && breadth.partners == 0 {
                return;
            }
            let node = if attempt % OWN_CELL_PERIOD == 1 && cell.len() > 1 {
                cell[self.rng.usize(..cell.len())]
            } else {
                dense.sample_node(slot.partition, &mut self.rng)
            };
            self.work += 1;
            if node == slot.node || !self.open[node.index()] {
                continue;
            }
            let cost = self.objective_weight * (self.move_cost(&slot, node) - paid);
            let penalty = self.penalty_delta(node, slot.load(), dense.no_load);
            self.consider(Move::Shift(id, node), relief + cost + penalty, slot.coupled, best);
            if breadth.partners > 0 && self.may_shift(id, node) {
                self.consider_exchanges(id, node, cost, breadth.partners, best);
            }
        }
    }

    /// Considers exchanging the replica with up to `most` residents of `node`, where its own shift adds `cost`.
    fn consider_exchanges(&mut self, id: SlotId, node: NodeId, cost: f64, most: usize, best: &mut BestMove) {
        let (slot, count) = (self.slots[id], self.residents[node].len());
        let (offset, screen) = (self.rng.usize(..count.max(1)), self.exchange_screen([slot.node, node]));
        self.work += count.min(most) as u64;
        for index in (offset..count).chain(0..offset).take(most) {
            // Trying a move out reorders the residents, but keeps their number.
            let partner_id = self.residents[node][index] as usize;
            let partner = self.slots[partner_id];
            let cost =
                cost + self.objective_weight * (self.move_cost(&partner, slot.node) - self.move_cost(&partner, node));
            if cost + screen(partner.load(), slot.load()) >= best.change {
                continue;
            }
            let change = cost + self.penalty_delta(slot.node, partner.load(), slot.load());
            if change - self.penalties[node] < best.change {
                let change = change + self.penalty_delta(node, slot.load(), partner.load());
                if change < best.change {
                    self.consider(Move::Exchange(id, partner_id), change, slot.coupled || partner.coupled, best);
                }
            }
        }
    }

    /// Considers exchanging an arrival on `node` with an arrival on a node with room. Both are paid for, so that is free.
    pub(crate) fn consider_free_exchanges(&mut self, node: NodeId, destinations: usize, best: &mut BestMove) {
        let arrivals = self.arrivals_on(node);
        if arrivals.is_empty() {
            return;
        }
        let worst = self.fullest_dimension(node);
        for _ in 0..destinations {
            let Some(other) = self.draw_roomy_node(worst) else { continue };
            let partners = if other == node { SmallVec::new() } else { self.arrivals_on(other) };
            self.work += (self.changes_at[other].len() + partners.len() * arrivals.len()) as u64;
            let screen = self.exchange_screen([node, other]);
            for &id in &arrivals {
                partners.iter().for_each(|&partner| self.consider_free_exchange([id, partner], &screen, best));
            }
        }
    }

    /// The open node with most room in `dimension`, among a few random ones.
    fn draw_roomy_node(&mut self, dimension: usize) -> Option<NodeId> {
        let (count, mut best) = (self.residents.len(), (f64::INFINITY, None));
        let draws = (count / NODES_PER_ROOM_DRAW).clamp(1, MOST_ROOM_DRAWS);
        for _ in 0..draws {
            let node = NodeId::new(self.rng.usize(..count));
            let excess = self.excess[self.lanes(node)].as_flattened().get(dimension).copied().unwrap_or(0.0);
            best = if self.open[node.index()] && excess < best.0 { (excess, Some(node)) } else { best };
        }
        self.work += draws as u64 - 1;
        best.1
    }

    /// Some of the replicas on `node` that do not run there today.
    fn arrivals_on(&self, node: NodeId) -> SmallVec<[SlotId; FREE_EXCHANGE_REPLICAS]> {
        let changed = self.changes_at[node].iter().map(|&id| id as SlotId);
        let arrivals = changed.filter(|&id| self.slots[id].node == node && self.slots[id].home != node);
        arrivals.take(FREE_EXCHANGE_REPLICAS).collect()
    }

    #[inline]
    fn consider_free_exchange(
        &mut self,
        [id, partner_id]: [SlotId; 2],
        screen: impl Fn(LoadId, LoadId) -> f64,
        best: &mut BestMove,
    ) {
        let (slot, partner) = (self.slots[id], self.slots[partner_id]);
        let (node, other) = (slot.node, partner.node);
        let cost = self.move_cost(&slot, other) - self.move_cost(&slot, node) + self.move_cost(&partner, node)
            - self.move_cost(&partner, other);
        let cost = self.objective_weight * cost;
        if cost + screen(partner.load(), slot.load()) >= best.change {
            return;
        }
        let relief = self.penalty_delta(node, partner.load(), slot.load());
        if relief < 0.0 {
            let change = relief + self.penalty_delta(other, slot.load(), partner.load()) + cost;
            if change < best.change {
                self.consider(Move::Exchange(id, partner_id), change, slot.coupled || partner.coupled, best);
            }
        }
    }

    /// Makes `step` the best move if it is allowed and better. `estimate` is exact unless it moves a `coupled` replica.
    #[inline]
    pub(crate) fn consider(&mut self, step: Move, estimate: f64, coupled: bool, best: &mut BestMove) {
        if (estimate < best.change || (coupled && self.may_beat_estimate(step)))
            && self.allows(step)
            && (self.hard_limits.is_none() || self.keeps_hard_limits(step))
        {
            let change = if coupled { self.evaluate(step) } else { estimate };
            if change < best.change {
                *best = BestMove { step: Some(step), change };
            }
        }
    }

    /// Whether couplings can make a move better than its estimate: by a repair, by a follower or by a lower charge.
    fn may_beat_estimate(&self, step: Move) -> bool {
        let is_lone_shift = matches!(step, Move::Shift(id, _) if self.slots[id].moves_alone);
        !is_lone_shift || !self.side_constraints.violated.is_empty()
    }

    /// Whether an allowed move keeps every coupling and the hard limits.
    pub(crate) fn keeps_hard_limits(&mut self, step: Move) -> bool {
        let mark = self.mark();
        self.perform(step);
        let is_within = |node: NodeId| {
            let limits = self.hard_limits.iter().flat_map(|limits| limits.of(node).as_flattened());
            node == NOWHERE || limits.enumerate().all(|(lane, &limit)| self.load_on(node, lane) <= limit)
        };
        let keeps = self.side_constraints.violated.is_empty() && self.nodes_since(mark).all(is_within);
        self.undo(mark);
        keeps
    }
}
