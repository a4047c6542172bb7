//! Commands.

use quorate_formats::operate::WhatIf;
use quorate_models::Problem;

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
#[command(next_help_heading = "What if")]
pub(super) struct WhatIfFlags {
    /// Suppose that a node, fault domain, upgrade domain, node type or cluster is down: its replicas are lost
    #[arg(long, value_name = "NAME")]
    down: Vec<String>,
    /// Suppose that a node, fault domain, upgrade domain, node type or cluster drains: its replicas must move
    #[arg(long, value_name = "NAME")]
    drain: Vec<String>,
    /// Suppose that nodes are added, spread over the domains: `3`, `Back=3` or `Back=3@fd:/dc2`
    #[arg(long, value_name = "[TYPE=]COUNT[@DOMAIN]")]
    add_nodes: Vec<String>,
}

impl WhatIfFlags {
    /// The changes, as a plan records them.
    pub(super) fn changes(&self, problem: &Problem) -> anyhow::Result<WhatIf> {
        Ok(WhatIf::new(&problem.description, &self.down, &self.drain, &self.add_nodes)?)
    }

    pub(super) fn apply(&self, problem: Problem) -> anyhow::Result<Problem> {
        Ok(self.changes(&problem)?.apply(problem)?)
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
