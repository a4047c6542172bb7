//! Lowers the cost of the moves under a ceiling on `nodes`, by [choosing](super::closing) again which nodes stay in use.
//!
//! Tightening chooses the nodes that are easiest to pack, and no single move changes that choice. Which nodes are emptied
//! decides most of the cost, so this starts again from today's layout and empties the cheapest that can be spared.

use quorate_models::Objective;

use super::closing::{Closing, evacuate};
use super::improver::Improver;
use super::searcher::Searcher;
use crate::Technique;
use crate::pace::{Pace, Payoff};
use crate::parameters::portfolio::RESELECTION;
use crate::parameters::tightening::RESELECTION_SLOWNESS;
use crate::shared::Stage;

#[derive(Default)]
pub(super) struct Reselection {
    /// The ceiling on `nodes` of the last attempt.
    last: Option<u64>,
}

impl Improver for Reselection {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::Reselection, RESELECTION)
    }

    fn head_start(&self, searcher: &Searcher, stage: &Stage) -> Option<u64> {
        let is_measured = stage.objective == searcher.state.move_weights.unit() && !stage.heeds_bands();
        stage.ceilings.ceiling(Objective::Nodes).filter(|_| is_measured).map(|_| 0)
    }

    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) -> Payoff {
        searcher.publish();
        let (most, started) = (stage.ceilings[Objective::Nodes], searcher.work());
        let cover = searcher.context.cover(&stage.ceilings);
        searcher.begin_afresh_on(&stage.ceilings, true);
        let state = &mut searcher.state;
        let doubt = if self.last.replace(most) == Some(most) { state.rng.f64() } else { 0.0 };
        if !Closing::thrifty(doubt).choose(state, &cover, most as usize) || !evacuate(state) {
            return Payoff::Ended;
        }
        searcher.finish_restart(stage, (RESELECTION_SLOWNESS, started), Technique::Reselection);
        Payoff::Ended
    }
}
