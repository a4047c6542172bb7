//! Evidence for a plan's claims, and checking it without trusting the solver.

mod verification;

use std::io::{self, Write};
use std::time::{Duration, Instant};

use quorate_formats::certificate::{CertificateFile, Digests};
use quorate_formats::{Diagnostic, Source};
use quorate_models::{Objective, Problem, Values, limits};
use quorate_proof::{Evidence, IMPOSSIBLE, Stop, Verifier};
use quorate_solver::{Measured, Options, SolveError, Status, linear};
use serde::Serialize;

pub use verification::{Confirmation, Judgement, Verification};

use crate::{Plan, check_plan};

/// Evidence for the bounds of one plan, or for its claim that no legal layout exists.
#[derive(Clone, Debug, PartialEq)]
pub struct Certificate(CertificateFile);

/// Like [`solve`](crate::solve), and makes a certificate within the same time limit.
///
/// ```
/// let problem = quorate::load(["datasets/examples/shop.json"])?.problem;
/// let (plan, certificate) = quorate::solve_certified(&problem, &quorate::Options::default())?;
/// let verification = quorate::verify(&problem, &plan, &certificate, std::time::Duration::MAX);
/// assert_eq!(verification.judgement, quorate::Judgement::Confirmed);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn solve_certified(problem: &Problem, options: &Options) -> Result<(Plan, Certificate), SolveError> {
    let mut options = options.clone();
    let certifier = Certifier::new(problem, &mut options);
    let plan = crate::solve(problem, &options)?;
    let certificate = certifier.finish(&plan)?;
    Ok((plan, certificate))
}

/// Makes the certificate for one run of any function that solves.
pub struct Certifier<'a> {
    problem: &'a Problem,
    digest: String,
    inner: quorate_solver::Certifier,
}

impl<'a> Certifier<'a> {
    /// Changes `options` so that a run with them keeps its proof and leaves some of its time. Start that run next.
    pub fn new(problem: &'a Problem, options: &mut Options) -> Self {
        let (started, digest) = (Instant::now(), digest(&*problem.description));
        // The plan's digest takes about as long again.
        options.time_limit = options.time_limit.saturating_sub(2 * started.elapsed());
        Self { problem, digest, inner: quorate_solver::Certifier::new(options) }
    }

    /// The best evidence for that run's `plan` that the rest of the time allows.
    ///
    /// It is an internal error if a claim of the plan turns out to be false.
    pub fn finish(self, plan: &Plan) -> Result<Certificate, SolveError> {
        let evidence = self.inner.gather(self.problem, plan.status, plan.layout.as_ref(), &plan.objectives)?;
        Ok(Certificate::seal(self.digest, plan, evidence))
    }
}

impl Certificate {
    /// A certificate that offers `evidence`, from any source, for `plan`.
    pub fn new(problem: &Problem, plan: &Plan, evidence: Evidence) -> Self {
        Self::seal(digest(&*problem.description), plan, evidence)
    }

    fn seal(problem: String, plan: &Plan, evidence: Evidence) -> Self {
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
}

/// Checks the layout and values of `plan`, and confirms its bounds as far as `certificate` shows them.
pub fn verify(problem: &Problem, plan: &Plan, certificate: &Certificate, time_limit: Duration) -> Verification {
    let started = Instant::now();
    verify_until(problem, plan, certificate, &|| started.elapsed() >= time_limit)
}

/// Like [`verify`], but gives up once `stop` says so.
pub fn verify_until(problem: &Problem, plan: &Plan, certificate: &Certificate, stop: Stop) -> Verification {
    let is_its_own = |spaced: &Problem| certificate.0.digests.problem == digest(&*spaced.description);
    let Some(spaced) = problem.with_spaces().filter(is_its_own) else { return judge(problem, plan, certificate, stop) };
    let mut verification = judge(&spaced, plan, certificate, stop);
    let remark =
        "the certificate is for the problem in which spaces around names count; `check` and `solve` ignore them";
    verification.reasons.push(remark.into());
    verification
}

fn judge(problem: &Problem, plan: &Plan, certificate: &Certificate, stop: Stop) -> Verification {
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
    let encoder = |ceilings: &Values| linear::formula_until(problem, ceilings, stop);
    let values: Vec<_> = claims.iter().map(|claim| (claim.objective, claim.value)).collect();
    match (Verifier { problem, encoder: &encoder, stop }).confirm(plan.max_move_cost, &values, evidence) {
        Err(_) if stop() => {
            Verification::undecided("the time limit passed, or the run was stopped, before the certificate was checked")
        }
        Err(flaw) => Verification::rejected(vec![flaw.to_string()]),
        Ok(bounds) if claims.iter().zip(&bounds).any(|(claim, &bound)| bound > claim.value) => {
            let fault = "a proof holds for a bound above the plan's own legal layout".into();
            Verification::rejected(vec![SolveError::Internal(fault).to_string()])
        }
        Ok(bounds) => {
            let confirm = |(claim, confirmed)| Confirmation { confirmed, ..Confirmation::new(claim, evidence) };
            Verification::new(claims.into_iter().zip(bounds).map(confirm).collect())
        }
    }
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
