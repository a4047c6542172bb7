//! A node's *pattern*: what becomes of its running replicas and which others arrive, as changes from today's layout.
//!
//! Branch and price generates patterns, and rounding turns one for each node into a layout.

use quorate_models::{DomainId, LoadId, MetricId, NodeId, PartitionId};
use quorate_proof::Row;

/// What becomes of a running replica, or which class of replica arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ReplicaDecision {
    Stay { primary: bool },
    Leave { primary: bool },
    Drop,
    Arrive(ArrivalClass),
}

impl ReplicaDecision {
    /// Whether a running replica ends as the primary.
    pub(crate) fn leads(self) -> bool {
        matches!(self, Self::Stay { primary: true } | Self::Leave { primary: true })
    }
}

/// Replicas of one partition that are interchangeable once they have left their nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ArrivalClass {
    pub(crate) load: LoadId,
    pub(crate) primary: bool,
    /// The cluster that they come from, if leaving a cluster costs extra.
    pub(crate) cluster: Option<DomainId>,
}

/// One way in which a pattern differs from today's layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Change {
    pub(crate) partition: PartitionId,
    pub(crate) node: NodeId,
    /// The index of the running replica, or `None` for an arrival.
    pub(crate) origin: Option<u32>,
    pub(crate) decision: ReplicaDecision,
    /// The zone that a leaving replica goes to, when the relaxation prices zones but gives it no node.
    pub(crate) zone: Option<u8>,
}

/// What a row that links the nodes' patterns limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RowKind {
    /// A count of replicas, under the name that certificates have for it.
    Count(PartitionId, Row),
    /// The load in a zone.
    Zone(u8, MetricId),
}
