//! What a layout puts on each node.

use std::collections::BTreeMap;

use crate::{GroupId, Layout, NodeId, Problem};

/// The load on every node, with the charges of packages and reservations.
#[derive(Clone, Debug)]
pub struct NodeLoads {
    metrics: usize,
    amounts: Vec<u64>,
    /// How many replicas each node holds.
    pub replicas: Vec<u32>,
    /// How many of them are primaries.
    pub primaries: Vec<u32>,
    /// For each group and each node that hosts it, its replicas' load for each of the group's metrics.
    pub hosted: BTreeMap<(GroupId, NodeId), Vec<u64>>,
}

impl NodeLoads {
    /// Adds up `layout`.
    pub fn new(problem: &Problem, layout: &Layout) -> Self {
        let metrics = problem.metrics.len();
        let mut amounts = vec![0; problem.nodes.len() * metrics];
        let (mut replicas, mut primaries) = (vec![0; problem.nodes.len()], vec![0; problem.nodes.len()]);
        let mut hosted = BTreeMap::new();
        for (partition, placement) in problem.partitions.iter().zip(&layout.placements) {
            for &replica in placement {
                let load = problem.load(partition.load_of(replica));
                replicas[replica.node] += 1;
                primaries[replica.node] += u32::from(replica.primary);
                for (sum, &amount) in amounts[replica.node.index() * metrics..].iter_mut().zip(load) {
                    *sum += u64::from(amount);
                }
                for &group in &problem.services[partition.service].groups {
                    let limits = &problem.groups[group].metrics;
                    let sums = hosted.entry((group, replica.node)).or_insert_with(|| vec![0; limits.len()]);
                    sums.iter_mut().zip(limits).for_each(|(sum, limit)| *sum += u64::from(load[limit.metric]));
                }
            }
        }
        for (&(group, node), sums) in &hosted {
            for (limit, &sum) in problem.groups[group].metrics.iter().zip(sums) {
                amounts[node.index() * metrics + limit.metric.index()] += limit.surcharge(sum);
            }
        }
        Self { metrics, amounts, replicas, primaries, hosted }
    }

    /// The load on `node`, by metric.
    #[inline]
    pub fn on(&self, node: NodeId) -> &[u64] {
        &self.amounts[node.index() * self.metrics..][..self.metrics]
    }
}
