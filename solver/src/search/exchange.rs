//! The inner loop of quadratic-penalty descent: the best shifts and exchanges between two nodes.

use quorate_models::NodeId;
use smallvec::{SmallVec, smallvec};

use super::moves::Move;
use super::penalty::{PenaltyFunction, Quad, least_gain, minus, plus, quadratic_penalty, squares, total};
use super::state::State;
use crate::dense::slots::SlotId;
use crate::parameters::descent::LEAST_GAIN_SHARE;
use crate::parameters::work;

/// The replicas that each of two nodes could give to the other. It is kept between pairs only for its memory.
#[derive(Default)]
pub(super) struct PairSearch {
    sides: [Candidates; 2],
}

/// Entry 0 stands for no replica, so that a shift is an exchange with nothing.
#[derive(Default)]
struct Candidates {
    slots: Vec<SlotId>,
    /// The weighted move cost of giving each; infinite once it is gone or found not to be allowed.
    costs: Vec<f32>,
    /// The load of each, in typical loads.
    sizes: Vec<Quad>,
}

impl PairSearch {
    /// Shifts and exchanges `replicas` between two `nodes`, the best move first, while that gains much.
    /// Returns whether it gained at all.
    pub(super) fn improve(
        &mut self,
        state: &mut State,
        (penalty, objective_weight): (&PenaltyFunction, f32),
        nodes: [NodeId; 2],
        replicas: [&[u32]; 2],
    ) -> bool {
        for (side, candidates) in self.sides.iter_mut().enumerate() {
            candidates.refill(state, objective_weight, [nodes[side], nodes[1 - side]], replicas[side]);
        }
        // No move gains more than the two nodes' penalties, and what sending a replica home gives back.
        let at_stake: f32 = nodes.map(|node| quadratic_penalty(&penalty.shifted_excess(state, node))).iter().sum();
        let refunds = self.sides.each_ref().map(|own| -own.costs.iter().copied().fold(0.0, f32::min));
        for (side, candidates) in self.sides.iter_mut().enumerate() {
            candidates.keep_below(at_stake + refunds[1 - side], state, penalty);
        }
        let mut first_gain = None;
        loop {
            let least = first_gain.map_or(0.0, |gain| LEAST_GAIN_SHARE * gain);
            let Some((gain, chosen)) = self.best_exchange(state, penalty, nodes, least) else {
                return first_gain.is_some();
            };
            first_gain.get_or_insert(gain);
            for (side, index) in chosen.into_iter().enumerate().filter(|&(_, index)| index > 0) {
                state.perform(Move::Shift(self.sides[side].slots[index], nodes[1 - side]));
                self.sides[side].costs[index] = f32::INFINITY;
            }
        }
    }

    /// The gain and the two entries of the best allowed exchange, if that gains more than `least`.
    fn best_exchange(
        &mut self,
        state: &mut State,
        penalty: &PenaltyFunction,
        nodes: [NodeId; 2],
        least: f32,
    ) -> Option<(f32, [usize; 2])> {
        let [here, there] = nodes.map(|node| penalty.shifted_excess(state, node));
        let (before, width) = (quadratic_penalty(&here) + quadratic_penalty(&there), here.len());
        let [gives, takes] = &mut self.sides;
        let mut best = (before - least.max(least_gain(before)), None);
        let mut halfway: SmallVec<[[Quad; 2]; 6]> = smallvec![[[0.0; 4]; 2]; width];
        for (give, given) in gives.sizes.chunks_exact(width).enumerate() {
            let cost = gives.costs[give];
            if cost == f32::INFINITY {
                continue;
            }
            for (chunk, pair) in halfway.iter_mut().enumerate() {
                *pair = [minus(here[chunk], given[chunk]), plus(there[chunk], given[chunk])];
            }
            let halfway = halfway.as_slice();
            for (take, taken) in takes.sizes.chunks_exact(width).enumerate() {
                let add = |sum, (&[here, there], &size): (&[Quad; 2], &Quad)| {
                    plus(sum, plus(squares(plus(here, size)), squares(minus(there, size))))
                };
                let after = total(halfway.iter().zip(taken).fold([0.0; 4], add)) + cost + takes.costs[take];
                if after >= best.0 {
                    continue;
                }
                let (first, second) = (gives.slots[give], takes.slots[take]);
                if give > 0 && !state.may_shift_without_objection(first, nodes[1]) {
                    gives.costs[give] = f32::INFINITY;
                    break;
                } else if take > 0 && !state.may_shift_without_objection(second, nodes[0]) {
                    takes.costs[take] = f32::INFINITY;
                } else if give == 0 || take == 0 || state.slots[first].partition != state.slots[second].partition {
                    best = (after, Some([give, take]));
                }
            }
            state.work += (width * takes.slots.len()) as u64 / work::EXCHANGES_PER_UNIT;
        }
        best.1.map(|chosen| (before - best.0, chosen))
    }
}

impl Candidates {
    /// Lists those of `replicas` that are on `from` and can move on their own.
    fn refill(&mut self, state: &mut State, objective_weight: f32, [from, to]: [NodeId; 2], replicas: &[u32]) {
        self.slots.clear();
        self.costs.clear();
        self.slots.push(0);
        self.costs.push(0.0);
        for &id in replicas {
            let slot = &state.slots[id as usize];
            if slot.node == from && slot.movable && slot.moves_alone {
                self.slots.push(id as usize);
                self.costs.push(objective_weight * (state.move_cost(slot, to) - state.move_cost(slot, from)) as f32);
            }
        }
        state.work += replicas.len() as u64 / work::EXCHANGES_PER_UNIT;
    }

    /// Drops those that cost `most` or more, and works out the sizes of the rest.
    fn keep_below(&mut self, most: f32, state: &mut State, penalty: &PenaltyFunction) {
        let (width, mut kept) = (state.dense.width, 1);
        self.sizes.clear();
        self.sizes.resize(width, [0.0; 4]);
        for index in 1..self.slots.len() {
            if self.costs[index] < most {
                (self.slots[kept], self.costs[kept]) = (self.slots[index], self.costs[index]);
                let load = state.slots[self.slots[kept]].load();
                self.sizes.extend((0..width).map(|chunk| penalty.size(state, load, chunk)));
                kept += 1;
            }
        }
        self.slots.truncate(kept);
        self.costs.truncate(kept);
        state.work += work::EXCHANGE_CANDIDATE * self.slots.len() as u64;
    }
}

impl State<'_> {
    #[inline]
    fn may_shift_without_objection(&mut self, id: SlotId, node: NodeId) -> bool {
        self.may_shift(id, node) && !self.coupling_objects(self.slots[id].partition, self.slots[id].load(), node)
    }
}
