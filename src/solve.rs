//! From a problem to a plan that says why, where it falls short.

use std::time::Instant;

use quorate_explain::{self as explain, Conflict};
use quorate_formats::cause::Cause;
use quorate_models::Problem;
use quorate_solver::{Options, SolveError};

use crate::Plan;
use crate::explain::Wording;
use crate::operate::{preview, time_to_preview};

/// What to do if the problem cannot be placed. Start from [`Fallback::default`].
#[derive(Clone, Copy, Default)]
pub struct Fallback<'a> {
    /// If no legal layout is found, repair what can be repaired and list the rest in [`Plan::broken`].
    pub best_effort: bool,
    /// Receives each cause as soon as it is proved, without its remedies, while the solver may still be running.
    pub on_cause: Option<&'a (dyn Fn(&Cause) + Sync)>,
}

/// Finds the best legal layout that the time allows, with a proved bound on each objective.
///
/// If there is none, or replicas stay unplaced, the plan has the causes. If its changes have no safe order, it has a note.
pub fn solve(problem: &Problem, options: &Options) -> Result<Plan, SolveError> {
    solve_with(problem, options, Fallback::default())
}

/// Like [`solve`], with a say in what happens if the problem cannot be placed.
pub fn solve_with(problem: &Problem, options: &Options, fallback: Fallback) -> Result<Plan, SolveError> {
    let wording = Wording::new(problem, options.max_move_cost);
    let announce = |conflict: &Conflict| fallback.on_cause.into_iter().for_each(|hook| hook(&wording.cause(conflict)));
    let run = if fallback.best_effort { explain::solve_best_effort } else { explain::solve };
    let (started, limit) = (Instant::now(), options.time_limit);
    let hastened = Options { time_limit: limit - time_to_preview(problem, limit), ..options.clone() };
    let (outcome, explanation) = run(problem, &hastened, &announce)?;
    Ok(preview(problem, wording.plan(outcome, &explanation), options, limit.saturating_sub(started.elapsed())))
}
