//! What a run found and proved.

use quorate_models::{Layout, Report};
pub use quorate_models::{Measured, Progress, Status};

use crate::bound::Bound;
use crate::statistics::Statistics;

/// The result of [`solve`](crate::solve).
#[derive(Clone, Debug)]
pub struct Outcome {
    /// How far the run got.
    pub status: Status,
    /// The best legal layout, if any was found.
    pub layout: Option<Layout>,
    /// The checker's report on that layout.
    pub report: Option<Report>,
    /// That layout's objectives, in the order in which they were minimised.
    pub objectives: Vec<Measured>,
    /// How value and bound moved.
    pub history: Vec<Progress>,
    /// The bound that counts for each objective that has one above 0, with its source and its evidence.
    pub bounds: Vec<Bound>,
    /// What each technique did.
    pub statistics: Statistics,
    /// Why the run ended by itself with a gap left, if it did.
    pub ending: Option<Ending>,
}

/// Why a run ended before its time limit, with a gap left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Every objective was within [`Options::gap`](crate::Options::gap).
    Gap,
    /// The run was [untimed](crate::Options::is_untimed), and a small gap stood still.
    Stall,
}

impl Outcome {
    /// An outcome with nothing but its `status`.
    pub fn bare(status: Status) -> Self {
        let (layout, report, objectives, history, bounds, statistics) = Default::default();
        Self { status, layout, report, objectives, history, bounds, statistics, ending: None }
    }
}

/// Why a run gave no outcome.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SolveError {
    /// The chosen back end cannot hold the problem.
    #[error("the problem is too large for this back end: {0}; the `auto` back end has no such limit")]
    TooLarge(String),
    /// [`Options::warm_start`](crate::Options::warm_start) is not a layout of this problem.
    #[error("the warm start belongs to another problem: {0}")]
    WarmStart(String),
    /// A solver library failed, or a proof contradicts a checked layout. No claim is made.
    #[error("internal error, please report it: {0}")]
    Internal(String),
}
