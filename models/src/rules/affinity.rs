//! Rule `affinity`: each partition of a child service is on the nodes of its parent.

use super::tally::sorted;
use crate::validation::{Names, Result};
use crate::violation::Facts;
use crate::{
    Coupling, Finding, Form, PartitionId, Problem, Renumbered, Replica, Rule, Service, Target, Violation, description,
};

/// Rule `affinity`. It binds only while both partitions have replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Affinity {
    /// The parent service's only partition.
    pub parent: PartitionId,
    /// Whether the two primaries share a node. False if either service is stateless.
    pub aligned: bool,
    /// If false, the child's nodes are among the parent's. If true, as the child's target is the
    /// higher, it is also enough that the parent's nodes are among the child's.
    pub child_may_exceed: bool,
}

/// A child partition and the parent that it follows.
#[derive(Clone, Copy, Debug)]
pub struct AffinityPair {
    /// The parent, and how closely the child follows it.
    pub affinity: Affinity,
    /// The child, then the parent.
    pub(super) members: [PartitionId; 2],
}

impl AffinityPair {
    /// Ties `child` to the parent of `affinity`.
    pub fn new(child: PartitionId, affinity: Affinity) -> Self {
        Self { affinity, members: [child, affinity.parent] }
    }

    /// The partition that follows.
    #[inline]
    pub fn child(&self) -> PartitionId {
        self.members[0]
    }

    /// Judges the pair, where `placement_of` says where each of the two is.
    pub fn check<P: AsRef<[Replica]>>(&self, placement_of: impl Fn(PartitionId) -> P) -> Option<Violation> {
        let [child, parent] = self.members.map(placement_of);
        check_affinity(self.affinity, self.child(), child.as_ref(), parent.as_ref())
    }

    /// The pair in a subproblem, which needs both of its members.
    pub(super) fn restricted_to(&self, kept: &[Renumbered]) -> Option<Self> {
        let new_id = |old| kept.iter().find(|member| member.old == old).map(|member| member.new);
        Some(Self::new(new_id(self.child())?, Affinity { parent: new_id(self.affinity.parent)?, ..self.affinity }))
    }
}

impl Problem {
    /// The pairs in which `partition` is the child or the parent.
    pub fn affinities_of(&self, partition: PartitionId) -> impl Iterator<Item = &AffinityPair> + Clone {
        self.couplings_of(partition).iter().filter_map(|&id| match self.couplings()[id].form() {
            Form::Affinity(pair) => Some(pair),
            Form::Group(_) | Form::Sharing(_) => None,
        })
    }

    /// The partitions that follow `parent`, in order.
    pub fn children_of(&self, parent: PartitionId) -> impl Iterator<Item = PartitionId> + Clone {
        self.affinities_of(parent).map(AffinityPair::child).filter(move |&child| child != parent)
    }
}

/// Validates each service's `affinity`, and returns a pair for each of its partitions.
pub(super) fn build(problem: &Problem, services: &Names) -> Result<Vec<Coupling>> {
    let mut pairs = Vec::new();
    for (index, (written, child)) in problem.description.services.iter().zip(&problem.services).enumerate() {
        let Some(written) = &written.affinity else { continue };
        let locate = |finding: Finding| finding.under("parent").under("affinity").in_item("services", index);
        let Some(affinity) = resolve(written, child, services, problem).map_err(locate)? else { continue };
        let children = child.partitions.clone().map(PartitionId::new);
        pairs.extend(children.map(|id| Coupling::Affinity(AffinityPair::new(id, affinity))));
    }
    Ok(pairs)
}

/// A child with an instance on every node follows nobody, so it gets `None`.
fn resolve(
    written: &description::Affinity,
    child: &Service,
    names: &Names,
    problem: &Problem,
) -> Result<Option<Affinity>> {
    let index = names.find(&written.parent)?;
    let parent = &problem.services[index];
    if problem.description.services[index].affinity.is_some() {
        let finding =
            Finding::new(format!("`{}` has a parent of its own, and affinity cannot form a chain", parent.name));
        return Err(finding.help("tie every child to the service at the top"));
    }
    if parent.partitions.len() != 1 {
        let count = parent.partitions.len();
        return Err(Finding::new(format!("an affinity parent has one partition, and `{}` has {count}", parent.name)));
    }
    let Target::Count(target) = child.target else { return Ok(None) };
    Ok(Some(Affinity {
        parent: PartitionId::new(parent.partitions.start),
        aligned: written.aligned.unwrap_or(true) && child.stateful && parent.stateful,
        child_may_exceed: matches!(parent.target, Target::Count(count) if target > count),
    }))
}

/// Judges the placement `child` of partition `id` beside its parent's.
pub fn check_affinity(affinity: Affinity, id: PartitionId, child: &[Replica], parent: &[Replica]) -> Option<Violation> {
    if child.is_empty() || parent.is_empty() {
        return None;
    }
    let outside = |inner: &[Replica], outer: &[Replica]| {
        let nodes = sorted(outer.iter().map(|replica| replica.node));
        inner.iter().map(|replica| replica.node).find(|node| nodes.binary_search(node).is_err())
    };
    let primary = |replicas: &[Replica]| replicas.iter().find(|replica| replica.primary).map(|replica| replica.node);
    let stray = outside(child, parent).filter(|_| !affinity.child_may_exceed || outside(parent, child).is_some());
    let misaligned = primary(child).filter(|&node| affinity.aligned && primary(parent) != Some(node));
    stray.or(misaligned).map(|node| Violation::new(Rule::Affinity).partition(id).node(node))
}

pub(super) fn describe(Facts { partition, node, .. }: &Facts) -> String {
    format!("the replica of {partition} on {node} does not follow its parent")
}

/// What a cause says of the rule.
pub(super) const DEMAND: &str = "a child's replicas share nodes with its parent's";
