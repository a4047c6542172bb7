//! Counting, and the crowding of new replicas under a budget.

/// How widely counting looks.
#[derive(Clone, Copy, PartialEq)]
pub struct Breadth {
    /// Node sets are tried until about this many nodes and domains have been visited.
    pub(crate) visits: usize,
    /// At most this many of the busiest pools are sets of their own.
    pub(crate) pools: usize,
    /// A domain splits the pools only if its parent has at most this many children.
    pub(crate) siblings: usize,
    /// Whether domains also split the pools where replicas may stay unplaced, which takes a pass over those for each set.
    pub(crate) is_thorough: bool,
}

/// The breadth within a run, where counting comes before every search.
pub(crate) const QUICK: Breadth = Breadth { visits: 30_000_000, pools: 32, siblings: 16, is_thorough: false };
/// The breadth for a cause or a certificate.
pub const THOROUGH: Breadth = Breadth { visits: 100_000_000, pools: 64, siblings: 64, is_thorough: true };
/// Only the first this many domains of each tree, from the top, split the pools.
pub(crate) const MOST_DOMAINS: usize = 64;
/// Comparing two node sets costs about as much as visiting one in this many nodes.
pub(crate) const NODES_PER_VISIT: usize = 16;
/// A table holds at most this many loads, which bounds its memory where there are many metrics.
pub(crate) const MOST_LOADS: usize = 1 << 20;
/// This many tables are kept for later stages.
pub(crate) const KEPT_TABLES: usize = 3;
/// Of the sets that lack room, this many of the fullest are followed up.
pub(crate) const MOST_SHORTFALLS: usize = 64;
/// A bound is raised by at most this many searches for a new argument.
pub(crate) const MOST_ROUNDS: usize = 8;
/// The most terms in the linear program that weighs the requirements.
pub(crate) const MOST_TERMS: usize = 1 << 21;
/// The heaviest requirement gets this whole weight. Two loads of 64 bits times it still fit 128 bits.
pub(crate) const HEAVIEST_WEIGHT: f64 = (1u64 << 60) as f64;

/// Crowding works out at most this many prices of room, for the largest replicas first.
pub(crate) const CROWDING_EFFORT: usize = 1_000_000;
/// Crowding looks at no more than this many classes of one pool.
pub(crate) const MOST_CROWDED_CLASSES: usize = 200;
/// Crowding holds a class to its domain limits for at most this many numbers of replicas.
pub(crate) const MOST_CROWDED_COUNTS: usize = 8;
