//! `quorate generate`.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use quorate::Family;
use quorate::formats::problem_file;

use super::output::Output;
use super::{Answer, abandon};

/// Make a synthetic problem; the same arguments give the same file
#[derive(clap::Args)]
#[command(after_help = "Example:\n  quorate generate spike --nodes 60 --partitions 600 --seed 7 -o spike.json")]
pub(super) struct Generate {
    /// What has happened to the cluster
    #[arg(default_value = "routine", value_parser = families())]
    family: Family,
    /// How many nodes
    #[arg(long, value_name = "N", default_value_t = 20)]
    nodes: usize,
    /// How many partitions, of 2 to 5 replicas each [default: 6 for each node]
    #[arg(long, value_name = "N")]
    partitions: Option<usize>,
    /// Another seed gives another problem of the same kind
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Write the problem here [default: standard output]
    #[arg(short, long, value_name = "PROBLEM")]
    output: Option<PathBuf>,
}

fn families() -> impl TypedValueParser<Value = Family> {
    let names = Family::ALL.map(|family| PossibleValue::new(family.name()).help(family.about()));
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Family>())
}

impl Generate {
    pub(super) fn run(self) -> Result<Answer> {
        let output = Output::without_inputs(self.output.as_deref())?;
        let partitions = self.partitions.unwrap_or(self.nodes.saturating_mul(6));
        let description = quorate::generate(self.family, self.nodes, partitions, self.seed)?;
        output.write(|out| problem_file::write(out, &description))?;
        abandon(description);
        Ok(Answer::Yes)
    }
}
