//! From a layout to a change that an operator can run: the order of its steps, and what failures it survives.

mod crew;
pub mod multicluster;
mod report;
mod resilience;
mod schedule;
mod size;
#[cfg(test)]
pub(crate) mod testing;
mod tradeoff;

pub use report::{render_report, render_sizing_report, render_tradeoff_report};
pub(crate) use resilience::lack::prove_lack;
pub use resilience::output::{resilience_to_json, summarize_resilience};
pub use resilience::{Emptied, Harm, Lack, Loss, Removal, Resilience, ResilienceOptions, Room, Scenario, resilience};
pub use schedule::output::{ScheduleFormat, explain_refusal, render_schedule, summarize_schedule};
pub use schedule::planned::{plan_as_scheduled, preview, schedule_plan};
pub use schedule::{
    Action, Blocked, Refusal, ReplayError, Schedule, ScheduleOptions, Step, Terms, replay, schedule, schedule_near,
};
pub use size::output::{sizing_to_json, summarize_sizing};
pub use size::remedy::add_fewest_nodes;
pub use size::{Binding, Growth, Resized, SizeError, SizeOptions, Sizing, Survive, TypeCount, size};
pub use tradeoff::output::{summarize_tradeoff, tradeoff_to_json};
pub use tradeoff::{Point, Tradeoff, TradeoffError, tradeoff};
