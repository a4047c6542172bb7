//! A smooth measure of how full the nodes are, for clusters whose nodes hold many replicas each.
//!
//! The *height* of a node in a dimension is its load less its limit, plus an offset, in typical loads. Its
//! *potential* is the sum of the squares of its heights above zero. Offsets rise where a limit stays passed,
//! as in the method of multipliers. So a node feels a shortage before it is overloaded itself, and replicas
//! sort themselves by shape onto the nodes that suit them, which no search for single overloads brings about.

use quorate_models::{LoadId, NodeId};
use smallvec::SmallVec;

use super::state::State;

/// Single precision is enough to steer by, and four fit one register.
pub(crate) type Quad = [f32; 4];
pub(crate) type ShiftedExcess = SmallVec<[Quad; 2]>;

/// Room beyond this many typical loads is all alike.
const DEEPEST: f64 = -1e4;

pub(crate) struct PenaltyFunction {
    /// By node and lane.
    offsets: Vec<f64>,
    /// By lane: one over the typical load.
    scales: Vec<f64>,
}

impl PenaltyFunction {
    pub(crate) fn new(state: &State) -> Self {
        let scales = state.dense.units.as_flattened().iter().map(|unit| 1.0 / unit).collect();
        Self { offsets: vec![0.0; 4 * state.excess.len()], scales }
    }

    #[inline]
    pub(crate) fn shifted_excess(&self, state: &State, node: NodeId) -> ShiftedExcess {
        let lanes = state.lanes(node);
        let (excess, offsets) = (state.excess[lanes.clone()].as_flattened(), &self.offsets[4 * lanes.start..]);
        let height = |lane: usize| (excess[lane] * self.scales[lane] + offsets[lane]).max(DEEPEST) as f32;
        let mut heights = ShiftedExcess::new();
        (0..lanes.len()).for_each(|chunk| heights.push(std::array::from_fn(|lane| height(4 * chunk + lane))));
        heights
    }

    /// Four lanes of `load`, in typical loads.
    #[inline(always)]
    pub(crate) fn size(&self, state: &State, load: LoadId, chunk: usize) -> Quad {
        let (amounts, scales) = (state.dense.load(load)[chunk], &self.scales[4 * chunk..][..4]);
        std::array::from_fn(|lane| (amounts[lane] * scales[lane]) as f32)
    }

    /// How the potential of a node at `heights` changes if it gains one load and loses another.
    #[inline]
    pub(crate) fn change(&self, state: &State, heights: &[Quad], gained: LoadId, lost: LoadId) -> f32 {
        let mut sums = [0.0; 4];
        for (chunk, &before) in heights.iter().enumerate() {
            let after = minus(plus(before, self.size(state, gained, chunk)), self.size(state, lost, chunk));
            sums = plus(sums, minus(squares(after), squares(before)));
        }
        total(sums)
    }

    /// Keeps the share `kept` of each offset, and moves it towards leaving `margins` of room, by lane.
    pub(crate) fn update_multipliers(&mut self, state: &State, margins: &[f64], kept: f64, gain: f64) {
        let lanes = self.scales.iter().zip(margins).cycle();
        for ((offset, excess), (scale, margin)) in self.offsets.iter_mut().zip(state.excess.as_flattened()).zip(lanes) {
            *offset = (kept * *offset + gain * (excess * scale + margin)).max(0.0);
        }
    }

    /// Sets the height of each node and lane, whatever its load.
    pub(crate) fn set_shifted_excess(&mut self, state: &State, mut height: impl FnMut(usize, f64) -> f64) {
        let lanes = self.offsets.iter_mut().zip(state.excess.as_flattened()).zip(self.scales.iter().cycle());
        for (index, ((offset, excess), scale)) in lanes.enumerate() {
            let over = (excess * scale).max(DEEPEST);
            *offset = if over > DEEPEST { height(index, over) - over } else { 0.0 };
        }
    }

    /// The load above the limits of `node`, in typical loads.
    pub(crate) fn overload_of(&self, state: &State, node: NodeId) -> f64 {
        let excess = state.excess[state.lanes(node)].as_flattened();
        excess.iter().zip(&self.scales).map(|(over, scale)| over.max(0.0) * scale).sum()
    }

    pub(crate) fn overload(&self, state: &State) -> f64 {
        state.overloaded.members().iter().map(|&node| self.overload_of(state, NodeId(node))).sum()
    }

    /// By lane, the mean room of the open nodes, where more than `most` counts as `most`.
    pub(crate) fn mean_room(&self, state: &State, most: f64) -> Vec<f64> {
        let nodes = state.dense.problem.node_ids().filter(|&node| !state.residents[node].is_empty());
        let count = nodes.clone().count().max(1) as f64;
        let room = |(lane, scale): (usize, &f64)| {
            let excess = nodes.clone().map(|node| state.excess[state.lanes(node)].as_flattened()[lane]);
            (-excess.map(|excess| excess * scale).sum::<f64>() / count).clamp(0.0, most)
        };
        self.scales.iter().enumerate().map(room).collect()
    }
}

pub(crate) fn quadratic_penalty(heights: &[Quad]) -> f32 {
    heights.iter().map(|&quad| total(squares(quad))).sum()
}

#[inline(always)]
pub(crate) fn plus(a: Quad, b: Quad) -> Quad {
    std::array::from_fn(|lane| a[lane] + b[lane])
}

#[inline(always)]
pub(crate) fn minus(a: Quad, b: Quad) -> Quad {
    std::array::from_fn(|lane| a[lane] - b[lane])
}

/// The square of each height that is above zero.
#[inline(always)]
pub(crate) fn squares(heights: Quad) -> Quad {
    heights.map(|height| if height > 0.0 { height } else { 0.0 }).map(|height| height * height)
}

#[inline(always)]
pub(crate) fn total(quad: Quad) -> f32 {
    (quad[0] + quad[2]) + (quad[1] + quad[3])
}
