//! The replicas of a layout under search, and a view of them for code that only reads.

use std::ops::Range;

use quorate_models::{LoadId, NodeId, PartitionId, Problem, RoleLoads};

use crate::parameters::placement::WIDE;

/// The node of a replica that is dropped or unplaced, and the home of a new one.
pub(crate) const NOWHERE: NodeId = NodeId(u32::MAX);

/// The index of a [`Slot`]. A partition's slots are consecutive: its running replicas, then its new ones.
pub(crate) type SlotId = usize;

/// One replica that a layout may place, with its present node and role.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(crate) partition: PartitionId,
    pub(crate) node: NodeId,
    /// The node where it runs today.
    pub(crate) home: NodeId,
    pub(crate) primary: bool,
    pub(crate) loads: RoleLoads,
    /// The number of its [footprint](super::footprints), where there are any.
    pub(crate) footprint: u32,
    /// What it costs on another node of its home's cluster, in tenths.
    pub(crate) move_cost: f64,
    /// Whether making it the primary counts as a swap.
    pub(crate) swaps: bool,
    pub(crate) movable: bool,
    pub(crate) stateful: bool,
    /// Whether its partition is a member of a coupling.
    pub(crate) coupled: bool,
    /// Whether a shift keeps all its couplings as long as none of them objects to the new node.
    pub(crate) moves_alone: bool,
    /// Whether the journal holds the node and role that it had at the last commit.
    pub(crate) saved: bool,
    /// Its index among the residents of its node.
    pub(crate) position: u32,
}

impl Slot {
    /// Its load in its present role.
    pub(crate) fn load(&self) -> LoadId {
        self.loads.of(self.primary)
    }

    /// Whether it is a running replica on another node than its home.
    pub(crate) fn has_moved(&self) -> bool {
        self.home != NOWHERE && self.node != NOWHERE && self.node != self.home
    }

    /// Of its home and its present node, the one that is not `node`.
    pub(crate) fn far_end(&self, node: NodeId) -> NodeId {
        if self.node == node { self.home } else { self.node }
    }

    /// Whether it is placed, and is new, has moved or has been promoted.
    pub(crate) fn is_changed(&self) -> bool {
        self.node != NOWHERE && (self.node != self.home || (self.primary && self.swaps))
    }
}

/// Where each replica is, by partition and by node.
#[derive(Clone, Copy)]
pub(crate) struct SlotView<'a> {
    pub(crate) problem: &'a Problem,
    pub(crate) slots: &'a [Slot],
    /// The first slot of each partition, and then the number of slots.
    pub(crate) starts: &'a [u32],
    /// How many replicas of each partition are placed.
    pub(crate) counts: &'a [u32],
    /// The slots on each node.
    pub(crate) residents: &'a [Vec<u32>],
}

impl SlotView<'_> {
    #[inline]
    pub(crate) fn slots_of(self, partition: PartitionId) -> Range<SlotId> {
        self.starts[partition.index()] as usize..self.starts[partition.index() + 1] as usize
    }

    /// The slots of `partition` that are on a node.
    #[inline]
    pub(crate) fn placed(self, partition: PartitionId) -> impl Iterator<Item = SlotId> {
        self.slots_of(partition).filter(move |&id| self.slots[id].node != NOWHERE)
    }

    /// The node of each placed replica of `partition`.
    pub(crate) fn nodes_of(self, partition: PartitionId) -> impl Iterator<Item = NodeId> {
        self.placed(partition).map(move |id| self.slots[id].node)
    }

    /// The first slot of `partition` that is on `node`.
    #[inline]
    pub(crate) fn slot_on(self, partition: PartitionId, node: NodeId) -> Option<SlotId> {
        let (mut slots, residents) = (self.slots_of(partition), &self.residents[node.index()]);
        if slots.len() > WIDE.max(residents.len()) {
            return residents.iter().map(|&id| id as SlotId).filter(|id| slots.contains(id)).min();
        }
        slots.find(|&id| self.slots[id].node == node)
    }

    #[inline]
    pub(crate) fn primary_of(self, partition: PartitionId) -> Option<SlotId> {
        self.placed(partition).find(|&id| self.slots[id].primary)
    }
}
