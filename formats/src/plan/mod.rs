//! A plan: a layout with what is proved about it.

mod file;
mod fingerprint;

use quorate_models::description::Settings;
use quorate_models::run::statistics::Statistics;
use quorate_models::{Cost, Layout, Measured, Objective, Problem, Progress, Status, Violation};

use crate::cause::Cause;
use crate::{Diagnostic, WhatIf, named};
pub use file::{layout_from_json, layout_to_json, read_plan};
#[doc(hidden)]
pub use file::{measured, parse_status, to_claim};

named! {
    /// A plan's status as files and summaries state it.
    pub enum PlanStatus {
        /// The layout is legal, and every bound equals its value.
        Optimal = "optimal",
        /// The layout is legal, and a gap remains.
        Feasible = "feasible",
        /// No legal layout exists.
        Infeasible = "infeasible",
        /// Time ran out with neither a layout nor a proof that there is none.
        Unknown = "unknown",
        /// The layout is the best that could be done, and is not legal.
        BestEffort = "best-effort",
    }
}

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
    /// Whether its `imbalance` is the former measure, which release 0.1.0 stored and nothing computes any more.
    pub has_former_imbalance: bool,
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

/// A plan that was made elsewhere. It claims only that its layout is legal, which nothing has checked yet.
impl From<Layout> for Plan {
    fn from(layout: Layout) -> Self {
        Self {
            status: Status::Feasible,
            layout: Some(layout),
            broken: Vec::new(),
            objectives: Vec::new(),
            has_former_imbalance: false,
            max_move_cost: None,
            history: Vec::new(),
            what_if: WhatIf::default(),
            causes: Vec::new(),
            notes: Vec::new(),
            rests_on_highs: Vec::new(),
            statistics: Statistics::default(),
        }
    }
}

impl Plan {
    /// What a reader must know of a plan that [has the former `imbalance`](Plan::has_former_imbalance).
    pub const FORMER_IMBALANCE: &str = "this plan's `imbalance` is the former measure, the spread of load within each \
        node type, which is not checked; solve again for today's measure";

    /// Whether the layout is only the best that could be done, and not legal.
    pub fn is_best_effort(&self) -> bool {
        self.layout.is_some() && matches!(self.status, Status::Infeasible | Status::Unknown)
    }

    /// Its [`Plan::status`], unless it is a best-effort plan.
    pub fn stated_status(&self) -> PlanStatus {
        match self.status {
            _ if self.is_best_effort() => PlanStatus::BestEffort,
            Status::Optimal => PlanStatus::Optimal,
            Status::Feasible => PlanStatus::Feasible,
            Status::Infeasible => PlanStatus::Infeasible,
            Status::Unknown => PlanStatus::Unknown,
        }
    }

    /// The plan's `problem` under other `settings`, by which to judge its layout. A claim that they change is dropped.
    pub fn reframe(&mut self, problem: Problem, settings: Settings) -> Result<Problem, Diagnostic> {
        if settings.band.is_some() && settings.band != problem.description.settings.band {
            self.objectives.retain(|measured| measured.objective != Objective::Imbalance);
        }
        // What is tolerated counts in neither of these.
        if !settings.tolerate.is_empty() && settings.tolerate != problem.description.settings.tolerate {
            self.objectives.retain(|measured| !matches!(measured.objective, Objective::Reserve | Objective::Breach));
        }
        WhatIf::from(settings).apply(problem)
    }

    /// The violations of today that the layout keeps, as `problem` tolerates them.
    pub fn tolerated(&self, problem: &Problem) -> Vec<Violation> {
        self.layout.as_ref().map_or_else(Vec::new, |layout| problem.tolerated_in(layout))
    }

    /// The violations of the soft rules of `problem` in the layout.
    pub fn soft_broken(&self, problem: &Problem) -> Vec<Violation> {
        let may_have_any = !problem.leniency.soft.is_empty() && self.value(Objective::Breach) != Some(0);
        let layout = self.layout.as_ref().filter(|_| may_have_any);
        layout.map_or_else(Vec::new, |layout| quorate_models::check(problem, layout).soft)
    }

    /// The layout's value of `objective`, if that was minimised.
    pub fn value(&self, objective: Objective) -> Option<u64> {
        self.objectives.iter().find(|measured| measured.objective == objective).map(|measured| measured.value)
    }
}
