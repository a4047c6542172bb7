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
use crate::parameters::searcher::MOST_RESTART_DOUBLINGS;
use crate::parameters::tightening::{FIRST_DOUBTS, RESELECTION_SLOWNESS, RESELECTION_WAIT};
use crate::shared::Stage;

#[derive(Default)]
pub(super) struct Reselection {
    /// The ceiling on `nodes` of the last attempt, and how many there have been under it.
    attempts: (u64, u32),
    /// The last choice that gained under that ceiling.
    best: Option<Closing>,
}

impl Improver for Reselection {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::Reselection, RESELECTION)
    }

    fn head_start(&self, searcher: &Searcher, stage: &Stage) -> Option<u64> {
        let is_measured = stage.objective == searcher.state.move_weights.unit() && !stage.heeds_bands();
        stage.ceilings.ceiling(Objective::Nodes).filter(|_| is_measured)?;
        let may_fall = searcher.context.shared.stage()?.objective == Objective::Nodes;
        Some(if may_fall { RESELECTION_WAIT * searcher.base_effort() } else { 0 })
    }

    /// Attempts take turns between the best choice so far, with a slower descent each time, and a random one.
    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) -> Payoff {
        searcher.publish();
        let (context, most, started) = (searcher.context, stage.ceilings[Objective::Nodes], searcher.work());
        if self.attempts.0 != most {
            *self = Self { attempts: (most, 0), best: None };
        }
        let (attempt, cover, incumbent) = (self.attempts.1, context.cover(&stage.ceilings), searcher.catch_up());
        self.attempts.1 += 1;
        searcher.begin_afresh_on(&stage.ceilings, true);
        let state = &mut searcher.state;
        let closing = self.best.filter(|_| attempt % 2 == 0).unwrap_or_else(|| {
            let first = FIRST_DOUBTS.get(attempt as usize).copied();
            let closing = Closing::thrifty(first.unwrap_or_else(|| state.rng.f64()));
            let is_careful = first.is_some() || state.rng.bool();
            if is_careful { closing.no_tighter_than(&cover, &incumbent.report.loads) } else { closing }
        });
        if closing.choose(state, &cover, most as usize) && evacuate(state) {
            let slowness = RESELECTION_SLOWNESS << (attempt / 2).min(MOST_RESTART_DOUBLINGS);
            searcher.finish_restart(stage, (slowness, started), Technique::Reselection);
        }
        if searcher.held.as_ref().is_some_and(|held| Some(held.report.values[stage.objective]) < stage.value) {
            self.best = Some(closing);
        }
        Payoff::Ended
    }
}
