//! `quorate schedule`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use quorate::Fit;
use quorate::operate::{self, Refusal, ScheduleFormat, ScheduleOptions};

use crate::cli::output::{self, Output};
use crate::cli::{Answer, abandon, input};

const EXAMPLES: &str = "\
Examples:
  quorate schedule cluster.json plan.json -o waves.json
  quorate schedule cluster.json plan.json --max-per-node 2 --format sfctl -o apply.sh

A script only prints its steps until it is run with --apply (PowerShell: -Apply).
If no safe order is found, nothing is written and the exit status is 1.";

/// Order a plan's changes into safe waves, as JSON or as a script
#[derive(clap::Args)]
#[command(override_usage = "quorate schedule [OPTIONS] <PROBLEM>... <PLAN>", after_help = EXAMPLES)]
pub(crate) struct Schedule {
    /// A problem file or Service Fabric's files, and a plan; `-` is standard input
    #[arg(value_name = "PROBLEM", required = true)]
    files: Vec<PathBuf>,
    /// What to write [default: powershell for -o *.ps1, sfctl for -o *.sh, otherwise json]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Write here, and print a summary [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// With -o, print the schedule's JSON instead of the summary
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    throttles: ThrottleFlags,
    /// Accept steps after which one domain's loss would cost a quorum or a minimum, where no order avoids it
    #[arg(long)]
    allow_exposure: bool,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    /// The schedule file
    Json,
    /// A script for the ServiceFabric PowerShell module
    #[value(alias = "ps1")]
    Powershell,
    /// A Bash script for sfctl
    #[value(aliases = ["sh", "bash"])]
    Sfctl,
}

/// How much may happen at once.
#[derive(clap::Args)]
pub(crate) struct ThrottleFlags {
    /// The most steps of one wave that may start or end on one node
    #[arg(long, value_name = "N")]
    max_per_node: Option<NonZeroUsize>,
    /// The most steps in one wave
    #[arg(long, value_name = "N")]
    max_per_wave: Option<NonZeroUsize>,
}

impl ThrottleFlags {
    pub(crate) fn options(&self, allow_exposure: bool) -> ScheduleOptions {
        let Self { max_per_node, max_per_wave } = *self;
        ScheduleOptions { max_per_node, max_per_wave, allow_exposure, best_effort: false }
    }
}

impl Schedule {
    pub(super) fn run(self) -> Result<Answer> {
        let output = Output::new(self.output.as_deref(), &self.files)?;
        let (problem, plan) = input::load_problem_and_plan(&self.files, Fit::Exact)?;
        let plan = plan.context("no plan was given; make one with `quorate solve PROBLEM -o PLAN`")?;
        let options =
            ScheduleOptions { best_effort: plan.is_best_effort(), ..self.throttles.options(self.allow_exposure) };
        if options.best_effort {
            output::warn("this is a best-effort plan, so the last wave ends in a layout that still breaks rules");
        }
        let goal =
            plan.layout.with_context(|| format!("the plan has no layout: its status is `{}`", plan.status.name()))?;
        let schedule = match operate::schedule(&problem, &goal, &options) {
            Ok(schedule) => schedule,
            Err(Refusal::Internal(error)) => return Err(Refusal::Internal(error).into()),
            Err(refusal) => {
                output::note(operate::explain_refusal(&problem, &refusal).join("\n"));
                return Ok(Answer::No);
            }
        };
        let text = operate::render_schedule(&problem, &schedule, self.format())?;
        output.write(|out| out.write_all(text.as_bytes()))?;
        match output {
            Output::Stdout => output::note(operate::summarize_schedule(&problem, &schedule)),
            _ if self.json => output::print(operate::render_schedule(&problem, &schedule, ScheduleFormat::Json)?)?,
            _ => output::print(operate::summarize_schedule(&problem, &schedule))?,
        }
        abandon((problem, goal));
        Ok(Answer::Yes)
    }

    fn format(&self) -> ScheduleFormat {
        let extension = self.output.as_deref().and_then(|path| Some(path.extension()?.to_str()?.to_lowercase()));
        match (self.format, extension.as_deref()) {
            (Some(Format::Powershell), _) | (None, Some("ps1")) => ScheduleFormat::PowerShell,
            (Some(Format::Sfctl), _) | (None, Some("sh")) => ScheduleFormat::Sfctl,
            _ => ScheduleFormat::Json,
        }
    }
}
