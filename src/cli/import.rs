//! `quorate import`.

use std::path::PathBuf;

use anyhow::Result;
use quorate::formats::problem_file;

use super::output::Output;
use super::{Answer, abandon, input};

/// Turn Service Fabric's files, a .vbp file, or a ROADEF model and assignment into one problem file
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  quorate import ClusterManifest.xml ApplicationManifest.xml Cloud.xml -o problem.json"
)]
pub(super) struct Import {
    /// The files, in any order, told apart by their content: cluster, application and service manifests, a
    /// ClusterConfig.json, ARM templates, parameter files and saved replies. A folder stands for those in it
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Write the problem here [default: standard output]
    #[arg(short, long, value_name = "PROBLEM")]
    output: Option<PathBuf>,
}

impl Import {
    pub(super) fn run(self) -> Result<Answer> {
        let output = Output::new(self.output.as_deref(), &self.files)?;
        let problem = input::load_problem(&self.files)?;
        output.write(|out| problem_file::write(out, &problem.description))?;
        output.describe(&problem)?;
        abandon(problem);
        Ok(Answer::Yes)
    }
}
