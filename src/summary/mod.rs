//! Plans and verdicts in words for a person. However large the cluster, each fits a screen or two.

mod changes;
mod utilisation;

use std::borrow::Cow;
use std::collections::BTreeMap;

use quorate_explain::{advise_on_load, describe_causes};
use quorate_formats::drain::{describe_drain, split_off_drain};
use quorate_formats::plan_file::QuorumRisk;
use quorate_formats::quorum::quorum_risks;
use quorate_formats::text::{MOST_ROWS, Page, align, counted, format_gap, within_ceilings};
use quorate_models::{Layout, Objective, Problem, Violation, open_ceilings};
use quorate_solver::{Measured, Status, Tally, Technique};

use crate::{Plan, Verdict, summarize_problem};

/// The status, the objectives, what is broken today, the changes, and utilisation before and after.
pub fn summarize_plan(problem: &Problem, plan: &Plan) -> String {
    let mut page = Page(summarize_problem(problem));
    let today = quorate_models::check(problem, &Layout::today(problem));
    page.heading(&format!("Status: {} ({})", plan.stated_status(), meaning(problem, plan)));
    if plan.layout.is_some() && !problem.outage().quorum_lost.is_empty() {
        page.line(
            "  Where the quorum is lost, this is the layout to reach after recovery; `schedule` leaves that out.",
        );
    }
    let shown = plan.objectives.iter().filter(|one| one.objective != Objective::Breach || one.value > 0);
    if plan.is_best_effort() {
        let bound = |one: &Measured| match one.objective {
            Objective::Breach if one.bound == one.value => "proved least: no more can be repaired".into(),
            Objective::Breach => format!("no repair leaves less than {}", one.bound),
            _ => String::new(),
        };
        page.table(shown.map(|one| [one.objective.name().into(), one.objective.format(one.value), bound(one)]), 0);
    } else if !plan.objectives.is_empty() {
        let row = |measured @ &Measured { objective, value, bound }: &Measured| {
            let gap = format_gap(measured.gap(&today.values));
            [objective.name().into(), objective.format(value), objective.format(bound), gap]
        };
        let titles = ["objective", "value", "bound", "gap"].map(String::from);
        page.table([titles].into_iter().chain(shown.map(row)), 0);
        if let Some(imbalance) = plan.objectives.iter().find(|measured| measured.objective == Objective::Imbalance) {
            let before = today.values[Objective::Imbalance];
            let is_base = imbalance.bound < imbalance.value && imbalance.value < before;
            let remark = if is_base { ", and the gap is a share of that" } else { "" };
            page.line(&format!("  Today's imbalance is {before}{remark}."));
        }
    }
    describe_reliance(&mut page, plan);
    describe_drain(problem).iter().for_each(|sentence| page.heading(sentence));
    let (broken, unsettled) = split_off_drain(problem, [&today.violations[..], &today.soft].concat());
    describe_violations(&mut page, "To mend, as the drain changes which nodes count", problem, &unsettled);
    describe_violations(&mut page, "Broken today", problem, &broken);
    describe_violations(&mut page, "Still broken", problem, &plan.broken);
    let after = plan.layout.as_ref().map(|layout| (layout, quorate_models::check(problem, layout)));
    if let Some((layout, report)) = &after {
        describe_violations(&mut page, "Soft rules broken", problem, &report.soft);
        describe_violations(&mut page, "Tolerated", problem, &plan.tolerated(problem));
        changes::describe(&mut page, problem, layout);
        changes::describe_emptied(&mut page, problem, &today.loads, &report.loads);
        describe_unplaced(&mut page, problem, layout);
        utilisation::describe_change(&mut page, problem, &plan.what_if, &today.loads, Some((layout, &report.loads)));
        describe_risks(&mut page, &quorum_risks(problem, layout));
    } else {
        utilisation::describe_change(&mut page, problem, &plan.what_if, &today.loads, None);
    }
    describe_causes(&mut page, &plan.causes);
    page.list("Notes", &plan.notes);
    after.iter().for_each(|(layout, report)| page.list("Advice", &advise_on_load(problem, layout, report, Some(plan))));
    if plan.layout.is_none() {
        page.heading("With --best-effort, solve repairs what can be repaired and lists what stays broken.");
    }
    page.0
}

