//! Ceilings on objectives, turned into a limit for each node and dimension.

use quorate_models::{Capacity, MetricId, NodeId, Values};

use super::{DenseProblem, Lanes};

/// This stands for no limit. It is small enough that adding a load to it stays exact.
pub(crate) const UNLIMITED: f64 = (1u64 << 52) as f64;

/// An upper limit on the load in each dimension of each node.
#[derive(Clone, PartialEq)]
pub(crate) struct Limits {
    width: usize,
    lanes: Vec<Lanes>,
}

impl Limits {
    pub(crate) fn none(dense: &DenseProblem) -> Self {
        Self { width: dense.width, lanes: vec![[UNLIMITED; 4]; dense.width * dense.problem.nodes.len()] }
    }

    /// Limits that every legal layout within `ceilings` keeps.
    pub(crate) fn implied(dense: &DenseProblem, ceilings: &Values) -> Self {
        let mut limits = Self::none(dense);
        limits.cap_each(dense, |_, _, capacity| capacity.limit_within(ceilings).0);
        limits
    }

    pub(crate) fn of(&self, node: NodeId) -> &[Lanes] {
        &self.lanes[node.index() * self.width..][..self.width]
    }

    /// Lowers the limit of each metric that has a capacity on a node to what `limit` returns for it.
    pub(crate) fn cap_each(&mut self, dense: &DenseProblem, mut limit: impl FnMut(NodeId, MetricId, &Capacity) -> u64) {
        for node in dense.problem.node_ids() {
            for (index, &metric) in dense.dimensions.iter().enumerate() {
                if let Some(capacity) = &dense.problem.nodes[node].capacities[metric] {
                    self.lower(node, index, limit(node, metric, capacity) as f64);
                }
            }
        }
    }

    pub(crate) fn lower(&mut self, node: NodeId, dimension: usize, limit: f64) {
        let slot = &mut self.lanes.as_flattened_mut()[node.index() * self.width * 4 + dimension];
        *slot = slot.min(limit);
    }
}
