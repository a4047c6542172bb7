//! Lowers the cost of a feasible layout by annealing a few nodes at a time.
//!
//! An episode heats the neighbourhood of one change, lets overloads come and go under adaptive
//! weights, and keeps the cheapest feasible layout that it passes. The rest of the cluster stays as
//! it is, so gains made in one place are never lost to noise in another.

use quorate_models::NodeId;

use super::best_move::{BestMove, Breadth};
use super::cost_scale::CostScale;
use super::index_set::pick;
use super::moves::Move;
use super::state::State;
use crate::dense::slots::{NOWHERE, SlotId};

const GLANCE: Breadth = Breadth { residents: 1, candidates: 1, destinations: 12, partners: 0 };
/// Of the length of an episode.
const MOST_DOUBLINGS: u32 = 6;
/// The most nodes, and the steps for each, in the shortest episodes.
const USUAL_FOCUS: f64 = 8.0;
const STEPS_PER_NODE: f64 = 500.0;
/// Temperatures are about this share of the price of a change.
const HEAT: f64 = 0.2;
/// For each node in focus.
const STEPS_PER_ADAPTATION: usize = 10;
const WEIGHT_GROWTH: f64 = 1.09;
/// The most moves that follow one random move.
const CHAIN_LENGTH: usize = 3;
const WEIGHT_DECAY: f64 = 0.97;
const RELIEF: Breadth = Breadth { residents: 16, candidates: 2, destinations: 12, partners: 0 };
const FOLLOW_UP: Breadth = Breadth { residents: 64, candidates: 2, destinations: 16, partners: 0 };

