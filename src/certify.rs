//! Joins the solver to the verifier: it supplies the evidence, and the clauses that some proofs cite.

use std::time::{Duration, Instant};

use quorate_formats::Plan;
use quorate_models::{Problem, Values};
use quorate_proof::{Certificate, ProblemDigest, Stop, Verification};
use quorate_solver::{Options, SolveError, linear};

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
    options.fit_to(problem);
    let certifier = Certifier::new(problem, &mut options);
    let plan = crate::solve(problem, &options)?;
    let certificate = certifier.finish(&plan)?;
    Ok((plan, certificate))
}

/// Makes the certificate for one run of any function that solves.
pub struct Certifier<'a> {
    problem: &'a Problem,
    digest: ProblemDigest,
    inner: quorate_solver::Certifier,
}

impl<'a> Certifier<'a> {
    /// Changes `options` so that a run with them keeps its proof and leaves some of its time. Start that run next.
    pub fn new(problem: &'a Problem, options: &mut Options) -> Self {
        let (started, digest) = (Instant::now(), ProblemDigest::of(problem));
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

/// Checks the layout and values of `plan`, and confirms its bounds as far as `certificate` shows them.
pub fn verify(problem: &Problem, plan: &Plan, certificate: &Certificate, time_limit: Duration) -> Verification {
    let started = Instant::now();
    verify_until(problem, plan, certificate, &|| started.elapsed() >= time_limit)
}

/// Like [`verify`], but gives up once `stop` says so.
pub fn verify_until(problem: &Problem, plan: &Plan, certificate: &Certificate, stop: Stop) -> Verification {
    let encoder = |problem: &Problem, ceilings: &Values| linear::formula_until(problem, ceilings, stop);
    certificate.verify(problem, plan, &encoder, stop)
}
