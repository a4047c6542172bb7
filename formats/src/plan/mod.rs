//! A plan: a layout with what is proved about it.

mod file;
mod fingerprint;

use quorate_models::run::statistics::Statistics;
use quorate_models::{Cost, Layout, Measured, Objective, Progress, Status, Violation};

use crate::WhatIf;
use crate::cause::Cause;
pub use file::{layout_from_json, layout_to_json, measured, parse_status, read_plan, to_claim};

const BEST_EFFORT: &str = "best-effort";

/// The answer to a problem.
#[derive(Clone, Debug)]
pub struct Plan {
    /// How far the search for a legal layout got. A best-effort plan has a layout though this says that none was found.
    pub status: Status,
    /// The best layout, if one was found. In a plan that was read from a file, nothing has checked it yet.
    pub layout: Option<Layout>,
    /// The rules that the layout of a best-effort plan still breaks. Every other plan has none.
    pub broken: Vec<Violation>,
    /// The layout's objectives with their bounds, in the order in which they were minimised.
    pub objectives: Vec<Measured>,
    /// The budget that the moves were held to.
    pub max_move_cost: Option<Cost>,
    /// How value and bound moved during the run.
    pub history: Vec<Progress>,
    /// How the cluster was taken to differ from its files.
    pub what_if: WhatIf,
    /// Why there is no legal layout, or why replicas stay unplaced. Each is proved.
    pub causes: Vec<Cause>,
    /// What else a reader should know, such as what was left unproved.
    pub notes: Vec<String>,
    /// The objectives whose bound rests on HiGHS's floating point. Every other bound was evaluated in whole numbers.
    pub rests_on_highs: Vec<Objective>,
    /// What each technique did. A plan file does not keep this.
    pub statistics: Statistics,
}

impl Plan {
    /// Whether the layout is only the best that could be done, and not legal.
    pub fn is_best_effort(&self) -> bool {
        self.layout.is_some() && matches!(self.status, Status::Infeasible | Status::Unknown)
    }

    /// The status as files and summaries say it: that of [`Status::name`], or `best-effort`.
    pub fn status_name(&self) -> &'static str {
        if self.is_best_effort() { BEST_EFFORT } else { self.status.name() }
    }

    /// The layout's value of `objective`, if that was minimised.
    pub fn value(&self, objective: Objective) -> Option<u64> {
        self.objectives.iter().find(|measured| measured.objective == objective).map(|measured| measured.value)
    }
}
