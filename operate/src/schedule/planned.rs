//! A plan's schedule, which may end in a layout near the plan's own; and what `solve` tells of it beforehand.

use std::sync::Arc;
use std::time::Duration;

use quorate_formats::Plan;
use quorate_models::{Layout, Objective, Problem};
use quorate_solver::{Options, Outcome};

use super::output::{name_troubled, way_out};
use crate::{Refusal, Schedule, ScheduleOptions, Terms, schedule_near};

/// `solve` asks for another layout only where each answer takes a millisecond or so.
const SOLVES_IN_SOLVE: usize = 16;
const MOST_REPLICAS_SOLVED_AGAIN: usize = 100;
/// `solve` leaves it to `schedule` to order plans with more changes than this.
const MOST_CHANGES_PREVIEWED: usize = 20_000;
/// Likewise above this much work: before each step of a partition, each of its changes is judged on all its replicas.
const MOST_WORK_PREVIEWED: usize = 1_000_000;
/// Likewise in a problem with more partitions than this, where the look ahead would take as long as the solve.
const MOST_PARTITIONS_PREVIEWED: usize = 50_000;

/// Orders the changes of `plan`, or those of a layout of nearly the same cost if the plan's own have no safe order.
///
/// There is nothing to order if the plan has no layout.
pub fn schedule_plan(problem: &Problem, plan: &Plan, options: &ScheduleOptions) -> Option<Result<Schedule, Refusal>> {
    Some(schedule_within(problem, plan, plan.layout.as_ref()?, options, Terms::MOST_SOLVES))
}

fn schedule_within(
    problem: &Problem,
    plan: &Plan,
    goal: &Layout,
    options: &ScheduleOptions,
    most_solves: usize,
) -> Result<Schedule, Refusal> {
    let minimized: Vec<_> = plan.objectives.iter().map(|measured| measured.objective).collect();
    let terms =
        Terms { objectives: Objective::order(problem, &minimized), max_move_cost: plan.max_move_cost, most_solves };
    // Without its objectives, nobody knows what another layout would have to keep of a plan.
    let terms = Some(&terms).filter(|_| !minimized.is_empty());
    schedule_near(problem, goal, &ScheduleOptions { best_effort: plan.is_best_effort(), ..options.clone() }, terms)
}

/// `plan` with the layout in which `schedule` ends, and that layout's values.
pub fn plan_as_scheduled(problem: &Problem, plan: &Plan, schedule: &Schedule) -> Plan {
    let Plan { status, layout, objectives, .. } = plan.clone();
    let planned = Outcome { status, layout, objectives, ..Outcome::bare(status) };
    let Outcome { status, layout, objectives, .. } = schedule.restate(problem, planned);
    Plan { status, layout, objectives, ..plan.clone() }
}

/// Takes an equally good layout if only that one has a safe order. Otherwise it notes what `schedule` will need.
pub fn preview(problem: &Problem, mut plan: Plan, options: &Options, time_limit: Duration) -> Plan {
    let Some(goal) = plan.layout.as_ref().filter(|_| !plan.is_best_effort()) else { return plan };
    let arrivals = |layout: &Layout| -> Vec<usize> {
        let partitions = problem.partitions.iter().zip(&layout.placements);
        partitions
            .map(|(own, replicas)| replicas.iter().filter(|&&one| own.home_of(one) != Some(one.node)).count())
            .collect()
    };
    let planned = arrivals(goal);
    let total: usize = planned.iter().sum();
    let work = || -> usize { planned.iter().zip(&goal.placements).map(|(steps, all)| steps * steps * all.len()).sum() };
    if total > MOST_CHANGES_PREVIEWED
        || work() > MOST_WORK_PREVIEWED
        || problem.partitions.len() > MOST_PARTITIONS_PREVIEWED
    {
        return plan;
    }
    let is_small = goal.placements.iter().map(|replicas| replicas.len()).sum::<usize>() <= MOST_REPLICAS_SOLVED_AGAIN;
    let stop = Arc::clone(&options.stop);
    let options = ScheduleOptions { max_per_node: None, max_per_wave: None, time_limit, stop, ..Default::default() };
    let note = match schedule_within(problem, &plan, goal, &options, if is_small { SOLVES_IN_SOLVE } else { 0 }) {
        Ok(schedule) if schedule.replanned.is_empty() => return plan,
        Ok(schedule) => {
            let other = plan_as_scheduled(problem, &plan, &schedule);
            let moves_no_more = other.layout.as_ref().is_some_and(|it| arrivals(it).iter().sum::<usize>() <= total);
            if other.objectives == plan.objectives && moves_no_more {
                return other;
            }
            let extra = schedule.extra_cost;
            format!("This layout has no safe order, so `schedule` ends in another, at an extra cost of {extra}.")
        }
        Err(Refusal::OutOfTime) => return plan,
        Err(refusal @ Refusal::Internal(_)) => format!("`schedule` will fail with an {refusal}."),
        Err(refusal @ Refusal::Trapped(_)) => format!(
            "`schedule` will refuse: on the way to any layout, one domain's loss could take the quorum or minimum of {}; {}.",
            name_troubled(problem, &refusal),
            way_out(&refusal),
        ),
        Err(refusal @ Refusal::Costly(..)) => {
            format!(
                "No safe order was found for {}. To schedule it, {}.",
                name_troubled(problem, &refusal),
                way_out(&refusal)
            )
        }
        Err(refusal) => format!(
            "No safe order was found for {}. If `schedule` finds none near this layout either, {}.",
            name_troubled(problem, &refusal),
            way_out(&refusal),
        ),
    };
    plan.notes.push(note);
    plan
}
