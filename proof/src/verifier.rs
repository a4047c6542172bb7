//! Takes a plan's objectives in order, and hands each proof to the check for its kind of argument.

use quorate_models::{Cost, Objective, Problem, Values, open_ceilings};

use super::{
    Argument, Evidence, Facts, Formula, Heaviest, IMPOSSIBLE, Scope, Stop, clauses, counting, loads, prices, regions,
    sums,
};

/// Checks evidence about one problem.
#[derive(Clone, Copy)]
pub struct Verifier<'a> {
    /// The problem.
    pub problem: &'a Problem,
    /// Gives clauses that every legal layout within the ceilings satisfies. [`Argument::Clauses`] trusts it.
    pub encoder: &'a (dyn Fn(&Values) -> Option<Formula> + Sync),
    /// Once this says so, every argument fails.
    pub stop: Stop<'a>,
}

/// What is wrong with evidence.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    /// Some domain prices do not fit the problem.
    #[error("the certificate prices a partition or a domain that the problem does not have")]
    Spread,
    /// A proof belongs to no objective of the plan, or is a second one.
    #[error("the certificate has a proof too many, for `{0}`")]
    Stray(String),
    /// A proof does not show what it says.
    #[error("the certificate's proof for {0} does not hold")]
    Fails(Objective),
}

/// The ceilings whose refutation shows `bound`, which is above 0.
pub fn ceilings_below(mut ceilings: Values, objective: Objective, bound: u64) -> Values {
    if bound != IMPOSSIBLE {
        ceilings[objective] = ceilings[objective].min(bound - 1);
    }
    ceilings
}

/// Which of the `problems` of [`Problem::for_proofs`] has the layouts within `ceilings`.
pub fn position_for<T>(problems: &[T], ceilings: &Values) -> usize {
    if ceilings[Objective::Breach] == 0 { problems.len() - 1 } else { 0 }
}

impl Verifier<'_> {
    /// A bound on each objective of `values`, for legal layouts that are within the values before it.
    pub fn confirm(
        &self,
        budget: Option<Cost>,
        values: &[(Objective, u64)],
        evidence: &Evidence,
    ) -> Result<Vec<u64>, Flaw> {
        let problems = self.problem.for_proofs();
        let facts = problems.iter().map(|problem| Facts::learnt(problem, &evidence.spreads, self.stop));
        let facts: Vec<Facts> = facts.collect::<Option<_>>().ok_or(Flaw::Spread)?;
        let (mut ceilings, mut proofs) = (open_ceilings(self.problem, budget), evidence.proofs.iter().peekable());
        let mut bounds = Vec::new();
        for &(objective, value) in values {
            let proof = proofs.next_if(|proof| proof.objective == objective.name());
            let bound = proof.map_or(0, |proof| proof.bound.unwrap_or(IMPOSSIBLE));
            if let Some(proof) = proof.filter(|_| bound > 0) {
                let below = ceilings_below(ceilings, objective, bound);
                if !self.refutes(&facts[position_for(&facts, &below)].within(below), &proof.argument) {
                    return Err(Flaw::Fails(objective));
                }
            }
            bounds.push(bound);
            ceilings[objective] = ceilings[objective].min(value);
        }
        proofs.next().map_or(Ok(bounds), |stray| Err(Flaw::Stray(stray.objective.clone())))
    }

    /// Whether `argument` shows that no legal layout is within `scope`.
    pub fn refutes(&self, scope: &Scope, argument: &Argument) -> bool {
        let holds = match argument {
            Argument::Alone => Some(scope.is_empty()),
            Argument::Misfit => Some(Heaviest::new(scope).has_misfit(scope)),
            Argument::Counting(needs) => counting::refutes(scope, needs, self.stop),
            Argument::Regions(prices) => regions::refutes(scope, prices, self.stop),
            Argument::Loads(prices) => loads::refutes(scope, prices, self.stop),
            Argument::Replicas(prices) => sums::refutes(scope, prices, self.stop),
            Argument::Prices(tree) => prices::refutes(scope, tree, self.stop),
            Argument::Clauses(lemmas) => {
                (self.encoder)(&scope.ceilings).and_then(|formula| clauses::refutes(&formula, lemmas, self.stop))
            }
        };
        holds == Some(true)
    }
}
