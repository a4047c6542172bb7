//! Which clusters are joined, under the rules of Orleans' multi-cluster networks, and how to change that.
//!
//! Everything here reads and writes files. Nothing talks to a silo.

mod channel;
mod configuration;
mod gossip;
mod inputs;
mod network;
mod output;
mod record;
mod runbook;
#[cfg(test)]
mod tests;

pub use channel::Channel;
pub use configuration::{Configuration, IdFault, InvalidId, check_ids};
pub use gossip::{GossipOptions, Wait};
pub use inputs::read_network;
pub use network::{Cluster, InjectError, Network, Silo};
pub use output::{
    explain_change_error, explain_injection, runbook_to_json, status_to_json, summarize_runbook, summarize_status,
};
pub use quorate_formats::parse_time;
pub use record::{Record, Sighting, read_sightings};
pub use runbook::{ChangeError, ChangeOptions, Runbook, Task, plan_change};
