//! What moves buy: the best `imbalance`, `peak` or `nodes` at each of several budgets of moves.

mod knee;
pub(crate) mod output;
mod survey;

use std::num::NonZeroUsize;

use quorate_explain::{check_objectives, describe_ending, to_plan};
use quorate_formats::{Diagnostic, Plan, WhatIf};
use quorate_models::description::Settings;
use quorate_models::limits::MAX_BUDGETS;
use quorate_models::{Measured, Objective, Problem, Status, Values};
use quorate_solver::engine::{Deadline, Stall, UNTIMED_GAP};
use quorate_solver::{Ending, Options, Outcome, SolveError};

use crate::crew;
use survey::Survey;

/// How many budgets a curve has if none are given.
const DEFAULT_POINTS: u64 = 10;
/// The share of the time for finding the two ends of the curve.
const ENDS_SHARE: f64 = 0.25;
/// The shares of the time that is left for each pass over the open points. The rest is for putting the answer together.
const PASS_SHARES: [f64; 2] = [0.4, 0.95];

/// An objective against moves.
#[derive(Clone, Debug)]
pub struct Tradeoff {
    /// What is minimised at each point, after `unplaced` and `reserve`.
    pub objective: Objective,
    /// The values of today's layout, which need not be legal.
    pub today: Values,
    /// The points, by rising budget.
    pub points: Vec<Point>,
    /// The position of the point after which further moves buy least, if any point has a layout.
    pub knee: Option<usize>,
    /// Why the run stopped, if a point has a gap.
    pub notes: Vec<String>,
}

/// The best that one budget buys.
#[derive(Clone, Debug)]
pub struct Point {
    /// The most replicas that may change node.
    pub budget: u64,
    /// The values of the best layout within that, if one was found.
    pub values: Option<Values>,
    /// The run's answer at this budget. [`Point::plan`] makes a plan of it.
    pub outcome: Outcome,
}

/// Why there is no curve.
#[derive(Clone, Debug, thiserror::Error)]
pub enum TradeoffError {
    /// The objective or the budgets do not suit.
    #[error("{0}")]
    Invalid(Diagnostic),
    /// The solver failed.
    #[error(transparent)]
    Solver(#[from] SolveError),
}

impl Point {
    /// The value and the proved bound of the curve's objective, if there is a layout.
    pub fn measured(&self) -> Option<Measured> {
        self.outcome.objectives.last().copied()
    }

