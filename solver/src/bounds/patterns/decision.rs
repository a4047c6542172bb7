//! A branching decision: a yes or no about one replica or one arrival.

use quorate_models::{NodeId, PartitionId};

use super::relaxation::{Change, Class, Relaxation, ReplicaDecision};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Test {
    Stays,
    Leads,
    Drops,
    Arrives(Class),
}

impl Test {
    pub(super) fn holds(self, fate: ReplicaDecision) -> bool {
        match self {
            Self::Stays => matches!(fate, ReplicaDecision::Stay { .. }),
            Self::Leads => fate.leads(),
            Self::Drops => fate == ReplicaDecision::Drop,
            Self::Arrives(class) => fate == ReplicaDecision::Arrive(class),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Question {
    pub(super) block: usize,
    pub(super) partition: PartitionId,
    pub(super) node: NodeId,
    pub(super) origin: Option<u32>,
    pub(super) test: Test,
}

impl Question {
    /// The answer in a pattern with these `changes`.
    pub(super) fn answer(&self, relaxation: &Relaxation, changes: &[Change]) -> bool {
        let fate = changes.iter().find(|change| self.concerns(change)).map(|change| change.fate);
        fate.or(self.origin.map(|origin| relaxation.today(self.partition, origin)))
            .is_some_and(|fate| self.test.holds(fate))
    }

    fn concerns(&self, change: &Change) -> bool {
        (change.partition, change.origin) == (self.partition, self.origin)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Decision {
    pub(super) question: Question,
    pub(super) answer: bool,
}

impl Decision {
    /// Whether a pattern of the question's block may make `change`.
    pub(super) fn admits(&self, change: &Change) -> bool {
        !self.question.concerns(change) || self.question.test.holds(change.fate) == self.answer
    }

    pub(super) fn demanded_arrival(&self) -> Option<Change> {
        let Question { partition, node, test: Test::Arrives(class), .. } = self.question else { return None };
        self.answer.then_some(Change {
            partition,
            node,
            origin: None,
            fate: ReplicaDecision::Arrive(class),
            zone: None,
        })
    }
}
