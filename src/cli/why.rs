//! `quorate why`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use quorate::formats::replace_settings;
use quorate::{Fallback, Fit, NodeStanding, Options, PlanStatus, Query, Status};

use super::flags::SolverFlags;
use super::progress::announce_causes;
use super::{Answer, input, output};

const EXAMPLES: &str = "\
Examples:
  quorate why cluster.json --service fabric:/Shop/Cart
  quorate why cluster.json plan.json --service fabric:/Shop/Cart --partition 2 --node node4";

/// Tell why a replica is or is not on a node, and what the reverse would cost
#[derive(clap::Args)]
#[command(override_usage = "quorate why [OPTIONS] --service <NAME> <PROBLEM>... [PLAN]", after_help = EXAMPLES)]
pub(super) struct Why {
    /// A problem file or Service Fabric's files, and perhaps a plan; without one, the problem is solved first
    #[arg(value_name = "PROBLEM", required = true)]
    files: Vec<PathBuf>,
    /// The service
    #[arg(long, value_name = "NAME")]
    service: String,
    /// Its partition [default: the first]
    #[arg(long, value_name = "ID")]
    partition: Option<String>,
    /// One node, whose price is found by solving [default: a line on each]
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// Print JSON instead of the summary
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    solver: SolverFlags,
}

impl Why {
    pub(super) fn run(self, started: Instant) -> Result<Answer> {
        let mut options = self.solver.options()?;
        let (problem, plan) = input::load_problem_and_plan(&self.files, Fit::Exact)?;
        let (own, given) = (&problem.description.settings, self.solver.settings.given()?);
        ensure!(
            plan.is_none() || replace_settings(own, &given) == *own,
            "the plan was made under other settings than these flags give; leave out the plan or the flags"
        );
        let problem = self.solver.settings.apply(problem)?;
        options.fit_to(&problem);
        let query = Query::new(&problem, &self.service, self.partition.as_deref(), self.node.as_deref())?;
        let within = |shares: u32| Options {
            time_limit: options.time_limit.saturating_sub(started.elapsed()) / shares,
            ..options.clone()
        };
        let plan = match plan {
            Some(plan) => plan,
            None => {
                quorate::check_objectives(&problem, &options)?;
                let options = within(1 + u32::from(self.node.is_some()));
                announce_causes(None, |on_cause| {
                    quorate::solve_with(
                        &problem,
                        &options,
                        Fallback { on_cause: Some(on_cause), ..Fallback::default() },
                    )
                })?
            }
        };
        let why = quorate::why(&problem, &plan, query, &within(1))?;
        output::print(if self.json { why.to_json() } else { why.summarize() })?;
        let is_open = why.status == PlanStatus::Unknown
            || why.otherwise.is_some_and(|otherwise| otherwise.status == Status::Unknown);
        let is_open = is_open || why.nodes.iter().any(|node| node.standing == NodeStanding::Unknown);
        Ok(if is_open { Answer::OutOfTime } else { Answer::Yes }.unless_outage(&problem))
    }
}
