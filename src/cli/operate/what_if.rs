//! `--down`, `--drain` and `--add-nodes`.

use quorate::Problem;
use quorate::operate::WhatIf;

/// The flags that change the cluster before it is planned or tried.
#[derive(clap::Args)]
#[command(next_help_heading = "What if")]
pub(crate) struct WhatIfFlags {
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
    pub(crate) fn changes(&self, problem: &Problem) -> anyhow::Result<WhatIf> {
        Ok(WhatIf::new(&problem.description, &self.down, &self.drain, &self.add_nodes)?)
    }
}
