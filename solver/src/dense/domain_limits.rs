//! A partition's domain rules at one replica count, as limits that are quick to look up.

use std::sync::Arc;

use quorate_models::{CountRange, DomainId, NodeState, PartitionId, PoolId, Problem, Spread, Tree};
use rustc_hash::FxHashMap;

use super::DenseProblem;

pub(crate) struct DomainLimits {
    /// The replica count that they are for.
    pub(crate) count: u32,
    /// The indices of the [levels](DenseProblem::levels) at which some limit can bind.
    pub(crate) levels: Vec<usize>,
    /// Live siblings share their limits, so they are stored once, by parent.
    by_parent: [Vec<CountRange>; 2],
}

impl DomainLimits {
    fn new(dense: &DenseProblem, partition: PartitionId, count: u32) -> Self {
        let problem = dense.problem;
        let free = CountRange { low: 0, high: count };
        let mut levels = Vec::new();
        let by_parent = Tree::BOTH.map(|tree| {
            let domains = &problem.trees[tree].domains;
            let limits = problem.domain_limits(partition, tree, count);
            let leaf = domains.last().expect("a tree has a root");
            let mut by_parent = vec![free; leaf.parent.index() + 1];
            for domain in problem.pool_of(partition).live[tree].ones().skip(1).filter(|&domain| limits[domain] != free)
            {
                by_parent[domains[domain].parent] = limits[domain];
                let above_leaves = (leaf.depth - domains[domain].depth) as usize;
                let level = if tree == Tree::Fault { above_leaves } else { dense.levels.len() - 1 };
                if !levels.contains(&level) {
                    levels.push(level);
                }
            }
            by_parent
        });
        Self { count, levels, by_parent }
    }

    /// The counts allowed in a live `domain`.
    pub(crate) fn range(&self, problem: &Problem, tree: Tree, domain: DomainId) -> CountRange {
        self.by_parent[tree][problem.trees[tree].domains[domain].parent]
    }
}

/// Makes each [`DomainLimits`] once, and shares it among the partitions to which it applies.
#[derive(Clone, Default)]
pub(crate) struct DomainLimitCache(FxHashMap<Key, Arc<DomainLimits>>);

/// The pool, the domain rules and the count decide the limits, but a partition with replicas on paused nodes has limits of its own.
type Key = (PoolId, [Spread; 2], u32, Option<PartitionId>);

impl DomainLimitCache {
    pub(crate) fn get(&mut self, dense: &DenseProblem, partition: PartitionId, count: u32) -> Arc<DomainLimits> {
        let (problem, service) = (dense.problem, dense.problem.service_of(partition));
        let running = &problem.partitions[partition].running;
        let is_pinned = running.iter().any(|running| problem.nodes[running.node].state == NodeState::Paused);
        let key = (service.pool, service.spread, count, is_pinned.then_some(partition));
        Arc::clone(self.0.entry(key).or_insert_with(|| Arc::new(DomainLimits::new(dense, partition, count))))
    }
}
