//! What the portfolio asks of a technique that proves bounds.

use crate::Technique;
use crate::pace::{Pace, Payoff};
use crate::shared::Stage;

/// Where a run stands when a bounder may have a turn.
pub(crate) struct Turn<'a> {
    /// The first objective that is open.
    pub(crate) first: Stage,
    /// Every objective that is open; with no layout yet, each as if those before it will meet their bounds.
    pub(crate) stages: &'a [Stage],
    /// The work of the search so far.
    pub(crate) searched: u64,
    /// Whether some bounder [can close](Bounder::can_close) the first stage in whole numbers.
    pub(crate) is_covered: bool,
}

pub(crate) trait Bounder {
    /// Its name, and how long it rests after a turn.
    fn profile(&self) -> (Technique, Pace);

    /// The work of all techniques that must be done before its next step, or `None` if it has nothing to do now.
    /// It may drop work that the run has overtaken.
    fn head_start(&mut self, turn: &Turn) -> Option<u64>;

    /// Does a slice of work, and posts what it proves. Returns how that went, and the work.
    fn step(&mut self, turn: &Turn) -> (Payoff, u64);

    /// Whether it would prove the optimum of `stage` if it had the time.
    fn can_close(&self, _stage: &Stage) -> bool {
        false
    }

    /// Leaves in the options' records what a certificate needs beyond the bounds' own evidence.
    fn keep_for_certificate(&mut self) {}
}
