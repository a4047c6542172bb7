//! What the portfolio asks of a technique that finds better layouts.

use super::searcher::Searcher;
use crate::Technique;
use crate::pace::{Pace, Payoff};
use crate::shared::Stage;

/// One thread has one of each for every objective, so it may keep what it has learnt about that objective.
pub(crate) trait Improver {
    /// Its name, and how long it rests after a turn.
    fn profile(&self) -> (Technique, Pace);

    /// The work on this objective that must be done before it starts, or `None` if it does not suit `stage` now.
    fn head_start(&self, _searcher: &Searcher, _stage: &Stage) -> Option<u64> {
        Some(0)
    }

    /// Does a slice of work on `stage`, which has an incumbent, and submits what it finds.
    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) -> Payoff;
}
