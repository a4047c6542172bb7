//! Rules `primary` and `preferred-primary`: which replica of a stateful partition may lead it.

use crate::violation::Facts;
use crate::{NodeId, NodeState, PartitionId, Problem, Replica, Rule, Violation};

impl Problem {
    /// Whether `replica` may have its role on its node, whatever the other replicas do.
    #[inline]
    pub fn may_take_role(&self, partition: PartitionId, replica: Replica) -> bool {
        let own = &self.partitions[partition];
        let paused = self.nodes[replica.node].state == NodeState::Paused;
        if paused && own.primary.is_some() {
            return replica.primary == (replica.origin == own.primary);
        }
        !replica.primary
            || (self.service_of(partition).stateful
                && (replica.origin.is_some() || own.running.is_empty())
                && (paused || self.may_lead_on(partition, replica.node)))
    }

    /// Whether rule `preferred-primary` lets the primary of `partition` be on `node`.
    #[inline]
    pub fn may_lead_on(&self, partition: PartitionId, node: NodeId) -> bool {
        self.pool_of(partition).primary[node.index()]
            || self.partitions[partition].allowance.as_ref().is_some_and(|allowance| allowance.primary == Some(node))
    }
}

/// Judges the roles of the `replicas` of partition `id`.
pub(crate) fn check(problem: &Problem, id: PartitionId, replicas: &[Replica], report: &mut impl FnMut(Violation)) {
    let primaries = replicas.iter().filter(|replica| replica.primary).count() as u64;
    let needed = u64::from(problem.service_of(id).stateful && !replicas.is_empty());
    if primaries != needed {
        return report(Violation::new(Rule::Primary).amounts(primaries, needed));
    }
    for replica in replicas.iter().filter(|&&replica| !problem.may_take_role(id, replica)) {
        let rule = if problem.nodes[replica.node].state == NodeState::Paused {
            Rule::Paused
        } else if replica.origin.is_none() && !problem.partitions[id].running.is_empty() {
            Rule::Primary
        } else {
            Rule::PreferredPrimary
        };
        report(Violation::new(rule).node(replica.node));
    }
}

pub(super) fn describe_primary(Facts { violation, partition, node, found, limit, .. }: &Facts) -> String {
    match violation.amounts {
        Some(_) => format!("{partition} has {found} primaries and needs {limit}"),
        None => format!("the primary of {partition} on {node} is new, though running replicas hold the data"),
    }
}

pub(super) fn describe_preferred_primary(Facts { partition, node, .. }: &Facts) -> String {
    format!("the primary of {partition} is on {node}, outside its preferred domains")
}
