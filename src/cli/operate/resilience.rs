//! `quorate resilience`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use quorate::operate::{self, ResilienceOptions, Room};
use quorate::{Fit, Layout};

use crate::cli::output::{self, Output};
use crate::cli::{Answer, abandon, flags, input, stop};

const EXAMPLES: &str = "\
Examples:
  quorate resilience cluster.json
  quorate resilience cluster.json plan.json --quorum-only --json

The exit status is 1 if the loss of one node or domain costs a partition, or the seed nodes, their quorum.";

/// Try the loss of each node and domain, on today's layout or a plan's
#[derive(clap::Args)]
#[command(override_usage = "quorate resilience [OPTIONS] <PROBLEM>... [PLAN]", after_help = EXAMPLES)]
pub(crate) struct Resilience {
    /// A problem file or Service Fabric's files, and perhaps a plan; `-` is standard input
    #[arg(value_name = "PROBLEM", required = true)]
    files: Vec<PathBuf>,
    /// Write the JSON here
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print JSON instead of the summary
    #[arg(long)]
    json: bool,
    /// Leave out whether the rest can take the load, which takes nearly all of the time
    #[arg(long)]
    quorum_only: bool,
    /// Seconds to spend; what is still open then is reported as unknown
    #[arg(long, value_name = "SECONDS", value_parser = flags::parse_seconds, default_value = "55")]
    time_limit: Duration,
    /// Threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Resilience {
    pub(super) fn run(self) -> Result<Answer> {
        let started = Instant::now();
        let output = Output::new(self.output.as_deref(), &self.files)?;
        let (problem, plan) = input::load_problem_and_plan(&self.files, Fit::Exact)?;
        let layout = match plan {
            Some(plan) => {
                if !quorate::check_plan(&problem, &plan)?.report.violations.is_empty() {
                    output::warn("the plan's layout is not legal; `quorate check` says why");
                }
                plan.layout.context("the plan has no layout")?
            }
            None => Layout::today(&problem),
        };
        let time_limit = (!self.quorum_only).then(|| self.time_limit.saturating_sub(started.elapsed()));
        let options = ResilienceOptions { time_limit, threads: self.threads, stop: stop::flag() };
        let found = operate::resilience(&problem, &layout, &options);
        let json = || operate::resilience_to_json(&problem, &found);
        if let Output::File(file) = &output {
            file.write(|out| out.write_all(json().as_bytes()))?;
        }
        let prints_json = self.json || (self.output.is_some() && matches!(output, Output::Stdout));
        output::print(if prints_json { json() } else { operate::summarize_resilience(&problem, &found) })?;
        if !self.quorum_only && found.scenarios.iter().any(|scenario| scenario.room == Room::Unknown) {
            output::warn("the room after some losses is unknown; a longer --time-limit may settle it");
        }
        let survives = found.single_points_of_failure().next().is_none();
        abandon((problem, layout));
        Ok(if survives { Answer::Yes } else { Answer::No })
    }
}
