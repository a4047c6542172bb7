//! From a layout to a change that an operator can run: the order of its steps, and what failures it survives.

pub mod multicluster;
mod resilience;
mod schedule;
#[cfg(test)]
pub(crate) mod testing;

pub(crate) use resilience::lack::prove_lack;
pub use resilience::{Harm, Lack, Loss, Removal, Resilience, ResilienceOptions, Room, Scenario, resilience};
pub use schedule::{
    Action, Blocked, Refusal, ReplayError, Schedule, ScheduleOptions, Step, Terms, replay, schedule, schedule_near,
};
