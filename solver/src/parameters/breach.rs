//! The steps by which `breach` is minimised.

use std::time::Duration;

/// A run that has not yet reached what it is for gets the time that is left, divided by this.
pub(crate) const DOUBTFUL_PARTS: u32 = 3;
/// A step that only looks for a better layout or bound gets the time limit, divided by this.
pub(crate) const STEP_PARTS: u32 = 6;
/// One attempt to mend some violations gets the time of a step, divided by this.
pub(crate) const ATTEMPT_PARTS: u32 = 16;
/// Either gets this much more for each replica.
pub(crate) const TIME_PER_REPLICA: Duration = Duration::from_micros(20);
/// HiGHS gets the whole model if that has at most this many variables.
pub(crate) const HIGHS_VARIABLES: usize = 20_000;
/// With at most this many it comes before the other runs, which take longer to fail than it takes to decide.
pub(crate) const HIGHS_FIRST_VARIABLES: usize = 1_000;
/// A partition that may have more different counts than this is given no bound of its own.
pub(crate) const MOST_COUNTS: u32 = 16;
/// In each domain, room is counted on the nodes of this many pools, and on those of all.
pub(crate) const MOST_POOLS: usize = 16;
/// The passes over the broken partitions, each of which may use the room that the last one freed.
pub(crate) const MENDING_PASSES: usize = 4;
