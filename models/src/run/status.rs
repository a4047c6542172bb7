//! What a run claims: how far it got, and each objective's value and bound.

use std::time::Duration;

use crate::{Objective, Values};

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

impl Measured {
    /// How far the value may be above the optimum, as a share of the value; `today` has the values of today's layout.
    ///
    /// The best `imbalance` is often near 0, where any distance would look large. So its gap is a share of today's
    /// value, if that is higher.
    pub fn gap(&self, today: &Values) -> f64 {
        let whole = if self.objective == Objective::Imbalance { today[self.objective] } else { 0 };
        self.value.saturating_sub(self.bound) as f64 / whole.max(self.value).max(1) as f64
    }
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
