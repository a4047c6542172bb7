//! Rules `eligibility`, `not-joined`, `arrival` and `one-per-node`: which nodes may have a replica of a partition.
//!
//! Constraints, policies, block lists, tags and node states are resolved once, into each service's [`Pool`](crate::Pool).

use super::tally::{sorted, tally};
use crate::violation::Facts;
use crate::{NodeId, NodeSet, NodeState, PartitionId, Problem, Replica, Rule, Violation};

impl Problem {
    /// Whether a replica of `partition` that runs on `node` may remain there.
    #[inline]
    pub fn may_stay(&self, partition: PartitionId, node: NodeId) -> bool {
        self.pool_of(partition).stay[node.index()]
    }

    /// Whether `node` may take a new or moving replica of `partition`.
    #[inline]
    pub fn may_arrive(&self, partition: PartitionId, node: NodeId) -> bool {
        self.pool_of(partition).arrive[node.index()]
            && (self.service_of(partition).multiple_per_node || !self.partitions[partition].runs_on(node))
    }

    /// Every node that passes [`Problem::may_arrive`]. Asking that of each takes far longer for a wide partition.
    pub fn arrivals(&self, partition: PartitionId) -> NodeSet {
        let mut nodes = self.pool_of(partition).arrive.clone();
        if !self.service_of(partition).multiple_per_node {
            self.partitions[partition].running.iter().for_each(|running| nodes.remove(running.node.index()));
        }
        nodes
    }
}

/// Judges the node of each of the `replicas` of partition `id`.
pub(crate) fn check(problem: &Problem, id: PartitionId, replicas: &[Replica], report: &mut impl FnMut(Violation)) {
    let (partition, pool) = (&problem.partitions[id], problem.pool_of(id));
    let shares_nodes = problem.service_of(id).multiple_per_node;
    let homes = sorted(partition.running.iter().map(|running| running.node));
    for &replica in replicas {
        let node = replica.node;
        let stays = partition.home_of(replica) == Some(node);
        if !(if stays { &pool.stay } else { &pool.arrive })[node.index()] {
            report(Violation::new(Rule::Eligibility).node(node));
            if !problem.nodes[node].joined {
                report(Violation::new(Rule::NotJoined).node(node));
            }
        }
        if !stays && !shares_nodes && homes.binary_search(&node).is_ok() {
            report(Violation::new(Rule::Arrival).node(node));
        }
    }
    for (node, count) in tally(replicas.iter().map(|replica| replica.node)) {
        if count > 1 && !shares_nodes {
            report(Violation::new(Rule::OnePerNode).node(node).amounts(count, 1));
        }
    }
}

pub(super) fn describe_eligibility(Facts { problem, violation, partition, node, .. }: &Facts) -> String {
    let host = violation.node.map(|id| &problem.nodes[id]);
    let is_stateful = violation.partition.is_some_and(|id| problem.service_of(id).stateful);
    let why = match host.map(|host| (host.state, host.stateless_only)) {
        Some((NodeState::Draining, _)) => "is draining",
        Some((NodeState::Down, _)) => "is down",
        Some((NodeState::Paused, _)) => "is paused",
        Some((NodeState::Up, true)) if is_stateful => "takes only stateless services",
        Some((NodeState::Up, _)) | None => "the service may not use",
    };
    format!("{partition} has a replica on {node}, which {why}")
}

pub(super) fn describe_not_joined(Facts { partition, node, .. }: &Facts) -> String {
    format!("{partition} has a replica on {node}, whose cluster is not joined")
}

pub(super) fn describe_arrival(Facts { partition, node, .. }: &Facts) -> String {
    format!("a replica of {partition} arrives on {node}, where the partition runs today")
}

pub(super) fn describe_one_per_node(Facts { partition, found, node, .. }: &Facts) -> String {
    format!("{partition} has {found} replicas on {node}")
}
