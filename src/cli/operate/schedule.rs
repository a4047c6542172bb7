//! `quorate schedule`.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use quorate::operate::{self, Refusal, ScheduleFormat, ScheduleOptions};
use quorate::{Cost, Fit, OutputFile};

use crate::cli::output::{self, Output};
use crate::cli::{Answer, abandon, flags, input, stop};

const EXAMPLES: &str = "\
Examples:
  quorate schedule cluster.json plan.json -o waves.json
  quorate schedule cluster.json plan.json --max-per-node 2 --format sfctl -o apply.sh

A script only prints its steps until it is run with --apply (PowerShell: -Apply).
If no safe order is found, nothing is written and the exit status is 1.
It is also 1 if a partition in quorum loss is left out, or the seed nodes lose their majority.";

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
    /// Rebuild partitions that have lost their quorum from what is left of them, instead of leaving them out
    #[arg(long)]
    accept_data_loss: bool,
    /// If the plan's layout has no safe order, the most extra cost of ending in another [default: a tenth of the plan's
    /// cost, and a move of each partition that has none]
    #[arg(long, value_name = "COST", value_parser = flags::parse_cost, allow_negative_numbers = true)]
    max_extra_cost: Option<Cost>,
    /// Also write the plan with the layout in which the schedule ends
    #[arg(long, value_name = "FILE")]
    write_plan: Option<PathBuf>,
    /// Seconds to spend, nearly all of them only if another layout must be found
    #[arg(long, value_name = "SECONDS", value_parser = flags::parse_seconds, default_value = "30")]
    time_limit: Duration,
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
    /// The most steps of one wave that may start or end on one node, or `unlimited`
    #[arg(long, value_name = "N", default_value_t = Throttle(ScheduleOptions::default().max_per_node))]
    max_per_node: Throttle,
    /// The most steps in one wave, or `unlimited`
    #[arg(long, value_name = "N", default_value_t = Throttle(ScheduleOptions::default().max_per_wave))]
    max_per_wave: Throttle,
}

#[derive(Clone, Copy)]
struct Throttle(Option<NonZeroUsize>);

impl FromStr for Throttle {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let most = (!text.trim().eq_ignore_ascii_case("unlimited")).then(|| text.trim().parse());
        most.transpose().map(Self).map_err(|_| "expected a whole number from 1 up, or `unlimited`")
    }
}

impl fmt::Display for Throttle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Some(most) => write!(f, "{most}"),
            None => f.write_str("unlimited"),
        }
    }
}

impl ThrottleFlags {
    pub(crate) fn options(&self) -> ScheduleOptions {
        ScheduleOptions { max_per_node: self.max_per_node.0, max_per_wave: self.max_per_wave.0, ..Default::default() }
    }
}

impl Schedule {
    pub(super) fn run(self) -> Result<Answer> {
        let started = Instant::now();
        flags::refuse_shared_outputs([self.output.as_deref(), self.write_plan.as_deref()])?;
        let output = Output::new(self.output.as_deref(), &self.files)?;
        let plan_output = self.write_plan.as_ref().map(|path| OutputFile::new(path, &self.files)).transpose()?;
        let (problem, plan) = input::load_problem_and_plan(&self.files, Fit::Exact)?;
        let plan = plan.context("no plan was given; make one with `quorate solve PROBLEM -o PLAN`")?;
        if plan.is_best_effort() {
            output::warn("this is a best-effort plan, so the last wave ends in a layout that still breaks rules");
        }
        let Self { allow_exposure, accept_data_loss, max_extra_cost, .. } = self;
        // A tenth of the time is kept for writing.
        let time_limit = self.time_limit.saturating_sub(started.elapsed() + self.time_limit / 10);
        let options = ScheduleOptions {
            allow_exposure,
            accept_data_loss,
            max_extra_cost,
            time_limit,
            stop: stop::flag(),
            ..self.throttles.options()
        };
        let ordered = operate::schedule_plan(&problem, &plan, &options);
        let schedule =
            match ordered.with_context(|| format!("the plan has no layout: its status is `{}`", plan.status.name()))? {
                Ok(schedule) => schedule,
                Err(refusal @ Refusal::Internal(_)) => return Err(refusal.into()),
                Err(refusal) => {
                    output::note(operate::explain_refusal(&problem, &refusal).join("\n"));
                    return Ok(if refusal == Refusal::OutOfTime { Answer::OutOfTime } else { Answer::No }
                        .unless_outage(&problem));
                }
            };
        let text = operate::render_schedule(&problem, &schedule, self.format())?;
        output.write(|out| out.write_all(text.as_bytes()))?;
        if let Some(file) = plan_output {
            file.write(|out| operate::plan_as_scheduled(&problem, &plan, &schedule).write_json(&problem, out))?;
        }
        let summary = operate::summarize_schedule(&problem, &schedule);
        match output {
            Output::Stdout => output::note(summary),
            _ if self.json => {
                output::note(summary);
                output::print(operate::render_schedule(&problem, &schedule, ScheduleFormat::Json)?)?;
            }
            _ => output::print(summary)?,
        }
        let is_well = schedule.left_out.is_empty() && !problem.outage().loses_seeds();
        abandon((problem, plan));
        Ok(if is_well { Answer::Yes } else { Answer::No })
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
