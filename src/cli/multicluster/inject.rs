//! `quorate multicluster inject`.

use anyhow::{Context, Result};
use jiff::Timestamp;
use quorate::Problem;
use quorate::formats::printable;
use quorate::operate::multicluster::{self, Configuration, Network, check_ids};

use super::{Inputs, split_ids};
use crate::cli::{Answer, output};

const EXAMPLE: &str = "\
Example:
  quorate multicluster inject west,east,south regions.json --channel channel.json --comment 'add south'

The exit status is 1 if the change is refused, or if another injection came first.";

/// Write a new configuration to the channel's record
#[derive(clap::Args)]
#[command(after_help = EXAMPLE, mut_arg("channel", |channel| channel.required(true)))]
pub(crate) struct Inject {
    /// The ids of all clusters that are to be joined, with commas between them
    #[arg(value_name = "A,B,C")]
    clusters: String,
    #[command(flatten)]
    inputs: Inputs,
    /// A remark to store with the configuration
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    comment: String,
    /// The configuration's timestamp [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    timestamp: Option<Timestamp>,
    /// Inject although a silo lags
    #[arg(long)]
    ignore_lagging: bool,
    /// The record's PartitionKey [default: what it has, or `default`]
    #[arg(long, value_name = "ID")]
    service_id: Option<String>,
}

fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    multicluster::parse_time(text).map_err(|_| "expected a time such as 2026-03-01T09:30:00Z")
}

impl Inject {
    pub(super) fn run(self) -> Result<Answer> {
        // The gossip table keeps no finer time than a tenth of a microsecond.
        let now = Timestamp::from_microsecond(Timestamp::now().as_microsecond())?;
        let (clusters, timestamp) = (split_ids(&self.clusters), self.timestamp.unwrap_or(now));
        check_ids(&clusters)?;
        let next = Configuration { clusters, timestamp, comment: self.comment };
        let (problem, channel, network) = self.inputs.read()?;
        if let Err(error) = network.admit(&next, self.ignore_lagging) {
            output::note(format_args!("refused: {}", multicluster::explain_injection(&error)));
            return Ok(Answer::No);
        }
        if !channel.context("--channel is required")?.replace(&next, self.service_id.as_deref())? {
            output::note("refused: another injection came first; see `quorate multicluster status`");
            return Ok(Answer::No);
        }
        warn_of_risks(problem.as_ref(), &network, &next, now);
        output::print(format_args!("Injected {} as of {timestamp}\n", printable(&self.clusters)))?;
        Ok(Answer::Yes)
    }
}

/// What Orleans leaves to the operator.
fn warn_of_risks(problem: Option<&Problem>, network: &Network, next: &Configuration, now: Timestamp) {
    if next.timestamp > now {
        output::warn("the timestamp is in the future, and blocks every other injection until then");
    }
    if network.silos.is_empty() {
        return output::warn("no silo is known, so none was checked for lag; name a problem or --silos");
    }
    let is_idle = |id: &&_| !network.joined().contains(id) && network.silos.iter().all(|silo| silo.cluster != **id);
    next.clusters.iter().filter(is_idle).for_each(|id| output::warn(format_args!("{id} is added, but has no silo")));
    let Some(problem) = problem else { return };
    let replicas = problem.partitions.iter().flat_map(|partition| &partition.running);
    let hosts = replicas.filter_map(|replica| problem.description.nodes[replica.node].cluster.as_ref());
    let stranded = hosts.filter(|id| network.joined().contains(id) && !next.clusters.contains(id)).count();
    if stranded > 0 {
        output::warn(format_args!("the problem still has replicas on the removed clusters: {stranded}"));
    }
}
