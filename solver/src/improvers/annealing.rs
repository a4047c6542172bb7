//! Lowers the cost of the incumbent's moves by [annealing](crate::search::anneal) a few nodes at a time.

use super::improver::Improver;
use super::searcher::Searcher;
use crate::Technique;
use crate::pace::{Pace, Payoff};
use crate::parameters::portfolio::WITHOUT_REST;
use crate::parameters::searcher::{COST_TOLERANCE, PUBLISHING_INTERVAL};
use crate::shared::Stage;

pub(super) struct Annealing;

impl Improver for Annealing {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::Annealing, WITHOUT_REST)
    }

    fn head_start(&self, _: &Searcher, stage: &Stage) -> Option<u64> {
        (!stage.heeds_bands()).then_some(0)
    }

    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) -> Payoff {
        searcher.begin_annealing(&stage.ceilings);
        searcher.anneal_somewhere();
        let state = &searcher.state;
        let meets_bound = state.cost < state.move_weights.weigh(stage.bound) + COST_TOLERANCE;
        if meets_bound || state.work > searcher.published.1 + PUBLISHING_INTERVAL * state.slots.len() as u64 {
            searcher.publish();
        }
        Payoff::Continues
    }
}
