//! Lowers the cost of the incumbent's moves by [annealing](crate::search::anneal) a few nodes at a time.

use super::improver::Improver;
use super::searcher::Searcher;
use crate::Technique;
use crate::pace::{Pace, Payoff};
use crate::parameters::portfolio::WITHOUT_REST;
use crate::parameters::searcher::{ANNEALING_WEIGHT, COST_TOLERANCE, PUBLISHING_INTERVAL};
use crate::shared::Stage;

pub(super) struct Annealing;

impl Improver for Annealing {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::Annealing, WITHOUT_REST)
    }

    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) -> Payoff {
        let best = searcher.catch_up();
        if searcher.annealing.replace(stage.ceilings) != Some(stage.ceilings) {
            searcher.preserve(&stage.ceilings, &best.report.loads);
            searcher.state.reset_weights(ANNEALING_WEIGHT * searcher.context.cost_scale.cheap_move);
        }
        searcher.anneal_somewhere();
        let state = &searcher.state;
        let meets_bound = state.cost < state.move_weights.weigh(stage.bound) + COST_TOLERANCE;
        if meets_bound || state.work > searcher.published.1 + PUBLISHING_INTERVAL * state.slots.len() as u64 {
            searcher.publish();
        }
        Payoff::Continues
    }
}
