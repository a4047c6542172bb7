//! A multi-cluster's state and a runbook, as JSON or in words.

mod runbook;
mod status;

use quorate_models::Name;

pub use runbook::{explain_change_error, runbook_to_json, summarize_runbook};
pub use status::{explain_injection, status_to_json, summarize_status};

/// `ids` as they are typed.
fn listed(ids: &[Name]) -> String {
    ids.iter().map(Name::to_string).reduce(|all, id| format!("{all},{id}")).unwrap_or_else(|| "none".into())
}
