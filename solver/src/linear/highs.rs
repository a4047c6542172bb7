//! One run of HiGHS.

use std::time::{Duration, Instant};

use good_lp::{Expression, ProblemVariables, SolverModel, variable};
use highs::HighsModelStatus;

use super::callback::{Observer, solve_observed};
use super::worker::Link;
use crate::formulation::model::{Int, Model, Var};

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
}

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
        let safe = (bound - 0.01 - 1e-6 * bound.abs()).ceil();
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
struct Collector<'a> {
    link: &'a Link<Event>,
    solution: Vec<f64>,
}

impl Observer for Collector<'_> {
    fn improve(&mut self, values: &[f64]) {
        self.solution = values.iter().map(|value| value.round()).collect();
    }

    fn raise(&mut self, _: f64) {}

    fn is_over(&self) -> bool {
        self.link.is_abandoned()
    }
}

/// Returns how the run ended, and the objective's value.
fn run(mut highs: highs::Model, observer: &mut impl Observer) -> (Option<HighsModelStatus>, f64) {
    let mut values = vec![0.0; highs.num_cols()];
    #[cfg(unix)]
    let apart = {
        /// On a smaller model every step is short, and a process would cost more than the run.
        const FEW_COLUMNS: usize = 500;
        (values.len() > FEW_COLUMNS).then(|| super::child::solve_in_child(&mut highs, &mut values, observer)).flatten()
    };
    #[cfg(not(unix))]
    let apart = None;
    let (status, objective) = apart.unwrap_or_else(|| solve_observed(&mut highs, &mut values, observer));
    (status.try_into().ok(), objective)
}

fn solve(mut job: Job, reporter: &mut Reporter) -> Result<Event, String> {
    job.model.narrow();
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

/// Finds the helper variables of the start. This is a run of its own, as its bounds hold for nothing else.
fn complete_start(job: &Job, link: &Link<Event>) -> Option<Vec<f64>> {
    let mut highs = load(job, &job.start, link).ok()?;
    highs.try_set_option("mip_max_nodes", 100).ok()?;
    let mut collector = Collector { link, solution: Vec::new() };
    (run(highs, &mut collector).0? == HighsModelStatus::Optimal).then_some(collector.solution)
}

fn load(job: &Job, fixed: &[(Var, u32)], link: &Link<Event>) -> Result<highs::Model, String> {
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
        // This heuristic spends a fixed effort, which is most of the run on a small model.
        highs.try_set_option("mip_heuristic_run_feasibility_jump", columns.len() > 1_000),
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
