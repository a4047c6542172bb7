//! From a problem to a plan that says why, where it falls short.

use std::time::Instant;

use quorate_explain::{Fallback, solve_to_plan};
use quorate_formats::Plan;
use quorate_formats::pace::time_to_preview;
use quorate_models::Problem;
use quorate_operate::{add_fewest_nodes, preview};
use quorate_solver::{Options, SolveError};

/// Finds the best legal layout that the time allows, with a proved bound on each objective.
///
/// If there is none, or replicas stay unplaced, the plan has the causes. If its changes have no safe order, it has a note.
pub fn solve(problem: &Problem, options: &Options) -> Result<Plan, SolveError> {
    solve_with(problem, options, Fallback::default())
}

/// Like [`solve`], with a say in what happens if the problem cannot be placed.
pub fn solve_with(problem: &Problem, options: &Options, fallback: Fallback) -> Result<Plan, SolveError> {
    let mut hastened = options.clone();
    hastened.fit_to(problem);
    let (started, limit) = (Instant::now(), hastened.time_limit);
    hastened.time_limit -= time_to_preview(problem, limit);
    let plan = solve_to_plan(problem, &hastened, fallback)?;
    let plan = add_fewest_nodes(problem, plan, options, hastened.time_limit.saturating_sub(started.elapsed()))?;
    Ok(preview(problem, plan, options, limit.saturating_sub(started.elapsed())))
}
