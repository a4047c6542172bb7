//! A runbook as JSON or in words.

use std::time::Duration;

use quorate_explain::Fallback;
use quorate_formats::json;
use quorate_formats::layout::to_entries;
use quorate_formats::outage::describe_outage;
use quorate_formats::plan::to_claim;
use quorate_formats::plan_file::{Claim, Entry};
use quorate_formats::text::{MOST_ROWS, Page, counted};
use quorate_models::{Name, limits};
use quorate_solver::{Measured, Options, Status};
use serde::Serialize;

use super::listed;
use crate::Lack;
use crate::multicluster::{ChangeError, Runbook, Task, Wait};
use crate::schedule::output::{StepEntry, describe_waves, explain_refusal, to_file};

#[derive(Serialize)]
struct RunbookFile<'a> {
    version: u32,
    from: &'a [Name],
    to: &'a [Name],
    status: Status,
    objectives: Vec<Claim>,
    steps: Vec<TaskEntry<'a>>,
    waves: Vec<Vec<StepEntry<'a>>>,
    layout: Option<Vec<Entry>>,
}

#[derive(Serialize)]
struct TaskEntry<'a> {
    action: &'static str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    clusters: &'a [Name],
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<Seconds>,
}

#[derive(Serialize)]
struct Seconds {
    expected: f64,
    median: f64,
    p99: f64,
}

/// A task's name in files, and the clusters that it concerns.
fn parts(task: &Task) -> (&'static str, &[Name]) {
    match task {
        Task::Start(ids) => ("start", ids),
        Task::AwaitSilos(ids) => ("await-silos", ids),
        Task::Inject(ids) => ("inject", ids),
        Task::AwaitGossip => ("await-gossip", &[]),
        Task::RouteTraffic(ids) => ("route-traffic", ids),
        Task::MoveReplicas => ("move-replicas", &[]),
        Task::StopTraffic(ids) => ("stop-traffic", ids),
        Task::StopSilos(ids) => ("stop-silos", ids),
    }
}

/// The steps, the waves and the final layout.
pub fn runbook_to_json(runbook: &Runbook) -> String {
    let Runbook { problem, outcome, wait, .. } = runbook;
    let [expected, median, p99] =
        [wait.expected, wait.median, wait.percentile_99].map(|time| (time.as_secs_f64() * 10.0).round() / 10.0);
    let steps = runbook.tasks.iter().map(|task| {
        let ((action, clusters), waits) = (parts(task), matches!(task, Task::AwaitSilos(_) | Task::AwaitGossip));
        TaskEntry { action, clusters, seconds: waits.then_some(Seconds { expected, median, p99 }) }
    });
    let file = RunbookFile {
        version: limits::VERSION,
        from: &runbook.from,
        to: problem.description.multi_cluster.joined(),
        status: outcome.status,
        objectives: outcome.objectives.iter().map(to_claim).collect(),
        steps: steps.collect(),
        waves: to_file(problem, &runbook.schedule).waves,
        layout: outcome.layout.as_ref().map(|layout| to_entries(problem, layout)),
    };
    json::to_string(&file, 1)
}

/// The numbered steps, the final layout's objectives and the waves.
pub fn summarize_runbook(runbook: &Runbook) -> String {
    let Runbook { problem, outcome, schedule, .. } = runbook;
    let mut page = Page::default();
    describe_outage(problem).iter().for_each(|sentence| page.line(sentence));
    let injections = runbook.tasks.iter().filter(|task| matches!(task, Task::Inject(_))).count();
    let (from, to) = (listed(&runbook.from), listed(problem.description.multi_cluster.joined()));
    page.line(&format!("From {from} to {to}: {}", counted(injections, "injection")));
    page.line("");
    for (number, task) in (1..).zip(&runbook.tasks) {
        let (ids, wait) = (listed(parts(task).1), describe_wait(&runbook.wait));
        let text = match task {
            Task::Start(_) => format!("Start the silos of {ids}, unless they run already"),
            Task::AwaitSilos(_) => format!("Wait for all silos of {ids} ({wait})"),
            Task::Inject(_) => format!("Inject {ids}"),
            Task::AwaitGossip => format!("Wait until no silo lags ({wait})"),
            Task::RouteTraffic(_) => format!("Route traffic to {ids}"),
            Task::MoveReplicas => format!("Move the replicas, in {}", counted(schedule.waves.len(), "wave")),
            Task::StopTraffic(_) => format!("Stop traffic to {ids}"),
            Task::StopSilos(_) => format!("Stop the silos of {ids}"),
        };
        page.line(&format!("{number:4}. {text}"));
    }
    if runbook.tasks.is_empty() {
        page.line("There is nothing to do.");
    }
    page.heading(&format!("Final layout: {}", outcome.status.name()));
    let row = |&Measured { objective, value, bound }: &Measured| {
        [objective.name().into(), objective.format(value), format!("bound {}", objective.format(bound))]
    };
    page.table(outcome.objectives.iter().map(row), 0);
    describe_waves(page, problem, schedule)
}

/// Why there is no runbook. Where counting does not show it, the solver looks for the causes within `options`.
pub fn explain_change_error(error: &ChangeError, options: &Options) -> String {
    match error {
        ChangeError::Unsafe(problem, refusal) => explain_refusal(problem, refusal).join("\n"),
        ChangeError::CannotHold(problem, Lack::Layout) => {
            let causes = quorate_explain::solve_to_plan(problem, options, Fallback::default())
                .map_or_else(|_| Vec::new(), |plan| plan.causes);
            let lines = causes.iter().take(MOST_ROWS).flat_map(|cause| {
                let remedies = cause.remedies.iter().map(|remedy| format!("\n    help: {}", remedy.message));
                [format!("\n  {}", cause.message)].into_iter().chain(remedies)
            });
            [error.to_string()].into_iter().chain(lines).collect()
        }
        _ => error.to_string(),
    }
}

fn describe_wait(wait: &Wait) -> String {
    let [expected, median, high] =
        [wait.expected, wait.median, wait.percentile_99].map(|time: Duration| match time.as_secs_f64() {
            seconds @ ..600.0 => format!("{seconds:.0} s"),
            seconds => format!("{:.0} min", seconds / 60.0),
        });
    format!("expected {expected}; simulated median {median}, 99th percentile {high}")
}
