//! One run of HiGHS.

use std::time::{Duration, Instant};

use good_lp::{Expression, ProblemVariables, SolverModel, variable};
use highs::HighsModelStatus;

use super::callback::{Observer, solve_observed};
use super::worker::Link;
use crate::formulation::model::{Int, Model, Var};
use crate::parameters::linear as tuning;

/// HiGHS's tolerances may have raised a dual bound by this much, and by [`RELATIVE_TOLERANCE`] of it.
const ABSOLUTE_TOLERANCE: f64 = 0.01;
const RELATIVE_TOLERANCE: f64 = 1e-6;

/// What to run. The objective's constant is ignored, here and in the events.
pub(super) struct Job {
    pub(super) model: Model,
    /// The placement variables of a solution to begin from; or none.
    pub(super) start: Vec<(Var, u32)>,
    pub(super) node_limit: Option<u32>,
    /// With `time_limit`, this ends a run that could not be told to stop.
    pub(super) started: Instant,
    pub(super) time_limit: Duration,
    pub(super) seed: u64,
    pub(super) presolve: bool,
}

pub(super) enum Event {
    Solution(Vec<f64>),
    /// No solution has a lower objective.
    Bound(Int),
    /// The run is over, and this is the optimum.
    Optimal(Int),
    Infeasible,
    /// The run is over at its limit of nodes or of time.
    Stopped,
    OutOfMemory,
    Failed(String),
}

impl Job {
    /// Sends solutions and bounds as they come, and returns how the run ended.
    pub(super) fn run(self, link: &Link<Event>) -> Event {
        solve(self, &mut Reporter { link, bound: Int::MIN }).unwrap_or_else(Event::Failed)
    }

    /// Runs a small model without a fork, for about `most_iterations` of the simplex method. A failure finds nothing.
    pub(super) fn run_counted<T>(mut self, most_iterations: u64, link: &Link<T>) -> CountedRun {
        self.prepare();
        let mut collector = Collector { link, most_iterations, run: CountedRun::default() };
        let Ok(mut highs) = load(&self, &[], link) else { return collector.run };
        let mut values = vec![0.0; highs.num_cols()];
        let (status, _) = solve_observed(&mut highs, &mut values, &mut collector);
        use HighsModelStatus::{Infeasible, Optimal, UnboundedOrInfeasible};
        let is_finished = matches!(status.try_into(), Ok(Optimal | Infeasible | UnboundedOrInfeasible));
        CountedRun { is_finished, ..collector.run }
    }

    /// Makes the model one that HiGHS can be trusted with.
    fn prepare(&mut self) {
        // HiGHS does not solve a model with no variables.
        self.model.variable(0);
        self.model.narrow();
    }
}

/// What a run found that reports only at its end.
#[derive(Default)]
pub(super) struct CountedRun {
    /// The best solution, in whole numbers.
    pub(super) solution: Option<Vec<f64>>,
    /// Whether there is no better one.
    pub(super) is_finished: bool,
    /// The simplex iterations that it took.
    pub(super) iterations: u64,
}

/// Passes on each solution, and each bound that is higher than the last.
struct Reporter<'a> {
    link: &'a Link<Event>,
    bound: Int,
}

impl Observer for Reporter<'_> {
    fn improve(&mut self, values: &[f64]) {
        self.link.send(Event::Solution(values.to_vec()));
    }

    fn raise(&mut self, bound: f64) {
        // Objectives are whole, so a bound rounds up, once all that tolerances may have added is taken off.
        let safe = (bound - ABSOLUTE_TOLERANCE - RELATIVE_TOLERANCE * bound.abs()).ceil();
        if safe.is_finite() && safe as Int > self.bound {
            self.bound = safe as Int;
            self.link.send(Event::Bound(self.bound));
        }
    }

    fn is_over(&self) -> bool {
        self.link.is_abandoned()
    }
}

/// Keeps the last solution, and heeds no bound.
struct Collector<'a, T> {
    link: &'a Link<T>,
    most_iterations: u64,
    run: CountedRun,
}

impl<T> Observer for Collector<'_, T> {
    fn improve(&mut self, values: &[f64]) {
        self.run.solution = Some(values.iter().map(|value| value.round()).collect());
    }

    fn raise(&mut self, _: f64) {}

    fn count(&mut self, iterations: u64) {
        self.run.iterations = iterations;
    }

    fn is_over(&self) -> bool {
        self.link.is_abandoned() || self.run.iterations > self.most_iterations
    }
}

