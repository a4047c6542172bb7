//! Proofs from varisat that no layout is within some ceilings.
//!
//! varisat's checker supplies the clauses that each step propagates. The steps that the empty clause
//! needs are kept, so the verifier has no search to do, and takes no clause on the proof's word.
//!
//! # The formula is part of the certificate format
//!
//! A stored proof cites the variables and clauses of [`formula`] by number, and every later release must accept it.
//! So for any problem that version 1 of the problem file could state, the formula may never change: not through
//! `count.rs`, `encode/`, `cnf.rs`, `adder.rs`, `formulation/` or the rows of the rules and objectives, not through rustsat,
//! and not through lower limits on its size.
//! `tests/cli/stored.rs` holds it to recorded digests. A better encoding needs a new kind of `Argument`, beside this one.

use quorate_models::{Problem, Values};
use quorate_proof::{Formula, Lemma};
use rustc_hash::FxHashMap;
use varisat::checker::{CheckedProofStep, CheckerData, ProofProcessor};
use varisat::{CnfFormula, ExtendFormula, Lit, Solver};

use super::cnf::{Cnf, MOST_CLAUSES};
use super::count::Counts;
use super::encode::{Goal, encode};
use super::halt::Halt;
use super::size::model_size;
use super::worker::{Link, Worker};
use crate::parameters::linear as tuning;

/// The most variables of a model that has a formula; beyond it, proofs are far too long. Stored ones forbid lowering it.
const LARGEST_MODEL: usize = 20_000;

/// Clauses that every legal layout within `ceilings` satisfies; `None` if the problem is too large.
pub fn formula(problem: &Problem, ceilings: &Values) -> Option<Formula> {
    formula_until(problem, ceilings, &|| false)
}

/// Like [`formula`], and `None` once it `is_over`.
pub fn formula_until(problem: &Problem, ceilings: &Values, is_over: &dyn Fn() -> bool) -> Option<Formula> {
    Some(clauses(problem, ceilings, MOST_CLAUSES, is_over).ok()?.iter().map(numbers).collect())
}

fn clauses(problem: &Problem, ceilings: &Values, most: usize, is_over: &dyn Fn() -> bool) -> Result<CnfFormula, Halt> {
    let problem = &*problem.within(ceilings);
    if model_size(problem) > LARGEST_MODEL {
        return Err(Halt::TooLarge(format!("its model has more than {LARGEST_MODEL} variables")));
    }
    let counts = Counts::new(problem, is_over)?;
    let (model, _) = encode(problem, &counts, Goal { ceilings: *ceilings, minimise: None }, is_over)?;
    if model.is_contradictory {
        let mut formula = CnfFormula::new();
        formula.add_clause(&[]);
        return Ok(formula);
    }
    Ok(Cnf::new(&model, most, is_over)?.formula)
}

fn numbers(clause: &[Lit]) -> Vec<i32> {
    clause.iter().map(|literal| literal.to_dimacs() as i32).collect()
}

/// What varisat makes of a [`formula`].
pub(crate) enum Refutation {
    Found(Vec<Lemma>),
    /// The time or the memory did not suffice.
    GivenUp,
    /// varisat failed, or it found a layout within the ceilings.
    Fault(String),
}

/// Looks for lemmas that refute [`formula`], of which the solver has claimed that no layout satisfies it.
pub(crate) fn refute(problem: &Problem, ceilings: &Values, is_over: &dyn Fn() -> bool) -> Refutation {
    let run = || {
        let formula = clauses(problem, ceilings, tuning::MOST_CLAUSES_TO_REFUTE, is_over)?;
        if let Some(empty) = formula.iter().position(<[Lit]>::is_empty) {
            return Ok(vec![Lemma { clause: Vec::new(), hints: vec![empty as u32] }]);
        }
        Worker::start(move |link| record(formula, link))?.wait(is_over)?
    };
    match run() {
        Ok(lemmas) => Refutation::Found(lemmas),
        Err(Halt::Stopped | Halt::TooLarge(_)) => Refutation::GivenUp,
        Err(Halt::Failed(fault)) => Refutation::Fault(fault),
    }
}

type Recorded = Result<Vec<Lemma>, Halt>;

fn record(formula: CnfFormula, link: &Link<Recorded>) -> Recorded {
    let (indices, lemmas) = Default::default();
    let mut recorder = Recorder { link, inputs: formula.len() as u32, loaded: 0, indices, lemmas, numbers: 0 };
    let mut solver = Solver::new();
    solver.add_proof_processor(&mut recorder);
    link.load(&mut solver, &formula)?;
    drop(formula);
    if solver.solve().map_err(|_| Halt::Stopped)? {
        return Err(Halt::Failed("varisat found a layout that the plan's claim rules out".into()));
    }
    drop(solver);
    trim(recorder.lemmas, recorder.inputs).ok_or(Halt::Stopped)
}

struct Recorder<'a> {
    link: &'a Link<Recorded>,
    /// How many clauses the formula has, and how many the checker has seen.
    inputs: u32,
    loaded: u32,
    /// For each of the checker's ids, the clause's place among the formula's and the lemmas.
    indices: FxHashMap<u64, u32>,
    lemmas: Vec<Lemma>,
    numbers: usize,
}

impl ProofProcessor for Recorder<'_> {
    /// varisat has no interrupt, but it stops when this fails.
    fn process_step(&mut self, step: &CheckedProofStep, _: CheckerData) -> anyhow::Result<()> {
        match *step {
            CheckedProofStep::AddClause { id, .. }
            | CheckedProofStep::DuplicatedClause { id, .. }
            | CheckedProofStep::TautologicalClause { id, .. } => {
                self.indices.insert(id, self.loaded);
                self.loaded += 1;
            }
            CheckedProofStep::AtClause { id, clause, propagations, .. } => {
                let hints = propagations.iter().filter_map(|id| self.indices.get(id).copied()).collect();
                self.indices.insert(id, self.inputs + self.lemmas.len() as u32);
                self.lemmas.push(Lemma { clause: numbers(clause), hints });
                self.numbers += tuning::NUMBERS_PER_LEMMA + clause.len() + propagations.len();
            }
            _ => {}
        }
        anyhow::ensure!(
            self.numbers <= tuning::MOST_PROOF_NUMBERS && !self.link.is_abandoned(),
            "the proof is given up"
        );
        Ok(())
    }
}

/// The lemmas that the first empty clause rests on, renumbered.
fn trim(mut lemmas: Vec<Lemma>, inputs: u32) -> Option<Vec<Lemma>> {
    lemmas.truncate(1 + lemmas.iter().position(|lemma| lemma.clause.is_empty())?);
    let mut is_needed = vec![false; lemmas.len()];
    is_needed[lemmas.len() - 1] = true;
    for (index, lemma) in lemmas.iter().enumerate().rev() {
        if is_needed[index] {
            lemma
                .hints
                .iter()
                .filter_map(|hint| hint.checked_sub(inputs))
                .for_each(|used| is_needed[used as usize] = true);
        }
    }
    let (mut places, mut kept) = (Vec::from_iter(0..inputs), Vec::new());
    for (mut lemma, is_needed) in lemmas.into_iter().zip(is_needed) {
        places.push(inputs + kept.len() as u32);
        if is_needed {
            lemma.hints.iter_mut().for_each(|hint| *hint = places[*hint as usize]);
            kept.push(lemma);
        }
    }
    Some(kept)
}
