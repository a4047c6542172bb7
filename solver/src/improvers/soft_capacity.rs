//! Lowers `reserve` on a large cluster, where that takes sorting the replicas by shape.
//!
//! The nodes are [smoothed](crate::search::descent) towards their normal limits. But no height passes a cap, which stands for
//! what `reserve` makes of the load, so load spills over where it counts least. The total limits have offsets of their own.

use crate::dense::limits::Limits;
use crate::search::cost_scale::CostScale;
use crate::search::descent::QuadraticDescent;
use crate::search::state::State;

/// Rounds between one layout and the next.
const ROUNDS: usize = 8;
const TRADES: usize = 8;
/// The mean cap, in typical loads. Far above the size of a replica, the potential is nearly linear for it.
const USUAL_CAP: f64 = 12.0;
/// The room that is aimed for below the total limits, in typical loads.
const MARGIN: f64 = 0.1;
/// The potential that a cheap move is worth at first. Each round multiplies that by `COOLING`.
const FIRST_THRIFT: f64 = 16.0;
const COOLING: f64 = 0.8;
/// The share of an overload that a round adds to its offset. With more, the offsets swing.
const GAIN: f64 = 0.3;

/// It lasts from one layout to the next, as its offsets take many rounds to settle.
pub(crate) struct SoftCapacityDescent {
    descent: QuadraticDescent,
    /// By node and lane.
    gauges: Vec<Multiplier>,
}

/// In typical loads.
struct Multiplier {
    cap: f64,
    /// For the normal limit and for the total one.
    offsets: [f64; 2],
}

impl SoftCapacityDescent {
    pub(crate) fn new(state: &State, prices: CostScale) -> Self {
        let (dense, mut gauges) = (state.dense, Vec::new());
        for node in &dense.problem.nodes {
            for (lane, unit) in dense.units.as_flattened().iter().enumerate() {
                let upper = dense.dimensions.get(lane).filter(|dimension| dimension.sign > 0.0);
                let capacity = upper.and_then(|dimension| node.capacities[dimension.metric]);
                let cap = capacity.map_or(0.0, |capacity| unit / capacity.declared.max(1) as f64);
                gauges.push(Multiplier { cap, offsets: [0.0; 2] });
            }
        }
        let caps = gauges.iter().map(|gauge| gauge.cap).filter(|&cap| cap > 0.0);
        let scale = USUAL_CAP * caps.clone().count() as f64 / caps.sum::<f64>().max(f64::MIN_POSITIVE);
        gauges.iter_mut().for_each(|gauge| gauge.cap *= scale);
        let mut descent = QuadraticDescent::new(state, prices);
        descent.objective_weight = (FIRST_THRIFT / prices.cheap_move) as f32;
        Self { descent, gauges }
    }

    /// Smooths towards the `normal` limits. The state ends under the `total` ones, and may be a little beyond them.
    pub(crate) fn spill(&mut self, state: &mut State, [normal, total]: [&Limits; 2], most_cost: f64) {
        let dense = state.dense;
        let headrooms = |node| {
            let limits = normal.of(node).as_flattened().iter().zip(total.of(node).as_flattened());
            limits.zip(dense.units.as_flattened()).map(|((normal, total), unit)| (total - normal) / unit)
        };
        let headrooms: Vec<f64> = dense.problem.node_ids().flat_map(headrooms).collect();
        state.set_limits(normal);
        for _ in 0..ROUNDS {
            if state.overloaded.is_empty() || state.cost > most_cost || state.shared.is_over() {
                break;
            }
            self.descent.penalty.set_shifted_excess(state, |index, over| {
                let Multiplier { cap, offsets: [normal, total] } = &mut self.gauges[index];
                let beyond = over - headrooms[index] + MARGIN;
                let height = (over + *normal).min(*cap) + (beyond + *total).max(0.0);
                (*normal, *total) = ((*normal + GAIN * over).clamp(0.0, *cap), (*total + GAIN * beyond).max(0.0));
                height
            });
            self.descent.round(state, TRADES);
            self.descent.scale_objective_weight(COOLING);
        }
        state.set_limits(total);
    }
}
