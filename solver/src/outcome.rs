//! What a run found and proved.

use std::time::Duration;

use quorate_models::{Layout, Objective, Report};

use crate::bound::Bound;
use crate::statistics::Statistics;

/// How far a run got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// Every bound equals its value.
    Optimal,
    /// The layout is legal, and a gap remains.
    Feasible,
    /// No legal layout exists.
    Infeasible,
    /// Time ran out with neither a layout nor a proof that there is none.
    Unknown,
}

impl Status {
    /// Its name in files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Optimal => "optimal",
            Self::Feasible => "feasible",
            Self::Infeasible => "infeasible",
            Self::Unknown => "unknown",
        }
    }
}

/// One objective of a layout, in the objective's whole units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Measured {
    /// The objective.
    pub objective: Objective,
    /// The layout's value.
    pub value: u64,
    /// No legal layout that is as good on each earlier objective has a lower value.
    pub bound: u64,
}

/// The first objective that is still open, at one moment of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The time since the run began.
    pub elapsed: Duration,
    /// The objective.
    pub objective: Objective,
    /// The best legal layout's value, once there is one.
    pub value: Option<u64>,
    /// The proved bound.
    pub bound: u64,
}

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
}

impl Outcome {
    /// An outcome with nothing but its `status`.
    pub fn bare(status: Status) -> Self {
        let (layout, report, objectives, history, bounds, statistics) = Default::default();
        Self { status, layout, report, objectives, history, bounds, statistics }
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
