//! Finds the move that does most for one overloaded node.
//!
//! Energy is cheaper to estimate than legality is to check, so a candidate is checked only once it
//! beats the best so far. Estimates ignore ties; a tied candidate is rehearsed.

use quorate_models::NodeId;
use smallvec::SmallVec;

use super::moves::Move;
use super::state::State;
use crate::dense::slots::{NOWHERE, SlotId};

/// How widely to look.
#[derive(Clone, Copy)]
pub(crate) struct Breadth {
    /// Replicas of the node that are considered at all.
    pub(crate) residents: usize,
    /// The most promising of those, for which destinations are sought.
    pub(crate) candidates: usize,
    pub(crate) destinations: usize,
    /// Replicas of each destination that may come back in exchange.
    pub(crate) partners: usize,
}

pub(crate) struct BestMove {
    pub(crate) step: Option<Move>,
    pub(crate) change: f64,
}

impl State<'_> {
    /// The best move found that takes load off `node` and changes the energy by less than `below`.
    /// The replica `spared` stays as it is.
    pub(crate) fn best_move_off(
        &mut self,
        node: NodeId,
        reach: Breadth,
        below: f64,
        spared: Option<SlotId>,
    ) -> BestMove {
        let mut best = BestMove { step: None, change: below };
        let mut leavers: SmallVec<[(f64, SlotId); 64]> = SmallVec::new();
        let count = self.residents[node].len();
        let offset = self.rng.usize(..count.max(1));
        for index in (offset..count).chain(0..offset).take(reach.residents) {
            let id = self.residents[node][index] as usize;
            if Some(id) == spared {
                continue;
            }
            self.weigh_roles(id, &mut best);
            let slot = self.slots[id];
            let relief = self.penalty_delta(node, self.dense.no_load, slot.load());
            let gain = relief + if slot.home == node { self.objective_weight * slot.move_cost } else { 0.0 };
            if slot.home != node && slot.home != NOWHERE {
                let change = relief + self.penalty_delta(slot.home, slot.load(), self.dense.no_load)
                    - self.objective_weight * self.move_cost(&slot, node);
                self.consider(Move::Shift(id, slot.home), change, slot.coupled, &mut best);
            }
            if slot.movable && (gain < best.change || slot.coupled || reach.partners > 0) {
                leavers.push((gain * (1.0 + 0.5 * self.rng.f64()), id));
            }
        }
        self.work += 2 * count.min(reach.residents) as u64;
        if leavers.len() > reach.candidates {
            leavers.select_nth_unstable_by(reach.candidates, |a, b| a.0.total_cmp(&b.0));
            leavers.truncate(reach.candidates);
        }
        leavers.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        for (_, id) in leavers {
            self.consider_destinations(id, reach, &mut best);
        }
        best
    }

    /// Considers each change of role that involves the replica.
    fn weigh_roles(&mut self, id: SlotId, best: &mut BestMove) {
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
                self.work += 2;
            }
        }
    }

    pub(crate) fn consider_destinations(&mut self, id: SlotId, reach: Breadth, best: &mut BestMove) {
        let (dense, slot) = (self.dense, self.slots[id]);
        let relief = self.penalty_delta(slot.node, dense.no_load, slot.load());
        let paid = self.move_cost(&slot, slot.node);
        let floor = relief + self.objective_weight * (slot.move_cost - paid);
        let cell = &dense.cells[dense.cell_of[slot.node] as usize];
        for attempt in 0..reach.destinations {
            if floor >= best.change && !slot.coupled && reach.partners == 0 {
                return;
            }
            // Under tight domain rules, a replica can move only within its own cell.
            let node = if attempt % 4 == 1 && cell.len() > 1 {
                cell[self.rng.usize(..cell.len())]
            } else {
                dense.sample_node(slot.partition, &mut self.rng)
            };
            self.work += 1;
            if node == slot.node || !self.open[node.index()] {
                continue;
            }
            let cost = self.objective_weight * (self.move_cost(&slot, node) - paid);
            let penalty_delta = self.penalty_delta(node, slot.load(), dense.no_load);
            self.consider(Move::Shift(id, node), relief + cost + penalty_delta, slot.coupled, best);
            if reach.partners > 0 && self.may_shift(id, node) {
                self.weigh_partners(id, node, cost, reach.partners, best);
            }
        }
    }

    fn weigh_partners(&mut self, id: SlotId, node: NodeId, cost: f64, most: usize, best: &mut BestMove) {
        let (slot, count) = (self.slots[id], self.residents[node].len());
        let offset = self.rng.usize(..count.max(1));
        self.work += count.min(most) as u64;
        for index in (offset..count).chain(0..offset).take(most) {
            // A rehearsal reorders the residents, but keeps their number.
            let partner_id = self.residents[node][index] as usize;
            let partner = self.slots[partner_id];
            let change = cost
                + self.objective_weight * (self.move_cost(&partner, slot.node) - self.move_cost(&partner, node))
                + self.penalty_delta(slot.node, partner.load(), slot.load());
            if change - self.penalties[node] < best.change {
                let change = change + self.penalty_delta(node, slot.load(), partner.load());
                if change < best.change {
                    self.consider(Move::Exchange(id, partner_id), change, slot.coupled || partner.coupled, best);
                }
            }
        }
    }

    /// Considers trading a replica that has already moved to `node` for another that has moved, which costs nothing.
    pub(crate) fn consider_free_exchanges(&mut self, node: NodeId, destinations: usize, best: &mut BestMove) {
        let is_guest = |state: &Self, id: &u32, node| {
            state.slots[*id as usize].node == node && state.slots[*id as usize].home != node
        };
        let guests: SmallVec<[u32; 16]> =
            self.changes_at[node].iter().filter(|id| is_guest(self, id, node)).take(16).copied().collect();
        for _ in 0..if guests.is_empty() { 0 } else { destinations } {
            let other = NodeId::new(self.rng.usize(..self.residents.len()));
            let partners: SmallVec<[u32; 16]> = self.changes_at[other]
                .iter()
                .filter(|id| other != node && is_guest(self, id, other))
                .take(16)
                .copied()
                .collect();
            self.work += (self.changes_at[other].len() + partners.len() * guests.len()) as u64;
            for (&id, &partner_id) in guests.iter().flat_map(|id| partners.iter().map(move |partner| (id, partner))) {
                let (slot, partner) = (self.slots[id as usize], self.slots[partner_id as usize]);
                let change = self.penalty_delta(node, partner.load(), slot.load());
                if change < 0.0 {
                    let cost = self.move_cost(&slot, other) - self.move_cost(&slot, node)
                        + self.move_cost(&partner, node)
                        - self.move_cost(&partner, other);
                    let change =
                        change + self.penalty_delta(other, slot.load(), partner.load()) + self.objective_weight * cost;
                    if change < best.change {
                        self.consider(
                            Move::Exchange(id as usize, partner_id as usize),
                            change,
                            slot.coupled || partner.coupled,
                            best,
                        );
                    }
                }
            }
        }
    }

    /// Considers bringing load to a `node` that is below a lower limit.
    pub(crate) fn consider_arrivals(&mut self, node: NodeId, attempts: usize, best: &mut BestMove) {
        for _ in 0..attempts {
            let id = self.rng.usize(..self.slots.len());
            let slot = self.slots[id];
            if slot.node != NOWHERE && slot.node != node {
                let cost = self.objective_weight * (self.move_cost(&slot, node) - self.move_cost(&slot, slot.node));
                let penalty_delta = self.penalty_delta(slot.node, self.dense.no_load, slot.load())
                    + self.penalty_delta(node, slot.load(), self.dense.no_load);
                self.consider(Move::Shift(id, node), cost + penalty_delta, slot.coupled, best);
            }
        }
        self.work += 4 * attempts as u64;
    }

    #[inline]
    pub(crate) fn consider(&mut self, step: Move, estimate: f64, coupled: bool, best: &mut BestMove) {
        if (estimate < best.change || coupled)
            && self.allows(step)
            && (self.hard_limits.is_none() || self.keeps_hard_limits(step))
        {
            let change = if coupled { self.evaluate(step) } else { estimate };
            if change < best.change {
                *best = BestMove { step: Some(step), change };
            }
        }
    }

    /// Whether an allowed move keeps every tie and stays within the barrier.
    pub(crate) fn keeps_hard_limits(&mut self, step: Move) -> bool {
        let mark = self.mark();
        self.perform(step);
        let is_within = |node: NodeId| {
            let limits = self.hard_limits.iter().flat_map(|barrier| barrier.of(node).as_flattened());
            node == NOWHERE || limits.enumerate().all(|(lane, &limit)| self.load_on(node, lane) <= limit)
        };
        let keeps = self.side_constraints.violated.is_empty() && self.nodes_since(mark).all(is_within);
        self.undo(mark);
        keeps
    }
}
