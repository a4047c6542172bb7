//! The subproblem that a small loss induces: the partitions that it touches, in the room that all others leave.
//!
//! While a loss changes no rule, the other partitions stay legal where they are. A domain that dies with it is still
//! taken as live, which only asks for more. So a legal layout of the small problem completes one of the whole.

use petgraph::unionfind::UnionFind;
use quorate_models::{Capacity, Form, Layout, NodeId, NodeLoads, Partition, PartitionId, Problem, Subproblem, Target};

use super::margin::margins;

/// Cuts the induced subproblem of any loss out of one problem.
pub(crate) struct InducedSubproblems<'a> {
    /// The problem before any loss. Its layout today is legal.
    whole: &'a Problem,
    loads: NodeLoads,
    margins: Vec<usize>,
    residents: Vec<Vec<PartitionId>>,
    /// By partition, its place in `families`: the sets that couplings join, directly or through others.
    family_of: Vec<usize>,
    families: Vec<Vec<PartitionId>>,
}

impl<'a> InducedSubproblems<'a> {
    pub(crate) fn new(whole: &'a Problem, loads: NodeLoads) -> Self {
        let family_of = find_families(whole);
        let mut residents = vec![Vec::new(); whole.nodes.len()];
        let mut families = vec![Vec::new(); whole.partitions.len()];
        for (id, partition) in whole.partition_ids().zip(&whole.partitions) {
            partition.running.iter().for_each(|running| residents[running.node].push(id));
            families[family_of[id]].push(id);
        }
        Self { whole, loads, margins: margins(whole), residents, family_of, families }
    }

    /// Whether the loss of `nodes` leaves every rule as it is.
    pub(crate) fn covers(&self, nodes: &[NodeId]) -> bool {
        nodes.iter().all(|&node| nodes.len() <= self.margins[node])
    }

    /// The partitions that lose a replica with the nodes `lost` or are on the `crowded` ones, and their families, in order.
    pub(crate) fn touched(&self, lost: &[NodeId], crowded: &[NodeId]) -> Vec<PartitionId> {
        // An instance on every node is not replaced, so it matters only to its family, or as the last one.
        let matters = |&id: &PartitionId| {
            self.whole.service_of(id).target != Target::EveryNode
                || !self.whole.couplings_of(id).is_empty()
                || self.whole.partitions[id].running.len() <= lost.len()
        };
        self.with_families(lost.iter().chain(crowded).flat_map(|&node| &self.residents[node]).copied().filter(matters))
    }

    /// The partitions `hit` and their families, in order.
    pub(crate) fn with_families(&self, hit: impl Iterator<Item = PartitionId>) -> Vec<PartitionId> {
        let mut families: Vec<usize> = hit.map(|id| self.family_of[id]).collect();
        families.sort_unstable();
        families.dedup();
        let mut ids: Vec<_> = families.into_iter().flat_map(|family| &self.families[family]).copied().collect();
        ids.sort_unstable();
        ids
    }

    /// Makes `small`, which has the cluster's nodes, the problem of the partitions `ids` once the nodes `lost` are gone.
    ///
    /// Returns how many replicas they lack even before.
    pub(crate) fn cut_out(&self, ids: &[PartitionId], lost: &[NodeId], small: &mut Subproblem) -> u64 {
        small.reselect(self.whole, ids);
        let own = NodeLoads::new(small, &Layout::today(small));
        for (id, (node, whole)) in self.whole.node_ids().zip(small.nodes_mut().iter_mut().zip(&self.whole.nodes)) {
            let others = self.loads.on(id).iter().zip(own.on(id)).map(|(all, own)| all - own);
            for ((limit, capacity), others) in node.capacities.iter_mut().zip(&whole.capacities).zip(others) {
                let room = capacity.and_then(|capacity| capacity.total).map(|total| total - others);
                *limit = room.map(Capacity::exactly);
            }
        }
        for set in small.pools_mut().iter_mut().flat_map(|pool| [&mut pool.eligible, &mut pool.stay, &mut pool.arrive])
        {
            lost.iter().for_each(|node| set.remove(node.index()));
        }
        for (partition, &id) in small.partitions_mut().iter_mut().zip(ids) {
            lose_replicas(partition, self.whole.service_of(id).target, lost);
        }
        ids.iter().map(|&id| &self.whole.partitions[id]).map(|own| u64::from(own.wanted - own.kept)).sum()
    }
}

/// Takes from `partition` its replicas on the nodes `lost`, which are in order.
fn lose_replicas(partition: &mut Partition, target: Target, lost: &[NodeId]) {
    let (before, leader) = (partition.kept, partition.primary.map(|index| partition.running[index as usize].node));
    partition.running.retain(|running| lost.binary_search(&running.node).is_err());
    partition.primary = partition.running.iter().position(|own| Some(own.node) == leader).map(|index| index as u32);
    partition.kept = partition.running.len() as u32;
    if target == Target::EveryNode {
        partition.wanted = (partition.wanted - (before - partition.kept)).max(1);
    }
}

/// For each partition, the index of one that stands for its family.
fn find_families(problem: &Problem) -> Vec<usize> {
    let mut families = UnionFind::new(problem.partitions.len());
    // A partition that is left alone takes none of the room for arrivals.
    let joining = problem.couplings().iter().filter(|coupling| !matches!(coupling.form(), Form::Arrivals(_)));
    for pair in joining.flat_map(|coupling| coupling.members().windows(2)) {
        families.union(pair[0].index(), pair[1].index());
    }
    families.into_labeling()
}
