//! The `ilp` back end: each stage in turn through HiGHS.

use std::cell::Cell;
use std::time::{Duration, Instant};

use quorate_models::{Objective, Values};

use super::count::Counts;
use super::encode::{Goal, Key, encode};
use super::guesses::guessed_stages;
use super::halt::Halt;
use super::highs::{Event, Job};
use super::size;
use super::worker::Worker;
use crate::formulation::model::{Int, Model, Sum};
use crate::parameters::linear as tuning;
use crate::shared::{Stage, false_bound};
use crate::{Bound, Evidence, SharedState, SolveError, Technique};

/// Solves the problem, unless the run ends first.
pub(crate) fn solve_ilp(shared: &SharedState) -> Result<(), SolveError> {
    Halt::into_result(solve_all(shared))
}

/// Works on `stage.objective` within `stage.ceilings`, which may be any, and posts all that it finds.
///
/// With no `stage.value` it stops at the first layout, or posts [`SharedState::IMPOSSIBLE`]. Returns whether it
/// got its answer, and was not stopped by the clock, the node limit or the size of the model. A failure fails the run.
pub(crate) fn solve_stage(shared: &SharedState, stage: &Stage, node_limit: Option<u32>) -> bool {
    let run = || {
        size::check(shared, tuning::MOST_TERMS_FOR_HIGHS)?;
        let counts = Counts::new(shared.problem, &|| shared.is_over())?;
        let solver = StageSolver { node_limit, ..StageSolver::new(shared, &counts, stage.objective, stage.ceilings) };
        StageSolver { takes_any_layout: stage.value.is_none(), ..solver }.run()
    };
    let result = run();
    if let Err(Halt::Failed(failure)) = &result {
        shared.fail(failure.clone());
    }
    result.is_ok()
}

fn solve_all(shared: &SharedState) -> Result<(), Halt> {
    if shared.stage().is_none() {
        return Ok(());
    }
    size::check(shared, tuning::MOST_TERMS_FOR_HIGHS)?;
    let counts = Counts::new(shared.problem, &|| shared.is_over())?;
    shared.post(counts.bound());
    for (objective, ceilings) in guessed_stages(shared) {
        let give_up_at = shared.time_left() / tuning::GUESS_TIME_DIVISOR;
        match (StageSolver { give_up_at, ..StageSolver::new(shared, &counts, objective, ceilings) }).run() {
            Ok(()) if shared.best_within(&ceilings).is_none() => {
                shared.refute(&ceilings, Technique::Highs, Evidence::Highs)
            }
            Ok(()) | Err(Halt::Stopped) => break,
            Err(halt) => return Err(halt),
        }
    }
    while let Some(stage) = shared.stage() {
        StageSolver::new(shared, &counts, stage.objective, stage.ceilings).run()?;
    }
    Ok(())
}

/// Seeks the least `objective` within `ceilings`.
struct StageSolver<'a> {
    shared: &'a SharedState<'a>,
    counts: &'a Counts,
    objective: Objective,
    ceilings: Values,
    node_limit: Option<u32>,
    takes_any_layout: bool,
    /// It gives up if it has no layout when only this much time is left.
    give_up_at: Duration,
    /// Whether the present round has raised the bound.
    has_proved: Cell<bool>,
}

/// A layout's value is at least `base + unit · x` if the model's objective is at least `x`.
#[derive(Clone, Copy)]
struct Scale {
    base: Int,
    unit: Int,
}

impl<'a> StageSolver<'a> {
    fn new(shared: &'a SharedState<'a>, counts: &'a Counts, objective: Objective, ceilings: Values) -> Self {
        Self {
            shared,
            counts,
            objective,
            ceilings,
            node_limit: None,
            takes_any_layout: false,
            give_up_at: Duration::ZERO,
            has_proved: Cell::default(),
        }
    }

    /// Runs HiGHS until the answer has been posted, and returns `Ok` only then.
    fn run(&self) -> Result<(), Halt> {
        let mut presolve = true;
        while !self.is_answered() {
            let before = (self.value(), self.bound());
            self.has_proved.set(false);
            let failure = match self.run_round(presolve) {
                Ok(()) if before != (self.value(), self.bound()) => continue,
                Ok(()) => "its optimum does not hold in whole numbers".into(),
                Err(Halt::Failed(failure)) => failure,
                Err(halt) => return Err(halt),
            };
            // A second try without presolve cannot take back what a faulty run has already proved.
            if !std::mem::take(&mut presolve) || self.has_proved.get() {
                return Err(Halt::Failed(format!("HiGHS failed on `{}`: {failure}", self.objective)));
            }
        }
        Ok(())
    }

