//! Tells, replica by replica, whether a partition can still meet its limits in one domain tree.
//!
//! A domain claims the larger of its lower limit and what its children claim. The limits can be met
//! exactly while no claim is above its domain's upper limit.

use crate::parameters::baselines as tuning;
use quorate_models::{CountRange, DomainId, DomainTree, NodeId, PartitionId, PoolId, Problem, Spread, Tree};
use rustc_hash::FxHashMap;

/// Remembers fresh quotas, as most partitions share theirs and each takes a pass over the domains.
#[derive(Clone, Default)]
pub(super) struct Quotas<'a>(FxHashMap<(PoolId, [Spread; 2], u32), [Quota<'a>; 2]>);

impl<'a> Quotas<'a> {
    /// The quotas of partition `id` when it is to have `count` replicas and has none yet.
    pub(super) fn of(&mut self, problem: &'a Problem, id: PartitionId, count: u32) -> [Quota<'a>; 2] {
        let fresh = || Tree::BOTH.map(|tree| Quota::new(problem, id, tree, count));
        if problem.has_own_limits(id) {
            return fresh();
        }
        if self.0.len() == tuning::MOST_KNOWN {
            self.0.clear();
        }
        let service = problem.service_of(id);
        self.0.entry((service.pool, service.spread, count)).or_insert_with(fresh).clone()
    }
}

#[derive(Clone)]
pub(super) struct Quota<'a> {
    problem: &'a Problem,
    tree: Tree,
    /// Empty if the service has no rule in this tree.
    limits: Vec<CountRange>,
    /// For a leaf, its replicas; for another domain, its children's claims.
    below: Vec<u32>,
}

impl<'a> Quota<'a> {
    fn new(problem: &'a Problem, partition: PartitionId, tree: Tree, count: u32) -> Self {
        let free = problem.service_of(partition).spread[tree] == Spread::Free;
        let limits = if free { Vec::new() } else { problem.domain_limits(partition, tree, count) };
        let mut below = vec![0; limits.len()];
        for domain in (1..limits.len()).rev() {
            below[problem.trees[tree].domains[domain].parent] += below[domain].max(limits[domain].low);
        }
        Self { problem, tree, limits, below }
    }

    pub(super) fn admits(&self, node: NodeId) -> bool {
        let mut claiming = self.upwards(node).take_while(|&domain| self.below[domain] >= self.limits[domain].low);
        claiming.all(|domain| self.below[domain] < self.limits[domain].high)
    }

    pub(super) fn add(&mut self, node: NodeId) {
        for domain in self.upwards(node) {
            self.below[domain] += 1;
            if self.below[domain] <= self.limits[domain].low {
                break;
            }
        }
    }

    fn upwards(&self, node: NodeId) -> impl Iterator<Item = DomainId> + use<'a> {
        let path = self.problem.trees[self.tree].path(self.problem.nodes[node].domains[self.tree]);
        path.chain([DomainTree::ROOT]).take(self.limits.len())
    }
}
