//! Groups of like nodes, whose capacity branch and price pools for the replicas to which it gives no destination.
//!
//! Where one node type is short of disk and another of processors, room as such is plentiful but the
//! right room is not. A replica without a destination must then still name a zone, and the load
//! in each zone is at most the sum of its nodes' limits.

use quorate_models::{NodeId, PoolId, Problem};
use rustc_hash::FxHashMap;

use crate::parameters::placement::MOST_ZONES;

pub(crate) struct Zones {
    of_node: Vec<u8>,
    /// For each pool, the zones where it takes replicas.
    of_pool: Vec<Vec<u8>>,
    pub(crate) count: usize,
}

impl Zones {
    /// A zone has the nodes of one capacity in the same pools. If that gives too many zones, it has those of one node
    /// type; and if that does too, all nodes.
    pub(crate) fn new(problem: &Problem) -> Self {
        let pools = |node: NodeId| {
            problem
                .pools
                .iter()
                .take(u64::BITS as usize)
                .fold(0u64, |bits, pool| bits << 1 | u64::from(pool.arrive[node.index()]))
        };
        let by_capacity =
            number_keys(problem, |node| (pools(node) != 0).then(|| (pools(node), &problem.nodes[node].capacities)));
        let by_type =
            || number_keys(problem, |node| problem.description.nodes.get(node.index()).map(|node| &node.node_type));
        let (of_node, count) = by_capacity.or_else(by_type).unwrap_or_else(|| (vec![0; problem.nodes.len()], 1));
        let of_pool = problem.pools.iter().map(|pool| {
            let bits = pool.arrive.ones().fold(0u32, |bits, node| bits | 1 << of_node[node]);
            (0..count as u8).filter(|zone| bits >> zone & 1 == 1).collect()
        });
        Self { of_pool: of_pool.collect(), of_node, count }
    }

    pub(crate) fn of(&self, node: NodeId) -> u8 {
        self.of_node[node]
    }

    pub(crate) fn open_to(&self, pool: PoolId) -> &[u8] {
        &self.of_pool[pool]
    }
}

/// Numbers the nodes' distinct keys, unless there are too many.
fn number_keys<K: Eq + std::hash::Hash>(problem: &Problem, key: impl Fn(NodeId) -> K) -> Option<(Vec<u8>, usize)> {
    let mut numbers = FxHashMap::default();
    let zones = problem.node_ids().map(|node| {
        let next = numbers.len();
        Some(*numbers.entry(key(node)).or_insert(next)).filter(|&zone| zone < MOST_ZONES).map(|zone| zone as u8)
    });
    Some((zones.collect::<Option<_>>()?, numbers.len()))
}
