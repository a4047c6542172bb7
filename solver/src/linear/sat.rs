//! The `sat` back end: varisat is asked for a layout under ever tighter ceilings.
//!
//! Each question gets a formula of its own, since a ceiling also fixes counts and lowers limits.
//! Counting answers first where it can, because resolution takes exponential time on pigeonhole arguments.

use std::cell::RefCell;

use quorate_models::{Layout, Objective, Values};
use quorate_proof::Facts;

use super::cnf::Cnf;
use super::count::Counts;
use super::decide::decide;
use super::encode::{Goal, encode};
use super::guesses::guessed_stages;
use super::halt::Halt;
use super::size;
use super::worker::Worker;
use crate::counting::Counter;
use crate::parameters::counting::THOROUGH;
use crate::parameters::linear as tuning;
use crate::shared::Stage;
use crate::{Evidence, SharedState, SolveError, Technique};

/// Solves the problem, unless the run ends first.
pub(crate) fn solve_sat(shared: &SharedState) -> Result<(), SolveError> {
    Halt::into_result(solve_all(shared))
}

fn solve_all(shared: &SharedState) -> Result<(), Halt> {
    if shared.stage().is_none() {
        return Ok(());
    }
    size::check(shared, tuning::MOST_TERMS_FOR_VARISAT)?;
    let counts = Counts::new(shared.problem, &|| shared.is_over())?;
    let oracle = Oracle { shared, facts: counts.facts(shared.problem), counts, counter: Counter::new(THOROUGH).into() };
    shared.post(oracle.counts.bound());
    for (_, ceilings) in guessed_stages(shared) {
        match oracle.ask(&ceilings, tuning::SHORT_CUT_EFFORT)? {
            Answer::Found => break,
            Answer::Impossible => oracle.refute(&ceilings),
            Answer::Undecided => {}
        }
    }
    while let Some(stage) = shared.stage() {
        match stage.value {
            Some(value) => oracle.tighten(&stage, value)?,
            None if oracle.ask(&stage.ceilings, usize::MAX)? == Answer::Impossible => oracle.refute(&stage.ceilings),
            None => {}
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    /// A layout within the ceilings has been posted.
    Found,
    Impossible,
    Undecided,
}

struct Oracle<'a> {
    shared: &'a SharedState<'a>,
    counts: Counts,
    facts: Facts<'a>,
    counter: RefCell<Counter>,
}

impl Oracle<'_> {
    /// Asks in turn for any better layout, which may end the stage at once, and for one that halves the gap.
    /// A halving question that proves hard is left for a looser one.
    fn tighten(&self, stage: &Stage, mut value: u64) -> Result<(), Halt> {
        let under = |ceiling| {
            let mut ceilings = stage.ceilings;
            ceilings[stage.objective] = ceiling;
            ceilings
        };
        let (mut low, mut halves) = (stage.bound, false);
        while low < value {
            let ceiling = if halves { low.midpoint(value - 1) } else { value - 1 };
            let answer =
                self.ask(&under(ceiling), if low == value - 1 { usize::MAX } else { tuning::SHORT_CUT_EFFORT })?;
            match answer {
                Answer::Found => value = self.shared.best().map_or(ceiling, |best| best.report.values[stage.objective]),
                Answer::Impossible => {
                    low = ceiling + 1;
                    self.refute(&under(ceiling));
                }
                Answer::Undecided if halves => low = ceiling + 1,
                Answer::Undecided => {}
            }
            halves = !halves || answer != Answer::Found;
        }
        Ok(())
    }

    fn refute(&self, ceilings: &Values) {
        self.shared.refute(ceilings, Technique::Varisat, Evidence::WholeNumbers);
    }

    /// Asks for a layout within `ceilings`, with at most `effort` bytes of proof.
    fn ask(&self, ceilings: &Values, mut effort: usize) -> Result<Answer, Halt> {
        let (shared, problem) = (self.shared, self.shared.problem);
        if shared.best_within(ceilings).is_some() {
            return Ok(Answer::Found);
        }
        let scope = self.facts.within(*ceilings);
        if scope.unplaced > ceilings[Objective::Unplaced]
            || self.counter.borrow_mut().refutes(&scope, &|| shared.is_over())
        {
            return Ok(Answer::Impossible);
        }
        let is_over = || shared.is_over();
        let (model, key) = encode(problem, &self.counts, Goal { ceilings: *ceilings, minimise: None }, &is_over)?;
        if model.is_contradictory {
            return Ok(Answer::Impossible);
        }
        let start = shared.best().map_or_else(|| Layout::today(problem), |best| best.layout.clone());
        let start = key.assign(problem, &start);
        let worker = Worker::start(move |link| {
            let cnf = Cnf::starting_at(&model, &start, &|| link.is_abandoned())?;
            drop(model);
            decide(cnf, &start, &mut effort, link)
        })?;
        match worker.wait(&is_over)? {
            Ok(Some(values)) => shared.offer(key.decode(problem, |var| values[var.0] as u32), Technique::Varisat),
            Ok(None) => return Ok(Answer::Impossible),
            Err(Halt::Stopped) => return Ok(Answer::Undecided),
            Err(halt) => return Err(halt),
        };
        match shared.best_within(ceilings) {
            Some(_) => Ok(Answer::Found),
            None => Err(Halt::Failed("the checker refuses a layout from varisat".into())),
        }
    }
}
