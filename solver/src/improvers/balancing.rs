//! Lowers `imbalance`, and the cost of the moves that reach it, by [balancing](crate::search::balancing).

use quorate_models::{NodeId, Objective};

use super::improver::Improver;
use super::searcher::Searcher;
use crate::Technique;
use crate::dense::suggestion::RoundedLayout;
use crate::pace::{Pace, Payoff};
use crate::parameters::balancing as tuning;
use crate::parameters::portfolio::WITHOUT_REST;
use crate::parameters::searcher::PUBLISHING_INTERVAL;
use crate::search::balancing::Trade;
use crate::search::index_set::pick;
use crate::shared::Stage;

#[derive(Default)]
pub(super) struct Balancing {
    /// The price at which the budget was last about spent, once there has been a descent.
    price: Option<f64>,
}

impl Improver for Balancing {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::Balancing, WITHOUT_REST)
    }

    fn head_start(&self, _: &Searcher, stage: &Stage) -> Option<u64> {
        stage.heeds_bands().then_some(0)
    }

    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) -> Payoff {
        if let Some(rounded) = searcher.context.take_layout() {
            self.finish_rounding(searcher, stage, rounded);
            return Payoff::Continues;
        }
        searcher.begin_annealing(&stage.ceilings);
        let (scale, most_cost) = (searcher.context.cost_scale, searcher.most_cost(&stage.ceilings));
        let state = &mut searcher.state;
        let mut trade = Trade::new(state, most_cost, self.price.unwrap_or_else(|| state.prohibitive_price(scale)));
        let before = trade.best;
        let goal = if stage.objective == Objective::Imbalance { stage.bound } else { before.0 };
        if self.price.is_none() {
            state.descend_into_bands(&mut trade, goal);
            self.price = Some(trade.price);
        } else {
            self.anneal(searcher, &mut trade, goal, most_cost);
        }
        if trade.best < before {
            searcher.submit(Technique::Balancing);
        }
        Payoff::Continues
    }
}

impl Balancing {
    /// Brings a rounded layout within the limits, and descends from there.
    fn finish_rounding(
        &mut self,
        searcher: &mut Searcher,
        stage: &Stage,
        RoundedLayout { layout, price }: RoundedLayout,
    ) {
        let best = searcher.begin_from_incumbent(&stage.ceilings);
        let (scale, most_cost, effort) =
            (searcher.context.cost_scale, searcher.most_cost(&stage.ceilings), searcher.base_effort());
        let state = &mut searcher.state;
        state.take_legal_parts(&layout);
        state.reset_weights_for_repair(0, scale);
        let price = price / state.move_weights.weigh(1);
        let price =
            if most_cost.is_finite() { price } else { price.max(tuning::ROUNDING_PRICE * state.usual_price(scale)) };
        // The bands are mostly within the limits, so descent removes overloads with more care than breakout search would.
        if !state.is_feasible() {
            let mut trade = Trade::new(state, f64::INFINITY, price);
            state.relieve_overloads(&mut trade, scale.cheap_move);
            if !state.repair(effort, scale) {
                return;
            }
        }
        let mut trade = Trade::new(state, most_cost, price);
        if most_cost.is_infinite() {
            state.descend_into_bands(&mut trade, 0);
        }
        let goal = best.report.values[Objective::Imbalance];
        if trade.best.0 > goal {
            self.anneal(searcher, &mut trade, 0, most_cost);
        }
        searcher.submit(Technique::Balancing);
    }

    /// Runs episodes for a slice of work, and ends on the best layout that they pass.
    fn anneal(&mut self, searcher: &mut Searcher, trade: &mut Trade, goal: u64, most_cost: f64) {
        let (scale, state) = (searcher.context.cost_scale, &mut searcher.state);
        let slots = state.slots.len() as u64;
        let end = state.work
            + tuning::SLICE.min(slots.pow(2) * tuning::SLICE_PER_PAIR).max(PUBLISHING_INTERVAL * slots).max(1);
        let is_bound_by_budget = trade.best.0 > 0 && state.cost + scale.cheap_move >= tuning::BINDING_SHARE * most_cost;
        while state.work < end && !state.shared.is_over() {
            let any = state.rng.usize(..state.residents.len());
            let outside = state.bands.as_ref().map_or(&[][..], |bands| bands.outside.members());
            let centre = pick(outside, &mut state.rng).filter(|_| trade.best.0 > goal).unwrap_or(any);
            if is_bound_by_budget {
                state.anneal_at_budget(NodeId::new(centre), trade, scale);
                self.price = Some(trade.price);
            } else {
                state.anneal_in_bands(NodeId::new(centre), trade, goal, scale);
            }
        }
        state.roll_back();
    }
}
