//! When a run that stands still is ended, and what finishing one takes.

use std::time::Duration;

/// A watcher looks at a run this often.
pub const POLL: Duration = Duration::from_millis(5);
/// A run for a price may stand still for one part in this many of its time limit, and at least `LEAST_PATIENCE`.
pub(crate) const PRICE_PARTS: u32 = 60;
pub(crate) const LEAST_PATIENCE: Duration = Duration::from_millis(250);
/// A run whose layout will be carried out may for one part in this many, and only once its gap is below `LAYOUT_GAP`.
pub(crate) const LAYOUT_PARTS: u32 = 10;
pub(crate) const LAYOUT_GAP: f64 = 1e-4;
/// A run whose time limit nobody chose may stand still for `UNTIMED_PATIENCE` once its gap is below `UNTIMED_GAP`.
pub const UNTIMED_GAP: f64 = 0.01;
pub(crate) const UNTIMED_PATIENCE: Duration = Duration::from_secs(1);
/// Such a run gets the shortest time up to so many nodes, and the longest from so many.
pub(crate) const SMALL_CLUSTER: usize = 60;
pub(crate) const LARGE_CLUSTER: usize = 300;
pub(crate) const SHORTEST_DEFAULT: Duration = Duration::from_secs(9);
pub(crate) const LONGEST_DEFAULT: Duration = Duration::from_secs(60);
/// While replicas are unplaced, each waits this many times as long.
pub(crate) const UNPLACED_FACTOR: u32 = 10;
/// Tidying and checking the last layout take about this long for each partition and each move.
pub(crate) const FINISHING_TIME: Duration = Duration::from_micros(4);
