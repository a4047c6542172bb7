//! Proofs by unit propagation: a lemma follows if denying it makes some clause fail.

use rustc_hash::FxHashSet;

use super::{Formula, Lemma, Stop};

/// Whether each lemma follows and the last is the empty clause. Hints count the formula's clauses, then the lemmas.
pub(super) fn refutes(formula: &Formula, lemmas: &[Lemma], stop: Stop) -> Option<bool> {
    let mut clauses: Vec<&[i32]> = formula.iter().map(Vec::as_slice).collect();
    for lemma in lemmas {
        if lemma.clause.iter().any(|&literal| literal == 0 || literal == i32::MIN) {
            return None;
        }
        let mut denied: FxHashSet<i32> = lemma.clause.iter().copied().collect();
        let mut hints = lemma.hints.iter().take_while(|_| !stop());
        loop {
            let mut open = clauses.get(*hints.next()? as usize)?.iter().filter(|literal| !denied.contains(literal));
            let Some(&unit) = open.next() else { break };
            if open.any(|&other| other != unit) {
                return None;
            }
            denied.insert(-unit);
        }
        clauses.push(&lemma.clause);
    }
    Some(lemmas.last()?.clause.is_empty())
}
