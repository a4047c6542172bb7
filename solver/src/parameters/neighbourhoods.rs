//! Exact re-optimisation of a few nodes. Work is in the [units of the local search](super::work).

use std::ops::RangeInclusive;

/// Local search first gets this much work, and `HEAD_START_EFFORTS` times its base effort, as it gains far sooner.
pub(crate) const HEAD_START: u64 = 10_000_000;
pub(crate) const HEAD_START_EFFORTS: u64 = 4;
/// About the most work on one neighbourhood.
pub(crate) const EFFORT: u64 = 3_000_000;
/// The number of nodes in a neighbourhood is drawn from this range.
pub(crate) const NODES: RangeInclusive<usize> = 3..=7;
/// The first neighbourhood frees this many partitions. Each later one frees `GROWTH` times as many or as few, within `PARTITIONS`.
pub(crate) const FIRST_PARTITIONS: f64 = 16.0;
pub(crate) const GROWTH: f64 = 1.25;
pub(crate) const PARTITIONS: RangeInclusive<f64> = 4.0..=200.0;

/// A neighbourhood with more variables than this is not tried, as one step of HiGHS could overrun the time limit.
pub(crate) const MOST_VARIABLES: usize = 5_000;
/// Bounds are propagated through the rows at most this many times before a solver gets them.
pub(crate) const PRESOLVE_PASSES: usize = 6;
/// At least one in this many nodes of a neighbourhood is random, to bring in room that the costly ones lack.
pub(crate) const RANDOM_NODE_DIVISOR: usize = 3;
/// Related causes of cost bring in at most one over this of the partitions. The rest are there to make room.
pub(crate) const RELATED_PARTITION_DIVISOR: usize = 2;
/// The chance that a node is chosen to be emptied falls with the number of its replicas to this power.
pub(crate) const EMPTYING_PREFERENCE: i32 = 2;

/// Choosing a neighbourhood and checking its layout count as this much work for each partition.
pub(crate) const WORK_PER_PARTITION: u64 = 30;
/// Writing and presolving the model counts as this much work for each variable and term.
pub(crate) const WORK_PER_TERM: u64 = 15;
/// Starting HiGHS counts as this much work.
pub(crate) const WORK_PER_HIGHS_RUN: u64 = 100_000;
/// HiGHS's presolve and cuts count as this much work for each term that it gets.
pub(crate) const WORK_PER_HIGHS_TERM: u64 = 1_000;
/// One simplex iteration counts as this much work, with its share of the cuts and heuristics.
pub(crate) const WORK_PER_ITERATION: u64 = 10_000;
