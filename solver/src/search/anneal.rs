//! Lowers the cost of a feasible layout by simulated annealing on a few nodes at a time.
//!
//! An *episode* heats the nodes around one change, its *focus*. It lets overloads come and go under adaptive weights,
//! and keeps the cheapest feasible layout that it passes. The rest of the cluster stays as it is, so gains made in one
//! place are never lost to noise in another.

use quorate_models::{CouplingId, NodeId};

use super::best_move::{BestMove, Breadth};
use super::cost_scale::CostScale;
use super::index_set::pick;
use super::moves::Move;
use super::state::State;
use crate::dense::slots::{NOWHERE, Slot, SlotId};
use crate::parameters::{annealing as tuning, work};

impl State<'_> {
    /// One episode around `centre`. Most are short, and each doubling in length gets an equal share of the work.
    pub(crate) fn anneal_around(&mut self, centre: NodeId, scale: &CostScale) {
        let stretch = f64::from(1 << self.rng.u32(..).trailing_zeros().min(tuning::MOST_DOUBLINGS)).sqrt();
        let size = 1 + (self.rng.f64().powi(2) * tuning::MOST_NODES * stretch) as usize;
        let focus = self.choose_focus(centre, size);
        let steps = (tuning::STEPS_PER_NODE * focus.len() as f64 * stretch) as usize;
        self.anneal(focus, steps, scale);
    }

    /// One episode on the nodes of `focus`. It ends on the cheapest feasible layout that it passes, or the committed one.
    pub(crate) fn anneal(&mut self, mut focus: Vec<u32>, steps: usize, scale: &CostScale) {
        let most_nodes = tuning::MOST_GROWTH * focus.len();
        let reference = self.reference_cost(&focus).max(scale.least);
        let mut temperature = reference * tuning::HEAT * (tuning::LEAST_HEAT_FACTOR + self.rng.f64());
        let last_temperature = scale.least.max(tuning::FINAL_COST_SHARE * reference) * tuning::HEAT;
        let cooling = (last_temperature / temperature).powf(1.0 / steps as f64);
        let weight = reference * tuning::MOST_FIRST_WEIGHT * tuning::FIRST_WEIGHT_RANGE.powf(self.rng.f64());
        focus.iter().for_each(|&node| self.set_weights(NodeId(node), weight));
        let mut best = if self.is_feasible() { self.cost } else { f64::MAX };
        let period = (tuning::STEPS_PER_ADAPTATION * focus.len()).max(1);
        let mask = self.dense.clock_mask(tuning::STEPS_PER_CLOCK) as usize;
        for step in 1..steps + steps / tuning::OVERTIME_DIVISOR {
            let is_overtime = step > steps;
            if (is_overtime && self.is_feasible()) || (step & mask == 0 && self.shared.is_over()) {
                break;
            }
            temperature *= cooling;
            // Drawing the Metropolis threshold before the move lets the search for the move prune by it.
            let threshold = -temperature * self.rng.f64().ln();
            self.begin();
            if self.try_ejection_chain(&focus, threshold) {
                if self.is_feasible() && self.cost <= best && self.moves <= self.most_moves {
                    best = self.cost;
                    self.commit();
                }
                let newly_overloaded = self.overloaded.members().last();
                focus.extend(newly_overloaded.filter(|node| focus.len() < most_nodes && !focus.contains(node)));
            }
            if step % period == 0 {
                let growth = if is_overtime { tuning::OVERTIME_WEIGHT_GROWTH } else { tuning::WEIGHT_GROWTH };
                self.adapt_weights(&focus, weight, growth);
            }
        }
        self.roll_back();
        self.work += work::STEP * steps as u64;
    }

    /// Up to `size` nodes: `centre`, nodes that chains of moves link to it, and a few random ones.
    fn choose_focus(&mut self, centre: NodeId, size: usize) -> Vec<u32> {
        let mut focus = vec![centre.0];
        for _ in 0..tuning::DRAWS_PER_NODE * (size - 1) {
            let from = NodeId(focus[self.rng.usize(..focus.len())]);
            let node = match pick(&self.changes_at[from], &mut self.rng).map(|id| self.slots[id]) {
                Some(slot) if self.rng.u8(..tuning::RANDOM_NODE_ODDS) > 0 => slot.far_end(from),
                _ => NodeId::new(self.rng.usize(..self.residents.len())),
            };
            if node != NOWHERE && focus.len() < size && !focus.contains(&node.0) {
                focus.push(node.0);
            }
        }
        focus
    }

    /// The cost of a random change at `focus` that could have been avoided; 0 if a few draws find none.
    fn reference_cost(&mut self, focus: &[u32]) -> f64 {
        for _ in 0..tuning::REFERENCE_DRAWS {
            let node = focus[self.rng.usize(..focus.len())] as usize;
            let Some(slot) = pick(&self.changes_at[node], &mut self.rng).map(|id| self.slots[id]) else { continue };
            if self.may_be_at_home(&slot) {
                return match slot.node == slot.home {
                    true => self.swap_cost(&slot) * tuning::REFERENCE_SWAPS,
                    false => self.move_cost(&slot, slot.node),
                };
            }
        }
        0.0
    }

    fn may_be_at_home(&self, slot: &Slot) -> bool {
        slot.home != NOWHERE && self.dense.problem.may_stay(slot.partition, slot.home)
    }

    /// Lowers the weights of the limits that hold in `focus`, and multiplies those of all violations by `growth`.
    fn adapt_weights(&mut self, focus: &[u32], first_weight: f64, growth: f64) {
        for &node in focus {
            let lanes = self.lanes(NodeId(node));
            let dimensions = self.excess[lanes.clone()].as_flattened().iter().zip(self.dense.units.as_flattened());
            for (weight, (&excess, unit)) in self.weights[lanes].as_flattened_mut().iter_mut().zip(dimensions) {
                if excess <= 0.0 {
                    *weight = (*weight * tuning::WEIGHT_DECAY).max(tuning::LEAST_WEIGHT_SHARE * first_weight / unit);
                }
            }
        }
        for index in 0..self.overloaded.members().len() {
            self.raise_weights(NodeId(self.overloaded.members()[index]), growth, 0.0);
        }
        for index in 0..self.side_constraints.violated.members().len() {
            let coupling = CouplingId(self.side_constraints.violated.members()[index]);
            self.side_constraints.raise_weight(coupling, growth);
        }
    }

    /// Makes one random move, and then the best move off each node that the last one overloaded.
    /// Keeps them if the penalised cost rises by no more than `threshold`, and returns whether it did.
    fn try_ejection_chain(&mut self, focus: &[u32], threshold: f64) -> bool {
        let Some(step) = self.propose(focus, threshold) else { return false };
        let (mut change, mut mark) = (self.perform(step), 0);
        for _ in 0..tuning::CHAIN_LENGTH {
            if change <= threshold {
                break;
            }
            let is_on_overloaded_node =
                |&id: &SlotId| self.slots[id].node != NOWHERE && self.penalties[self.slots[id].node] > 0.0;
            let Some(id) = self.changed_since(mark).rfind(is_on_overloaded_node) else { break };
            let Some(step) = self.best_move_off(self.slots[id].node, tuning::EJECTION, 0.0, Some(id)).step else {
                break;
            };
            mark = self.mark();
            change += self.perform(step);
        }
        if change > threshold {
            self.undo(0);
        }
        change <= threshold
    }

    /// An allowed move that repairs some violation, or else a random one at `focus`.
    fn propose(&mut self, focus: &[u32], threshold: f64) -> Option<Move> {
        let roll = self.rng.u8(..100);
        let coupling = pick(self.side_constraints.violated.members(), &mut self.rng);
        if let Some(coupling) = coupling.filter(|_| roll < tuning::COUPLING_REPAIR_PERCENT) {
            return self.propose_repair(CouplingId::new(coupling));
        }
        if let Some(node) = pick(self.overloaded.members(), &mut self.rng).filter(|_| roll < tuning::REPAIR_PERCENT) {
            return self.best_move_off(NodeId::new(node), tuning::RELIEF, threshold, None).step;
        }
        let (node, roll) = (pick(focus, &mut self.rng)?, self.rng.u8(..100));
        let step = if tuning::REVISION_ROLLS.contains(&roll) {
            let id = pick(&self.changes_at[node], &mut self.rng)?;
            self.propose_revision(id)?
        } else if tuning::PROMOTION_ROLLS.contains(&roll) {
            let id = pick(&self.residents[node], &mut self.rng)?;
            let siblings = self.slots_of(self.slots[id].partition);
            Move::Promote(if self.slots[id].primary { self.rng.usize(siblings) } else { id })
        } else {
            let id = pick(&self.residents[node], &mut self.rng)?;
            return self.best_destination(id, tuning::RANDOM_SHIFT, threshold);
        };
        self.allows(step).then_some(step)
    }

    /// A move that takes back or redirects the change to a replica.
    fn propose_revision(&mut self, id: SlotId) -> Option<Move> {
        let slot = self.slots[id];
        let siblings = self.slots_of(slot.partition);
        if slot.node == slot.home {
            let today = siblings.start + self.dense.problem.partitions[slot.partition].primary? as usize;
            let is_random = self.rng.u8(..tuning::RANDOM_PRIMARY_ODDS) == 0;
            return Some(Move::Promote(if is_random { self.rng.usize(siblings) } else { today }));
        }
        let roll = self.rng.u8(..100);
        if tuning::RETURN_ROLLS.contains(&roll) && self.may_be_at_home(&slot) && self.may_shift(id, slot.home) {
            Some(Move::Shift(id, slot.home))
        } else if tuning::REASSIGN_ROLLS.contains(&roll) && siblings.len() > 1 {
            Some(Move::Reassign(slot.partition))
        } else if tuning::SIBLING_PROMOTION_ROLLS.contains(&roll) && slot.stateful {
            Some(Move::Promote(self.rng.usize(siblings)))
        } else {
            let partners = if self.rng.u8(..tuning::EXCHANGE_ODDS) == 0 { tuning::REDIRECTION.partners } else { 0 };
            self.best_destination(id, Breadth { partners, ..tuning::REDIRECTION }, f64::MAX)
        }
    }

    fn best_destination(&mut self, id: SlotId, breadth: Breadth, below: f64) -> Option<Move> {
        let mut best = BestMove { step: None, change: below };
        self.consider_destinations(id, breadth, &mut best);
        best.step
    }
}
