//! From a problem to a plan that has the causes of what cannot be placed.

use quorate_formats::Plan;
use quorate_formats::cause::Cause;
use quorate_models::Problem;
use quorate_solver::{Options, SolveError, Status};

use crate::wording::{Wording, describe_ending};
use crate::{Conflict, solve, solve_best_effort};

/// What to do if the problem cannot be placed. Start from [`Fallback::default`].
#[derive(Clone, Copy, Default)]
pub struct Fallback<'a> {
    /// If no legal layout is found, repair what can be repaired and list the rest in [`Plan::broken`].
    pub best_effort: bool,
    /// Receives each cause as soon as it is proved, without its remedies, while the solver may still be running.
    pub on_cause: Option<&'a (dyn Fn(&Cause) + Sync)>,
}

/// Solves `problem`, and puts the conflicts that the run proved into words.
pub fn solve_to_plan(problem: &Problem, options: &Options, fallback: Fallback) -> Result<Plan, SolveError> {
    let wording = Wording::new(problem, options.max_move_cost);
    let announce = |conflict: &Conflict| fallback.on_cause.into_iter().for_each(|hook| hook(&wording.cause(conflict)));
    let run = if fallback.best_effort { solve_best_effort } else { solve };
    let (outcome, explanation) = run(problem, options, &announce)?;
    let is_open = matches!(outcome.status, Status::Feasible | Status::Unknown);
    let ending = is_open.then(|| describe_ending(problem, options, outcome.ending));
    let mut plan = wording.plan(outcome, &explanation);
    plan.notes.splice(..0, ending);
    Ok(plan)
}
