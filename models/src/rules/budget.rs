//! Rule `budget`: what moves and swaps cost, and the most that they may.

use crate::violation::Facts;
use crate::{Cost, NodeId, PartitionId, Problem, Replica, Rule, Violation};

impl Problem {
    /// The cost of taking a replica of `partition` from one node to another; nothing if they are the same.
    #[inline]
    pub fn move_cost(&self, partition: PartitionId, from: NodeId, to: NodeId) -> Cost {
        if from == to {
            return Cost(0);
        }
        let crosses = self.nodes[from].cluster != self.nodes[to].cluster;
        Cost(self.partitions[partition].move_cost.0 + if crosses { self.cluster_move_cost.0 } else { 0 })
    }

    /// What `replica` adds to `move-cost`: its move, and the swap if it takes over as primary.
    #[inline]
    pub fn replica_cost(&self, partition: PartitionId, replica: Replica) -> Cost {
        let own = &self.partitions[partition];
        let moving = own.home_of(replica).map_or(0, |home| self.move_cost(partition, home, replica.node).0);
        Cost(moving + if own.swaps(replica) { self.swap_cost.0 } else { 0 })
    }
}

/// Judges a layout whose `move-cost` is `spent`.
pub(crate) fn check(spent: u64, budget: Cost) -> Option<Violation> {
    (spent > budget.0).then(|| Violation::new(Rule::Budget).amounts(spent, budget.0))
}

pub(super) fn describe(Facts { found, limit, .. }: &Facts) -> String {
    format!("the moves cost {}; the budget is {}", Cost(*found), Cost(*limit))
}
