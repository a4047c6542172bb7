//! The `sat` back end: varisat is asked for a layout under ever tighter ceilings.
//!
//! Each question gets a formula of its own, since a ceiling also fixes counts and lowers limits.
//! Counting answers first where it can, because resolution cannot count.

use std::cell::RefCell;

use quorate_models::{Layout, Objective, Values};
use quorate_proof::Facts;
use rustc_hash::FxHashSet;
use varisat::{Lit, ProofFormat, Solver};

use super::cnf::Cnf;
use super::count::Counts;
use super::encode::{Goal, encode};
use super::worker::{Brake, Link, Worker};
use super::{Halt, hopeful_ceilings, size};
use crate::counting::Counter;
use crate::formulation::model::{Int, Model, Var};
use crate::parameters::counting::THOROUGH;
use crate::shared::Stage;
use crate::{Evidence, SharedState, SolveError, Technique};

/// The effort for a question that is only a short cut, in bytes of proof. Unlike time, that is reproducible.
const SHORT_CUT: usize = 1 << 25;

/// Solves the shared state's problem, or goes on until the shared state is over.
pub(crate) fn solve_sat(shared: &SharedState) -> Result<(), SolveError> {
    Halt::into_result(solve_all(shared))
}

fn solve_all(shared: &SharedState) -> Result<(), Halt> {
    if shared.stage().is_none() {
        return Ok(());
    }
    size::check(shared, size::MOST_FOR_VARISAT)?;
    let counts = Counts::new(shared.problem, &|| shared.is_over())?;
    let asker = Asker { shared, facts: counts.facts(shared.problem), counts, counter: Counter::new(THOROUGH).into() };
    shared.post(asker.counts.bound());
    for (_, ceilings) in hopeful_ceilings(shared) {
        match asker.ask(&ceilings, SHORT_CUT)? {
            Answer::Found => break,
            Answer::Impossible => asker.refute(&ceilings),
            Answer::Undecided => {}
        }
    }
    while let Some(stage) = shared.stage() {
        match stage.value {
            Some(value) => asker.tighten(&stage, value)?,
            None if asker.ask(&stage.ceilings, usize::MAX)? == Answer::Impossible => asker.refute(&stage.ceilings),
            None => {}
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    /// The shared state now has a layout within the ceilings.
    Found,
    Impossible,
    Undecided,
}

struct Asker<'a> {
    shared: &'a SharedState<'a>,
    counts: Counts,
    facts: Facts<'a>,
    counter: RefCell<Counter>,
}

impl Asker<'_> {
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
            let answer = self.ask(&under(ceiling), if low == value - 1 { usize::MAX } else { SHORT_CUT })?;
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

    fn ask(&self, ceilings: &Values, effort: usize) -> Result<Answer, Halt> {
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
        let worker = Worker::start(move |link| decide(model, &start, effort, link))?;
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

/// The value of each variable, or `None` if there is no solution.
type Verdict = Result<Option<Vec<Int>>, Halt>;

fn decide(model: Model, start: &[(Var, u32)], effort: usize, link: &Link<Verdict>) -> Verdict {
    let mut cnf = Cnf::starting_at(&model, start, &|| link.is_abandoned())?;
    drop(model);
    let mut solver = Solver::new();
    // Only varisat's own format takes assumptions. It begins with the formula, which should cost no effort.
    solver.write_proof(Brake { link, effort: effort.saturating_add(16 * cnf.formula.len()) }, ProofFormat::Varisat);
    let mut is_true = vec![false; cnf.formula.var_count()];
    link.load(&mut solver, &std::mem::take(&mut cnf.formula))?;
    let placed = start.iter().filter(|&&(_, value)| value == 1);
    if !solve_near(&mut solver, placed.filter_map(|&(var, _)| cnf.bits(var).next()).collect())? {
        return Ok(None);
    }
    solver.model().into_iter().flatten().for_each(|literal| is_true[literal.index()] = literal.is_positive());
    Ok(Some(cnf.values(&is_true)))
}

/// Assumes that the `kept` replicas are as they were, and frees those that each failure blames.
/// A no is only given once nothing is assumed.
fn solve_near(solver: &mut Solver, mut kept: Vec<Lit>) -> Result<bool, Halt> {
    loop {
        solver.assume(&kept);
        let is_satisfied = solver.solve().map_err(|_| Halt::Stopped)?;
        if is_satisfied || kept.is_empty() {
            return Ok(is_satisfied);
        }
        let (blamed, before) = (FxHashSet::from_iter(solver.failed_core().unwrap_or_default()), kept.len());
        kept.retain(|literal| !blamed.contains(literal));
        if kept.len() == before {
            kept.clear();
        }
    }
}
