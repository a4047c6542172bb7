//! What goes into the report.

mod page;

use quorate_explain::advise_on_load;
use quorate_formats::drain::{describe_drain, split_off_drain};
use quorate_formats::outage::{describe_missing_seeds, describe_outage};
use quorate_formats::overview::describe_size;
use quorate_formats::quorum::quorum_risks;
use quorate_formats::text::{counted, format_gap};
use quorate_formats::{Diagnostic, Plan};
use quorate_models::{Layout, Measured, Name, Objective, Problem, Progress, Report, check};

use crate::schedule::output::{count_actions, explain_refusal, remark_on, to_file};
use crate::size::output as size;
use crate::tradeoff::output::{describe_knee, tabulate};
use crate::{Refusal, Schedule, ScheduleOptions, Sizing, Tradeoff, schedule, schedule_plan};
use page::{Curve, Figure, Fleet, ReportContent, Trace};

/// One self-contained HTML page on `plan`, or on today's layout if there is none.
///
/// The waves keep the throttles of `options`. Exposure is shown rather than refused.
pub fn render_report(problem: &Problem, plan: Option<&Plan>, options: &ScheduleOptions) -> Result<String, Diagnostic> {
    render(problem, plan, None, None, options)
}

/// Like [`render_report`], with a chart of `curve`. `plan` is that of one of its points, such as the knee.
pub fn render_tradeoff_report(
    problem: &Problem,
    plan: Option<&Plan>,
    curve: &Tradeoff,
    options: &ScheduleOptions,
) -> Result<String, Diagnostic> {
    render(problem, plan, Some(curve), None, options)
}

/// Like [`render_report`], with the table and the nodes of `sizing`. `plan` is that of its fleet.
pub fn render_sizing_report(
    problem: &Problem,
    plan: Option<&Plan>,
    sizing: &Sizing,
    options: &ScheduleOptions,
) -> Result<String, Diagnostic> {
    render(problem, plan, None, Some(sizing), options)
}

fn render(
    problem: &Problem,
    plan: Option<&Plan>,
    curve: Option<&Tradeoff>,
    sizing: Option<&Sizing>,
    options: &ScheduleOptions,
) -> Result<String, Diagnostic> {
    let today = Layout::today(problem);
    let mut before = check(problem, &today);
    before.violations = split_off_drain(problem, before.violations).0;
    let goal = plan.and_then(|plan| plan.layout.as_ref());
    let after = goal.map(|layout| check(problem, layout).within(plan.and_then(|plan| plan.max_move_cost)));
    let waves = plan.and_then(|plan| order(problem, plan, options));
    let remarks_on_waves = waves.iter().flatten().flat_map(|waves| remark_on(problem, waves));
    let mut figures =
        plan.zip(after.as_ref()).map_or_else(Vec::new, |(plan, after)| goal_figures(plan, &before, after));
    figures.extend(state_figures(problem, &before, after.as_ref()));
    figures.extend(waves.as_ref().map(wave_figure));
    let notes = plan.iter().flat_map(|plan| plan.notes.clone());
    let notes = notes.chain(advise_on_load(problem, goal.unwrap_or(&today), after.as_ref().unwrap_or(&before), plan));
    let last = goal.unwrap_or(&today);
    let remarks = [
        Some(describe_size(problem)),
        describe_missing_seeds(problem),
        describe_drain(problem),
        plan.and_then(suppositions),
    ];
    page::render(&ReportContent {
        problem,
        status: plan.map(|plan| plan.stated_status().name()),
        alarms: describe_outage(problem),
        remarks: remarks.into_iter().flatten().collect(),
        figures,
        layouts: [(&today, &before)].into_iter().chain(goal.zip(after.as_ref())).collect(),
        causes: plan.map_or(&[], |plan| &plan.causes),
        warnings: remarks_on_waves.chain(notes).chain(warnings(problem, last)).collect(),
        schedule: waves.as_ref().map(|waves| match waves {
            Ok(waves) => Ok(to_file(problem, waves)),
            Err(refusal) => Err(explain_refusal(problem, refusal)),
        }),
        traces: plan.map_or_else(Vec::new, |plan| traces(&plan.history)),
        curve: curve.map(chart),
        fleet: sizing.map(|sizing| Fleet {
            headline: size::headline(sizing),
            terms: size::describe_terms(sizing),
            rows: size::tabulate(sizing),
            sections: size::list_sections(problem, sizing),
        }),
    })
}

/// The waves that `schedule` gives, or else those that it gives once exposure is allowed.
fn order(problem: &Problem, plan: &Plan, options: &ScheduleOptions) -> Option<Result<Schedule, Refusal>> {
    let options = ScheduleOptions { time_limit: options.time_limit / 2, ..options.clone() };
    match schedule_plan(problem, plan, &options)? {
        Err(Refusal::Exposure(_) | Refusal::Trapped(_) | Refusal::Costly(..)) => {
            let goal = plan.layout.as_ref()?;
            Some(schedule(
                problem,
                goal,
                &ScheduleOptions { allow_exposure: true, best_effort: plan.is_best_effort(), ..options },
            ))
        }
        other => Some(other),
    }
}

fn suppositions(plan: &Plan) -> Option<String> {
    let list = |names: &[Name], state: &str| match names.len() {
        0 => None,
        1..=6 => Some(format!("{} {state}", names.iter().map(Name::as_str).collect::<Vec<_>>().join(", "))),
        count => Some(format!("{count} nodes {state}")),
    };
    let changes = &plan.what_if;
    let added: Vec<_> = changes.add_nodes.iter().map(|node| node.name.clone()).collect();
    let parts = [list(&changes.down, "down"), list(&changes.drain, "draining"), list(&added, "added")];
    let parts = parts.into_iter().flatten().chain(changes.describe_settings());
    parts.reduce(|all, one| format!("{all}; {one}")).map(|text| format!("What if: {text}"))
}

