//! What moves and swaps cost, which rule `budget` limits.

use crate::{Cost, NodeId, PartitionId, Problem, Replica};

impl Problem {
    /// The cost of taking the replica `origin` of `partition` from one node to another; nothing if they are the same.
    #[inline]
    pub fn move_cost(&self, partition: PartitionId, origin: Option<u32>, from: NodeId, to: NodeId) -> Cost {
        if from == to {
            return Cost(0);
        }
        let crosses = self.nodes[from].cluster != self.nodes[to].cluster;
        Cost(self.partitions[partition].price(origin).cost.0 + if crosses { self.cluster_move_cost.0 } else { 0 })
    }

    /// What `replica` adds to `move-cost`: its move, and the swap if it takes over as primary.
    #[inline]
    pub fn replica_cost(&self, partition: PartitionId, replica: Replica) -> Cost {
        let own = &self.partitions[partition];
        let moving =
            own.home_of(replica).map_or(0, |home| self.move_cost(partition, replica.origin, home, replica.node).0);
        Cost(moving + if own.swaps(replica) { self.swap_cost.0 } else { 0 })
    }
}
