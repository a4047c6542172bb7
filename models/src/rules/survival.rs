//! Rules `survival`, `paused` and `every-node`: which running replicas must live on, and which of them cannot move.

use super::tally::Few;
use crate::violation::Facts;
use crate::{NodeId, NodeState, PartitionId, Problem, Replica, Rule, Target, Violation};

impl Problem {
    /// Whether a replica of `partition` that runs on `node` can neither move nor be dropped.
    #[inline]
    pub fn must_stay(&self, partition: PartitionId, node: NodeId) -> bool {
        self.nodes[node].state == NodeState::Paused
            || (self.service_of(partition).target == Target::EveryNode && self.may_stay(partition, node))
    }

    /// Whether a replica of `partition` that runs on `node` may go to another node.
    #[inline]
    pub fn may_move(&self, partition: PartitionId, node: NodeId) -> bool {
        self.nodes[node].state != NodeState::Paused && self.service_of(partition).target != Target::EveryNode
    }
}

/// Judges what `replicas` make of each running replica of partition `id`.
pub(crate) fn check(problem: &Problem, id: PartitionId, replicas: &[Replica], report: &mut impl FnMut(Violation)) {
    let partition = &problem.partitions[id];
    let mut fates: Few<Option<NodeId>> = smallvec::smallvec![None; partition.running.len()];
    for replica in replicas {
        match replica.origin.map(|origin| fates.get_mut(origin as usize)) {
            None => {}
            Some(Some(fate @ None)) => *fate = Some(replica.node),
            Some(_) => report(Violation::new(Rule::Survival).node(replica.node)),
        }
    }
    let survivors = fates.iter().flatten().count() as u64;
    if survivors < partition.kept.into() {
        report(Violation::new(Rule::Survival).amounts(survivors, partition.kept.into()));
    }
    for (running, fate) in partition.running.iter().zip(fates) {
        let home = running.node;
        if fate.map_or(problem.must_stay(id, home), |node| node != home && !problem.may_move(id, home)) {
            let paused = problem.nodes[home].state == NodeState::Paused;
            report(Violation::new(if paused { Rule::Paused } else { Rule::EveryNode }).node(home));
        }
    }
}

pub(super) fn describe_survival(Facts { violation, partition, node, found, limit, .. }: &Facts) -> String {
    match violation.amounts {
        Some(_) => format!("{partition} keeps {found} running replicas and must keep {limit}"),
        None => format!("the replica of {partition} on {node} does not come from a running replica of its own"),
    }
}

pub(super) fn describe_paused(Facts { partition, node, .. }: &Facts) -> String {
    format!("the replica of {partition} on {node} changes, though the node is paused")
}

pub(super) fn describe_every_node(Facts { partition, node, .. }: &Facts) -> String {
    format!("the instance of {partition} on {node} is moved or dropped, though its target is -1")
}
