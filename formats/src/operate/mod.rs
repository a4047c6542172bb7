//! What an operator reads and runs: what-if changes, schedules, scripts and the report.

mod selector;
mod what_if;

pub use selector::select_nodes;
pub use what_if::WhatIf;
