//! Checks proofs by reverse unit propagation, with hints as in LRAT.
//!
//! A lemma follows if assuming its negation and propagating the hinted clauses ends in a conflict.

use rustc_hash::FxHashSet;

use super::{Formula, Lemma, Stop};

/// Whether each lemma follows and the last is the empty clause. Hints count the formula's clauses, then the lemmas.
pub(super) fn refutes(formula: &Formula, lemmas: &[Lemma], stop: Stop) -> Option<bool> {
    let mut clauses: Vec<&[i32]> = formula.iter().map(Vec::as_slice).collect();
    for lemma in lemmas {
        if lemma.clause.iter().any(|&literal| literal == 0 || literal == i32::MIN) {
            return None;
        }
        let mut false_literals: FxHashSet<i32> = lemma.clause.iter().copied().collect();
        let mut hints = lemma.hints.iter().take_while(|_| !stop());
        loop {
            let mut open =
                clauses.get(*hints.next()? as usize)?.iter().filter(|literal| !false_literals.contains(literal));
            let Some(&unit) = open.next() else { break };
            if open.any(|&other| other != unit) {
                return None;
            }
            false_literals.insert(-unit);
        }
        clauses.push(&lemma.clause);
    }
    Some(lemmas.last()?.clause.is_empty())
}
