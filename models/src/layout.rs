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

    /// Why this is no layout of `problem` at all, legal or not; `None` if it is one.
    pub fn misfit(&self, problem: &Problem) -> Option<String> {
        let (placements, partitions, nodes) = (self.placements.len(), problem.partitions.len(), problem.nodes.len());
        if placements != partitions {
            return Some(format!("it places {placements} partitions, and the problem has {partitions}"));
        }
        problem.partition_ids().zip(&self.placements).find_map(|(id, placement)| {
            let running = problem.partitions[id].running.len();
            let stray = placement.iter().find_map(|replica| match (replica.node.index(), replica.origin) {
                (node, _) if node >= nodes => Some(format!("is on node number {node}, and there are {nodes} nodes")),
                (_, Some(origin)) if origin as usize >= running => {
                    Some(format!("comes from running replica number {origin}, and {running} are running"))
                }
                _ => None,
            })?;
            Some(format!("a replica of {} {stray}", problem.partition_name(id)))
        })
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
