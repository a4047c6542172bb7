//! The augmented Lagrangian of the nodes' limits, for clusters whose nodes hold many replicas each.
//!
//! The *shifted excess* of a node in a dimension is its load less its limit, plus a multiplier, all in typical loads.
//! The node's *quadratic penalty* is the sum of the squares of those that are above zero. A multiplier rises while its
//! limit stays passed, as in the method of multipliers. So a node feels a shortage before it is overloaded itself, and
//! replicas sort themselves onto the nodes that suit their mix of loads, which no search for single overloads achieves.

use quorate_models::{LoadId, NodeId};
use smallvec::SmallVec;

use super::state::State;
use crate::parameters::descent::{ABSOLUTE_ROUNDING, AMPLE_ROOM, RELATIVE_ROUNDING};

/// Four dimensions in one register. Single precision is enough to steer by.
pub(crate) type Quad = [f32; 4];
/// The shifted excess of one node in each dimension.
pub(crate) type ShiftedExcess = SmallVec<[Quad; 6]>;

pub(crate) struct PenaltyFunction {
    /// By node and dimension, in typical loads.
    multipliers: Vec<f64>,
    /// By dimension, one over the typical load.
    scales: Vec<f64>,
}

impl PenaltyFunction {
    pub(crate) fn new(state: &State) -> Self {
        let scales = state.dense.units.as_flattened().iter().map(|unit| 1.0 / unit).collect();
        Self { multipliers: vec![0.0; 4 * state.excess.len()], scales }
    }

    #[inline]
    pub(crate) fn shifted_excess(&self, state: &State, node: NodeId) -> ShiftedExcess {
        let lanes = state.lanes(node);
        let (excess, multipliers) = (state.excess[lanes.clone()].as_flattened(), &self.multipliers[4 * lanes.start..]);
        let shifted = |lane: usize| (excess[lane] * self.scales[lane] + multipliers[lane]).max(-AMPLE_ROOM) as f32;
        let mut quads = ShiftedExcess::new();
        (0..lanes.len()).for_each(|chunk| quads.push(std::array::from_fn(|lane| shifted(4 * chunk + lane))));
        quads
    }

    /// Four dimensions of `load`, in typical loads.
    #[inline(always)]
    pub(crate) fn size(&self, state: &State, load: LoadId, chunk: usize) -> Quad {
        let (amounts, scales) = (state.dense.load(load)[chunk], &self.scales[4 * chunk..][..4]);
        std::array::from_fn(|lane| (amounts[lane] * scales[lane]) as f32)
    }

    /// How the quadratic penalty of a node with this shifted `excess` changes if it gains one load and loses another.
    #[inline]
    pub(crate) fn change(&self, state: &State, excess: &[Quad], gained: LoadId, lost: LoadId) -> f32 {
        let mut sums = [0.0; 4];
        for (chunk, &before) in excess.iter().enumerate() {
            let after = minus(plus(before, self.size(state, gained, chunk)), self.size(state, lost, chunk));
            sums = plus(sums, minus(squares(after), squares(before)));
        }
        total(sums)
    }

    /// Keeps the share `kept` of each multiplier, and adds `step` times what its node lacks of the room in `margins`.
    pub(crate) fn update_multipliers(&mut self, state: &State, margins: &[f64], kept: f64, step: f64) {
        let dimensions = state.excess.as_flattened().iter().zip(self.scales.iter().cycle().zip(margins.iter().cycle()));
        for (multiplier, (excess, (scale, margin))) in self.multipliers.iter_mut().zip(dimensions) {
            *multiplier = (kept * *multiplier + step * (excess * scale + margin)).max(0.0);
        }
    }

    /// Sets each multiplier so that the shifted excess is what `wanted` makes of its index and of the plain excess.
    pub(crate) fn set_shifted_excess(&mut self, state: &State, mut wanted: impl FnMut(usize, f64) -> f64) {
        let dimensions = self.multipliers.iter_mut().zip(state.excess.as_flattened()).zip(self.scales.iter().cycle());
        for (index, ((multiplier, excess), scale)) in dimensions.enumerate() {
            let over = excess * scale;
            *multiplier = if over > -AMPLE_ROOM { wanted(index, over) - over } else { 0.0 };
        }
    }

    /// The load above the limits of `node`, in typical loads.
    pub(crate) fn overload_of(&self, state: &State, node: NodeId) -> f64 {
        let excess = state.excess[state.lanes(node)].as_flattened();
        excess.iter().zip(&self.scales).map(|(over, scale)| over.max(0.0) * scale).sum()
    }

    /// The load above the limits of all nodes, in typical loads.
    pub(crate) fn overload(&self, state: &State) -> f64 {
        state.overloaded.members().iter().map(|&node| self.overload_of(state, NodeId(node))).sum()
    }
}

/// The penalty of a node with this shifted `excess`.
pub(crate) fn quadratic_penalty(excess: &[Quad]) -> f32 {
    excess.iter().map(|&quad| total(squares(quad))).sum()
}

/// The least gain that is more than the rounding error of `penalty`.
pub(super) fn least_gain(penalty: f32) -> f32 {
    RELATIVE_ROUNDING * penalty + ABSOLUTE_ROUNDING
}

#[inline(always)]
pub(crate) fn plus(a: Quad, b: Quad) -> Quad {
    std::array::from_fn(|lane| a[lane] + b[lane])
}

#[inline(always)]
pub(crate) fn minus(a: Quad, b: Quad) -> Quad {
    std::array::from_fn(|lane| a[lane] - b[lane])
}

/// The square of each number that is above zero.
#[inline(always)]
pub(crate) fn squares(quad: Quad) -> Quad {
    quad.map(|number| if number > 0.0 { number } else { 0.0 }).map(|number| number * number)
}

#[inline(always)]
pub(crate) fn total(quad: Quad) -> f32 {
    (quad[0] + quad[2]) + (quad[1] + quad[3])
}