/// Runs a large model in a child process, where there are such. Returns how the run ended, and the objective's value.
fn run(mut highs: highs::Model, observer: &mut impl Observer) -> (Option<HighsModelStatus>, f64) {
    let mut values = vec![0.0; highs.num_cols()];
    #[cfg(unix)]
    let in_child = (values.len() > tuning::MOST_COLUMNS_WITHOUT_FORK)
        .then(|| super::child::solve_in_child(&mut highs, &mut values, observer))
        .flatten();
    #[cfg(not(unix))]
    let in_child = None;
    let (status, objective) = in_child.unwrap_or_else(|| solve_observed(&mut highs, &mut values, observer));
    (status.try_into().ok(), objective)
}

fn solve(mut job: Job, reporter: &mut Reporter) -> Result<Event, String> {
    job.prepare();
    let start = if job.start.is_empty() { None } else { complete_start(&job, reporter.link) };
    let mut highs = load(&job, &[], reporter.link)?;
    drop(job);
    if let Some(start) = start {
        highs.try_set_solution(Some(&start), None, None, None).map_err(|status| format!("{status:?}"))?;
    }
    let (status, objective) = run(highs, reporter);
    match status.ok_or("an unknown status")? {
        HighsModelStatus::Optimal => Ok(Event::Optimal(objective.round() as Int)),
        // Every variable is bounded.
        HighsModelStatus::Infeasible | HighsModelStatus::UnboundedOrInfeasible => Ok(Event::Infeasible),
        HighsModelStatus::ReachedSolutionLimit | HighsModelStatus::ReachedTimeLimit => Ok(Event::Stopped),
        HighsModelStatus::ReachedMemoryLimit => Ok(Event::OutOfMemory),
        status => Err(format!("{status:?}")),
    }
}

/// Finds the auxiliary variables of the start. This is a run of its own, as its bounds hold for nothing else.
fn complete_start(job: &Job, link: &Link<Event>) -> Option<Vec<f64>> {
    let mut highs = load(job, &job.start, link).ok()?;
    highs.try_set_option("mip_max_nodes", tuning::NODES_TO_COMPLETE_START).ok()?;
    let mut collector = Collector { link, most_iterations: u64::MAX, run: CountedRun::default() };
    (run(highs, &mut collector).0? == HighsModelStatus::Optimal).then_some(collector.run.solution?)
}

/// Gives HiGHS the model, with the `fixed` variables at their values, and the options.
fn load<T>(job: &Job, fixed: &[(Var, u32)], link: &Link<T>) -> Result<highs::Model, String> {
    let mut bounds: Vec<(f64, f64)> = job.model.uppers.iter().map(|&upper| (0.0, upper as f64)).collect();
    fixed.iter().for_each(|&(var, value)| bounds[var.0] = (value.into(), value.into()));
    let mut variables = ProblemVariables::new();
    let columns: Vec<_> =
        bounds.into_iter().map(|(low, high)| variables.add(variable().integer().min(low).max(high))).collect();
    let expression = |terms: &[(Var, Int)]| {
        let mut sum = Expression::with_capacity(terms.len());
        terms.iter().for_each(|&(var, weight)| sum.add_mul(weight as f64, columns[var.0]));
        sum
    };
    let mut problem = variables.minimise(expression(&job.model.objective.terms)).using(good_lp::highs);
    for row in &job.model.rows {
        if link.is_abandoned() {
            return Err("nobody waits for the answer".into());
        }
        let sum = || expression(&row.terms);
        if let Some(value) = row.low.filter(|_| row.low == row.high) {
            problem.add_constraint(sum().eq(value as f64));
            continue;
        }
        let sides = [row.low.map(|low| sum().geq(low as f64)), row.high.map(|high| sum().leq(high as f64))];
        for side in sides.into_iter().flatten() {
            problem.add_constraint(side);
        }
    }
    // Options are set afterwards, because `try_into_inner` drops good_lp's.
    let mut highs = problem.try_into_inner().map_err(|error| error.to_string())?;
    let settings = [
        highs.try_set_option("threads", 1),
        highs.try_set_option("mip_heuristic_run_feasibility_jump", columns.len() > tuning::MOST_COLUMNS_WITHOUT_JUMP),
        highs.try_set_option("time_limit", job.time_limit.saturating_sub(job.started.elapsed()).as_secs_f64()),
        highs.try_set_option("mip_rel_gap", 0.0),
        highs.try_set_option("random_seed", (job.seed % i32::MAX as u64) as i32),
        highs.try_set_option("presolve", if job.presolve { "on" } else { "off" }),
        highs.try_set_option(
            "mip_max_nodes",
            job.node_limit.and_then(|limit| limit.try_into().ok()).unwrap_or(i32::MAX),
        ),
    ];
    settings.into_iter().try_for_each(|setting| setting.map_err(|error| format!("{error:?}")))?;
    Ok(highs)
}
