//! What branch and price suggests to the search.

use quorate_models::{PartitionId, Values};

use super::pattern::Change;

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
