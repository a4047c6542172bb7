//! Rules `fault-domain` and `upgrade-domain`: how a partition's replicas spread over each tree of domains.

use super::tally::tally;
use crate::description::{self, DomainRule};
use crate::violation::Facts;
use crate::{
    CountRange, DomainId, DomainTree, NodeState, PartitionId, Pool, Problem, Replica, Rule, Spread, Tree, Violation,
};

/// What the adaptive choice needs to know of the whole cluster.
pub(crate) struct Grid {
    shares_fault_domains: bool,
    /// Fault domains at the first level that branches, over all up nodes.
    fault_domains: u32,
}

impl Grid {
    pub(crate) fn new(problem: &Problem) -> Self {
        let running = problem.nodes_where(|node| node.state != NodeState::Down);
        let (faults, held) = (&problem.trees[Tree::Fault], problem.domains_holding(&running));
        let tops = faults.live_children(DomainTree::ROOT, &held[Tree::Fault]);
        let branch = faults.first_branch(&problem.domains_holding(&problem.up_nodes())[Tree::Fault]);
        Self {
            shares_fault_domains: (tops as usize) < running.count_ones(..),
            fault_domains: branch.map_or(0, |(_, count)| count),
        }
    }

    /// The rule in each tree of a service with `target` replicas on `pool`.
    pub(crate) fn spread(
        &self,
        written: &description::Service,
        target: u32,
        fault_policy: Option<char>,
        pool: &Pool,
        problem: &Problem,
    ) -> [Spread; 2] {
        let branches = |tree: Tree| problem.trees[tree].first_branch(&pool.live[tree]).map_or(0, |(_, count)| count);
        let faults = if fault_policy == Some('I') { self.fault_domains } else { branches(Tree::Fault) };
        let upgrades = branches(Tree::Upgrade);
        let is_regular = self.shares_fault_domains
            && [faults, upgrades].iter().all(|&count| count > 0 && target.is_multiple_of(count))
            && pool.eligible.count_ones(..) as u64 <= u64::from(faults) * u64::from(upgrades);
        let settings = &problem.description.settings;
        Tree::BOTH.map(|tree| {
            let cluster_rule =
                [settings.fault_domain_rule, settings.upgrade_domain_rule][tree].or(settings.domain_rule);
            let rule = written.domain_rule.unwrap_or(match cluster_rule.unwrap_or_default() {
                rule if written.auto_scaling && rule != DomainRule::None => DomainRule::QuorumSafe,
                rule => rule,
            });
            match (rule, fault_policy.filter(|_| tree == Tree::Fault)) {
                (_, Some('N')) => Spread::AtMost { parent: DomainTree::ROOT, limit: 1 },
                (DomainRule::None, _) | (_, Some('I')) => Spread::Free,
                (DomainRule::MaxDifference, _) => Spread::Even,
                (DomainRule::Adaptive, _) if !is_regular && !written.auto_scaling => Spread::Even,
                _ => Spread::quorum_safe(&problem.trees[tree], &pool.live[tree], target),
            }
        })
    }
}

impl Problem {
    /// The counts allowed in each domain of `tree` when `partition` has `count` replicas.
    pub fn domain_limits(&self, partition: PartitionId, tree: Tree, count: u32) -> Vec<CountRange> {
        let (spread, pinned) = (self.service_of(partition).spread[tree], self.pinned_leaves(partition, tree));
        self.trees[tree].limits(spread, &self.pool_of(partition).live[tree], count, &pinned)
    }

    /// The leaf in `tree` of each replica of `partition` that is on a paused node.
    pub fn pinned_leaves(&self, partition: PartitionId, tree: Tree) -> Vec<DomainId> {
        let nodes = self.partitions[partition].running.iter().map(|running| &self.nodes[running.node]);
        nodes.filter(|node| node.state == NodeState::Paused).map(|node| node.domains[tree]).collect()
    }
}

/// Reports the first domain of `tree` that holds too many of the `replicas` of partition `id`.
pub(crate) fn check(
    problem: &Problem,
    id: PartitionId,
    tree: Tree,
    replicas: &[Replica],
    report: &mut impl FnMut(Violation),
) {
    let spread = problem.service_of(id).spread[tree];
    if spread == Spread::Free {
        return;
    }
    let (domains, live) = (&problem.trees[tree], &problem.pool_of(id).live[tree]);
    let parent_of = |domain: DomainId| domains.domains[domain].parent;
    let mut counts = tally(replicas.iter().flat_map(|replica| domains.path(problem.nodes[replica.node].domains[tree])));
    if spread == Spread::Even {
        counts.retain(|(domain, _)| live[domain.index()]);
    }
    for siblings in counts.chunk_by(|a, b| parent_of(a.0) == parent_of(b.0)) {
        let parent = parent_of(siblings[0].0);
        let limit = match spread {
            Spread::AtMost { parent: limited, limit } if limited == parent => limit.into(),
            Spread::Even if siblings.len() < domains.live_children(parent, live) as usize => 1,
            Spread::Even => siblings.iter().map(|&(_, count)| count + 1).min().unwrap_or(1),
            _ => continue,
        };
        if let Some(&(domain, count)) = siblings.iter().find(|&&(_, count)| count > limit) {
            let rule = if tree == Tree::Fault { Rule::FaultDomain } else { Rule::UpgradeDomain };
            return report(Violation { domain: Some(domain), ..Violation::new(rule).amounts(count, limit) });
        }
    }
}

pub(super) fn describe(Facts { partition, found, domain, limit, .. }: &Facts) -> String {
    format!("{partition} has {found} replicas in {domain}, where its domain rule allows {limit}")
}
