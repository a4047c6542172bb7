//! Lowers a summed cost on load by single moves, where nodes hold too few replicas for a quadratic descent to do it all.
//!
//! The cost is nearly linear in each overload, so it serves as the penalty itself, with the hard limits as a barrier.
//! Its weight against the cost of moves starts low and grows, so cheap moves are used first.

use quorate_models::{LoadCost, NodeId};

use super::improver::Improver;
use super::searcher::Searcher;
use crate::Technique;
use crate::dense::limits::Limits;
use crate::objectives::preserving_limits;
use crate::pace::{Pace, Payoff};
use crate::parameters::breakout::FIXED_OVERLOAD_CHARGE;
use crate::parameters::portfolio::PRICED_DESCENT;
use crate::parameters::priced_descents::barrier::{
    COLD_DESCENTS, DESCENTS_PER_EFFORT, EFFORT_PARTS, EXCHANGE_ODDS, EXCHANGES, FIRST_PRICE, FREE_EXCHANGE_NODES, HEAT,
    LEAST_GAIN, MOST_GROWTHS, PRICE_GROWTH, SHIFTS, STEP_WORK,
};
use crate::search::best_move::BestMove;
use crate::search::cost_scale::CostScale;
use crate::search::index_set::pick;
use crate::search::state::State;
use crate::shared::Stage;

pub(super) struct BarrierDescent {
    cost: LoadCost,
    descents: u32,
}

impl BarrierDescent {
    pub(super) fn new(cost: LoadCost) -> Self {
        Self { cost, descents: 0 }
    }
}

impl Improver for BarrierDescent {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::BarrierDescent, PRICED_DESCENT)
    }

    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) -> Payoff {
        let best = searcher.begin_from_incumbent(&stage.ceilings);
        let effort = searcher.base_effort() / EFFORT_PARTS * u64::from(1 + self.descents / DESCENTS_PER_EFFORT);
        let state = &mut searcher.state;
        let hard = preserving_limits(state.dense, &stage.ceilings, &best.report.loads);
        let mut soft = hard.clone();
        soft.cap_each(state.dense, |_, _, capacity| (self.cost.free)(capacity));
        state.set_limits(&soft);
        state.descend_within(hard, self.descents, effort, searcher.context.cost_scale);
        searcher.submit(Technique::BarrierDescent);
        self.descents += 1;
        Payoff::Ended
    }
}

impl State<'_> {
    /// Lowers the load above the limits, within `barrier`. The more `descents` came before, the less the cost counts.
    fn descend_within(&mut self, barrier: Limits, descents: u32, effort: u64, cost_scale: CostScale) {
        let started = self.work;
        (self.hard_limits, self.objective_weight, self.fixed_charge) = (Some(barrier), 1.0, 0.0);
        let price = cost_scale.cheap_move * FIRST_PRICE * PRICE_GROWTH.powi(descents.min(MOST_GROWTHS) as i32);
        self.weigh_by_capacity(price);
        // Only once cheap descents are spent is it worth wandering.
        let typical_share = 1000.0 * self.residents.len() as f64 / self.slots.len() as f64;
        let heat = if descents > COLD_DESCENTS { price * typical_share * HEAT * self.rng.f64() } else { 0.0 };
        while self.work < started + effort && !self.shared.is_over() {
            let Some(node) = pick(self.overloaded.members(), &mut self.rng) else { break };
            self.begin();
            let breadth = if self.rng.u8(..EXCHANGE_ODDS) == 0 { EXCHANGES } else { SHIFTS };
            let cooled = 1.0 - (self.work - started) as f64 / effort as f64;
            let threshold = -heat * cooled * cooled * self.rng.f64().ln() - LEAST_GAIN;
            let mut best = self.best_move_off(NodeId::new(node), breadth, threshold, None);
            if best.step.is_none() {
                best = BestMove { step: None, change: -LEAST_GAIN };
                self.consider_free_exchanges(NodeId::new(node), FREE_EXCHANGE_NODES, &mut best);
            }
            best.step.into_iter().for_each(|step| _ = self.perform(step));
            self.work += STEP_WORK;
        }
        (self.hard_limits, self.fixed_charge) = (None, FIXED_OVERLOAD_CHARGE);
    }

    /// Makes a thousandth of any capacity weigh `price`.
    fn weigh_by_capacity(&mut self, price: f64) {
        for node in self.dense.problem.node_ids() {
            let lanes = self.lanes(node);
            for (weight, &metric) in self.weights[lanes].as_flattened_mut().iter_mut().zip(&self.dense.dimensions) {
                let capacity = self.dense.problem.nodes[node].capacities[metric];
                *weight = 1000.0 * price / capacity.map_or(1, |capacity| capacity.declared.max(1)) as f64;
            }
            self.refresh(node);
        }
    }
}