    fn value(&self) -> Option<u64> {
        self.shared.best_within(&self.ceilings).map(|best| best.report.values[self.objective])
    }

    fn bound(&self) -> u64 {
        self.shared.bound(self.objective, &self.ceilings)
    }

    fn is_answered(&self) -> bool {
        match self.value() {
            Some(value) => self.takes_any_layout || self.bound() >= value,
            None => self.bound() == SharedState::IMPOSSIBLE,
        }
    }

    /// Encodes the stage with what is known now, and runs HiGHS on it once.
    fn run_round(&self, presolve: bool) -> Result<(), Halt> {
        let (shared, problem) = (self.shared, self.shared.problem);
        let best = shared.best_within(&self.ceilings);
        let value = best.as_ref().map(|best| best.report.values[self.objective]);
        let mut goal = Goal { ceilings: self.ceilings, minimise: Some(self.objective) };
        // The incumbent's value tightens limits and counts, but for the moves would only add a dense row.
        if let Some(value) = value.filter(|_| !matches!(self.objective, Objective::MoveCost | Objective::Moves)) {
            goal.ceilings[self.objective] = value;
        }
        let (mut model, key) = encode(problem, self.counts, goal, &|| shared.is_over())?;
        if model.is_contradictory {
            return self.prove(SharedState::IMPOSSIBLE);
        }
        let scale = self.scale_objective(&mut model, value);
        let start = best.map_or_else(Vec::new, |best| key.assign(problem, &best.layout));
        let (started, time_limit) = (Instant::now(), shared.time_left().saturating_add(tuning::HIGHS_TIME_MARGIN));
        let job =
            Job { model, start, node_limit: self.node_limit, started, time_limit, seed: shared.options.seed, presolve };
        self.follow(&Worker::start(|link| job.run(link))?, &key, scale)
    }

    /// Gives the model an objective with small numbers. A larger one is replaced by an index into equal steps between
    /// bound and value, so that each round shrinks the gap by a factor of [`tuning::GAP_STEPS`].
    fn scale_objective(&self, model: &mut Model, value: Option<u64>) -> Scale {
        let whole = model.objective.clone();
        let unit = model.objective.reduce();
        if model.is_narrow(&model.objective.terms) {
            return Scale { base: whole.constant, unit };
        }
        let base = Int::from(self.bound());
        let gap = (value.map_or(model.range(&whole).1, Int::from) - base).max(0);
        let unit = gap / tuning::GAP_STEPS + 1;
        let step = model.variable(gap / unit);
        model.at_most(self.objective, whole, Sum::from(step) * unit + (base + unit - 1));
        model.objective = step.into();
        Scale { base, unit }
    }

    /// Posts the layouts and bounds that HiGHS reports, until the stage is answered or the run of HiGHS ends.
    fn follow(&self, worker: &Worker<Event>, key: &Key, scale: Scale) -> Result<(), Halt> {
        let shared = self.shared;
        let unscaled =
            |bound: Int| (scale.base + scale.unit * bound).clamp(0, Int::from(SharedState::IMPOSSIBLE - 1)) as u64;
        while !self.is_answered() {
            if shared.is_over() || (shared.time_left() < self.give_up_at && self.value().is_none()) {
                return Err(Halt::Stopped);
            }
            match worker.poll()? {
                None => {}
                Some(Event::Solution(values)) => {
                    shared.offer(key.decode(shared.problem, |var| values[var.0].round() as u32), Technique::Highs);
                }
                Some(Event::Bound(bound)) => self.prove(unscaled(bound))?,
                Some(Event::Optimal(optimum)) => return self.prove(unscaled(optimum)),
                Some(Event::Infeasible) => return self.prove(SharedState::IMPOSSIBLE),
                Some(Event::Stopped) => return Err(Halt::Stopped),
                Some(Event::OutOfMemory) => return Err(Halt::TooLarge("HiGHS ran out of memory".into())),
                Some(Event::Failed(failure)) => return Err(Halt::Failed(failure)),
            }
        }
        Ok(())
    }

    fn prove(&self, bound: u64) -> Result<(), Halt> {
        if let Some(value) = self.value().filter(|&value| bound > value) {
            return Err(Halt::Failed(false_bound(self.objective, bound, value)));
        }
        self.has_proved.set(self.has_proved.get() || bound > self.bound());
        let Self { objective, ceilings, .. } = *self;
        self.shared.record(Bound {
            objective,
            ceilings,
            value: bound,
            source: Technique::Highs,
            evidence: Evidence::Highs,
        });
        Ok(())
    }
}
