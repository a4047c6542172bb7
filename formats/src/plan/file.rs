//! A plan to and from its file.

use std::io::{self, Write};
use std::time::Duration;

use quorate_models::run::statistics::Statistics;
use quorate_models::{Cost, Finding, Layout, Measured, Objective, Problem, Progress, Status, limits};

use super::{Plan, PlanStatus, fingerprint};
use crate::layout::{Fit, from_entries, to_entries};
use crate::plan_file::{Claim, Moment, OutageEntry, PlanFile, from_number, name_violations, to_number};
use crate::quorum::quorum_risks;
use crate::{Diagnostic, Source, json, outage};

/// Objectives, partitions and moments get a line each.
const RECORD_DEPTH: usize = 1;
const NO_BREACH: Measured = Measured { objective: Objective::Breach, value: 0, bound: 0 };
const BANDS: &str = "bands";
const MISFIT: &str = "the plan was made for a different problem";

impl Plan {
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

    /// The objectives as files state them. They leave out a `breach` of 0, and a best-effort plan bounds no other.
    pub fn claims(&self) -> Vec<Claim> {
        let is_bounded = |claim: &Claim| !self.is_best_effort() || claim.name == Objective::Breach;
        let bounded = |claim: Claim| if is_bounded(&claim) { claim } else { Claim { bound: None, ..claim } };
        self.objectives.iter().filter(|&measured| *measured != NO_BREACH).map(to_claim).map(bounded).collect()
    }

    fn to_file(&self, problem: &Problem) -> PlanFile {
        let moment = |&Progress { elapsed, objective, value, bound }: &Progress| Moment {
            seconds: elapsed.as_millis() as f64 / 1000.0,
            objective: objective.name().into(),
            value: value.map(|value| to_number(objective, value)),
            bound: to_number(objective, bound),
        };
        let OutageEntry { quorum_lost, seeds } = outage::to_entry(problem);
        PlanFile {
            version: limits::VERSION,
            status: Some(self.stated_status().to_string()),
            quorum_lost,
            seeds,
            legal_layout: self.is_best_effort().then(|| self.status.name().into()),
            broken: name_violations(problem, &self.broken),
            tolerated: name_violations(problem, &self.tolerated(problem)),
            soft_broken: name_violations(problem, &self.soft_broken(problem)),
            objectives: self.claims().into_iter().map(Claim::spelt).collect(),
            imbalance_measure: (self.value(Objective::Imbalance).is_some() && !self.has_former_imbalance)
                .then(|| BANDS.into()),
            rests_on_highs: self.rests_on_highs.iter().map(|objective| objective.name().into()).collect(),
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
        if let Some(difference) = recorded.and_then(|then| fingerprint::first_difference(then, problem)) {
            return Err(Diagnostic::in_file(&source.path, difference).context(MISFIT).help("solve this problem again"));
        }
        let layout = file.layout.as_ref().map(|entries| from_entries(problem, entries, fit)).transpose();
        let mut plan = Self {
            status: status(&file).map_err(|finding| json::locate(source, &finding))?,
            layout: layout.map_err(|finding| json::locate(source, &finding).context(MISFIT))?,
            broken: Vec::new(),
            has_former_imbalance: false,
            objectives: file.objectives.iter().filter_map(measured).collect(),
            max_move_cost: file.max_move_cost.map(|budget| Cost(from_number(Objective::MoveCost, &budget))),
            history: file.history.iter().filter_map(progress).collect(),
            what_if: file.what_if,
            causes: file.causes,
            notes: file.notes,
            rests_on_highs: file.rests_on_highs.iter().filter_map(|name| name.parse().ok()).collect(),
            statistics: Statistics::new(),
        };
        plan.has_former_imbalance = file.fingerprint.is_some()
            && file.imbalance_measure.is_none()
            && plan.value(Objective::Imbalance).is_some();
        if plan.has_former_imbalance && !plan.notes.iter().any(|note| note == Self::FORMER_IMBALANCE) {
            plan.notes.push(Self::FORMER_IMBALANCE.into());
        }
        if let Some(layout) = plan.layout.as_ref().filter(|_| plan.is_best_effort()) {
            plan.broken = quorate_models::check(problem, layout).violations;
        } else if problem.leniency.allows_breach()
            && !plan.objectives.is_empty()
            && plan.value(Objective::Breach).is_none()
        {
            plan.objectives.insert(1, NO_BREACH);
        }
        Ok(plan)
    }
}

fn status(file: &PlanFile) -> Result<Status, Finding> {
    match file.status.as_deref().map(str::trim) {
        Some(name) if name.eq_ignore_ascii_case(PlanStatus::BestEffort.name()) => {
            let is_proved = file.legal_layout.as_deref() == Some(Status::Infeasible.name());
            Ok(if is_proved { Status::Infeasible } else { Status::Unknown })
        }
        Some(name) => parse_status(name).map_err(|finding| finding.under("status")),
        None if file.layout.is_some() => Ok(Status::Feasible),
        None => Err(Finding::new("this is not a plan: it has no `layout`")),
    }
}

/// The status that files call `name`, in any letter case.
pub fn parse_status(name: &str) -> Result<Status, Finding> {
    let all = [Status::Optimal, Status::Feasible, Status::Infeasible, Status::Unknown];
    let found = all.into_iter().find(|status| status.name().eq_ignore_ascii_case(name));
    found.ok_or_else(|| Finding::unknown("status", name, all.map(Status::name)))
}

/// One objective as files state it.
pub fn to_claim(&Measured { objective, value, bound }: &Measured) -> Claim {
    Claim { name: objective, value: to_number(objective, value), bound: Some(to_number(objective, bound)) }
}

/// The claim in whole units; `None` for an objective of another tool's own.
pub fn measured(claim: &Claim<String>) -> Option<Measured> {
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
/// the plan assumed down, draining or added, and the settings that it replaced.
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
