//! `quorate report` and `solve --report`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use quorate::operate::{ScheduleOptions, render_report};
use quorate::{Fit, Plan, Problem};

use super::schedule::ThrottleFlags;
use crate::cli::output::Output;
use crate::cli::{Answer, abandon, input};

/// Past this, the page says that `schedule` orders the waves.
const TIME_FOR_WAVES: Duration = Duration::from_secs(10);

/// Write one self-contained HTML page on today's layout, or on a plan
#[derive(clap::Args)]
#[command(
    override_usage = "quorate report [OPTIONS] <PROBLEM>... [PLAN]",
    after_help = "Examples:\n  quorate report cluster.json -o today.html\n  quorate report cluster.json plan.json -o change.html"
)]
pub(crate) struct Report {
    /// A problem file or Service Fabric's files, and perhaps a plan; `-` is standard input
    #[arg(value_name = "PROBLEM", required = true)]
    files: Vec<PathBuf>,
    /// Write the page here [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    throttles: ThrottleFlags,
}

impl Report {
    pub(super) fn run(self) -> Result<Answer> {
        let output = Output::new(self.output.as_deref(), &self.files)?;
        let (problem, plan) = input::load_problem_and_plan(&self.files, Fit::Exact)?;
        let options = ScheduleOptions { time_limit: TIME_FOR_WAVES, ..self.throttles.options() };
        let page = render_report(&problem, plan.as_ref(), &options)?;
        output.write(|out| out.write_all(page.as_bytes()))?;
        let answer = Answer::Yes.unless_outage(&problem);
        abandon((problem, plan));
        Ok(answer)
    }
}

/// `solve --report`.
#[derive(clap::Args)]
pub(crate) struct ReportFlag {
    /// Also write the plan's HTML report here
    #[arg(long, value_name = "FILE", help_heading = None::<&str>)]
    report: Option<PathBuf>,
}

impl ReportFlag {
    pub(crate) fn path(&self) -> Option<&Path> {
        self.report.as_deref()
    }

    /// `solve` has already made sure that the path is none of its inputs. The waves may take `time_limit`.
    pub(crate) fn write(&self, problem: &Problem, plan: &Plan, time_limit: Duration) -> Result<()> {
        let Some(path) = self.path() else { return Ok(()) };
        let page = render_report(problem, Some(plan), &ScheduleOptions { time_limit, ..Default::default() })?;
        Output::new(Some(path), &[] as &[&Path])?.write(|out| out.write_all(page.as_bytes()))
    }
}
