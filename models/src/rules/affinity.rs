//! Rule `affinity`: each partition of a child service is on the nodes of its parent.

use super::tally::sorted;
use crate::validation::{Names, Result};
use crate::violation::Facts;
use crate::{
    Coupling, Finding, Form, Layout, NodeId, PartitionId, Problem, Renumbered, Replica, Rule, Service, Target,
    Violation, description,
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
    /// How many replicas may lack their counterpart, as the pair's violation may stay.
    pub allowed_apart: u32,
    /// Whether the two primaries must share a node. An allowance may waive that for aligned services.
    pub is_aligned: bool,
}

impl AffinityPair {
    /// Ties `child` to the parent of `affinity`.
    pub fn new(child: PartitionId, affinity: Affinity) -> Self {
        Self { affinity, members: [child, affinity.parent], allowed_apart: 0, is_aligned: affinity.aligned }
    }

    /// The partition that follows.
    #[inline]
    pub fn child(&self) -> PartitionId {
        self.members[0]
    }

    /// Judges the pair, where `placement_of` says where each of the two is.
    pub fn check<P: AsRef<[Replica]>>(&self, placement_of: impl Fn(PartitionId) -> P) -> Option<Violation> {
        let [child, parent] = self.members.map(placement_of);
        let (apart, misaligned) = self.faults(child.as_ref(), parent.as_ref());
        let stray = apart.filter(|&(_, count)| count > self.allowed_apart).map(|(node, _)| node);
        stray.or(misaligned).map(|node| Violation::new(Rule::Affinity).partition(self.child()).node(node))
    }

    /// The first node where the child is alone, with how many replicas are apart; and the node of a misaligned primary.
    fn faults(&self, child: &[Replica], parent: &[Replica]) -> (Option<(NodeId, u32)>, Option<NodeId>) {
        if child.is_empty() || parent.is_empty() {
            return (None, None);
        }
        let outside = |inner: &[Replica], outer: &[Replica]| {
            let nodes = sorted(outer.iter().map(|replica| replica.node));
            let mut alone = inner.iter().map(|replica| replica.node).filter(|node| nodes.binary_search(node).is_err());
            alone.next().map(|first| (first, 1 + alone.count() as u32))
        };
        let apart = outside(child, parent).and_then(|(node, count)| match self.affinity.child_may_exceed {
            true => outside(parent, child).map(|(_, other)| (node, count.min(other))),
            false => Some((node, count)),
        });
        (apart, primary_node(child).filter(|&node| self.is_aligned && primary_node(parent) != Some(node)))
    }

    /// By how much `layout` breaks the rule: the replicas that are apart, and 1 if the primaries are.
    pub(crate) fn excess(&self, layout: &Layout) -> u64 {
        let [child, parent] = self.members.map(|id| &layout.placements[id]);
        let (apart, misaligned) = self.faults(child, parent);
        u64::from(apart.map_or(0, |(_, count)| count.saturating_sub(self.allowed_apart)))
            + u64::from(misaligned.is_some())
    }

    /// Lets as many replicas be apart as in `layout`, and the primaries unless they are together there.
    pub(crate) fn allow(&mut self, layout: &Layout) {
        let [child, parent] = self.members.map(|id| &layout.placements[id]);
        self.allowed_apart = self.faults(child, parent).0.map_or(0, |(_, count)| count).max(self.allowed_apart);
        self.is_aligned &= primary_node(child).is_some_and(|node| primary_node(parent) == Some(node));
    }

    /// The pair in a subproblem, which needs both of its members.
    pub(super) fn restricted_to(&self, kept: &[Renumbered]) -> Option<Self> {
        let new_id = |old| kept.iter().find(|member| member.old == old).map(|member| member.new);
        let members = [new_id(self.child())?, new_id(self.affinity.parent)?];
        Some(Self { members, affinity: Affinity { parent: members[1], ..self.affinity }, ..*self })
    }
}

impl Problem {
    /// The pairs in which `partition` is the child or the parent.
    pub fn affinities_of(&self, partition: PartitionId) -> impl Iterator<Item = &AffinityPair> + Clone {
        self.couplings_of(partition).iter().filter_map(|&id| match self.couplings()[id].form() {
            Form::Affinity(pair) => Some(pair),
            Form::Group(_) | Form::Sharing(_) | Form::Domains(_) | Form::Arrivals(_) => None,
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

/// Judges the placement `child` of partition `id` beside its parent's, with no allowance.
pub fn check_affinity(affinity: Affinity, id: PartitionId, child: &[Replica], parent: &[Replica]) -> Option<Violation> {
    AffinityPair::new(id, affinity).check(|member| if member == id { child } else { parent })
}

fn primary_node(replicas: &[Replica]) -> Option<NodeId> {
    replicas.iter().find(|replica| replica.primary).map(|replica| replica.node)
}

pub(super) fn describe(Facts { partition, node, .. }: &Facts) -> String {
    format!("the replica of {partition} on {node} does not follow its parent")
}

/// What a cause says of the rule.
pub(super) const DEMAND: &str = "a child's replicas share nodes with its parent's";
