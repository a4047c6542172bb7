//! Rules `survival`, `paused`, `pinned` and `every-node`: which running replicas must live on, and which of them cannot move.

use super::tally::Few;
use crate::violation::Facts;
use crate::{NodeId, NodeState, PartitionId, Problem, Replica, Rule, Running, Target, Violation};

impl Problem {
    /// The rule by which a `running` replica of `partition` can neither move nor be dropped, if there is one.
    #[inline]
    pub fn holding_rule(&self, partition: PartitionId, running: &Running) -> Option<Rule> {
        if self.nodes[running.node].state == NodeState::Paused {
            Some(Rule::Paused)
        } else if self.service_of(partition).target == Target::EveryNode && self.may_stay(partition, running.node) {
            Some(Rule::EveryNode)
        } else {
            running.pinned.then_some(Rule::Pinned)
        }
    }

    /// Whether a `running` replica of `partition` can neither move nor be dropped.
    #[inline]
    pub fn must_stay(&self, partition: PartitionId, running: &Running) -> bool {
        self.holding_rule(partition, running).is_some()
    }

    /// Whether a `running` replica of `partition` may go to another node.
    #[inline]
    pub fn may_move(&self, partition: PartitionId, running: &Running) -> bool {
        self.service_of(partition).target != Target::EveryNode && !self.must_stay(partition, running)
    }

    /// Whether the running replica at `origin` may go to another node, or a new one once it is built.
    #[inline]
    pub fn is_movable(&self, partition: PartitionId, origin: Option<u32>) -> bool {
        match origin.and_then(|index| self.partitions[partition].running.get(index as usize)) {
            Some(running) => self.may_move(partition, running),
            None => self.service_of(partition).target != Target::EveryNode,
        }
    }

    /// Whether the pins of `partition` leave it no placement: one is on a node where it may not stay, or they are too many.
    pub fn is_overpinned(&self, partition: PartitionId) -> bool {
        let own = &self.partitions[partition];
        let mut held = own.running.iter().filter(|running| self.must_stay(partition, running));
        own.has_pins()
            && (held.clone().count() > own.kept as usize || held.any(|running| !self.may_stay(partition, running.node)))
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
    let is_on_every_node = problem.service_of(id).target == Target::EveryNode;
    for (running, fate) in partition.running.iter().zip(fates).filter(|&(running, fate)| fate != Some(running.node)) {
        let home = running.node;
        if problem.nodes[home].state == NodeState::Paused {
            report(Violation::new(Rule::Paused).node(home));
        } else if is_on_every_node && (fate.is_some() || problem.may_stay(id, home)) {
            report(Violation::new(Rule::EveryNode).node(home));
        }
        if running.pinned {
            report(Violation::new(Rule::Pinned).node(home));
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

pub(super) fn describe_pinned(Facts { partition, node, .. }: &Facts) -> String {
    format!("the replica of {partition} on {node} is moved or dropped, though it is pinned")
}

pub(super) fn describe_every_node(Facts { partition, node, .. }: &Facts) -> String {
    format!("the instance of {partition} on {node} is moved or dropped, though its target is -1")
}
