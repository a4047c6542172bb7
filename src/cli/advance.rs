//! `quorate advance`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use quorate::Fit;
use quorate::formats::problem_file;

use super::output::{self, Output};
use super::{Answer, abandon, input};

const EXAMPLES: &str = "\
Example, which drains a node of a cluster that is known only from its manifests:
  quorate solve ClusterManifest.xml ApplicationManifest.xml -o first.json
  quorate advance ClusterManifest.xml ApplicationManifest.xml first.json -o cluster.json
  quorate solve cluster.json --drain node3";

/// Write the problem as it stands once a plan is carried out, to plan the next change from
#[derive(clap::Args)]
#[command(override_usage = "quorate advance [OPTIONS] <PROBLEM>... <PLAN>", after_help = EXAMPLES)]
pub(super) struct Advance {
    /// A problem file or Service Fabric's files, and a plan; `-` is standard input
    #[arg(value_name = "PROBLEM", required = true)]
    files: Vec<PathBuf>,
    /// Write the new problem here [default: standard output]
    #[arg(short, long, value_name = "PROBLEM")]
    output: Option<PathBuf>,
}

impl Advance {
    pub(super) fn run(self) -> Result<Answer> {
        let output = Output::new(self.output.as_deref(), &self.files)?;
        let (problem, plan) = input::load_problem_and_plan(&self.files, Fit::Exact)?;
        let plan = plan.context("`advance` needs a plan, as `quorate solve -o plan.json` writes one")?;
        let layout = plan.layout.as_ref().context("the plan has no layout")?;
        let is_legal = quorate::models::check(&problem, layout).violations.is_empty();
        let next = problem_file::validate(quorate::advance(&problem, layout))?;
        output.write(|out| problem_file::write(out, &next.description))?;
        if let Output::File(_) = output {
            output::print(quorate::summarize_problem(&next))?;
        }
        if !is_legal {
            output::warn("the plan's layout is not legal; `quorate check` says why");
        }
        let answer = if is_legal { Answer::Yes } else { Answer::No }.unless_outage(&next);
        abandon((problem, plan, next));
        Ok(answer)
    }
}
