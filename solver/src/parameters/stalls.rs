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
/// While replicas are unplaced, either waits this many times as long.
pub(crate) const UNPLACED_FACTOR: u32 = 10;
/// Tidying and checking the last layout take about this long for each partition and each move.
pub(crate) const FINISHING_TIME: Duration = Duration::from_micros(4);
