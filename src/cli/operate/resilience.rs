//! `quorate resilience`.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use quorate::operate::{self, ResilienceOptions, WhatIf};
use quorate::{Fit, Layout};

use super::WhatIfFlags;
use crate::cli::output::{self, Output};
use crate::cli::{Answer, abandon, flags, input, stop};

const EXAMPLES: &str = "\
Examples:
  quorate resilience cluster.json
  quorate resilience cluster.json --down node3 --drain fd:/rack1
  quorate resilience cluster.json plan.json --quorum-only --json

The exit status is 1 if the loss of one node or domain costs a quorum, the seeds' majority or room; if the nodes of
--down and --drain cost any of those, or a minimum; or if a partition has no replica. It is 3 if time runs out first.";

/// Tell whether nodes can be taken out, and whether the cluster survives the loss of any one node or domain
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
    // Last, since its heading in the help covers every flag after it.
    #[command(flatten)]
    what_if: WhatIfFlags,
}

impl Resilience {
    pub(super) fn run(self) -> Result<Answer> {
        let started = Instant::now();
        let stop = stop::flag();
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
        let WhatIf { down, drain, add_nodes, .. } = self.what_if.changes(&problem)?;
        let problem = WhatIf { add_nodes, ..WhatIf::default() }.apply(problem)?;
        let [down, drain] = [down, drain].map(|names| {
            let names = HashSet::<_>::from_iter(names);
            problem.node_ids().filter(|&node| names.contains(&problem.nodes[node].name)).collect()
        });
        let (quorum_only, time_limit) = (self.quorum_only, self.time_limit.saturating_sub(started.elapsed()));
        let options = ResilienceOptions { down, drain, quorum_only, time_limit, threads: self.threads, stop };
        let found = operate::resilience(&problem, &layout, &options)?;
        let json = || operate::resilience_to_json(&problem, &found);
        if let Output::File(file) = &output {
            file.write(|out| out.write_all(json().as_bytes()))?;
        }
        let prints_json = self.json || (self.output.is_some() && matches!(output, Output::Stdout));
        output::print(if prints_json { json() } else { operate::summarize_resilience(&problem, &found) })?;
        let answer =
            found.is_safe().map_or(Answer::OutOfTime, |is_safe| if is_safe { Answer::Yes } else { Answer::No });
        let answer = answer.unless_outage(&problem);
        abandon((problem, layout));
        Ok(answer)
    }
}
