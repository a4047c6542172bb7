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

pub use quorate_formats::WhatIf;
pub use quorate_models::{Price, Seeds};
pub use quorate_operate::{
    Action, Binding, Blocked, Emptied, Growth, Harm, Lack, Loss, Point, Refusal, Removal, ReplayError, Resilience,
    ResilienceOptions, Resized, Room, Scenario, Schedule, ScheduleFormat, ScheduleOptions, SizeError, SizeOptions,
    Sizing, Step, Survive, Tradeoff, TradeoffError, TypeCount, explain_refusal, multicluster, plan_as_scheduled,
    render_report, render_schedule, render_sizing_report, render_tradeoff_report, replay, resilience,
    resilience_to_json, schedule, schedule_plan, size, sizing_to_json, summarize_resilience, summarize_schedule,
    summarize_sizing, summarize_tradeoff, tradeoff, tradeoff_to_json,
};
