//! Evidence for a plan's claims, and checking it without trusting the solver.

mod file;
mod verification;

use std::borrow::Cow;
use std::io::{self, Write};

use quorate_formats::verdict::check_plan;
use quorate_formats::{Diagnostic, Plan, Source};
use quorate_models::{Measured, Objective, Problem, Status, Values, limits};
use serde::Serialize;

use crate::{Argument, Evidence, Formula, IMPOSSIBLE, Stop, Verifier};
use file::{CertificateFile, Digests};

pub use verification::{ArgumentKind, Confirmation, Judgement, Verification};

/// Evidence for the bounds of one plan, or for its claim that no legal layout exists.
#[derive(Clone, Debug, PartialEq)]
pub struct Certificate(CertificateFile);

/// Gives clauses that every legal layout of a problem satisfies if it is within the ceilings.
pub type Encoder<'a> = &'a (dyn Fn(&Problem, &Values) -> Option<Formula> + Sync);

/// What ties a certificate to its problem. It takes long for a large one, so a timed run takes it first.
pub struct ProblemDigest(String);

impl ProblemDigest {
    /// Digests what `problem` says.
    pub fn of(problem: &Problem) -> Self {
        Self(digest(&*problem.description))
    }
}

impl Certificate {
    /// A certificate that offers `evidence`, from any source, for `plan`.
    pub fn new(problem: &Problem, plan: &Plan, evidence: Evidence) -> Self {
        Self::seal(ProblemDigest::of(problem), plan, evidence)
    }

    /// Like [`Certificate::new`], for a problem that is digested already.
    pub fn seal(ProblemDigest(problem): ProblemDigest, plan: &Plan, evidence: Evidence) -> Self {
        let digests = Digests { problem, plan: digest_plan(plan), evidence: digest(&evidence) };
        Self(CertificateFile { version: limits::VERSION, digests, evidence })
    }

    /// Its proofs.
    pub fn evidence(&self) -> &Evidence {
        &self.0.evidence
    }

    /// A sentence for each claim of `plan` that it says it falls short of. This checks nothing.
    pub fn shortfalls(&self, plan: &Plan) -> Vec<String> {
        let confirmations = claims(plan).into_iter().map(|claim| Confirmation::new(claim, self.evidence()));
        confirmations.filter_map(|confirmation| confirmation.shortfall()).collect()
    }

    /// Reads a certificate file.
    pub fn from_json(source: &Source) -> Result<Self, Diagnostic> {
        CertificateFile::read(source).map(Self)
    }

    /// Writes the certificate file.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        self.0.write(out)
    }

    /// Checks the layout and values of `plan`, and confirms its bounds as far as this shows them.
    ///
    /// Only a proof by clauses trusts `encoder`. The check gives up once `stop` says so.
    pub fn verify(&self, problem: &Problem, plan: &Plan, encoder: Encoder, stop: Stop) -> Verification {
        let is_its_own = |spaced: &Problem| self.0.digests.problem == digest(&*spaced.description);
        let Some(spaced) = problem.with_spaces().filter(is_its_own) else {
            return judge(problem, plan, self, encoder, stop);
        };
        let mut verification = judge(&spaced, plan, self, encoder, stop);
        let remark =
            "the certificate is for the problem in which spaces around names count; `check` and `solve` ignore them";
        verification.reasons.push(remark.into());
        verification
    }
}

