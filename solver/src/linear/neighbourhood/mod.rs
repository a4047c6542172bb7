//! Large neighbourhood search: solves the linear model exactly with most replicas fixed.
//!
//! The model is the one of the whole problem, so every rule and objective holds here with no code of its own. A fixed
//! partition gets variables only where it is, and [`presolve`] turns them into constants. The optimum of a
//! neighbourhood is no bound for the problem, and each layout passes the checker before it is returned.

mod choice;
mod presolve;

use std::time::{Duration, Instant};

use quorate_models::{CountRange, Layout, Objective, PartitionId, Problem, Values, check};

use super::encode::{Goal, Key, encode_choices};
use super::halt::Halt;
use super::highs::Job;
use super::worker::{Link, Worker};
use crate::formulation::choices::Choices;
use crate::formulation::model::{Int, Model};
use crate::parameters::neighbourhoods as tuning;
pub use choice::{Neighbourhood, NeighbourhoodSize};
use presolve::presolve;

/// What [`reoptimise`] is to do.
#[derive(Clone, Copy, Debug)]
pub struct Reoptimisation {
    /// The objective to lower. Those without a ceiling may rise.
    pub objective: Objective,
    /// The ceilings that the new layout must keep.
    pub ceilings: Values,
    /// About the most work that HiGHS may do, in the units of the local search.
    pub effort: u64,
}

/// What [`reoptimise`] found. The same call gives the same result, unless it was stopped.
#[derive(Clone, Debug, Default)]
pub struct Reoptimised {
    /// A legal layout within the ceilings that has less of the objective.
    pub layout: Option<Layout>,
    /// Whether the neighbourhood holds nothing better still. If it does not, a larger one is worth trying.
    pub is_exhausted: bool,
    /// The work that it took, in the units of the local search.
    pub work: u64,
}

/// Looks for the best layout that differs from a legal `layout`, which has these `values`, only within `neighbourhood`.
pub fn reoptimise(
    problem: &Problem,
    (layout, values): (&Layout, &Values),
    neighbourhood: &Neighbourhood,
    task: &Reoptimisation,
    is_over: &dyn Fn() -> bool,
) -> Reoptimised {
    let mut result =
        Reoptimised { work: tuning::WORK_PER_PARTITION * problem.partitions.len() as u64, ..<_>::default() };
    let Some(target) = values[task.objective].checked_sub(1) else {
        return Reoptimised { is_exhausted: true, ..result };
    };
    let mut goal = Goal { ceilings: task.ceilings, minimise: Some(task.objective) };
    goal.ceilings[task.objective] = goal.ceilings[task.objective].min(target);
    let Ok((model, key)) = encode_neighbourhood(problem, layout, neighbourhood, goal, is_over) else { return result };
    result.work += tuning::WORK_PER_TERM * (model.uppers.len() + model.term_count()) as u64;

    let fixed = key.0.iter().filter(|own| own.is_fixed);
    let fixed =
        Vec::from_iter(fixed.flat_map(|own| own.assign(&problem.partitions[own.id], &layout.placements[own.id])));
    let Some((model, postsolve)) = presolve(model, &fixed) else { return Reoptimised { is_exhausted: true, ..result } };
    if model.uppers.len() > tuning::MOST_VARIABLES {
        return result;
    }
    let effort = task.effort;
    let worker = Worker::start(move |link| run_highs(model, effort, link));
    let Ok(run) = worker.and_then(|worker| worker.wait(is_over)) else { return result };

    let found = run.solution.map(|reduced| key.decode(problem, |var| postsolve.value(var, &reduced) as u32));
    result.is_exhausted = run.is_finished;
    result.work += run.work;
    result.layout = found.filter(|found| {
        let report = check(problem, found);
        let is_within = report.values.is_within(&goal.ceilings);
        debug_assert!(report.violations.is_empty() && is_within, "the linear model allows what the checker does not");
        report.violations.is_empty() && is_within
    });
    result
}

/// The model in which the free partitions have their choices, and the others only what they have in `layout`.
fn encode_neighbourhood(
    problem: &Problem,
    layout: &Layout,
    neighbourhood: &Neighbourhood,
    goal: Goal,
    is_over: &dyn Fn() -> bool,
) -> Result<(Model, Key), Halt> {
    let mut is_free = vec![false; problem.partitions.len()];
    neighbourhood.partitions.iter().for_each(|&id| is_free[id] = true);
    let count_of = |id: PartitionId| layout.placements[id].len() as u32;
    let fixed = problem.partition_ids().filter(|&id| !is_free[id]);
    let unplaced: u64 = fixed.map(|id| u64::from(problem.partitions[id].wanted - count_of(id))).sum();
    let slack = u32::try_from(goal.ceilings[Objective::Unplaced].saturating_sub(unplaced)).unwrap_or(u32::MAX);
    encode_choices(problem, goal, is_over, |id, model| {
        let own = &problem.partitions[id];
        if !is_free[id] {
            return Choices::fixed(problem, id, &layout.placements[id], model);
        }
        let low = own.wanted.saturating_sub(slack).max(own.kept);
        let count = CountRange { low: if low > 0 { low.max(problem.least_count(id)) } else { 0 }, high: own.wanted };
        Choices::near(problem, id, count, (&layout.placements[id], &neighbourhood.nodes), model)
    })
}

/// How HiGHS's run on a neighbourhood ended.
#[derive(Default)]
struct Run {
    solution: Option<Vec<Int>>,
    /// Whether HiGHS has shown that there is no better solution.
    is_finished: bool,
    work: u64,
}

fn run_highs(mut model: Model, effort: u64, link: &Link<Run>) -> Run {
    let setup = tuning::WORK_PER_HIGHS_RUN + tuning::WORK_PER_HIGHS_TERM * model.term_count() as u64;
    model.objective.reduce();
    let (started, time_limit) = (Instant::now(), Duration::MAX);
    let job = Job { model, start: Vec::new(), node_limit: None, started, time_limit, seed: 0, presolve: true };
    let run = job.run_counted(effort / tuning::WORK_PER_ITERATION, link);
    Run {
        solution: run.solution.map(|values| values.into_iter().map(|value| value as Int).collect()),
        is_finished: run.is_finished,
        work: setup + tuning::WORK_PER_ITERATION * run.iterations,
    }
}
