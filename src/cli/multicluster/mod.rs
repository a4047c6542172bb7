//! `quorate multicluster`.

mod inject;
mod plan;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use quorate::Problem;
use quorate::models::Name;
use quorate::operate::multicluster::{self, Channel, Network};

use super::{Answer, input, output};

const EXAMPLES: &str = "\
Examples:
  quorate multicluster status regions.json --channel channel.json
  quorate multicluster plan regions.json --to west,east,south
  quorate multicluster inject west,east,north,south regions.json --channel channel.json

These commands read and write files. They do not talk to silos.";

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// See, change and plan which clusters are joined, under Orleans' multi-cluster rules
    #[command(subcommand, after_help = EXAMPLES)]
    Multicluster(Verb),
}

#[derive(clap::Subcommand)]
pub(super) enum Verb {
    Status(Status),
    Inject(inject::Inject),
    Plan(plan::Plan),
}

impl Command {
    pub(super) fn run(self) -> Result<Answer> {
        match self {
            Self::Multicluster(Verb::Status(command)) => command.run(),
            Self::Multicluster(Verb::Inject(command)) => command.run(),
            Self::Multicluster(Verb::Plan(command)) => command.run(),
        }
    }
}

/// What is known of the multi-cluster.
#[derive(clap::Args)]
struct Inputs {
    /// A problem file, whose nodes are the silos
    #[arg(value_name = "PROBLEM")]
    problem: Option<PathBuf>,
    /// The gossip channel's record
    #[arg(long, value_name = "FILE")]
    channel: Option<PathBuf>,
    /// What each silo has seen [default: the problem's configuration]
    #[arg(long, value_name = "FILE")]
    silos: Option<PathBuf>,
}

impl Inputs {
    fn paths(&self) -> Vec<&PathBuf> {
        [&self.problem, &self.channel, &self.silos].into_iter().flatten().collect()
    }

    fn read(&self) -> Result<(Option<Problem>, Option<Channel>, Network)> {
        let channel = self.channel.as_deref().map(Channel::read).transpose()?;
        if let Some(path) = self.channel.as_ref().filter(|path| !path.exists()) {
            output::warn(format_args!(
                "{}: there is no such file yet, so the channel is taken to be empty",
                path.display()
            ));
        }
        let problem = self.problem.as_ref().map(|path| input::load_problem(&[path])).transpose()?;
        let sightings = self.silos.as_deref().map(input::read).transpose()?;
        let description = problem.as_ref().map(|problem| &*problem.description);
        let network = multicluster::read_network(description, channel.as_ref(), sightings.as_ref())?;
        Ok((problem, channel, network))
    }
}

fn split_ids(list: &str) -> Vec<Name> {
    list.split(',').map(quorate::models::trim_name).map(Name::from).collect()
}

/// Show the configuration in force, each cluster's state and the silos that lag
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  quorate multicluster status regions.json --channel channel.json --silos silos.json\n\n\
    The exit status is 1 while a silo lags or two configurations share the newest timestamp."
)]
pub(super) struct Status {
    #[command(flatten)]
    inputs: Inputs,
    /// Print JSON instead of the summary
    #[arg(long)]
    json: bool,
}

impl Status {
    fn run(self) -> Result<Answer> {
        ensure!(!self.inputs.paths().is_empty(), "name a problem, a --channel or a file of --silos");
        let (.., network) = self.inputs.read()?;
        let describe = if self.json { multicluster::status_to_json } else { multicluster::summarize_status };
        output::print(describe(&network))?;
        let has_converged = network.lagging().next().is_none() && network.rivals().is_empty();
        Ok(if has_converged { Answer::Yes } else { Answer::No })
    }
}
