//! `quorate multicluster plan`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use quorate::Options;
use quorate::formats::problem_file;
use quorate::operate::multicluster::{self, ChangeError, ChangeOptions, GossipOptions};
use quorate::operate::{Refusal, ScheduleOptions};

use super::{Inputs, split_ids};
use crate::cli::flags::{self, SolverFlags};
use crate::cli::operate::ThrottleFlags;
use crate::cli::output::{self, Output};
use crate::cli::{Answer, abandon};

const EXAMPLES: &str = "\
Examples:
  quorate multicluster plan regions.json --to west,east,south
  quorate multicluster plan regions.json --to west,east --write-problem final.json --write-plan plan.json";

/// Plan the injections and the moves that lead to another set of joined clusters
#[derive(clap::Args)]
#[command(
    after_help = EXAMPLES,
    mut_arg("problem", |problem| problem.required(true)),
    mut_arg("time_limit", |limit| limit.default_value("25").help("Seconds to spend, after which the best plan so far is the answer"))
)]
pub(crate) struct Plan {
    #[command(flatten)]
    inputs: Inputs,
    /// The ids of the clusters that are to be joined in the end
    #[arg(long, value_name = "A,B,C")]
    to: String,
    /// Write the runbook's JSON here
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print JSON instead of the runbook's text
    #[arg(long)]
    json: bool,
    /// Write the problem with the final clusters joined, for `schedule`, `report` and `check`
    #[arg(long, value_name = "FILE")]
    write_problem: Option<PathBuf>,
    /// Write the plan for that problem
    #[arg(long, value_name = "FILE")]
    write_plan: Option<PathBuf>,
    /// Seconds between one silo's rounds of gossip
    #[arg(long, value_name = "SECONDS", value_parser = flags::parse_seconds, default_value = "30")]
    gossip_interval: Duration,
    #[command(flatten)]
    throttles: ThrottleFlags,
    /// Accept steps after which one domain's loss would cost a quorum or a minimum, where no order avoids it
    #[arg(long)]
    allow_exposure: bool,
    #[command(flatten)]
    solver: SolverFlags,
}

impl Plan {
    pub(super) fn run(self) -> Result<Answer> {
        let started = Instant::now();
        let [runbook_file, problem_out, plan_out] = self.outputs()?;
        let mut solver = self.solver.options()?;
        let (problem, _, network) = self.inputs.read()?;
        let today = self.solver.settings.apply(problem.context("a problem is required")?)?;
        quorate::check_objectives(&today, &solver)?;
        let limit = solver.time_limit;
        solver.time_limit = limit.saturating_sub(started.elapsed());
        let options = ChangeOptions {
            gossip: GossipOptions { interval: self.gossip_interval, seed: solver.seed },
            solver,
            schedule: ScheduleOptions { allow_exposure: self.allow_exposure, ..self.throttles.options() },
            now: jiff::Timestamp::now(),
        };
        let runbook = match multicluster::plan_change(&today, &network, &split_ids(&self.to), &options) {
            Ok(runbook) => runbook,
            Err(error) => {
                let time_limit = limit.saturating_sub(started.elapsed());
                return refuse(error, &Options { time_limit, ..options.solver });
            }
        };
        let plan = quorate::to_plan(runbook.outcome.clone(), options.solver.max_move_cost);
        let json = || multicluster::runbook_to_json(&runbook);
        if let Some(output) = &runbook_file {
            output.write(|out| out.write_all(json().as_bytes()))?;
        }
        if let Some(output) = &problem_out {
            output.write(|out| problem_file::write(out, &runbook.problem.description))?;
        }
        if let Some(output) = &plan_out {
            output.write(|out| plan.write_json(&runbook.problem, out))?;
        }
        if [runbook_file, problem_out, plan_out].iter().all(|output| !matches!(output, Some(Output::Stdout))) {
            output::print(if self.json { json() } else { multicluster::summarize_runbook(&runbook) })?;
        }
        let answer = Answer::of_plan(&plan).unless_outage(&runbook.problem);
        abandon((today, runbook, plan));
        Ok(answer)
    }

    fn outputs(&self) -> Result<[Option<Output>; 3]> {
        let paths = [&self.output, &self.write_problem, &self.write_plan];
        flags::refuse_shared_outputs(paths.map(Option::as_deref))?;
        let open = |path: &Option<PathBuf>| {
            path.as_deref().map(|path| Output::new(Some(path), &self.inputs.paths())).transpose()
        };
        Ok([open(paths[0])?, open(paths[1])?, open(paths[2])?])
    }
}

fn refuse(error: ChangeError, options: &Options) -> Result<Answer> {
    let answer = match error {
        ChangeError::InvalidId(_)
        | ChangeError::Invalid(_)
        | ChangeError::Solver(_)
        | ChangeError::Unsafe(_, Refusal::Internal(_)) => return Err(error.into()),
        ChangeError::OutOfTime => Answer::OutOfTime,
        _ => Answer::No,
    };
    output::note(multicluster::explain_change_error(&error, options));
    Ok(answer)
}
