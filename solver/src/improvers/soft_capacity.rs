//! Lowers a summed cost on load in a large cluster, where that takes sorting the replicas by shape.
//!
//! A [descent](crate::search::descent) works towards the loads that are free. But no multiplier passes a cap, which
//! stands for the slope of the cost, so load spills over where it costs least. The hard limits have multipliers of their own.

use quorate_models::LoadCost;

use super::improver::Improver;
use super::searcher::Searcher;
use crate::Technique;
use crate::dense::limits::Limits;
use crate::objectives::preserving_limits;
use crate::pace::{Pace, Payoff};
use crate::parameters::portfolio::PRICED_DESCENT;
use crate::parameters::priced_descents::soft_capacity::{
    EFFORT_PARTS, FIRST_OBJECTIVE_WEIGHT, MARGIN, OBJECTIVE_WEIGHT_DECAY, PAIRS, ROUNDS, STEP_SIZE, USUAL_CAP, WARM_UP,
};
use crate::search::cost_scale::CostScale;
use crate::search::descent::QuadraticDescent;
use crate::search::state::State;
use crate::shared::Stage;

pub(super) struct SoftCapacityDescent {
    cost: LoadCost,
    /// It lasts from one layout to the next, as its multipliers take many rounds to converge.
    descent: Option<CappedDescent>,
    layouts: u32,
}

struct CappedDescent {
    descent: QuadraticDescent,
    /// There is one for each node and lane.
    multipliers: Vec<Multipliers>,
}

/// The multipliers of a soft limit and of the hard one above it, in typical loads.
struct Multipliers {
    soft: f64,
    /// The most that `soft` may be.
    cap: f64,
    hard: f64,
}

impl SoftCapacityDescent {
    pub(super) fn new(cost: LoadCost) -> Self {
        Self { cost, descent: None, layouts: 0 }
    }
}

impl Improver for SoftCapacityDescent {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::SoftCapacity, PRICED_DESCENT)
    }

    fn head_start(&self, searcher: &Searcher, stage: &Stage) -> Option<u64> {
        // Where no load need be above its soft limit, one turn of a plainer search may clear it all with far fewer moves.
        searcher.state.has_many_replicas_per_node().then_some((stage.bound == 0).into())
    }

    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) -> Payoff {
        let best = searcher.begin_from_incumbent(&stage.ceilings);
        let (most_cost, effort) = (searcher.most_cost(&stage.ceilings), searcher.base_effort() / EFFORT_PARTS);
        let (state, scale) = (&mut searcher.state, searcher.context.cost_scale);
        let hard = preserving_limits(state.dense, &stage.ceilings, &best.report.loads);
        let mut soft = hard.clone();
        soft.cap_each(state.dense, |_, _, capacity| (self.cost.free)(capacity));
        self.descent.get_or_insert_with(|| CappedDescent::new(state, scale)).run(state, [&soft, &hard], most_cost);
        state.reset_weights_for_breakout(false, scale);
        state.breakout(effort);
        searcher.submit(Technique::SoftCapacity);
        self.layouts += 1;
        if self.layouts < WARM_UP { Payoff::Continues } else { Payoff::Ended }
    }
}

impl CappedDescent {
    fn new(state: &State, scale: CostScale) -> Self {
        let (dense, mut multipliers) = (state.dense, Vec::new());
        for node in &dense.problem.nodes {
            for (lane, unit) in dense.units.as_flattened().iter().enumerate() {
                let capacity = dense.dimensions.get(lane).and_then(|&metric| node.capacities[metric]);
                let cap = capacity.map_or(0.0, |capacity| unit / capacity.declared.max(1) as f64);
                multipliers.push(Multipliers { soft: 0.0, cap, hard: 0.0 });
            }
        }
        let caps = multipliers.iter().map(|each| each.cap).filter(|&cap| cap > 0.0);
        let factor = USUAL_CAP * caps.clone().count() as f64 / caps.sum::<f64>().max(f64::MIN_POSITIVE);
        multipliers.iter_mut().for_each(|each| each.cap *= factor);
        let mut descent = QuadraticDescent::new(state, scale);
        descent.objective_weight = (FIRST_OBJECTIVE_WEIGHT / scale.cheap_move) as f32;
        Self { descent, multipliers }
    }

    /// Descends towards the `soft` limits. The state ends under the `hard` ones, and may be a little beyond them.
    fn run(&mut self, state: &mut State, [soft, hard]: [&Limits; 2], most_cost: f64) {
        let dense = state.dense;
        let headrooms = |node| {
            let limits = soft.of(node).as_flattened().iter().zip(hard.of(node).as_flattened());
            limits.zip(dense.units.as_flattened()).map(|((soft, hard), unit)| (hard - soft) / unit)
        };
        let headrooms: Vec<f64> = dense.problem.node_ids().flat_map(headrooms).collect();
        state.set_limits(soft);
        for _ in 0..ROUNDS {
            if state.overloaded.is_empty() || state.cost > most_cost || state.shared.is_over() {
                break;
            }
            self.descent.penalty.set_shifted_excess(state, |index, over| {
                let Multipliers { soft, cap, hard } = &mut self.multipliers[index];
                let beyond = over - headrooms[index] + MARGIN;
                let shifted = (over + *soft).min(*cap) + (beyond + *hard).max(0.0);
                (*soft, *hard) = ((*soft + STEP_SIZE * over).clamp(0.0, *cap), (*hard + STEP_SIZE * beyond).max(0.0));
                shifted
            });
            self.descent.round(state, PAIRS);
            self.descent.scale_objective_weight(OBJECTIVE_WEIGHT_DECAY);
        }
        state.set_limits(hard);
    }
}
