//! Guesses at how long the work after a solve takes, which is kept out of its time limit.
//!
//! They are on the safe side for one core of a server. Too low a guess overruns the limit, and too high a one
//! shortens the search; neither makes an answer wrong.

use std::time::Duration;

use quorate_models::Problem;

/// Naming, digesting and writing a plan takes at most this many nanoseconds for each replica.
const NANOSECONDS_PER_REPLICA: u64 = 1200;
/// Any last step, however small the problem, is given this long.
const LEAST_TIME: Duration = Duration::from_millis(10);
/// The look ahead to the schedule takes at most the time limit divided by this.
const PREVIEW_DIVISOR: u32 = 20;
/// The search for a report's waves takes the time limit divided by this, up to [`MOST_FOR_WAVES`].
const WAVES_DIVISOR: u32 = 10;
/// The waves also get their time after Ctrl-C, so it is short.
const MOST_FOR_WAVES: Duration = Duration::from_secs(1);
/// Ordering the waves, where nothing needs a search, takes as long as writing this many plans.
const PLANS_PER_SCHEDULE: u32 = 3;

/// The time that writing a plan of `problem`, or its report, takes.
pub fn time_to_write(problem: &Problem) -> Duration {
    Duration::from_nanos(NANOSECONDS_PER_REPLICA * problem.most_replicas())
}

/// The time for a last pass over a plan of `problem`, such as writing it with its summary.
pub fn time_to_finish(problem: &Problem) -> Duration {
    LEAST_TIME + time_to_write(problem)
}

/// The time that a solve keeps, out of its `limit`, to see whether its changes have a safe order.
pub fn time_to_preview(problem: &Problem, limit: Duration) -> Duration {
    time_to_finish(problem).min(limit / PREVIEW_DIVISOR)
}

/// The time that a solve with `limit` gives to the waves in its report.
pub fn time_for_waves(problem: &Problem, limit: Duration) -> Duration {
    (limit / WAVES_DIVISOR).min(MOST_FOR_WAVES) + PLANS_PER_SCHEDULE * time_to_write(problem)
}
