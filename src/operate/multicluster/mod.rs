//! Several clusters under Orleans' multi-cluster rules: their state, an injection, and a runbook for a change.
//!
//! Everything here reads and writes files. Nothing talks to a silo.

mod channel;
mod network;
mod runbook;
mod status;

use quorate_models::Name;

pub use channel::Channel;
pub use network::read_network;
pub use quorate_formats::multicluster::parse_time;
pub use quorate_operate::multicluster::*;
pub use runbook::{explain_change_error, runbook_to_json, summarize_runbook};
pub use status::{explain_injection, status_to_json, summarize_status};

/// `ids` as they are typed.
fn listed(ids: &[Name]) -> String {
    ids.iter().map(Name::to_string).reduce(|all, id| format!("{all},{id}")).unwrap_or_else(|| "none".into())
}
