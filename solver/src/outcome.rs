//! What a run found and proved.

use quorate_models::{Layout, Report};
pub use quorate_models::{Measured, Progress, Status};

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
