//! A schedule as a file, a script, or words.

mod file;
mod refusal;
mod script;
mod summary;

use quorate_formats::{Diagnostic, json};
use quorate_models::Problem;

use crate::Schedule;
pub(crate) use file::{ScheduleFile, StepEntry, to_file};
pub use refusal::explain_refusal;
pub(crate) use refusal::{name_troubled, way_out};
use script::{Shell, render_script};
pub use summary::summarize_schedule;
pub(crate) use summary::{count_actions, describe_waves, remark_on};

/// The forms in which a schedule is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScheduleFormat {
    /// The schedule file.
    Json,
    /// A script for the ServiceFabric PowerShell module.
    PowerShell,
    /// A Bash script for sfctl.
    Sfctl,
}

/// The text of the schedule file, or of a script.
pub fn render_schedule(problem: &Problem, schedule: &Schedule, format: ScheduleFormat) -> Result<String, Diagnostic> {
    let file = to_file(problem, schedule);
    match format {
        ScheduleFormat::Json => Ok(json::to_string(&file, 2)),
        ScheduleFormat::PowerShell => render_script(problem, &file, Shell::PowerShell),
        ScheduleFormat::Sfctl => render_script(problem, &file, Shell::Sfctl),
    }
}
