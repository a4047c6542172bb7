//! Rule `quota`: so many of each partition's replicas are on the nodes that match an expression.
//!
//! A replica that the partition lacks could still go to a matching node, so it counts towards `atLeast`. That makes both
//! ends of a quota upper limits: `atMost` on the matching nodes, and the target less `atLeast` on all others. So leaving
//! a replica unplaced never breaks a quota, and the places that are left open are those on the matching nodes.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::build::Selector;
use crate::limits::MAX_QUOTAS;
use crate::validation::Result;
use crate::violation::Facts;
use crate::{
    Finding, Name, NodeId, NodeSet, PartitionId, Problem, Replica, Rule, Target, Violation, counted, description,
};

/// Names one end of one of a service's `quotas`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QuotaId {
    /// The position in the service's list.
    pub position: u8,
    /// Whether it is `atLeast`, and not `atMost`.
    pub is_floor: bool,
}

/// One end of a quota, as a limit on a partition's replicas on some nodes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Quota {
    /// Which one it is.
    pub id: QuotaId,
    /// The expression.
    pub constraint: Name,
    /// The value of `atLeast` or `atMost`.
    pub bound: u32,
    /// The nodes that it limits, whatever their state: those that match for `atMost`, and the others for `atLeast`.
    pub nodes: Arc<NodeSet>,
    target: u32,
}

impl Quota {
    /// The most replicas on its nodes, of a partition that has `count`. It changes only with a count above the target.
    #[inline]
    fn most(&self, count: u32) -> u32 {
        if self.id.is_floor { self.target.max(count) - self.bound } else { self.bound }
    }

    /// Whether a replica on `node` counts against it.
    #[inline]
    pub fn limits(&self, node: NodeId) -> bool {
        self.nodes[node.index()]
    }

    /// How many of a partition's replicas, which are on `nodes`, count against it.
    #[inline]
    pub fn held(&self, nodes: impl Iterator<Item = NodeId>) -> u32 {
        nodes.filter(|&node| self.limits(node)).count() as u32
    }

    /// What it asks, as a clause.
    pub fn describe(&self) -> String {
        let (end, replicas) =
            (if self.id.is_floor { "least" } else { "most" }, counted(self.bound as usize, "replica"));
        format!("a partition has at {end} {replicas} on nodes that match `{}`", self.constraint)
    }
}

impl Problem {
    /// The quotas of `partition`.
    #[inline]
    pub fn quotas_of(&self, partition: PartitionId) -> &[Quota] {
        &self.service_of(partition).quotas
    }

    /// The most replicas that a legal placement of `partition` has on the nodes of `quota`, which is one of its own.
    #[inline]
    pub fn quota_limit(&self, partition: PartitionId, quota: &Quota) -> u32 {
        self.quota_limit_at(partition, quota, self.partitions[partition].wanted)
    }

    /// The same for any placement of `count` replicas, even one with a surplus.
    #[inline]
    fn quota_limit_at(&self, partition: PartitionId, quota: &Quota, count: u32) -> u32 {
        let allowed = self.partitions[partition].allowance.iter().flat_map(|allowance| &allowance.quotas);
        quota.most(count) + allowed.filter(|&&(id, _)| id == quota.id).map(|&(_, excess)| excess).sum::<u32>()
    }

    /// By how many replicas `partition` breaks `quota` if it is on `nodes`.
    pub fn quota_excess(
        &self,
        partition: PartitionId,
        quota: &Quota,
        nodes: impl Iterator<Item = NodeId> + Clone,
    ) -> u32 {
        quota.held(nodes.clone()).saturating_sub(self.quota_limit_at(partition, quota, nodes.count() as u32))
    }

    /// A bit for each quota of `partition` that limits `node`. Nodes with the same bits are alike to its quotas.
    #[inline]
    pub fn quota_marks(&self, partition: PartitionId, node: NodeId) -> u64 {
        self.quotas_of(partition).iter().fold(0, |marks, quota| marks << 1 | u64::from(quota.limits(node)))
    }
}

