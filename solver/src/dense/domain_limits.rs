//! A partition's domain rules at one replica count, as limits that are quick to look up.

use std::sync::Arc;

use quorate_models::{CountRange, DomainId, DomainShares, PartitionId, PoolId, Problem, Spread, Tree};
use rustc_hash::FxHashMap;

use super::DenseProblem;

pub(crate) struct DomainLimits {
    /// The replica count that they are for.
    pub(crate) count: u32,
    /// The indices of the [levels](DenseProblem::levels) at which some limit can bind.
    pub(crate) levels: Vec<usize>,
    /// Whether a placement can keep them and still break a domain rule, so that the checker must be asked too.
    pub(crate) is_loose: bool,
    /// Whether they are the partition's own, and so differ from sibling to sibling.
    is_own: bool,
    /// By domain if they are its own. Otherwise live siblings share their limits, which are stored once, by parent.
    ranges: [Vec<CountRange>; 2],
}

impl DomainLimits {
    fn new(dense: &DenseProblem, partition: PartitionId, count: u32) -> Self {
        Self::from_shares(dense, partition, count, |shares| shares.limits(count))
    }

    /// Narrower limits, within which every placement keeps the domain rules even if the usual limits are loose.
    pub(crate) fn plain(dense: &DenseProblem, partition: PartitionId, count: u32) -> Self {
        Self::from_shares(dense, partition, count, |shares| shares.plain_limits(count))
    }

    fn from_shares(
        dense: &DenseProblem,
        partition: PartitionId,
        count: u32,
        limits_of: impl Fn(&DomainShares) -> Vec<CountRange>,
    ) -> Self {
        let (problem, free) = (dense.problem, CountRange { low: 0, high: count });
        let (mut levels, mut is_loose, is_own) = (Vec::new(), false, problem.has_own_limits(partition));
        let ranges = Tree::BOTH.map(|tree| {
            let (domains, live) = (&problem.trees[tree].domains, &problem.pool_of(partition).live[tree]);
            let shares = problem.domain_shares(partition, tree);
            let (limits, leaf) = (limits_of(&shares), domains.last().expect("a tree has a root"));
            let mut by_parent = vec![free; leaf.parent.index() + 1];
            is_loose |= shares.is_loose();
            for domain in (1..domains.len()).filter(|&domain| (is_own || live[domain]) && limits[domain] != free) {
                by_parent[domains[domain].parent] = limits[domain];
                let above_leaves = (leaf.depth - domains[domain].depth) as usize;
                let level = if tree == Tree::Fault { above_leaves } else { dense.levels.len() - 1 };
                if !levels.contains(&level) {
                    levels.push(level);
                }
            }
            if is_own { limits } else { by_parent }
        });
        Self { count, levels, is_loose, is_own, ranges }
    }

    /// The counts allowed in `domain`. Only a partition with limits of its own can be in one that is not live.
    pub(crate) fn range(&self, problem: &Problem, tree: Tree, domain: DomainId) -> CountRange {
        self.ranges[tree][if self.is_own { domain } else { problem.trees[tree].domains[domain].parent }]
    }
}

/// Makes each [`DomainLimits`] once, and shares it among the partitions to which it applies.
#[derive(Clone, Default)]
pub(crate) struct DomainLimitCache(FxHashMap<Key, Arc<DomainLimits>>);

/// The pool, the domain rules and the count decide the limits, unless the partition has limits of its own.
type Key = (PoolId, [Spread; 2], u32, Option<PartitionId>);

impl DomainLimitCache {
    pub(crate) fn get(&mut self, dense: &DenseProblem, partition: PartitionId, count: u32) -> Arc<DomainLimits> {
        let (problem, service) = (dense.problem, dense.problem.service_of(partition));
        let key = (service.pool, service.spread, count, problem.has_own_limits(partition).then_some(partition));
        Arc::clone(self.0.entry(key).or_insert_with(|| Arc::new(DomainLimits::new(dense, partition, count))))
    }
}
