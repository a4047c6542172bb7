//! Rules `fault-domain` and `upgrade-domain`: how a partition's replicas spread over each tree of domains.

use fixedbitset::FixedBitSet;

use super::tally::{Few, tally};
use crate::description::{self, DomainRule};
use crate::violation::Facts;
use crate::{
    CountRange, DomainId, DomainTree, NodeState, PartitionId, Pool, Problem, Replica, Spread, SpreadRule, Tree,
    Violation,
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

    /// What `rules` come to for a service with `target` replicas on `pool`.
    pub(crate) fn spread(
        &self,
        rules: [SpreadRule; 2],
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
        Tree::BOTH.map(|tree| match rules[tree] {
            SpreadRule::Free => Spread::Free,
            SpreadRule::NonPacking => Spread::AtMost { parent: DomainTree::ROOT, limit: 1 },
            SpreadRule::Even => Spread::Even,
            SpreadRule::Adaptive if !is_regular => Spread::Even,
            SpreadRule::Adaptive | SpreadRule::QuorumSafe => {
                Spread::quorum_safe(&problem.trees[tree], &pool.live[tree], target)
            }
        })
    }
}

/// The rule in each tree that a service, its `fault_policy` and the `settings` ask for.
pub(crate) fn choose_rules(
    written: &description::Service,
    fault_policy: Option<char>,
    settings: &description::Settings,
) -> [SpreadRule; 2] {
    Tree::BOTH.map(|tree| {
        let cluster_rule = [settings.fault_domain_rule, settings.upgrade_domain_rule][tree].or(settings.domain_rule);
        let rule = written.domain_rule.unwrap_or(match cluster_rule.unwrap_or_default() {
            rule if written.auto_scaling && rule != DomainRule::None => DomainRule::QuorumSafe,
            rule => rule,
        });
        match (rule, fault_policy.filter(|_| tree == Tree::Fault)) {
            (_, Some('N')) => SpreadRule::NonPacking,
            (DomainRule::None, _) | (_, Some('I')) => SpreadRule::Free,
            (DomainRule::MaxDifference, _) => SpreadRule::Even,
            (DomainRule::Adaptive, _) if !written.auto_scaling => SpreadRule::Adaptive,
            _ => SpreadRule::QuorumSafe,
        }
    })
}

/// What each domain of one tree holds of a partition. As an allowance, it is the layout that may not get worse.
#[derive(Clone, Debug)]
pub(crate) struct Held(Few<(DomainId, u64)>);

impl Held {
    pub(crate) fn new(problem: &Problem, tree: Tree, replicas: &[Replica]) -> Self {
        let path = |replica: &Replica| problem.trees[tree].path(problem.nodes[replica.node].domains[tree]);
        Self(tally(replicas.iter().flat_map(path)))
    }

    fn count(&self, domain: usize) -> u32 {
        self.0.binary_search_by_key(&domain, |(held, _)| held.index()).map_or(0, |at| self.0[at].1 as u32)
    }
}

/// One partition's rule in one tree, ready to give its limits at any count.
pub struct DomainShares<'a> {
    domains: &'a DomainTree,
    spread: Spread,
    live: &'a FixedBitSet,
    /// The leaf of each replica that is on a paused node.
    pinned: Vec<DomainId>,
    /// The leaf of each other replica that may be outside the live domains.
    strays: Vec<DomainId>,
    allowed: Option<&'a Held>,
}

impl DomainShares<'_> {
    /// The counts allowed in each domain when the partition has `count` replicas.
    ///
    /// Under an allowance, a domain above its share may keep what it holds, and one below its share need gain nothing.
    pub fn limits(&self, count: u32) -> Vec<CountRange> {
        let mut limits = self.domains.limits(self.spread, self.live, count, [&self.pinned, &self.strays]);
        if let Some(allowed) = self.allowed {
            for (domain, range) in limits.iter_mut().enumerate().skip(1) {
                let held = allowed.count(domain).min(count);
                *range = CountRange { low: range.low.min(held), high: range.high.max(held) };
            }
        }
        limits
    }

    /// The limits without strays and allowance. Whatever keeps them is legal, even where the rule [is loose](Self::is_loose).
    pub fn plain_limits(&self, count: u32) -> Vec<CountRange> {
        self.domains.limits(self.spread, self.live, count, [&self.pinned, &[]])
    }

    /// Whether a placement can keep the [limits](Self::limits) and still have too wide a [gap](Self::gap).
    pub fn is_loose(&self) -> bool {
        self.spread == Spread::Even && (self.allowed.is_some() || !self.strays.is_empty())
    }

    /// Whether the partition has an allowance in this tree. Its limits are then part of the rule, and do not follow from it.
    pub fn has_allowance(&self) -> bool {
        self.allowed.is_some() && self.spread != Spread::Free
    }

    /// Under max difference, by how much the counts in the live children of `parent` may differ.
    pub fn gap(&self, parent: DomainId) -> u32 {
        self.allowed.map_or(1, |allowed| {
            let children = self.domains.domains[parent].children.clone().filter(|&child| self.live[child]);
            let counts = children.map(|child| allowed.count(child));
            (counts.clone().max().unwrap_or(0) - counts.min().unwrap_or(0)).max(1)
        })
    }
}