/// What `verdict` says of a plan's `layout`, or of today's if there is none.
pub fn summarize_verdict(problem: &Problem, layout: Option<&Layout>, verdict: &Verdict) -> String {
    let mut page = Page(summarize_problem(problem));
    let subject = if layout.is_some() { "The plan" } else { "Today's layout" };
    let values = &verdict.report.values;
    page.heading(&match (verdict.report.violations.is_empty(), verdict.is_legal(), values[Objective::Unplaced]) {
        (false, ..) => format!("{subject} is not legal"),
        (_, false, _) => format!("{subject} breaks no rule, but makes false claims"),
        (.., 0) => format!("{subject} is legal"),
        (.., short) => format!("{subject} is legal, with {} unplaced", counted(short as usize, "replica")),
    });
    let is_rare = |objective| matches!(objective, Objective::VeryHighMoves | Objective::Breach | Objective::Cost);
    let shown = Objective::ALL.into_iter().filter(|&one| !is_rare(one) || values[one] > 0);
    page.table(shown.map(|objective| [objective.name().into(), objective.format(values[objective])]), 0);
    describe_violations(&mut page, "Broken", problem, &verdict.report.violations);
    describe_violations(&mut page, "Soft rules broken", problem, &verdict.report.soft);
    describe_violations(&mut page, "Tolerated", problem, &verdict.tolerated);
    page.list("False claims", &verdict.false_claims);
    match layout {
        Some(layout) => describe_unplaced(&mut page, problem, layout),
        None if values[Objective::Unplaced] > 0 => describe_unplaced(&mut page, problem, &Layout::today(problem)),
        None => {}
    }
    utilisation::describe(&mut page, problem, &verdict.report.loads, layout);
    describe_risks(&mut page, &verdict.quorum_risks);
    page.list("Notes", &verdict.notes);
    let judged = layout.map_or_else(|| Cow::Owned(Layout::today(problem)), Cow::Borrowed);
    page.list("Advice", &advise_on_load(problem, &judged, &verdict.report, None));
    page.0
}

/// A table of what each technique did in the run that made `plan`.
pub fn summarize_statistics(plan: &Plan) -> String {
    let row = |(technique, tally): (&Technique, &Tally)| {
        let [steps, work, layouts, bounds] =
            [tally.steps, tally.work, tally.layouts, tally.bounds].map(|n| n.to_string());
        [technique.name().into(), steps, work, format!("{:.3}", tally.time.as_secs_f64()), layouts, bounds]
    };
    let titles = ["technique", "steps", "work", "seconds", "layouts", "bounds"].map(String::from);
    let rows: Vec<_> = [titles].into_iter().chain(plan.statistics.iter().map(row)).collect();
    align(&rows).map(|line| line + "\n").collect()
}

fn describe_reliance(page: &mut Page, plan: &Plan) {
    let names = Vec::from_iter(plan.rests_on_highs.iter().map(|objective| objective.name())).join(" and ");
    let is_refutation = plan.status == Status::Infeasible && plan.rests_on_highs != [Objective::Breach];
    let claim = if is_refutation { "The proof".into() } else { format!("The bound on {names}") };
    if !names.is_empty() {
        page.line(&format!("  {claim} rests on HiGHS, which computes in floating point."));
    }
}

fn meaning(problem: &Problem, plan: &Plan) -> String {
    let budget = within_ceilings(open_ceilings(problem, plan.max_move_cost).limited());
    match plan.status {
        Status::Infeasible if plan.is_best_effort() => format!("NOT legal; it is proved that no layout{budget} is"),
        Status::Unknown if plan.is_best_effort() => "NOT legal; more time may find a legal layout".into(),
        Status::Optimal => format!("proved: no legal layout{budget} is better"),
        Status::Feasible => "legal; more time may find a better layout or prove this one best".into(),
        Status::Infeasible => format!("proved: there is no legal layout{budget}"),
        Status::Unknown => "the run ended with neither a legal layout nor a proof that there is none".into(),
    }
}

fn describe_violations(page: &mut Page, title: &str, problem: &Problem, violations: &[Violation]) {
    let mut by_rule: BTreeMap<_, Vec<&Violation>> = BTreeMap::new();
    violations.iter().for_each(|violation| by_rule.entry(violation.rule).or_default().push(violation));
    if by_rule.is_empty() {
        return;
    }
    let counts: Vec<_> = by_rule.iter().map(|(rule, found)| format!("{} {rule}", found.len())).collect();
    page.heading(&format!("{title}: {}", counts.join(", ")));
    // A flood of one rule must not hide the others.
    let share = if violations.len() <= MOST_ROWS { MOST_ROWS } else { (MOST_ROWS / by_rule.len()).max(1) };
    let shown = by_rule.values().flat_map(|found| found.iter().take(share));
    page.table(shown.map(|violation| [violation.rule.name().into(), violation.describe(problem)]), violations.len());
}

fn describe_unplaced(page: &mut Page, problem: &Problem, layout: &Layout) {
    let counts =
        problem.partition_ids().map(|id| (id, layout.placements[id].len(), problem.partitions[id].wanted as usize));
    let short = counts.filter(|(_, placed, wanted)| placed < wanted);
    let missing: usize = short.clone().map(|(_, placed, wanted)| wanted - placed).sum();
    if missing > 0 {
        page.heading(&format!("Unplaced: {}", counted(missing, "replica")));
        let row = |(id, placed, wanted)| [problem.partition_name(id), format!("has {placed} of {wanted}")];
        page.table(short.clone().map(row), short.count());
    }
}

fn describe_risks(page: &mut Page, risks: &[QuorumRisk]) {
    let row = |risk: &QuorumRisk| {
        let QuorumRisk { service, rule, partitions, partition, domain, held, replicas } = risk;
        let alike = if *partitions > 1 { format!(" (and {} more alike)", partitions - 1) } else { String::new() };
        let kind = rule.name().replace('-', " ");
        [format!("{service} partition {partition} has {held} of {replicas} replicas in {kind} {domain}{alike}")]
    };
    if !risks.is_empty() {
        page.heading("Quorum at risk: the loss of one domain would take the majority with it");
        page.table(risks.iter().take(MOST_ROWS / 4).map(row), risks.len());
    }
}
