//! Whether a cluster takes new services: by Service Fabric's sums, and in fact.

mod capacity;
mod newcomers;

use std::time::Instant;

use quorate_formats::cause::Cause;
use quorate_formats::plan_file::to_number;
use quorate_formats::text::{Page, counted, list_some};
use quorate_formats::{Diagnostic, Plan, PlanStatus, json};
use quorate_models::{Description, Name, Objective, Problem, Report};
use quorate_solver::{Options, SolveError, Status};
use serde::Serialize;
use serde_json::Number;

use crate::solve_with_newcomers;
use crate::wording::{Wording, describe_causes};
pub use capacity::MetricAdmission;
pub use newcomers::{Newcomers, load_newcomers};

/// The two answers for some new services.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Admission {
    /// The new services.
    pub services: Vec<Name>,
    /// Whether the cluster's remaining capacity admits them, as Service Fabric computes it.
    pub admitted: bool,
    /// The sums behind that, for each metric that they have load on.
    pub metrics: Vec<MetricAdmission>,
    /// Whether all their replicas can be placed at no other's expense; `None` if the time ran out first.
    pub placeable: Option<bool>,
    /// The status of the plan with them.
    pub status: PlanStatus,
    /// How many of their replicas that plan leaves unplaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unplaced: Option<u64>,
    /// What that plan's moves cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub move_cost: Option<Number>,
    /// What the moves cost that the cluster needs anyway.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub move_cost_without: Option<Number>,
    /// Why they cannot be placed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
    /// The plan with them.
    #[serde(skip)]
    pub plan: Plan,
}

/// Why [`admit`] gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum AdmitError {
    /// The cluster is not sound without the new services.
    #[error(transparent)]
    Input(#[from] Diagnostic),
    /// The solver failed.
    #[error(transparent)]
    Solve(#[from] SolveError),
}

/// Solves the cluster without the new services and with them. The time limit covers both.
pub fn admit(newcomers: &Newcomers, options: &Options) -> Result<Admission, AdmitError> {
    let (started, Newcomers { problem, services }) = (Instant::now(), newcomers);
    let mut is_new = vec![false; problem.services.len()];
    services.iter().for_each(|&id| is_new[id] = true);
    let before = without(problem, &is_new)?;
    // The sums and checks at the end take less than half as long as that did.
    let options =
        Options { time_limit: options.time_limit.saturating_sub(started.elapsed() * 3 / 2), ..options.clone() };
    let (alone, (outcome, explanation)) = solve_with_newcomers(&before, problem, &is_new, &options)?;
    let cost = |report: &Report| to_number(Objective::MoveCost, report.values[Objective::MoveCost]);
    let move_cost = outcome.report.as_ref().map(cost);
    let plan = Wording::new(problem, options.max_move_cost).plan(outcome, &explanation);

    let unplaced = plan.layout.as_ref().map(|layout| {
        let partitions = services.iter().flat_map(|&id| problem.services[id].partitions.clone());
        partitions
            .map(|index| u64::from(problem.partitions[index].wanted) - layout.placements[index].len() as u64)
            .sum()
    });
    let is_blamed = |cause: &Cause| services.iter().any(|&id| cause.services == [problem.services[id].name.clone()]);
    let placeable = match (plan.objectives.first(), alone.objectives.first()) {
        (None, _) => (plan.status == Status::Infeasible).then_some(false),
        (Some(with), without) if unplaced == Some(0) && with.value <= without.map_or(0, |own| own.value) => Some(true),
        (Some(with), Some(without)) if with.bound > without.value => Some(false),
        _ => plan.causes.iter().any(is_blamed).then_some(false),
    };
    let metrics = capacity::sum_up(problem, &is_new);
    Ok(Admission {
        services: services.iter().map(|&id| problem.services[id].name.clone()).collect(),
        admitted: metrics.iter().all(|metric| metric.admitted),
        metrics,
        placeable,
        status: plan.stated_status(),
        unplaced,
        move_cost,
        move_cost_without: alone.report.as_ref().map(cost),
        causes: if placeable == Some(true) { Vec::new() } else { plan.causes.clone() },
        plan,
    })
}

fn without(problem: &Problem, is_new: &[bool]) -> Result<Problem, Diagnostic> {
    let mut description = Description::clone(&problem.description);
    let new = problem.services.iter().zip(is_new).filter(|(_, is_new)| **is_new);
    let new: rustc_hash::FxHashSet<&Name> = new.map(|(service, _)| &service.name).collect();
    description.services.retain(|service| !new.contains(&service.name));
    description.services.iter_mut().for_each(|service| service.retain_references(|_, name| !new.contains(&*name)));
    quorate_formats::problem_file::validate(description)
}

impl Admission {
    /// The answers as JSON.
    pub fn to_json(&self) -> String {
        json::to_string(self, 1)
    }

    /// The answers for a person.
    pub fn summarize(&self) -> String {
        let mut page = Page::default();
        page.line(&format!("New: {}", list_some(&self.services, self.services.len())));
        page.heading(match self.admitted {
            true => "Admitted: yes (the cluster's remaining capacity covers their load)",
            false => "Admitted: no (Service Fabric would refuse them for lack of cluster capacity)",
        });
        let row = |metric: &MetricAdmission| {
            let remaining = metric.remaining.map_or("unlimited".into(), |amount| amount.to_string());
            [
                metric.metric.to_string(),
                metric.needed.to_string(),
                remaining,
                match &metric.resembles {
                    Some(meant) => format!("no node has a capacity for it; did you mean `{meant}`?"),
                    None => if metric.admitted { "" } else { "too little" }.into(),
                },
            ]
        };
        if !self.metrics.is_empty() {
            let titles = ["metric", "needed", "remaining", ""].map(String::from);
            page.table([titles].into_iter().chain(self.metrics.iter().map(row)), 1 + self.metrics.len());
        }
        page.heading(&format!("Placeable: {}", self.placement()));
        describe_causes(&mut page, &self.causes);
        page.list("Notes", &self.plan.notes);
        page.0
    }

    fn placement(&self) -> String {
        match (self.placeable, self.unplaced, &self.move_cost) {
            (Some(true), _, Some(cost)) => {
                let proof = if self.plan.status == Status::Optimal { "proved best" } else { "the best found" };
                let anyway = self.move_cost_without.as_ref().filter(|anyway| anyway.as_f64() != Some(0.0));
                let anyway = anyway.map_or_else(String::new, |anyway| format!("; without them it is {anyway}"));
                format!("yes, at a move cost of {cost} ({proof}){anyway}")
            }
            (None, ..) => "unknown (the time ran out with neither a placement nor a proof that there is none)".into(),
            (_, None, _) => "no (the cluster has no legal layout, with them or without)".into(),
            (_, Some(0), _) => "no (only at the expense of other services' replicas)".into(),
            (_, Some(unplaced), _) => {
                format!("no (the best plan found leaves {} of theirs unplaced)", counted(unplaced as usize, "replica"))
            }
        }
    }
}
