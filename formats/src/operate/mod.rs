//! What an operator reads and runs: what-if changes, schedules, scripts and the report.

mod report;
mod schedule_file;
mod script;
mod selector;
mod what_if;

pub use report::{Figure, ReportContent, Trace, render_report};
pub use schedule_file::{ScheduleFile, StepEntry};
pub use script::{Shell, render_script};
pub use selector::select_nodes;
pub use what_if::WhatIf;