impl Problem {
    /// The counts allowed in each domain of `tree` when `partition` has `count` replicas.
    pub fn domain_limits(&self, partition: PartitionId, tree: Tree, count: u32) -> Vec<CountRange> {
        self.domain_shares(partition, tree).limits(count)
    }

    /// The rule of `partition` in `tree`.
    pub fn domain_shares(&self, partition: PartitionId, tree: Tree) -> DomainShares<'_> {
        let (own, pool) = (&self.partitions[partition], self.pool_of(partition));
        let allowed = own.allowance.as_ref().and_then(|allowance| allowance.domains[tree].as_ref());
        let (mut pinned, mut strays) = (Vec::new(), Vec::new());
        for node in own.running.iter().map(|running| running.node) {
            let leaf = self.nodes[node].domains[tree];
            if self.nodes[node].state == NodeState::Paused {
                pinned.push(leaf);
            } else if !pool.live[tree][leaf.index()] && (allowed.is_some() || pool.stay[node.index()]) {
                // An allowance means the same whichever nodes a subproblem lets the partition stay on.
                strays.push(leaf);
            }
        }
        let spread = self.service_of(partition).spread[tree];
        DomainShares { domains: &self.trees[tree], spread, live: &pool.live[tree], pinned, strays, allowed }
    }

    /// Whether the domain limits of `partition` may differ from those of others with its pool and its rules.
    pub fn has_own_limits(&self, partition: PartitionId) -> bool {
        let (own, pool) = (&self.partitions[partition], self.pool_of(partition));
        let is_apart = |node: usize| {
            self.nodes[node].state == NodeState::Paused
                || (pool.stay[node] && Tree::BOTH.into_iter().any(|tree| self.strays(pool, tree, node)))
        };
        own.allowance.is_some() || own.running.iter().any(|running| is_apart(running.node.index()))
    }

    /// Whether the `replicas` of `partition` keep its rule in `tree`.
    pub fn keeps_domain_rule(&self, partition: PartitionId, tree: Tree, replicas: &[Replica]) -> bool {
        let mut is_kept = true;
        check(self, partition, tree, replicas, &mut |_| is_kept = false);
        is_kept
    }

    /// The first domain of `tree` whose count of the `replicas` of `partition` is outside its limits.
    pub fn outside_limits(&self, partition: PartitionId, tree: Tree, replicas: &[Replica]) -> Option<Violation> {
        let held = Held::new(self, tree, replicas);
        let limits = self.domain_limits(partition, tree, replicas.len() as u32);
        limits.iter().enumerate().skip(1).find_map(|(domain, range)| {
            let count = held.count(domain);
            let limit = count.clamp(range.low, range.high);
            (count != limit).then(|| broken(tree, DomainId::new(domain), count.into(), limit.into()))
        })
    }
}

fn broken(tree: Tree, domain: DomainId, count: u64, limit: u64) -> Violation {
    Violation { domain: Some(domain), ..Violation::new(tree.rule()).amounts(count, limit) }
}

/// Reports the first domain of `tree` that holds too many of the `replicas` of partition `id`, or too few.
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
    let shares = problem.partitions[id].allowance.as_ref().map(|_| problem.domain_shares(id, tree));
    let widened = shares.filter(DomainShares::has_allowance);
    if let Some(violation) = widened.as_ref().and_then(|_| problem.outside_limits(id, tree, replicas)) {
        return report(violation);
    }
    let (domains, live) = (&problem.trees[tree], &problem.pool_of(id).live[tree]);
    let parent_of = |domain: DomainId| domains.domains[domain].parent;
    let Held(mut counts) = Held::new(problem, tree, replicas);
    if spread == Spread::Even {
        counts.retain(|(domain, _)| live[domain.index()]);
    }
    for siblings in counts.chunk_by(|a, b| parent_of(a.0) == parent_of(b.0)) {
        let parent = parent_of(siblings[0].0);
        let gap = || u64::from(widened.as_ref().map_or(1, |shares| shares.gap(parent)));
        let limit = match spread {
            Spread::AtMost { parent: limited, limit } if limited == parent && widened.is_none() => limit.into(),
            Spread::Even if siblings.len() < domains.live_children(parent, live) as usize => gap(),
            Spread::Even => siblings.iter().map(|&(_, count)| count).min().unwrap_or(0) + gap(),
            _ => continue,
        };
        if let Some(&(domain, count)) = siblings.iter().find(|&&(_, count)| count > limit) {
            return report(broken(tree, domain, count, limit));
        }
    }
}

/// By how much `replicas` break the rule: those above the limit of a domain, at each level, and at least 1.
pub(crate) fn excess(problem: &Problem, id: PartitionId, tree: Tree, replicas: &[Replica]) -> u64 {
    let (Held(counts), limits) =
        (Held::new(problem, tree, replicas), problem.domain_limits(id, tree, replicas.len() as u32));
    counts.iter().map(|&(domain, count)| count.saturating_sub(limits[domain].high.into())).sum::<u64>().max(1)
}

pub(super) fn describe(Facts { partition, found, domain, limit, .. }: &Facts) -> String {
    let verb = if found < limit { "needs" } else { "allows" };
    format!("{partition} has {found} replicas in {domain}, where its domain rule {verb} {limit}")
}
