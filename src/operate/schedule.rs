//! A schedule as a file, a script, or words.

use quorate_formats::operate::{ScheduleFile, Shell, StepEntry, render_script};
use quorate_formats::plan_file::to_number;
use quorate_formats::{Diagnostic, json};
use quorate_models::{NodeId, Objective, Problem, limits};
use quorate_solver::operate::{Action, Blocked, Refusal, Schedule, Step};

use crate::summary::page::{Page, counted};

/// The partitions or steps that a refusal names.
const MOST_NAMED: usize = 200;

/// The forms in which a schedule is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScheduleFormat {
    /// The schedule file.
    Json,
    /// A script for the ServiceFabric PowerShell module.
    PowerShell,
    /// A Bash script for sfctl.
    Sfctl,
}

/// The text of the schedule file, or of a script.
pub fn render_schedule(problem: &Problem, schedule: &Schedule, format: ScheduleFormat) -> Result<String, Diagnostic> {
    let file = to_file(problem, schedule);
    match format {
        ScheduleFormat::Json => Ok(json::to_string(&file, 2)),
        ScheduleFormat::PowerShell => render_script(problem, &file, Shell::PowerShell),
        ScheduleFormat::Sfctl => render_script(problem, &file, Shell::Sfctl),
    }
}

pub(super) fn to_file<'a>(problem: &'a Problem, schedule: &Schedule) -> ScheduleFile<'a> {
    let name = |node: Option<NodeId>| node.map(|id| problem.nodes[id].name.as_str());
    let entry = |step: &Step| StepEntry {
        action: step.action.name(),
        service: &problem.service_of(step.partition).name,
        partition: &problem.partitions[step.partition].id,
        from: name(step.from),
        to: name(step.to),
        primary: step.primary,
        ignore_constraints: !step.breaks.is_empty(),
        breaks: step.breaks.iter().map(|rule| rule.name()).collect(),
        exposed: step.exposed,
        detour: step.detour,
        ids: (step.partition, step.from, step.to),
    };
    ScheduleFile {
        version: limits::VERSION,
        extra_cost: to_number(Objective::MoveCost, schedule.extra_cost.0),
        waves: schedule.waves.iter().map(|wave| wave.iter().map(entry).collect()).collect(),
    }
}

/// Such as `3 moves, 1 swap`.
pub(super) fn count_actions<'a>(steps: impl Iterator<Item = &'a Step> + Clone) -> String {
    let counts = [Action::Move, Action::Swap, Action::Add, Action::Drop].into_iter().filter_map(|action| {
        let count = steps.clone().filter(|step| step.action == action).count();
        (count > 0).then(|| counted(count, action.name()))
    });
    counts.reduce(|all, one| format!("{all}, {one}")).unwrap_or_else(|| "no change".into())
}

/// The waves, and every kind of step that needs a second look.
pub fn summarize_schedule(problem: &Problem, schedule: &Schedule) -> String {
    let mut page = Page::default();
    page.line(&format!("{}: {}", counted(schedule.waves.len(), "wave"), count_actions(schedule.steps())));
    let numbered = || (1..).zip(&schedule.waves);
    page.table(numbered().map(|(at, wave)| [format!("wave {at}"), count_actions(wave.iter())]), schedule.waves.len());
    let mut list = |title: &str, is_listed: fn(&Step) -> bool| {
        let steps =
            numbered().flat_map(|(at, wave)| wave.iter().filter(|step| is_listed(step)).map(move |step| (at, step)));
        let row = |(at, step): (usize, &Step)| {
            let rules: Vec<_> = step.breaks.iter().map(|rule| rule.name()).collect();
            [format!("wave {at}"), step.describe(problem), rules.join(", ")]
        };
        let count = steps.clone().count();
        if count > 0 {
            page.heading(&format!("{title}: {}", counted(count, "step")));
            page.table(steps.map(row), count);
        }
    };
    list("Through a spare node", |step| step.detour);
    list("With constraints ignored", |step| !step.breaks.is_empty());
    list("Exposed to the loss of one domain", |step| step.exposed);
    if schedule.extra_cost.0 > 0 {
        page.heading(&format!("Extra cost, on top of the plan's: {}", schedule.extra_cost));
    }
    page.0
}

/// Why there is no schedule, and what to do about it: a line each.
pub fn explain_refusal(problem: &Problem, refusal: &Refusal) -> Vec<String> {
    let (details, help): (Vec<String>, _) = match refusal {
        Refusal::Illegal(broken) => {
            (broken.iter().map(|one| one.describe(problem)).collect(), "solve the problem again")
        }
        Refusal::Exposure(partitions) => (
            partitions.iter().map(|&id| problem.partition_name(id)).collect(),
            "pass --allow-exposure to accept that for as few waves as can be, or add a node in another domain",
        ),
        Refusal::Deadlock(blocked) => (
            blocked.iter().map(|entry| describe_blocked(problem, entry, blocked)).collect(),
            "plan with a spare node (--add-nodes), or keep room for moves with a buffer on the metric",
        ),
        Refusal::Internal(_) => return vec![refusal.to_string()],
    };
    let more = (details.len() > MOST_NAMED).then(|| format!("and {} more", details.len() - MOST_NAMED));
    let details = details.into_iter().take(MOST_NAMED).chain(more).map(|line| format!("  {line}"));
    [format!("{refusal}:")].into_iter().chain(details).chain([format!("help: {help}")]).collect()
}

fn describe_blocked(problem: &Problem, entry: &Blocked, all: &[Blocked]) -> String {
    let (node, metric) = (&problem.nodes[entry.node].name, &problem.metrics[entry.metric].name);
    let mut text = format!("{}: {node} lacks {} of {metric}", entry.step.describe(problem), entry.missing);
    for (position, &other) in entry.waits_for.iter().take(3).enumerate() {
        text += &format!(
            "{} {}",
            if position == 0 { "; it waits for" } else { ", and" },
            all[other].step.describe(problem)
        );
    }
    text
}