    /// Its plan, and the problem that this is for: the curve's `problem` with the budget as its `maxMoves`.
    ///
    /// `problem` has the changes of `what_if`, and `options` are those of the curve.
    pub fn plan(&self, problem: &Problem, what_if: &WhatIf, options: &Options) -> Result<(Problem, Plan), Diagnostic> {
        let max_moves = Some(self.budget);
        let limited = WhatIf::from(Settings { max_moves, ..Settings::default() }).apply(problem.clone())?;
        let what_if = WhatIf { settings: Settings { max_moves, ..what_if.settings.clone() }, ..what_if.clone() };
        Ok((limited, Plan { what_if, ..to_plan(self.outcome.clone(), options.max_move_cost) }))
    }
}

/// Finds the best value of one objective at each of `budgets`, with a proved bound, within one time limit for all.
///
/// The objective is the first of `options.minimize`, or else `imbalance`. Without `budgets`, about ten are taken, from
/// the fewest moves that make the cluster legal to those that reach the best value.
pub fn tradeoff(problem: &Problem, budgets: &[u64], options: &Options) -> Result<Tradeoff, TradeoffError> {
    let objective = check_request(problem, budgets, options).map_err(TradeoffError::Invalid)?;
    let mut options = Options { minimize: vec![objective], on_progress: None, ..options.clone() };
    options.fit_to(problem);
    let (deadline, survey, today) = (Deadline::of(&options), Survey::new(problem, &options)?, Values::today(problem));
    let is_chosen = !budgets.is_empty();
    let mut budgets =
        if is_chosen { budgets.to_vec() } else { choose_budgets(&survey, &options, &deadline.share(ENDS_SHARE))? };
    budgets.sort_unstable();
    budgets.dedup();

    let enough = options.gap.or(options.is_untimed.then_some(UNTIMED_GAP)).unwrap_or(0.0);
    let is_done = |outcome: &Outcome| {
        outcome.status != Status::Unknown && outcome.objectives.iter().all(|each| each.gap(&today) <= enough)
    };
    let stall = || (options.is_untimed && options.gap.is_none()).then(|| Stall::for_untimed(budgets.len() as u32));
    let mut open = budgets.clone();
    for (pass, share) in (0..).zip(PASS_SHARES) {
        let outcomes = share_out(&open, &options, &deadline.share(share), |&budget, options, deadline| {
            survey.run(Some(budget), &Options { seed: options.seed.wrapping_add(pass), ..options }, deadline, stall())
        })?;
        open =
            open.into_iter().zip(outcomes).filter(|(_, outcome)| !is_done(outcome)).map(|(budget, _)| budget).collect();
    }

    let point = |&budget: &u64| {
        let outcome = survey.conclude(budget)?;
        Ok(Point { budget, values: outcome.report.as_ref().map(|report| report.values), outcome })
    };
    let mut points = budgets.iter().map(point).collect::<Result<Vec<_>, SolveError>>()?;
    if !is_chosen {
        drop_idle_end(&mut points);
    }
    let is_proved = |point: &Point| matches!(point.outcome.status, Status::Optimal | Status::Infeasible);
    let ending = (points.iter().all(|point| is_done(&point.outcome))).then_some(if options.gap.is_some() {
        Ending::Gap
    } else {
        Ending::Stall
    });
    let notes = Vec::from_iter((!points.iter().all(is_proved)).then(|| describe_ending(problem, &options, ending)));
    Ok(Tradeoff { objective, today, knee: knee::find(&points), points, notes })
}

/// The curve's objective, if the request makes sense.
fn check_request(problem: &Problem, budgets: &[u64], options: &Options) -> Result<Objective, Diagnostic> {
    let objective = match options.minimize[..] {
        [] => Objective::Imbalance,
        // `--balance` names the move cost too, which here only breaks ties.
        [first @ (Objective::Imbalance | Objective::Peak | Objective::Nodes)]
        | [first @ Objective::Imbalance, Objective::MoveCost] => first,
        _ => {
            return Err(
                Diagnostic::new("a curve against moves has one objective").help("minimise imbalance, peak or nodes")
            );
        }
    };
    if budgets.len() > MAX_BUDGETS {
        return Err(Diagnostic::new(format!("a curve has at most {MAX_BUDGETS} budgets, not {}", budgets.len())));
    }
    let most = problem.ceilings[Objective::Moves];
    if let Some(budget) = budgets.iter().find(|&&budget| budget > most) {
        return Err(Diagnostic::new(format!(
            "the budget of {budget} is above the {most} moves that --max-moves or `maxMoves` allows"
        )));
    }
    check_objectives(problem, options).map(|()| objective)
}

/// Finds the two ends of the curve, and spaces budgets between them: closer at first, where a move buys most.
fn choose_budgets(survey: &Survey, options: &Options, deadline: &Deadline) -> Result<Vec<u64>, SolveError> {
    let ends = [vec![Objective::Moves], vec![options.minimize[0], Objective::Moves]];
    let outcomes = share_out(&ends, options, deadline, |minimize, options, deadline| {
        let stall = Stall::for_price(&options);
        survey.run(None, &Options { minimize: minimize.clone(), ..options }, deadline, Some(stall))
    })?;
    let moves = outcomes.iter().filter_map(|outcome| Some(outcome.report.as_ref()?.values[Objective::Moves]));
    // With no layout in sight, the one budget that allows every move tells whether there is any.
    let (fewest, most) = moves.clone().min().zip(moves.max()).unwrap_or((survey.most_moves(), survey.most_moves()));
    let steps = (DEFAULT_POINTS - 1).min(most - fewest);
    let spare = most - fewest - steps;
    Ok((0..=steps).map(|step| fewest + step + spare * step * step / (steps * steps).max(1)).collect())
}

/// Drops the last points while they are no better than the one before.
fn drop_idle_end(points: &mut Vec<Point>) {
    let values = |point: &Point| Vec::from_iter(point.outcome.objectives.iter().map(|measured| measured.value));
    while matches!(&points[..], [.., before, last] if before.values.is_some() && values(before) == values(last)) {
        points.pop();
    }
}

/// Does `run` for each of `jobs`, in order and side by side. Each gets its part of the threads and of the time that is left.
fn share_out<J: Sync>(
    jobs: &[J],
    options: &Options,
    deadline: &Deadline,
    run: impl Fn(&J, Options, &Deadline) -> Result<Outcome, SolveError> + Sync,
) -> Result<Vec<Outcome>, SolveError> {
    let threads = crew::count_threads(options.threads);
    let workers = threads.min(jobs.len());
    let run_one = |(): &mut (), at: usize| {
        let own = deadline.share(1.0 / (jobs.len() - at).div_ceil(workers) as f64);
        let threads = NonZeroUsize::new(threads / workers);
        run(&jobs[at], Options { threads, is_untimed: false, ..options.clone() }, &own)
    };
    crew::share_out(jobs.len(), workers, || (), run_one).into_iter().collect()
}
