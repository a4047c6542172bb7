//! What the bounds suggest to the search.

use quorate_models::{Layout, PartitionId, Values};

use super::pattern::Change;

/// A placement for each partition, rounded from the prices on loads. Together they may pass limits.
pub(crate) struct RoundedLayout {
    pub(crate) layout: Layout,
    /// The `imbalance` that one unit of the cost of moves is worth at those prices.
    pub(crate) price: f64,
}

/// One pattern for each node. They need not agree with each other.
pub(crate) struct Suggestion {
    /// The ceilings that the patterns were made for.
    pub(crate) ceilings: Values,
    /// The changes of all patterns, sorted by partition.
    pub(crate) changes: Vec<Change>,
}

impl Suggestion {
    pub(crate) fn new(ceilings: Values, mut changes: Vec<Change>) -> Self {
        changes.sort_by_key(|change| change.partition);
        Self { ceilings, changes }
    }

    pub(crate) fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        self.changes.iter().map(|change| change.partition)
    }

    pub(crate) fn of(&self, partition: PartitionId) -> &[Change] {
        let from = &self.changes[self.changes.partition_point(|change| change.partition < partition)..];
        &from[..from.partition_point(|change| change.partition == partition)]
    }
}
