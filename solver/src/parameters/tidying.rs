//! Taking back the moves that a finished layout can do without.

use std::time::Duration;

/// With more nodes than this, a window on the loads stands in for the spread, which would read all nodes of a type.
pub(crate) const LARGE_CLUSTER: usize = 200;
/// At most this many of one partition's moves may trade destinations, as each pair of them is tried.
pub(crate) const MOST_UNTANGLED: usize = 8;
/// With more partitions than this, tidying would keep an interrupted run waiting.
pub(crate) const SLOW_TO_TIDY: usize = 100_000;
/// How long tidying may go on once the run is told to stop, or its whole time limit has passed.
pub(crate) const OVERTIME: Duration = Duration::from_millis(250);
/// The clock is read once in this many partitions.
pub(crate) const CLOCK_INTERVAL: u64 = 64;
