//! Commands.

use super::Answer;

#[derive(clap::Subcommand)]
pub(super) enum Command {}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<Answer> {
        match self {}
    }
}

/// `solve`'s flags that change the cluster before it is planned.
#[derive(clap::Args)]
pub(super) struct WhatIfFlags {}

impl WhatIfFlags {
    pub(super) fn apply(&self, problem: quorate_models::Problem) -> anyhow::Result<quorate_models::Problem> {
        Ok(problem)
    }
}

/// `solve --report`.
#[derive(clap::Args)]
pub(super) struct ReportFlag {}

impl ReportFlag {
    pub(super) fn path(&self) -> Option<&std::path::Path> {
        None
    }

    /// `plan` is the library's plan; generic only until that type exists.
    pub(super) fn write<P>(&self, _problem: &quorate_models::Problem, _plan: &P) -> anyhow::Result<()> {
        Ok(())
    }
}
