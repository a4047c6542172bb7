//! Rounding and repair of the patterns of branch and price. Work is in units of about ten nanoseconds.

use std::ops::Range;

/// A repair gets this much work, and `EFFORT_PER_CHANGE` for each change in the patterns.
pub(crate) const BASE_EFFORT: u64 = 5_000;
pub(crate) const EFFORT_PER_CHANGE: u64 = 500;
/// Removing the overloads gets this many times what annealing the result gets.
pub(crate) const REPAIR_FACTOR: u64 = 5;
/// The patience of a repair is drawn from this range. Each unit doubles its effort and halves its first weights.
pub(crate) const PATIENCE: Range<u32> = 2..7;
/// A repair is promising if its distance from the bound is within this factor of the incumbent's.
pub(crate) const PROMISING_GAP: f64 = 1.2;
/// Today's overloads start at a weight of this share of a cheap move for each typical load.
pub(crate) const GUARD_WEIGHT: f64 = 0.4;
/// Up to this many nodes, annealing all of them is often the better repair.
pub(crate) const SMALL_CLUSTER: usize = 128;
/// It is tried in this share of the repairs, with `STEPS_PER_NODE` steps for each node.
pub(crate) const ANNEALED_SHARE: f64 = 0.6;
pub(crate) const STEPS_PER_NODE: usize = 200;
