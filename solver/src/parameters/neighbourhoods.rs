//! Exact re-optimisation of a few nodes. Work is in the [units of the local search](super::work).

/// A neighbourhood with more variables than this is not tried, as one step of HiGHS could overrun the time limit.
pub(crate) const MOST_VARIABLES: usize = 5_000;
/// Bounds are propagated through the rows at most this many times before a solver gets them.
pub(crate) const PRESOLVE_PASSES: usize = 6;
/// At least one in this many nodes of a neighbourhood is random, to bring in room that the costly ones lack.
pub(crate) const RANDOM_NODE_DIVISOR: usize = 3;
/// Related causes of cost bring in at most one over this of the partitions. The rest are there to make room.
pub(crate) const RELATED_PARTITION_DIVISOR: usize = 2;

/// Choosing a neighbourhood or checking a layout counts as this much work for each partition.
pub(crate) const WORK_PER_PARTITION: u64 = 30;
/// Writing and presolving the model counts as this much work for each variable and term.
pub(crate) const WORK_PER_TERM: u64 = 15;
/// Starting HiGHS counts as this much work.
pub(crate) const WORK_PER_HIGHS_RUN: u64 = 100_000;
/// HiGHS's presolve and cuts count as this much work for each term that it gets.
pub(crate) const WORK_PER_HIGHS_TERM: u64 = 1_000;
/// One simplex iteration counts as this much work, with its share of the cuts and heuristics.
pub(crate) const WORK_PER_ITERATION: u64 = 10_000;
/// Writing a clause and giving it to varisat counts as this much work.
pub(crate) const WORK_PER_CLAUSE: u64 = 30;
/// Each byte of varisat's proof counts as this much work.
pub(crate) const WORK_PER_PROOF_BYTE: u64 = 3;
