//! How the search for evidence shares out the time limit.

use std::time::Duration;

/// This share of the time limit is kept from the run for its certificate.
pub(crate) const KEPT_SHARE: f64 = 0.3;
/// Writing the evidence may take this share of the time that is then left.
pub(crate) const WRITING_SHARE: f64 = 0.12;
/// One way of finding evidence may take this share of the time that is left, so that the others keep some.
pub(crate) const STEP_SHARE: f64 = 0.6;
/// A tree, or the prices of single partitions, may have this many numbers, which is about 50 MB of text.
pub(crate) const MOST_NUMBERS: usize = 8_000_000;
/// A tree that may never close gets this long, and `LONG_SHOT_RUNS` times as long as the run took.
pub(crate) const LONG_SHOT: Duration = Duration::from_millis(20);
pub(crate) const LONG_SHOT_RUNS: u32 = 3;

/// The knapsack kernel is taken to do this much work in a second, which is a cautious guess.
pub(crate) const WORK_PER_SECOND: f64 = 3e7;
/// The proof of one knapsack may take this much work.
pub(crate) const MOST_EFFORT: f64 = 4e6;
/// The root's knapsacks may take the time that is left over this, as a larger part of the tree is to follow.
pub(crate) const ROOT_HURRY: f64 = 3.0;
/// The next part of the tree is chosen to fill these shares of the time and of the numbers that are left.
pub(crate) const TIME_SAFETY: f64 = 0.7;
pub(crate) const SIZE_SAFETY: f64 = 0.8;
/// The knapsacks of a case may give away this share of what its bound has to spare.
pub(crate) const SPARE_SHARE: f64 = 0.9;
/// A case that cannot reach the goal anyway may give away this share of its bound.
pub(crate) const PRECISION: f64 = 2e-4;
