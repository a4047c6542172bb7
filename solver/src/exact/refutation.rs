//! Proofs from varisat that no layout is within some ceilings.
//!
//! varisat's checker supplies the clauses that each step propagates. The steps that the empty clause
//! needs are kept, so the verifier has no search to do, and takes no clause on the proof's word.

use quorate_models::verify::{Formula, Lemma};
use quorate_models::{Problem, Values};
use rustc_hash::FxHashMap;
use varisat::checker::{CheckedProofStep, CheckerData, ProofProcessor};
use varisat::{CnfFormula, ExtendFormula, Lit, Solver};

use super::cnf::Cnf;
use super::count::Counts;
use super::encode::{Goal, encode};
use super::model_size;
use super::worker::{Link, Worker};

/// The most variables of a model whose proofs are tried. Beyond it they are far too long.
const LARGEST_MODEL: usize = 20_000;
/// The most literals and hints in a proof before it is trimmed.
const MOST_NUMBERS: usize = 12_000_000;

/// Clauses that every legal layout within `ceilings` satisfies; `None` if the problem is too large.
pub fn formula(problem: &Problem, ceilings: &Values) -> Option<Formula> {
    (model_size(problem) <= LARGEST_MODEL).then_some(())?;
    let counts = Counts::new(problem, &|| false).ok()?;
    let (model, _) = encode(problem, &counts, Goal { ceilings: *ceilings, minimise: None }, &|| false).ok()?;
    if model.is_contradictory {
        return Some(vec![Vec::new()]);
    }
    Some(Cnf::new(&model).ok()?.formula.iter().map(numbers).collect())
}

fn numbers(clause: &[Lit]) -> Vec<i32> {
    clause.iter().map(|literal| literal.to_dimacs() as i32).collect()
}

/// Lemmas that refute [`formula`], if varisat finds them soon enough.
pub(crate) fn refute(problem: &Problem, ceilings: &Values, is_over: &dyn Fn() -> bool) -> Option<Vec<Lemma>> {
    let formula = formula(problem, ceilings)?;
    if let Some(empty) = formula.iter().position(Vec::is_empty) {
        return Some(vec![Lemma { clause: Vec::new(), hints: vec![empty as u32] }]);
    }
    Worker::start(move |link| record(&formula, link)).ok()?.wait(is_over).ok()?
}

fn record(formula: &Formula, link: &Link<Option<Vec<Lemma>>>) -> Option<Vec<Lemma>> {
    let mut clauses = CnfFormula::new();
    for clause in formula {
        clauses.add_clause(&clause.iter().map(|&number| Lit::from_dimacs(number as isize)).collect::<Vec<_>>());
    }
    let (indices, lemmas) = Default::default();
    let mut recorder = Recorder { link, inputs: formula.len() as u32, loaded: 0, indices, lemmas, numbers: 0 };
    let mut solver = Solver::new();
    solver.add_proof_processor(&mut recorder);
    solver.add_formula(&clauses);
    let is_satisfied = solver.solve().ok()?;
    drop(solver);
    (!is_satisfied).then(|| trim(recorder.lemmas, recorder.inputs))?
}

struct Recorder<'a> {
    link: &'a Link<Option<Vec<Lemma>>>,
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
                self.numbers += clause.len() + propagations.len();
            }
            _ => {}
        }
        anyhow::ensure!(self.numbers <= MOST_NUMBERS && !self.link.is_abandoned(), "the proof is given up");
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
