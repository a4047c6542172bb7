//! Runs of the solver that end as soon as they have told enough.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use quorate_models::open_ceilings;
use quorate_models::{Layout, Objective, Problem};

use crate::deadline::Deadline;
use crate::parameters::stalls::{
    LAYOUT_GAP, LAYOUT_PARTS, LEAST_PATIENCE, POLL, PRICE_PARTS, UNPLACED_FACTOR, UNTIMED_GAP, UNTIMED_PATIENCE,
};
use crate::shared::Stage;
use crate::{Bound, Evidence, Measured, Options, Outcome, Progress, SharedState, SolveError, Status, Technique};

/// Whether a layout exists.
pub enum Answer {
    /// This is one.
    Possible(Layout),
    /// It is proved that none does.
    Impossible,
    /// The time did not suffice to tell.
    Undecided,
}

impl Answer {
    /// The layout, if there is one.
    pub fn layout(self) -> Option<Layout> {
        if let Self::Possible(layout) = self { Some(layout) } else { None }
    }
}

/// Whether some legal layout leaves at most `spare` replicas unplaced. An internal error goes to [`Deadline::check`].
pub fn decide(problem: &Problem, spare: u64, options: &Options, deadline: &Deadline) -> Answer {
    let is_enough = move |progress: &Progress| {
        progress.objective != Objective::Unplaced
            || progress.bound > spare
            || progress.value.is_some_and(|value| value <= spare)
    };
    match solve_until(problem, options, deadline, is_enough) {
        Ok(outcome) if outcome.status == Status::Infeasible || least_unplaced(&outcome) > spare => Answer::Impossible,
        Ok(Outcome { layout: Some(layout), objectives, .. }) if objectives[0].value <= spare => {
            Answer::Possible(layout)
        }
        _ => Answer::Undecided,
    }
}

/// Solves until `deadline`, or until some progress `is_enough`. The time limit and stop flag of `options` are not read.
pub fn solve_until(
    problem: &Problem,
    options: &Options,
    deadline: &Deadline,
    is_enough: impl Fn(&Progress) -> bool + Send + Sync + 'static,
) -> Result<Outcome, SolveError> {
    let stop = Arc::new(AtomicBool::new(false));
    let (raised, report) = (Arc::clone(&stop), options.on_progress.clone());
    let on_progress = move |progress: &Progress| {
        report.iter().for_each(|report| report(progress));
        raised.fetch_or(is_enough(progress), Relaxed);
    };
    let options = Options {
        time_limit: deadline.left(),
        stop: Arc::clone(&stop),
        on_progress: Some(Arc::new(on_progress)),
        ..options.clone()
    };
    deadline.note(watch(&stop, || deadline.is_past(), || crate::solve(problem, &options)))
}

/// Tells when a run stands still, where its answer matters more than the last step of its proof.
pub struct Stall {
    started: Instant,
    patience: Duration,
    /// The largest [gap](Measured::gap) that may be left.
    gap: f64,
    stage: Option<Stage>,
    /// When `stage` was first seen.
    reached: Duration,
}

impl Stall {
    /// For a run that starts now, to find a price. A longer time limit buys more patience.
    pub fn for_price(options: &Options) -> Self {
        let patience = (options.time_limit / PRICE_PARTS).max(LEAST_PATIENCE);
        Self { started: Instant::now(), patience, gap: 1.0, stage: None, reached: Duration::ZERO }
    }

    /// For a run whose layout will be carried out.
    pub fn for_layout(options: &Options) -> Self {
        let hasty = Self::for_price(options);
        Self { patience: hasty.patience.max(options.time_limit / LAYOUT_PARTS), gap: LAYOUT_GAP, ..hasty }
    }

    /// For one of so many `runs` that share the patience of one whose time limit nobody chose.
    pub fn for_untimed(runs: u32) -> Self {
        let patience = UNTIMED_PATIENCE / runs.max(1);
        Self { started: Instant::now(), patience, gap: UNTIMED_GAP, stage: None, reached: Duration::ZERO }
    }

