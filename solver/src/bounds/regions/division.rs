//! Divides the nodes into a few regions whose nodes are alike.

use std::cmp::Reverse;
use std::hash::Hash;

use quorate_models::{NodeId, NodeSet, Problem, Tree};
use quorate_proof::{MOST_SITES, RegionPrices, site_of};
use rustc_hash::FxHashMap;

use crate::parameters::regions::{LEAST_POOL_SHARE, MOST_PRICES, MOST_REGIONS};

/// Regions without prices. They are split by capacity, site and pool, each as far as they stay few.
pub(super) fn divide(problem: &Problem) -> RegionPrices {
    let domains = &problem.trees[Tree::Fault].domains;
    let mut levels = domains.chunk_by(|a, b| a.depth == b.depth);
    let sites = levels.find(|level| level.len() > 1).filter(|level| level.len() <= MOST_SITES);
    let depth = sites.map_or(0, |level| level[0].depth);
    let most = (MOST_PRICES / problem.metrics.len().max(1)).clamp(1, MOST_REGIONS);
    let mut usable = NodeSet::with_capacity(problem.nodes.len());
    problem.pools.iter().flat_map(|pool| [&pool.stay, &pool.arrive]).for_each(|nodes| usable.union_with(nodes));
    let mut division = Division { usable, regions: vec![0; problem.nodes.len()], count: 1, most };
    let capacities = |node: NodeId| &problem.nodes[node].capacities;
    let magnitudes =
        |node| Vec::from_iter(capacities(node).iter().map(|each| each.map(|each| (each.declared + 1).ilog2())));
    division.split(|node| Vec::from_iter(capacities(node).iter().map(Option::is_some)));
    division.split(magnitudes);
    division.split(capacities);
    division.split(|node| site_of(problem, node, depth));
    let mut sizes = vec![0; problem.pools.len()];
    problem.services.iter().for_each(|service| sizes[service.pool] += service.partitions.len());
    let mut pools = Vec::from_iter(problem.pools.iter().zip(sizes));
    pools.retain(|&(_, size)| size * LEAST_POOL_SHARE >= problem.partitions.len());
    pools.sort_by_key(|&(_, size)| Reverse(size));
    for (pool, _) in pools {
        division.split(|node| pool.stay[node.index()] || pool.arrive[node.index()]);
    }
    let loads = vec![0; division.count * problem.metrics.len()];
    RegionPrices { regions: division.regions, depth, loads, unplaced: 0, reserve: 0 }
}

struct Division {
    /// The other nodes carry nothing, so they stay in the first region.
    usable: NodeSet,
    regions: Vec<u8>,
    count: usize,
    most: usize,
}

impl Division {
    /// Parts nodes that differ in `key`, unless that makes too many regions.
    fn split<K: Eq + Hash>(&mut self, key: impl Fn(NodeId) -> K) {
        let (mut numbers, mut regions) = (FxHashMap::default(), self.regions.clone());
        for node in self.usable.ones() {
            let next = numbers.len();
            regions[node] = *numbers.entry((self.regions[node], key(NodeId::new(node)))).or_insert(next) as u8;
            if numbers.len() > self.most {
                return;
            }
        }
        (self.regions, self.count) = (regions, numbers.len().max(1));
    }
}
