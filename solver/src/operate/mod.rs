//! From a layout to a change that an operator can run: the order of its steps, and what failures it survives.

mod resilience;
mod schedule;
mod settle;
#[cfg(test)]
pub(crate) mod testing;

pub(crate) use resilience::lack::prove_lack;
pub use resilience::{Lack, Loss, Resilience, ResilienceOptions, Room, Scenario, Seeds, resilience};
pub use schedule::{Action, Blocked, Refusal, ReplayError, Schedule, ScheduleOptions, Step, replay, schedule};
pub use settle::settle;
