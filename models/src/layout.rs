//! Where every replica is.

use smallvec::SmallVec;

use crate::{NodeId, Partition, Problem};

/// One replica in a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Replica {
    /// Its node.
    pub node: NodeId,
    /// Its index among its partition's running replicas, or `None` if it is new.
    pub origin: Option<u32>,
    /// Whether it is the primary.
    pub primary: bool,
}

/// The replicas of one partition, in any order.
pub type Placement = SmallVec<[Replica; 5]>;

/// A placement for each partition of a problem, legal or not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// The placements, by partition.
    pub placements: Vec<Placement>,
}

impl Layout {
    /// The running replicas where they are now.
    pub fn today(problem: &Problem) -> Self {
        Self { placements: problem.partitions.iter().map(Partition::today).collect() }
    }
}

impl Partition {
    /// The running replicas where they are now.
    pub fn today(&self) -> Placement {
        let in_place = |(index, running): (u32, &crate::Running)| Replica {
            node: running.node,
            origin: Some(index),
            primary: self.primary == Some(index),
        };
        (0..).zip(&self.running).map(in_place).collect()
    }
}
