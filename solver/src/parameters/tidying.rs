//! Taking back the moves that a finished layout can do without, and making headroom with the rest.

use std::time::Duration;

/// At most this many of one partition's moves may trade destinations, as each pair of them is tried.
pub(crate) const MOST_UNTANGLED: usize = 8;
/// With more partitions than this, tidying would keep an interrupted run waiting.
pub(crate) const SLOW_TO_TIDY: usize = 100_000;
/// How long tidying may go on once the run is told to stop, or its whole time limit has passed.
pub(crate) const OVERTIME: Duration = Duration::from_millis(250);
/// The clock is read once in this many partitions.
pub(crate) const CLOCK_INTERVAL: u64 = 64;

/// Nodes count as equally full within one part in this many of their capacity.
pub(crate) const LEVELS: f32 = 50.0;
/// From this level on, a new primary's headroom comes before an even count of primaries.
pub(crate) const NEARLY_FULL_LEVEL: u32 = 42;
/// Within a level, an arrival goes only to a node that is less than this share as crowded.
pub(crate) const CLEAR_GAIN: f32 = 0.98;
/// One pass scores about this many nodes for all arrivals together, but `LEAST_BREADTH` for each.
pub(crate) const SCORES_PER_PASS: usize = 1_000_000;
pub(crate) const LEAST_BREADTH: usize = 4;
/// Choosing a primary counts as this many scores.
pub(crate) const SCORES_PER_ELECTION: usize = 40;
/// All passes together score about this many, and there are at most `MOST_PASSES`.
pub(crate) const SCORES: usize = 3_000_000;
pub(crate) const MOST_PASSES: usize = 24;
/// Of the nodes that suit an arrival better, the best few are tried, as an objective or a rule may refuse some.
pub(crate) const TRIED_NODES: usize = 4;