impl State<'_> {
    /// One episode around `centre`. Most are short, and each doubling in length gets an equal share of the work.
    pub(crate) fn anneal_around(&mut self, centre: NodeId, prices: &CostScale) {
        let scale = f64::from(1 << self.rng.u32(..).trailing_zeros().min(MOST_DOUBLINGS)).sqrt();
        let size = 1 + (self.rng.f64().powi(2) * USUAL_FOCUS * scale) as usize;
        let focus = self.neighbourhood(centre, size);
        let steps = (STEPS_PER_NODE * focus.len() as f64 * scale) as usize;
        self.anneal(focus, steps, prices);
    }

    /// Ends on the cheapest feasible layout that it passes, or else on the committed one.
    pub(crate) fn anneal(&mut self, mut focus: Vec<u32>, steps: usize, prices: &CostScale) {
        let size = focus.len();
        let hottest = self.typical_price(&focus).max(prices.least);
        let mut temperature = hottest * HEAT * (0.3 + self.rng.f64());
        let cooling = (prices.least.max(0.02 * hottest) * HEAT / temperature).powf(1.0 / steps as f64);
        let weight = hottest * 3.0 * 0.2f64.powf(self.rng.f64());
        focus.iter().for_each(|&node| self.set_weights(NodeId(node), weight));
        let mut best = if self.is_feasible() { self.cost } else { f64::MAX };
        let period = (STEPS_PER_ADAPTATION * focus.len()).max(1);
        let mask = self.dense.clock_mask(1024) as usize;
        for step in 1..steps + steps / 4 {
            if (step > steps && self.is_feasible()) || (step & mask == 0 && self.shared.is_over()) {
                break;
            }
            temperature *= cooling;
            let threshold = -temperature * self.rng.f64().ln();
            self.begin();
            if self.attempt(&focus, threshold) {
                if self.is_feasible() && self.cost <= best {
                    best = self.cost;
                    self.commit();
                }
                if let Some(&node) =
                    self.overloaded.members().last().filter(|node| focus.len() < 2 * size && !focus.contains(node))
                {
                    focus.push(node);
                }
            }
            if step % period == 0 {
                self.adapt_weights(&focus, weight, if step > steps { 2.0 } else { WEIGHT_GROWTH });
            }
        }
        self.roll_back();
        self.work += 10 * steps as u64;
    }

    /// `centre` and nodes that its changes link it to.
    fn neighbourhood(&mut self, centre: NodeId, size: usize) -> Vec<u32> {
        let mut focus = vec![centre.0];
        for _ in 0..4 * (size - 1) {
            let from = focus[self.rng.usize(..focus.len())] as usize;
            let node = match pick(&self.changes_at[from], &mut self.rng).map(|id| self.slots[id]) {
                Some(slot) if self.rng.u8(..4) > 0 => {
                    if slot.node.index() == from {
                        slot.home
                    } else {
                        slot.node
                    }
                }
                _ => NodeId::new(self.rng.usize(..self.residents.len())),
            };
            if node != NOWHERE && focus.len() < size && !focus.contains(&node.0) {
                focus.push(node.0);
            }
        }
        focus
    }

    /// The price of a random change around `focus` that could have been avoided.
    fn typical_price(&mut self, focus: &[u32]) -> f64 {
        for _ in 0..8 {
            let node = focus[self.rng.usize(..focus.len())] as usize;
            let Some(slot) = pick(&self.changes_at[node], &mut self.rng).map(|id| self.slots[id]) else { continue };
            if slot.home != NOWHERE && self.dense.problem.may_stay(slot.partition, slot.home) {
                return if slot.node == slot.home {
                    self.swap_cost(&slot) * 3.0
                } else {
                    self.move_cost(&slot, slot.node)
                };
            }
        }
        0.0
    }

    fn adapt_weights(&mut self, focus: &[u32], floor: f64, growth: f64) {
        for &node in focus {
            let lanes = self.lanes(NodeId(node));
            let dimensions = self.excess[lanes.clone()].as_flattened().iter().zip(self.dense.units.as_flattened());
            for (weight, (&excess, unit)) in self.weights[lanes].as_flattened_mut().iter_mut().zip(dimensions) {
                if excess <= 0.0 {
                    *weight = (*weight * WEIGHT_DECAY).max(0.3 * floor / unit);
                }
            }
        }
        for index in 0..self.overloaded.members().len() {
            self.raise_weights(NodeId(self.overloaded.members()[index]), growth, 0.0);
        }
        for &tie in self.side_constraints.violated.members() {
            self.side_constraints.weights[tie as usize] =
                (self.side_constraints.weights[tie as usize] * growth).min(1e30);
        }
    }

    /// Tries one random move, followed by the best relief for whatever it overloads.
    /// Keeps them if the energy rises by no more than `threshold`.
    fn attempt(&mut self, focus: &[u32], threshold: f64) -> bool {
        let Some(step) = self.propose(focus, threshold) else { return false };
        let (mut change, mut mark) = (self.perform(step), 0);
        for _ in 0..CHAIN_LENGTH {
            if change <= threshold {
                break;
            }
            let is_strained =
                |&id: &SlotId| self.slots[id].node != NOWHERE && self.penalties[self.slots[id].node] > 0.0;
            let Some(id) = self.changed_since(mark).rfind(is_strained) else { break };
            let node = self.slots[id].node;
            let Some(step) = self.best_move_off(node, FOLLOW_UP, 0.0, Some(id)).step else { break };
            mark = self.mark();
            change += self.perform(step);
        }
        if change > threshold {
            self.undo(0);
        }
        change <= threshold
    }

    fn propose(&mut self, focus: &[u32], threshold: f64) -> Option<Move> {
        let roll = self.rng.u8(..100);
        if let Some(tie) = pick(self.side_constraints.violated.members(), &mut self.rng).filter(|_| roll < 30) {
            return self.propose_mending(tie);
        }
        if let Some(node) = pick(self.overloaded.members(), &mut self.rng).filter(|_| roll < 35) {
            return self.best_move_off(NodeId::new(node), RELIEF, threshold, None).step;
        }
        let node = pick(focus, &mut self.rng)?;
        let step = match self.rng.u8(..100) {
            0..50 => {
                let id = pick(&self.changes_at[node], &mut self.rng)?;
                self.revision(id)?
            }
            50..75 => {
                let id = pick(&self.residents[node], &mut self.rng)?;
                let slots = self.slots_of(self.slots[id].partition);
                Move::Promote(if self.slots[id].primary { self.rng.usize(slots) } else { id })
            }
            _ => {
                let id = pick(&self.residents[node], &mut self.rng)?;
                let mut best = BestMove { step: None, change: threshold };
                self.consider_destinations(id, GLANCE, &mut best);
                return best.step;
            }
        };
        self.allows(step).then_some(step)
    }

    /// A move that takes back or redirects the change to a deviating replica.
    fn revision(&mut self, id: SlotId) -> Option<Move> {
        let slot = self.slots[id];
        let slots = self.slots_of(slot.partition);
        if slot.node == slot.home {
            let today = self.dense.problem.partitions[slot.partition].primary? as usize;
            return Some(Move::Promote(if self.rng.u8(..3) > 0 { slots.start + today } else { self.rng.usize(slots) }));
        }
        let may_return = slot.home != NOWHERE && self.dense.problem.may_stay(slot.partition, slot.home);
        match self.rng.u8(..100) {
            0..50 if may_return && self.may_shift(id, slot.home) => Some(Move::Shift(id, slot.home)),
            0..3 if slots.len() > 1 => Some(Move::Reassign(slot.partition)),
            50..60 if slot.stateful => Some(Move::Promote(self.rng.usize(slots))),
            _ => {
                let mut best = BestMove { step: None, change: f64::MAX };
                let partners = if self.rng.u8(..8) == 0 { 16 } else { 0 };
                self.consider_destinations(id, Breadth { partners, destinations: 6, ..GLANCE }, &mut best);
                best.step
            }
        }
    }
}
