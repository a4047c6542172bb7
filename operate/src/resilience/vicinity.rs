//! A small loss as a small problem: the partitions that it touches, in the room that all others leave.
//!
//! While a loss changes no rule, the other partitions stay legal where they are. A domain that dies with it is still
//! taken as live, which only asks for more. So a legal layout of the small problem completes one of the whole.

use quorate_models::{
    Capacity, GroupId, Layout, NodeId, NodeLoads, Partition, PartitionId, PoolId, Problem, Service, ServiceId, Target,
};
use rustc_hash::FxHashMap;

use super::margin::margins;

pub(super) struct Vicinities<'a> {
    /// Its layout today is legal.
    whole: &'a Problem,
    loads: NodeLoads,
    margins: Vec<usize>,
    residents: Vec<Vec<PartitionId>>,
    /// By partition, its place in `families`: the sets that affinities, applications and packages tie together.
    family_of: Vec<usize>,
    families: Vec<Vec<PartitionId>>,
}

impl<'a> Vicinities<'a> {
    pub(super) fn new(whole: &'a Problem, loads: NodeLoads) -> Self {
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
    pub(super) fn covers(&self, nodes: &[NodeId]) -> bool {
        nodes.iter().all(|&node| nodes.len() <= self.margins[node])
    }

    /// The partitions that lose a replica with the nodes `lost` or are on the `crowded` ones, and their families, in order.
    pub(super) fn touched(&self, lost: &[NodeId], crowded: &[NodeId]) -> Vec<PartitionId> {
        // An instance on every node is not replaced, so it matters only to its family, or as the last one.
        let matters = |&id: &PartitionId| {
            self.whole.service_of(id).target != Target::EveryNode
                || self.families[self.family_of[id]].len() > 1
                || !self.whole.service_of(id).groups.is_empty()
                || self.whole.partitions[id].running.len() <= lost.len()
        };
        let hit = lost.iter().chain(crowded).flat_map(|&node| &self.residents[node]).copied().filter(matters);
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
    pub(super) fn cut_out(&self, ids: &[PartitionId], lost: &[NodeId], small: &mut Problem) -> u64 {
        self.copy_partitions(ids, small);
        let own = NodeLoads::new(small, &Layout::today(small));
        for (id, (node, whole)) in self.whole.node_ids().zip(small.nodes.iter_mut().zip(&self.whole.nodes)) {
            let others = self.loads.on(id).iter().zip(own.on(id)).map(|(all, own)| all - own);
            for ((limit, capacity), others) in node.capacities.iter_mut().zip(&whole.capacities).zip(others) {
                let room = capacity.and_then(|capacity| capacity.total).map(|total| total - others);
                *limit = room.map(|room| Capacity { declared: room, normal: room, total: Some(room) });
            }
        }
        for set in small.pools.iter_mut().flat_map(|pool| [&mut pool.eligible, &mut pool.stay, &mut pool.arrive]) {
            lost.iter().for_each(|node| set.remove(node.index()));
        }
        for (partition, service) in small.partitions.iter_mut().zip(&small.services) {
            lose_replicas(partition, service, lost);
        }
        ids.iter().map(|&id| &self.whole.partitions[id]).map(|own| u64::from(own.wanted - own.kept)).sum()
    }

    /// Each partition gets a service of its own.
    fn copy_partitions(&self, ids: &[PartitionId], small: &mut Problem) {
        let whole = self.whole;
        (small.services, small.partitions, small.pools, small.groups) = Default::default();
        small.forget_couplings();
        let (mut pools, mut groups) = (FxHashMap::default(), FxHashMap::default());
        for (index, &id) in ids.iter().enumerate() {
            let mut service = Service { partitions: index..index + 1, ..whole.service_of(id).clone() };
            service.pool = *pools.entry(service.pool).or_insert_with(|| {
                small.pools.push(whole.pool_of(id).clone());
                PoolId::new(small.pools.len() - 1)
            });
            for group in &mut service.groups {
                *group = *groups.entry(*group).or_insert_with(|| {
                    small.groups.push(whole.groups[*group].clone());
                    GroupId::new(small.groups.len() - 1)
                });
            }
            if let Some(affinity) = &mut service.affinity {
                affinity.parent = PartitionId::new(ids.partition_point(|&other| other < affinity.parent));
            }
            small.services.push(service);
            small.partitions.push(Partition { service: ServiceId::new(index), ..whole.partitions[id].clone() });
        }
    }
}

/// `lost` is in order.
fn lose_replicas(partition: &mut Partition, service: &Service, lost: &[NodeId]) {
    let (before, leader) = (partition.kept, partition.primary.map(|index| partition.running[index as usize].node));
    partition.running.retain(|running| lost.binary_search(&running.node).is_err());
    partition.primary = partition.running.iter().position(|own| Some(own.node) == leader).map(|index| index as u32);
    partition.kept = partition.running.len() as u32;
    if service.target == Target::EveryNode {
        partition.wanted = (partition.wanted - (before - partition.kept)).max(1);
    }
}

/// For each partition, the index of one that stands for all that it is tied to.
fn find_families(problem: &Problem) -> Vec<usize> {
    fn root(leaders: &mut [usize], mut at: usize) -> usize {
        while leaders[at] != at {
            leaders[at] = leaders[leaders[at]];
            at = leaders[at];
        }
        at
    }
    let mut leaders: Vec<usize> = (0..problem.partitions.len()).collect();
    let mut first_members = vec![None; problem.groups.len()];
    for id in problem.partition_ids() {
        let service = problem.service_of(id);
        let fellows = service.groups.iter().map(|&group| *first_members[group].get_or_insert(id));
        for other in fellows.chain(service.affinity.map(|affinity| affinity.parent)) {
            let own = root(&mut leaders, id.index());
            leaders[own] = root(&mut leaders, other.index());
        }
    }
    (0..leaders.len()).map(|at| root(&mut leaders, at)).collect()
}
