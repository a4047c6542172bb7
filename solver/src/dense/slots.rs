//! Each replica with its present node and role.

use quorate_models::{LoadId, NodeId, PartitionId, RoleLoads};

/// The node of a replica that is dropped or unplaced, and the home of a new one.
pub(crate) const NOWHERE: NodeId = NodeId(u32::MAX);
pub(crate) type SlotId = usize;

/// One replica: each running one of a partition, then each new one.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(crate) partition: PartitionId,
    pub(crate) node: NodeId,
    pub(crate) home: NodeId,
    pub(crate) primary: bool,
    pub(crate) loads: RoleLoads,
    /// What it costs away from home, within its cluster.
    pub(crate) move_cost: f64,
    /// Whether making it the primary is a swap.
    pub(crate) swaps: bool,
    pub(crate) movable: bool,
    pub(crate) stateful: bool,
    /// Whether affinity or a group ties it to other partitions.
    pub(crate) coupled: bool,
    /// Whether the journal has its place at the last commit.
    pub(crate) saved: bool,
    pub(crate) position: u32,
}

impl Slot {
    pub(crate) fn load(&self) -> LoadId {
        self.loads.of(self.primary)
    }

    /// Whether it is a running replica on another node.
    pub(crate) fn has_moved(&self) -> bool {
        self.home != NOWHERE && self.node != NOWHERE && self.node != self.home
    }

    /// Whether it is placed, and not as it is today.
    pub(crate) fn deviates(&self) -> bool {
        self.node != NOWHERE && (self.node != self.home || (self.primary && self.swaps))
    }
}
