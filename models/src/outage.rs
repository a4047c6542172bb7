//! What no layout can mend: partitions that have lost their quorum, and a cluster that loses its seed nodes.

use crate::{NodeId, NodeState, PartitionId, Problem};

/// What is wrong with a cluster, whatever the layout. See [`Problem::outage`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outage {
    /// The stateful partitions that have lost half or more of their replicas, or that the cluster reports so. In order.
    pub quorum_lost: Vec<PartitionId>,
    /// The seed nodes; none if the problem marks no seed, so that they are unknown.
    pub seeds: Option<Seeds>,
    /// The seed nodes that are down or leaving.
    pub missing_seeds: Vec<NodeId>,
}

/// A count of the nodes whose votes keep the cluster alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seeds {
    /// Those that run and stay.
    pub left: usize,
    /// All of them, running or not.
    pub total: usize,
}

impl Seeds {
    /// Whether the cluster stays up.
    pub fn keep_majority(self) -> bool {
        2 * self.left > self.total
    }
}

impl Outage {
    /// Whether half or more of the seed nodes are down or leaving.
    pub fn loses_seeds(&self) -> bool {
        self.seeds.is_some_and(|seeds| !seeds.keep_majority())
    }

    /// Whether a partition or the seed nodes are without a quorum. No answer about such a cluster is that all is well.
    pub fn is_grave(&self) -> bool {
        !self.quorum_lost.is_empty() || self.loses_seeds()
    }
}

impl Problem {
    /// The lost quorums and the state of the seed nodes. They come from the description, so ask no derived problem.
    pub fn outage(&self) -> Outage {
        let mut quorum_lost = Vec::new();
        for (written, service) in self.description.services.iter().zip(&self.services) {
            for (index, listed) in service.partitions.clone().zip(written.partitions.listed()) {
                let lost = listed.replicas.len().saturating_sub(self.partitions[index].running.len());
                if service.stateful && (listed.quorum_lost || (lost > 0 && 2 * lost >= listed.replicas.len())) {
                    quorum_lost.push(PartitionId::new(index));
                }
            }
        }
        let seeds = self.node_ids().filter(|&node| self.description.nodes[node].seed);
        let (total, missing_seeds) = (seeds.clone().count(), Vec::from_iter(seeds.filter(|&node| !self.votes(node))));
        Outage {
            quorum_lost,
            seeds: (total > 0).then_some(Seeds { left: total - missing_seeds.len(), total }),
            missing_seeds,
        }
    }

    /// Whether `node` is a seed node that runs and stays.
    pub fn votes(&self, node: NodeId) -> bool {
        let own = &self.nodes[node];
        self.description.nodes[node].seed && own.joined && matches!(own.state, NodeState::Up | NodeState::Paused)
    }
}
