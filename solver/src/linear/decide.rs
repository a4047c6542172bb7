//! One run of varisat, which looks first near a known layout.

use rustc_hash::FxHashSet;
use varisat::{Lit, ProofFormat, Solver};

use super::cnf::Cnf;
use super::halt::Halt;
use super::worker::{Link, ProofLimit};
use crate::formulation::model::{Int, Var};
use crate::parameters::linear::PROOF_BYTES_PER_CLAUSE;

/// The value of each variable of the model, or `None` if there is no solution.
pub(super) type Verdict = Result<Option<Vec<Int>>, Halt>;

/// Solves `cnf`, which [starts at](Cnf::starting_at) `start`. The bytes of proof that it takes come out of `effort`.
pub(super) fn decide<T>(mut cnf: Cnf, start: &[(Var, u32)], effort: &mut usize, link: &Link<T>) -> Verdict {
    let mut limit = ProofLimit { link, effort: effort.saturating_add(PROOF_BYTES_PER_CLAUSE * cnf.formula.len()) };
    let mut is_true = vec![false; cnf.formula.var_count()];
    let mut solver = Solver::new();
    // Only varisat's own proof format takes assumptions.
    solver.write_proof(&mut limit, ProofFormat::Varisat);
    link.load(&mut solver, &std::mem::take(&mut cnf.formula))?;
    let placed = start.iter().filter(|&&(_, value)| value == 1);
    let is_satisfied = solve_near(&mut solver, placed.filter_map(|&(var, _)| cnf.bits(var).next()).collect());
    solver.model().into_iter().flatten().for_each(|literal| is_true[literal.index()] = literal.is_positive());
    drop(solver);
    *effort = limit.effort.min(*effort);
    Ok(is_satisfied?.then(|| cnf.values(&is_true)))
}

/// Assumes that the `kept` replicas are as they were, and frees those in the core of each failure.
/// It answers no only once nothing is assumed.
fn solve_near(solver: &mut Solver, mut kept: Vec<Lit>) -> Result<bool, Halt> {
    loop {
        solver.assume(&kept);
        let is_satisfied = solver.solve().map_err(|_| Halt::Stopped)?;
        if is_satisfied || kept.is_empty() {
            return Ok(is_satisfied);
        }
        let (core, before) = (FxHashSet::from_iter(solver.failed_core().unwrap_or_default()), kept.len());
        kept.retain(|literal| !core.contains(literal));
        if kept.len() == before {
            kept.clear();
        }
    }
}
