//! Allowances: each widens one limit just so far that a violation may stay, and neither grow nor spread.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::rules::spread::Held;
use crate::{
    Coupling, Layout, NodeId, NodeState, PartitionId, PoolId, Problem, QuotaId, Rule, Subproblem, Target, Tree,
    Violation,
};

/// What one partition may go on breaking of the rules that concern it alone.
#[derive(Clone, Debug, Default)]
pub struct Allowance {
    /// For each tree whose rule it breaks, what its domains hold.
    pub(crate) domains: [Option<Held>; 2],
    /// A node outside its preferred domains where its primary may be.
    pub(crate) primary: Option<NodeId>,
    /// A count below its service's minimum that it may have.
    pub(crate) minimum: Option<u32>,
    /// Each quota that it breaks, and by how many replicas.
    pub(crate) quotas: Vec<(QuotaId, u32)>,
}

impl Problem {
    /// Whether `partition` may go on breaking a rule of its own, or stay on a node that is neither eligible nor paused.
    pub fn has_allowance(&self, partition: PartitionId) -> bool {
        let (own, pool) = (&self.partitions[partition], self.pool_of(partition));
        let strays =
            |node: usize| pool.stay[node] && !pool.eligible[node] && self.nodes[node].state != NodeState::Paused;
        own.allowance.is_some() || own.running.iter().any(|running| strays(running.node.index()))
    }
}

impl Subproblem {
    /// Lets the `violations` of `layout` stay. It passes over those that no allowance can express, such as a surplus.
    ///
    /// A replica that may stay on an ineligible node gives that right to all of its pool that run there.
    pub fn allow(&mut self, layout: &Layout, violations: &[Violation]) {
        self.0.parts.leniency.has_allowances |= !violations.is_empty();
        self.allow_strays(violations);
        for violation in violations {
            let found = violation.amounts.map_or(0, |(found, _)| found);
            match (violation.partition, violation.coupling) {
                (Some(id), _) => self.allow_partition(id, violation, layout),
                (None, Some(id)) => match &mut self.0.couplings.all[id] {
                    Coupling::Group(members) => self.0.parts.groups[members.id].allow(violation),
                    Coupling::Avoid(rule) => violation.node.into_iter().for_each(|node| rule.allow(node, found)),
                    Coupling::Near(rule) => rule.allowed = found,
                    Coupling::Span(rule) => rule.allowed = found,
                    // The violations of one name the child, and today's layout cannot break the other.
                    Coupling::Affinity(_) | Coupling::Transient(_) => {}
                },
                (None, None) => {
                    if let (Rule::Capacity, Some(node), Some(metric)) =
                        (violation.rule, violation.node, violation.metric)
                    {
                        self.nodes_mut()[node].capacities[metric].iter_mut().for_each(|own| own.total = Some(found));
                    }
                }
            }
        }
    }

    fn allow_partition(&mut self, id: PartitionId, violation: &Violation, layout: &Layout) {
        let placement = &layout.placements[id];
        match violation.rule {
            Rule::FaultDomain | Rule::UpgradeDomain => {
                let tree = if violation.rule == Rule::FaultDomain { Tree::Fault } else { Tree::Upgrade };
                let held = Held::new(self, tree, placement);
                self.allowance_mut(id).domains[tree] = Some(held);
            }
            Rule::PreferredPrimary => self.allowance_mut(id).primary = violation.node,
            Rule::Minimum => self.allowance_mut(id).minimum = Some(placement.len() as u32),
            Rule::Quota => {
                let excess = violation.amounts.map_or(0, |(held, most)| held - most) as u32;
                self.allowance_mut(id).quotas.extend(violation.quota.map(|quota| (quota, excess)));
            }
            Rule::Affinity => {
                for coupling in self.couplings_of(id).to_vec() {
                    if let Coupling::Affinity(pair) = &mut self.0.couplings.all[coupling] {
                        pair.allow(layout);
                    }
                }
            }
            _ => {}
        }
    }

    fn allowance_mut(&mut self, id: PartitionId) -> &mut Allowance {
        Arc::make_mut(self.partitions_mut()[id].allowance.get_or_insert_default())
    }

    /// An instance with `target: -1` would have to stay if it might, so such a service keeps its pool as it is.
    fn allow_strays(&mut self, violations: &[Violation]) {
        let is_on_every_node = |problem: &Problem, id| problem.service_of(id).target == Target::EveryNode;
        let strays = violations.iter().filter(|violation| violation.rule == Rule::Eligibility);
        let strays = strays.filter_map(|violation| violation.partition.zip(violation.node));
        let strays = Vec::from_iter(strays.filter(|&(id, _)| !is_on_every_node(self, id)));
        let (parts, mut copies) = (&mut self.0.parts, FxHashMap::default());
        for service in parts.services.iter_mut().filter(|own| own.target == Target::EveryNode && !strays.is_empty()) {
            service.pool = *copies.entry(service.pool).or_insert_with(|| {
                parts.pools.push(parts.pools[service.pool].clone());
                PoolId::new(parts.pools.len() - 1)
            });
        }
        for (id, node) in strays {
            parts.pools[parts.services[parts.partitions[id].service].pool].stay.insert(node.index());
        }
    }
}
