//! Which clusters are joined, under the rules of Orleans' multi-cluster networks, and how to change that.

mod configuration;
mod gossip;
mod network;
mod runbook;
#[cfg(test)]
mod tests;

pub use configuration::{Configuration, InvalidId, check_ids};
pub use gossip::{GossipOptions, Wait};
pub use network::{Cluster, InjectError, Network, Silo};
pub use runbook::{ChangeError, ChangeOptions, Runbook, Task, plan_change};