/// The objectives that were minimised, except those that are always 0 in a healthy plan and are 0 here.
fn goal_figures(plan: &Plan, before: &Report, after: &Report) -> Vec<Figure> {
    let shown = plan.objectives.iter().filter(|measured| match measured.objective {
        Objective::Unplaced => false,
        Objective::Reserve | Objective::VeryHighMoves | Objective::Breach => after.values[measured.objective] > 0,
        _ => true,
    });
    let figures = shown.map(|measured| {
        let (objective, value) = (measured.objective, after.values[measured.objective]);
        let note = match measured.bound {
            _ if value != measured.value => format!("the plan says {}", objective.format(measured.value)),
            _ if plan.is_best_effort() && objective != Objective::Breach => "best effort".into(),
            bound if bound == value => "proved optimal".into(),
            bound => format!("bound {}, gap {}", objective.format(bound), format_gap(measured.gap(&before.values))),
        };
        let (label, is_bad) = (format!("Objective: {objective}"), value != measured.value);
        Figure { label, before: None, value: objective.format(value), note, is_bad }
    });
    figures.collect()
}

fn state_figures(problem: &Problem, before: &Report, after: Option<&Report>) -> Vec<Figure> {
    let last = after.unwrap_or(before);
    let figure = |label: &str, note: &str, is_bad, read: fn(&Report) -> String| Figure {
        label: label.into(),
        before: after.map(|_| read(before)),
        value: read(last),
        note: note.into(),
        is_bad,
    };
    let is_short = last.values[Objective::Unplaced] > 0;
    let mut figures = vec![
        figure("Violations", "of placement rules", !last.violations.is_empty(), |of| of.violations.len().to_string()),
        figure("Unplaced", "replicas short of target", is_short, |of| of.values[Objective::Unplaced].to_string()),
    ];
    if problem.nodes.iter().any(|node| node.capacities.iter().any(Option::is_some)) {
        let percent = |of: &Report| Objective::Peak.format(of.values[Objective::Peak]);
        figures.push(figure("Peak utilisation", "of any node and metric", false, percent));
    }
    figures
}

fn wave_figure(waves: &Result<Schedule, Refusal>) -> Figure {
    let (value, note, is_bad) = match waves {
        Err(Refusal::OutOfTime) => ("unknown".into(), "time ran out; `quorate schedule` orders them".into(), true),
        Err(_) => ("none".into(), "no safe order was found".into(), true),
        Ok(waves) => {
            let exposed = waves.steps().filter(|step| step.at_risk).count();
            let mut note = count_actions(waves.steps());
            if waves.extra_cost.0 > 0 {
                note += &format!("; extra cost {}", waves.extra_cost);
            }
            if let forced @ 1.. = waves.steps().filter(|step| step.is_forced()).count() {
                note += &format!("; constraints ignored for {}", counted(forced, "step"));
            }
            if exposed > 0 {
                note += &format!("; --allow-exposure needed for {}", counted(exposed, "step"));
            }
            (waves.waves.len().to_string(), note, exposed > 0)
        }
    };
    Figure { label: "Waves".into(), before: None, value, note, is_bad }
}

fn warnings(problem: &Problem, layout: &Layout) -> Vec<String> {
    const MOST_LISTED: usize = 1_000;
    let short = problem.partition_ids().filter_map(|id| {
        let (placed, wanted) = (layout.placements[id].len(), problem.partitions[id].wanted);
        (placed < wanted as usize).then(|| format!("{} has {placed} of {wanted} replicas", problem.partition_name(id)))
    });
    let risks = quorum_risks(problem, layout).into_iter().map(|risk| {
        let partitions = counted(risk.partitions as usize, "partition");
        let kind = risk.rule.name().replace('-', " ");
        format!(
            "The loss of {kind} {} would take the quorum of {} partition {}; at such risk: {partitions}",
            risk.domain, risk.service, risk.partition
        )
    });
    let soft = if problem.leniency.soft.is_empty() { Vec::new() } else { check(problem, layout).soft };
    let conceded = [("Soft rule broken", soft), ("Tolerated", problem.tolerated_in(layout))].map(|(title, all)| {
        all.into_iter().take(MOST_LISTED).map(move |violation| format!("{title}: {}", violation.describe(problem)))
    });
    short.take(MOST_LISTED).chain(risks.take(MOST_LISTED)).chain(conceded.into_iter().flatten()).collect()
}

/// The objectives that took any work, or else the last one.
fn traces(history: &[Progress]) -> Vec<Trace> {
    let mut traces = Vec::new();
    for objective in Objective::ALL {
        let own = history.iter().filter(|moment| moment.objective == objective);
        let amount = |whole: u64| objective.to_shown(whole);
        let is_last = history.last().is_some_and(|last| last.objective == objective);
        if is_last || own.clone().filter(|moment| moment.value.is_some()).count() > 1 {
            let points = own.map(|at| (at.elapsed.as_secs_f64(), at.value.map(amount), amount(at.bound)));
            traces.push(Trace { name: objective.name(), unit: objective.unit(), points: points.collect() });
        }
    }
    traces
}

fn chart(curve: &Tradeoff) -> Curve {
    let objective = curve.objective;
    let shown = |measured: Measured| [measured.value, measured.bound].map(|amount| objective.to_shown(amount));
    Curve {
        name: objective.name(),
        unit: objective.unit(),
        points: curve.points.iter().map(|point| (point.budget, point.measured().map(shown))).collect(),
        knee: curve.knee,
        rows: tabulate(curve),
        remarks: [describe_knee(curve)].into_iter().chain(curve.notes.clone()).collect(),
    }
}
