//! A plan: a layout with what is proved about it, to and from its file.

use std::io::{self, Write};
use std::time::Duration;

use quorate_formats::cause::Cause;
use quorate_formats::layout::{Fit, from_entries, to_entries};
use quorate_formats::operate::WhatIf;
use quorate_formats::plan_file::{Claim, Moment, PlanFile, from_number, to_number};
use quorate_formats::{Diagnostic, Source, json};
use quorate_models::{Cost, Finding, Layout, Objective, Problem, limits};
use quorate_solver::{Measured, Options, Outcome, Progress, SolveError, Status};

use crate::{fingerprint, quorum_risks};

/// Objectives, partitions and moments get a line each.
const RECORD_DEPTH: usize = 1;
const MISFIT: &str = "the plan was made for a different problem";

/// The answer to a problem.
#[derive(Clone, Debug)]
pub struct Plan {
    /// How far the run got.
    pub status: Status,
    /// The best layout, if one was found. In a plan that was read from a file, nothing has checked it yet.
    pub layout: Option<Layout>,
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
}

/// Finds the best legal layout that the time allows, with a proved bound on each objective.
pub fn solve(problem: &Problem, options: &Options) -> Result<Plan, SolveError> {
    Ok(Plan::new(quorate_solver::solve(problem, options)?, options.max_move_cost))
}

impl Plan {
    /// The plan of a solver's run under the budget `max_move_cost`.
    pub fn new(outcome: Outcome, max_move_cost: Option<Cost>) -> Self {
        let Outcome { status, layout, objectives, history, .. } = outcome;
        let (what_if, causes, notes) = Default::default();
        Self { status, layout, objectives, max_move_cost, history, what_if, causes, notes }
    }

    /// The layout's value of `objective`, if that was minimised.
    pub fn value(&self, objective: Objective) -> Option<u64> {
        self.objectives.iter().find(|measured| measured.objective == objective).map(|measured| measured.value)
    }

    /// Writes the plan file.
    pub fn write_json(&self, problem: &Problem, out: &mut dyn Write) -> io::Result<()> {
        json::write(out, &self.to_file(problem), RECORD_DEPTH)
    }

    /// The text of the plan file.
    pub fn to_json(&self, problem: &Problem) -> String {
        json::to_string(&self.to_file(problem), RECORD_DEPTH)
    }

    /// Reads a plan file for `problem` as it is; [`read_plan`] also applies what the plan assumed.
    pub fn from_json(problem: &Problem, source: &Source, fit: Fit) -> Result<Self, Diagnostic> {
        Self::from_file(problem, json::read_versioned(source)?, source, fit)
    }

    fn to_file(&self, problem: &Problem) -> PlanFile {
        let claim = |&Measured { objective, value, bound }: &Measured| Claim {
            name: objective.name().into(),
            value: to_number(objective, value),
            bound: Some(to_number(objective, bound)),
        };
        let moment = |&Progress { elapsed, objective, value, bound }: &Progress| Moment {
            seconds: elapsed.as_millis() as f64 / 1000.0,
            objective: objective.name().into(),
            value: value.map(|value| to_number(objective, value)),
            bound: to_number(objective, bound),
        };
        PlanFile {
            version: limits::VERSION,
            status: Some(self.status.name().into()),
            objectives: self.objectives.iter().map(claim).collect(),
            max_move_cost: self.max_move_cost.map(|budget| to_number(Objective::MoveCost, budget.0)),
            what_if: self.what_if.clone(),
            causes: self.causes.clone(),
            notes: self.notes.clone(),
            quorum_risks: self.layout.as_ref().map_or_else(Vec::new, |layout| quorum_risks(problem, layout)),
            layout: self.layout.as_ref().map(|layout| to_entries(problem, layout)),
            history: self.history.iter().map(moment).collect(),
            fingerprint: Some(fingerprint::take(&problem.description)),
        }
    }

    fn from_file(problem: &Problem, file: PlanFile, source: &Source, fit: Fit) -> Result<Self, Diagnostic> {
        let recorded = file.fingerprint.as_ref().filter(|_| fit == Fit::Exact);
        if let Some(difference) = recorded.and_then(|then| fingerprint::first_difference(then, &problem.description)) {
            return Err(Diagnostic::in_file(&source.path, difference).context(MISFIT).help("solve this problem again"));
        }
        let layout = file.layout.as_ref().map(|entries| from_entries(problem, entries, fit)).transpose();
        Ok(Self {
            status: status(&file).map_err(|finding| json::locate(source, &finding))?,
            layout: layout.map_err(|finding| json::locate(source, &finding).context(MISFIT))?,
            objectives: file.objectives.iter().filter_map(measured).collect(),
            max_move_cost: file.max_move_cost.map(|budget| Cost(from_number(Objective::MoveCost, &budget))),
            history: file.history.iter().filter_map(progress).collect(),
            what_if: file.what_if,
            causes: file.causes,
            notes: file.notes,
        })
    }
}

fn status(file: &PlanFile) -> Result<Status, Finding> {
    let all = [Status::Optimal, Status::Feasible, Status::Infeasible, Status::Unknown];
    match &file.status {
        Some(name) => (all.into_iter().find(|status| status.name().eq_ignore_ascii_case(name)))
            .ok_or_else(|| Finding::unknown("status", name, all.map(Status::name)).under("status")),
        None if file.layout.is_some() => Ok(Status::Feasible),
        None => Err(Finding::new("this is not a plan: it has no `layout`")),
    }
}

/// Another tool's plan may have objectives of its own; they are passed over.
fn measured(claim: &Claim) -> Option<Measured> {
    let objective = claim.name.parse().ok()?;
    let bound = claim.bound.as_ref().map_or(0, |bound| from_number(objective, bound));
    Some(Measured { objective, value: from_number(objective, &claim.value), bound })
}

fn progress(moment: &Moment) -> Option<Progress> {
    let objective = moment.objective.parse().ok()?;
    Some(Progress {
        elapsed: Duration::try_from_secs_f64(moment.seconds).ok()?,
        objective,
        value: moment.value.as_ref().map(|value| from_number(objective, value)),
        bound: from_number(objective, &moment.bound),
    })
}

/// Reads a plan file, and returns it with the problem that it is for: `problem`, with the nodes that
/// the plan assumed down, draining or added.
pub fn read_plan(problem: Problem, source: &Source, fit: Fit) -> Result<(Problem, Plan), Diagnostic> {
    let file: PlanFile = json::read_versioned(source)?;
    let misfit = |error: Diagnostic| Diagnostic::in_file(&source.path, error.message()).context(MISFIT);
    let problem = file.what_if.apply(problem).map_err(misfit)?;
    Plan::from_file(&problem, file, source, fit).map(|plan| (problem, plan))
}

/// The text of a plan file that has only `layout`.
pub fn layout_to_json(problem: &Problem, layout: &Layout) -> String {
    let file = PlanFile { version: limits::VERSION, layout: Some(to_entries(problem, layout)), ..PlanFile::default() };
    json::to_string(&file, RECORD_DEPTH)
}

/// The layout in a plan file, whatever else the file claims or assumes.
pub fn layout_from_json(problem: &Problem, source: &Source, fit: Fit) -> Result<Layout, Diagnostic> {
    let layout = Plan::from_json(problem, source, fit)?.layout;
    layout.ok_or_else(|| Diagnostic::in_file(&source.path, "the plan has no layout"))
}