    /// Whether a layout and its bound have stood still for a while, and for as long as they took.
    pub fn has_come(&mut self, shared: &SharedState) -> bool {
        let (stage, elapsed) = (shared.stage(), self.started.elapsed());
        if std::mem::replace(&mut self.stage, stage) != stage {
            self.reached = elapsed;
        }
        let is_near = |open: &Stage| shared.is_near(open, self.gap);
        let Some(stage) = stage.filter(|_| shared.open_stages().iter().all(is_near)) else { return false };
        let patience = self.patience * if stage.objective == Objective::Unplaced { UNPLACED_FACTOR } else { 1 };
        elapsed > self.reached + self.reached.max(patience)
    }
}

/// Solves until `deadline`, or until its `stall` if it has one. `prepare` may put in the shared state what is known already.
pub fn solve_while_gaining(
    problem: &Problem,
    options: &Options,
    deadline: &Deadline,
    stall: impl Into<Option<Stall>>,
    prepare: impl FnOnce(&SharedState),
) -> Result<Outcome, SolveError> {
    let options = Options { time_limit: deadline.left(), stop: Arc::new(deadline.is_past().into()), ..options.clone() };
    let shared = SharedState::new(problem, &options);
    prepare(&shared);
    let mut stall = stall.into();
    let is_over = || deadline.is_past() || stall.as_mut().is_some_and(|stall| stall.has_come(&shared));
    let worked = watch(&options.stop, is_over, || crate::work(&shared));
    let outcome = deadline.note(worked.and_then(|()| shared.finish()))?;
    deadline.check().map(|()| outcome)
}

/// Does `work`, and meanwhile raises `stop` once it `is_over`.
pub fn watch<T>(stop: &AtomicBool, mut is_over: impl FnMut() -> bool + Send, work: impl FnOnce() -> T) -> T {
    poll(|| _ = stop.fetch_or(is_over(), Relaxed), work)
}

/// Does `work`, and meanwhile takes a `look` at it every few milliseconds.
pub(crate) fn poll<T>(mut look: impl FnMut() + Send, work: impl FnOnce() -> T) -> T {
    let (running, ended) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                look();
            }
        });
        let _running = running;
        work()
    })
}

/// Whether there is a layout, and it is proved to have the fewest replicas unplaced.
pub fn settles_unplaced(progress: &Progress) -> bool {
    progress.value.is_some() && progress.objective != Objective::Unplaced
}

/// The bound on `move-cost` among the `objectives` of a run on `problem` with `options`, which rests on `evidence`.
pub fn bound_on_cost(
    problem: &Problem,
    objectives: &[Measured],
    options: &Options,
    evidence: Evidence,
) -> Option<Bound> {
    let position = objectives.iter().position(|measured| measured.objective == Objective::MoveCost)?;
    let mut ceilings = open_ceilings(problem, options.max_move_cost);
    objectives[..position].iter().for_each(|measured| ceilings[measured.objective] = measured.value);
    let value = objectives[position].bound;
    Some(Bound { objective: Objective::MoveCost, ceilings, value, source: Technique::Given, evidence })
}

/// No legal layout leaves fewer replicas unplaced, whether or not one was found.
fn least_unplaced(outcome: &Outcome) -> u64 {
    let announced = outcome.history.iter().map(|progress| (progress.objective, progress.bound));
    let bounds = announced.chain(outcome.objectives.iter().map(|measured| (measured.objective, measured.bound)));
    bounds.filter(|&(objective, _)| objective == Objective::Unplaced).map(|(_, bound)| bound).max().unwrap_or(0)
}

/// No layout of `problem` has more replicas than this.
pub fn count_replicas(problem: &Problem) -> u32 {
    u32::try_from(problem.most_replicas()).unwrap_or(u32::MAX)
}