fn judge(problem: &Problem, plan: &Plan, certificate: &Certificate, encoder: Encoder, stop: Stop) -> Verification {
    let CertificateFile { digests, evidence, .. } = &certificate.0;
    let (mut flaws, false_claims) =
        rayon::join(|| changes(problem, plan, digests, evidence), || false_claims(problem, plan));
    flaws.extend(false_claims);
    if !flaws.is_empty() {
        return Verification::rejected(flaws);
    }
    if plan.status == Status::Unknown {
        return Verification::undecided("the plan claims nothing: its run ended without an answer");
    }
    let claims = claims(plan);
    let encoder = |ceilings: &Values| encoder(problem, ceilings);
    let is_former = |claim: &Measured| plan.has_former_imbalance && claim.objective == Objective::Imbalance;
    let ceiling = |claim: &Measured| (claim.objective, if is_former(claim) { u64::MAX } else { claim.value });
    let values: Vec<_> = claims.iter().map(ceiling).collect();
    let evidence = &*claims
        .iter()
        .position(is_former)
        .map_or(Cow::Borrowed(evidence), |former| Cow::Owned(without_former_imbalance(evidence, &claims[former..])));
    match (Verifier { problem, encoder: &encoder, stop }).confirm(plan.max_move_cost, &values, evidence) {
        Err(_) if stop() => {
            Verification::undecided("the time limit passed, or the run was stopped, before the certificate was checked")
        }
        Err(flaw) => Verification::rejected(vec![flaw.to_string()]),
        Ok(bounds) if claims.iter().zip(&bounds).any(|(claim, &bound)| bound > claim.value) => {
            let fault = "internal error, please report it: a proof holds for a bound above the plan's own legal layout";
            Verification::rejected(vec![fault.into()])
        }
        Ok(bounds) => {
            let confirm = |(claim, confirmed)| Confirmation { confirmed, ..Confirmation::new(claim, evidence) };
            let mut verification = Verification::new(claims.into_iter().zip(bounds).map(confirm).collect());
            verification.reasons.extend(plan.has_former_imbalance.then(|| Plan::FORMER_IMBALANCE.into()));
            verification
        }
    }
}

/// The proofs that hold whatever the former `imbalance` was. Only clauses knew it, in the claims from it on.
fn without_former_imbalance(evidence: &Evidence, later: &[Measured]) -> Evidence {
    let mut evidence = evidence.clone();
    evidence.proofs.retain(|proof| {
        !matches!(proof.argument, Argument::Clauses(_))
            || later.iter().all(|claim| claim.objective.name() != proof.objective)
    });
    evidence
}

/// Infeasibility is a bound that no layout meets.
fn claims(plan: &Plan) -> Vec<Measured> {
    match plan.status {
        Status::Infeasible => vec![Measured { objective: Objective::Unplaced, value: IMPOSSIBLE, bound: IMPOSSIBLE }],
        Status::Unknown => Vec::new(),
        Status::Optimal | Status::Feasible => plan.objectives.clone(),
    }
}

fn changes(problem: &Problem, plan: &Plan, digests: &Digests, evidence: &Evidence) -> Vec<String> {
    let checks = [
        (digests.problem == digest(&*problem.description), "the certificate was made for a different problem"),
        (digests.plan == digest_plan(plan), "the certificate was made for a different plan"),
        (digests.evidence == digest(evidence), "the certificate has been changed since it was made"),
    ];
    checks.into_iter().filter(|&(holds, _)| !holds).map(|(_, flaw)| flaw.into()).collect()
}

/// What the checker alone refutes.
fn false_claims(problem: &Problem, plan: &Plan) -> Vec<String> {
    if matches!(plan.status, Status::Infeasible | Status::Unknown) {
        return Vec::new();
    }
    if plan.layout.as_ref().is_some_and(|layout| layout.misfit(problem).is_some()) {
        return vec!["the plan was made for a different problem".into()];
    }
    let verdict = match check_plan(problem, plan) {
        Ok(verdict) => verdict,
        Err(error) => return vec![error.message().into()],
    };
    let mut flaws: Vec<String> = verdict.report.violations.iter().map(|broken| broken.describe(problem)).collect();
    let order: Vec<Objective> = plan.objectives.iter().map(|claim| claim.objective).collect();
    if order != Objective::order(problem, order.get(1..).unwrap_or_default()) {
        flaws.push("the plan leaves out an objective that is always minimised, or has them out of order".into());
    }
    flaws.extend(verdict.false_claims);
    flaws
}

fn digest_plan(plan: &Plan) -> String {
    let claims: Vec<_> = claims(plan).iter().map(|claim| (claim.objective.name(), claim.value, claim.bound)).collect();
    let replicas = |placement: &quorate_models::Placement| {
        let mut replicas: Vec<_> = placement.iter().map(|each| (each.node.0, each.origin, each.primary)).collect();
        replicas.sort_unstable();
        replicas
    };
    let layout: Vec<_> = plan.layout.iter().flat_map(|layout| &layout.placements).map(replicas).collect();
    digest(&(plan.status.name(), plan.max_move_cost.map(|budget| budget.0), claims, layout))
}

/// Stored certificates hold these, so what is digested and how it is written may never change.
fn digest(part: &impl Serialize) -> String {
    let mut hasher = blake3::Hasher::new();
    quorate_formats::json::write(&mut hasher, part, 0).expect("it has a JSON form, and hashing cannot fail");
    hasher.finalize().to_hex().to_string()
}
