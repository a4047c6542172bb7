//! From a plan to a change that an operator can run and see.
//!
//! ```
//! use quorate::operate::{self, ScheduleFormat, ScheduleOptions, WhatIf};
//!
//! let problem = quorate::load(["datasets/multi-cluster/three-regions.json"])?.problem;
//! let problem = WhatIf::new(&problem.description, &[], &["west-0".into()], &[])?.apply(problem)?;
//! let plan = quorate::solve(&problem, &quorate::Options::default())?;
//! let waves = operate::schedule(&problem, plan.layout.as_ref().unwrap(), &ScheduleOptions::default())?;
//! let script = operate::render_schedule(&problem, &waves, ScheduleFormat::Sfctl)?;
//! assert!(script.contains("west-0"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod multicluster;
mod near;
mod refusal;
mod report;
mod resilience;
mod schedule;

pub use near::{plan_as_scheduled, schedule_plan};
pub(crate) use near::{preview, time_to_preview};
pub use quorate_formats::operate::WhatIf;
pub use quorate_models::Seeds;
pub use quorate_operate::{
    Action, Blocked, Harm, Lack, Loss, Refusal, Removal, ReplayError, Resilience, ResilienceOptions, Room, Scenario,
    Schedule, ScheduleOptions, Step, replay, resilience, schedule,
};
pub use refusal::explain_refusal;
pub use report::render_report;
pub use resilience::{resilience_to_json, summarize_resilience};
pub use schedule::{ScheduleFormat, render_schedule, summarize_schedule};