/// Validates quotas, and evaluates each distinct expression once.
pub(crate) struct QuotaBuilder<'a> {
    selector: Selector<'a>,
    /// By expression, the nodes that match it and the others.
    known: FxHashMap<&'a str, [Arc<NodeSet>; 2]>,
}

impl<'a> QuotaBuilder<'a> {
    pub(crate) fn new(selector: Selector<'a>) -> Self {
        Self { selector, known: FxHashMap::default() }
    }

    /// The ends of the quotas of a service that can bind.
    pub(crate) fn build(&mut self, written: &'a description::Service, target: Target) -> Result<Box<[Quota]>> {
        let refuse = |message: String| Err(Finding::new(message).under("quotas"));
        let target = match target {
            _ if written.quotas.len() > MAX_QUOTAS => {
                return refuse(format!("a service has at most {MAX_QUOTAS} quotas"));
            }
            Target::EveryNode => {
                return refuse("a target of -1 asks for every eligible node, so it takes no quotas".into());
            }
            Target::Count(target) => target,
        };
        let mut quotas = Vec::new();
        for (position, own) in (0..).zip(&written.quotas) {
            let [matching, others] =
                self.validate(own, target).map_err(|finding| finding.in_item("quotas", position.into()))?;
            let ends = [(true, Some(own.at_least).filter(|&least| least > 0), others), (false, own.at_most, matching)];
            quotas.extend(ends.into_iter().filter_map(|(is_floor, bound, nodes)| {
                let (id, constraint) = (QuotaId { position, is_floor }, own.constraint.as_str().into());
                Some(Quota { id, constraint, bound: bound?, nodes, target })
            }));
        }
        Ok(quotas.into())
    }

    /// Returns the nodes that match, and the others.
    fn validate(&mut self, quota: &'a description::Quota, target: u32) -> Result<[Arc<NodeSet>; 2]> {
        let refuse = |key: &str, message: String| Err(Finding::new(message).under(key));
        let least = quota.at_least;
        if quota.constraint.trim().is_empty() {
            return refuse("constraint", "a quota needs an expression that selects its nodes".into());
        } else if least > target {
            return refuse("atLeast", format!("at least {least} is above the target of {target}"));
        } else if let Some(most) = quota.at_most.filter(|&most| most < least) {
            return refuse("atMost", format!("at most {most} is below the `atLeast` of {least}"));
        }
        if let Some(known) = self.known.get(quota.constraint.as_str()) {
            return Ok(known.clone());
        }
        let matching = self.selector.select(&quota.constraint)?;
        let mut others = matching.clone();
        others.toggle_range(..);
        Ok(self.known.entry(&quota.constraint).or_insert([matching, others].map(Arc::new)).clone())
    }
}

/// Judges the nodes of the `replicas` of partition `id`. The amounts are the replicas on a quota's nodes, and their limit.
pub(crate) fn check(problem: &Problem, id: PartitionId, replicas: &[Replica], report: &mut impl FnMut(Violation)) {
    for quota in problem.quotas_of(id) {
        let held = quota.held(replicas.iter().map(|replica| replica.node));
        let most = problem.quota_limit_at(id, quota, replicas.len() as u32);
        if held > most {
            report(Violation::new(Rule::Quota).quota(quota.id).amounts(held.into(), most.into()));
        }
    }
}

pub(super) fn describe(Facts { problem, violation, partition, found, limit, .. }: &Facts) -> String {
    let mut quotas = violation.partition.into_iter().flat_map(|id| problem.quotas_of(id));
    let replicas = counted(*found as usize, "replica");
    match quotas.find(|quota| Some(quota.id) == violation.quota) {
        Some(Quota { id: QuotaId { is_floor: true, .. }, constraint, bound, .. }) => format!(
            "{partition} has {replicas} on nodes that fail `{constraint}`; its quota of at least {bound} on those that match allows {limit}"
        ),
        Some(Quota { constraint, .. }) => {
            format!("{partition} has {replicas} on nodes that match `{constraint}`; its quota allows {limit}")
        }
        None => format!("{partition} breaks a quota"),
    }
}
