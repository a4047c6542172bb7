//! The variables that the tree branches on. Each is a yes or no about one block's pattern, so fixing it only removes
//! options from that block's knapsack.

use quorate_models::{NodeId, PartitionId};

use super::relaxation::Relaxation;
use crate::dense::pattern::{ArrivalClass, Change, ReplicaDecision};

/// What a branching variable asks about a replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Test {
    Stays,
    Leads,
    Drops,
    Arrives(ArrivalClass),
}

impl Test {
    pub(super) fn holds(self, decision: ReplicaDecision) -> bool {
        match self {
            Self::Stays => matches!(decision, ReplicaDecision::Stay { .. }),
            Self::Leads => decision.leads(),
            Self::Drops => decision == ReplicaDecision::Drop,
            Self::Arrives(class) => decision == ReplicaDecision::Arrive(class),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct BranchingVariable {
    pub(super) block: usize,
    pub(super) partition: PartitionId,
    pub(super) node: NodeId,
    pub(super) origin: Option<u32>,
    pub(super) test: Test,
}

impl BranchingVariable {
    /// The variable's value in a pattern with these `changes`.
    pub(super) fn value(&self, relaxation: &Relaxation, changes: &[Change]) -> bool {
        let changed = changes.iter().find(|change| self.concerns(change)).map(|change| change.decision);
        let decision = changed.or(self.origin.map(|origin| relaxation.today(self.partition, origin)));
        decision.is_some_and(|decision| self.test.holds(decision))
    }

    fn concerns(&self, change: &Change) -> bool {
        (change.partition, change.origin) == (self.partition, self.origin)
    }
}

/// A branching variable with the value that it has throughout a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Fixing {
    pub(super) variable: BranchingVariable,
    pub(super) value: bool,
}

impl Fixing {
    /// Whether a pattern of the variable's block may make `change`.
    pub(super) fn admits(&self, change: &Change) -> bool {
        !self.variable.concerns(change) || self.variable.test.holds(change.decision) == self.value
    }

    /// The arrival that every pattern of the variable's block must have, if this fixing asks for one.
    pub(super) fn required_arrival(&self) -> Option<Change> {
        let BranchingVariable { partition, node, test: Test::Arrives(class), .. } = self.variable else { return None };
        let decision = ReplicaDecision::Arrive(class);
        self.value.then_some(Change { partition, node, origin: None, decision, zone: None })
    }
}
