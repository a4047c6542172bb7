//! `quorate verify`, and the flag that makes `solve` write a certificate.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use quorate::formats::{FileKind, json, plan_file::PlanFile};
use quorate::{Certificate, Certifier, Fit, Judgement, Options, OutputFile, Plan, Problem, Verification};

use super::{Answer, abandon, flags, input, output};

const AFTER_HELP: &str = "\
Example:
  quorate solve cluster.json -o plan.json --certificate proof.json
  quorate verify cluster.json plan.json proof.json

Exit status:
  0  every claim is confirmed
  1  rejected, or the certificate shows less than the plan claims
  2  bad input or usage
  3  the plan claims nothing, or time ran out";

/// Check a plan's bounds against a certificate, in exact arithmetic and without a solver
#[derive(clap::Args)]
#[command(override_usage = "quorate verify [OPTIONS] <PROBLEM>... <PLAN> <CERTIFICATE>", after_help = AFTER_HELP)]
pub(super) struct Verify {
    /// A problem file or Service Fabric's files, then the plan, then the certificate; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Exit with 0 even if the certificate shows less than the plan claims
    #[arg(long)]
    accept_weaker: bool,
    /// Seconds after which to give up
    #[arg(long, value_name = "SECONDS", value_parser = flags::parse_seconds, default_value = "600", allow_negative_numbers = true)]
    time_limit: Duration,
    /// Print JSON instead of the summary
    #[arg(long)]
    json: bool,
}

impl Verify {
    pub(super) fn run(self, started: Instant) -> Result<Answer> {
        let [files @ .., plan, certificate] = &self.files[..] else { bail!(TOO_FEW) };
        ensure!(!files.is_empty(), TOO_FEW);
        let stop = super::stop::flag();
        let read_certificate = || Certificate::from_json(&input::read(certificate)?);
        let (problem, certificate) = rayon::join(|| input::load_problem(files), read_certificate);
        let (problem, certificate, source) = (problem?, certificate?, input::read(plan)?);
        ensure!(FileKind::of(&source) == FileKind::Plan, "{} is not a plan", plan.display());
        let verification = match quorate::read_plan(problem, &source, Fit::ToCheck) {
            Ok((problem, plan)) => {
                output::warn_of_outage(&problem);
                let is_over = || started.elapsed() >= self.time_limit || stop.load(Relaxed);
                let verification = quorate::verify_until(&problem, &plan, &certificate, &is_over);
                abandon((problem, plan, certificate));
                verification
            }
            // A plan that reads well but does not fit is a false claim, not bad input.
            Err(misfit) => {
                json::read_versioned::<PlanFile>(&source)?;
                Verification::rejected(vec![misfit.message().into()])
            }
        };
        if self.json {
            output::write_stdout(|out| verification.write_json(out))?;
        } else {
            output::print(&verification)?;
        }
        Ok(match verification.judgement {
            Judgement::Confirmed => Answer::Yes,
            Judgement::Weaker if self.accept_weaker => Answer::Yes,
            Judgement::Weaker | Judgement::Rejected => Answer::No,
            Judgement::Undecided => Answer::OutOfTime,
        })
    }
}

const TOO_FEW: &str = "`verify` needs a problem, a plan and a certificate, in that order";

#[derive(clap::Args)]
pub(super) struct CertificateFlag {
    /// Write evidence for the bounds here, for `quorate verify`; it takes up to 30% of the time limit
    #[arg(long, value_name = "FILE")]
    certificate: Option<PathBuf>,
}

impl CertificateFlag {
    pub(super) fn path(&self) -> Option<&Path> {
        self.certificate.as_deref()
    }

    /// The file, unless it cannot be written or is one of the `inputs`.
    pub(super) fn open(&self, inputs: &[&PathBuf]) -> Result<CertificateOutput> {
        let Some(path) = &self.certificate else { return Ok(CertificateOutput(None)) };
        ensure!(path != Path::new("-"), "--certificate needs a file: standard output has the summary or the plan");
        Ok(CertificateOutput(Some(OutputFile::new(path, inputs)?)))
    }
}

/// Where a run's certificate goes, if anywhere.
pub(super) struct CertificateOutput(Option<OutputFile>);

impl CertificateOutput {
    /// Call this just before the run.
    pub(super) fn begin<'a>(&self, problem: &'a Problem, options: &mut Options) -> Option<Certifier<'a>> {
        self.0.as_ref().map(|_| Certifier::new(problem, options))
    }

    /// Makes and writes the certificate, and warns where it shows less than the plan claims.
    pub(super) fn finish(&self, certifier: Option<Certifier>, plan: &Plan) -> Result<()> {
        let Some((file, certifier)) = self.0.as_ref().zip(certifier) else { return Ok(()) };
        let certificate = certifier.finish(plan)?;
        file.write(|out| certificate.write_json(out))?;
        output::warn_all(&certificate.shortfalls(plan));
        abandon(certificate);
        Ok(())
    }
}
