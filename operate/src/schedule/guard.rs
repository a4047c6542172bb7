//! How far a partition on its way stands from its domain rules and from quorum safety.

use quorate_models::{DomainId, NodeId, PartitionId, Problem, Service, Spread, Target, Tree};
use smallvec::SmallVec;

use super::setting::Setting;

/// The verdict on one set of nodes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct DomainVerdict {
    /// In each tree, the replicas above what the service's rule allows.
    excess: [u32; 2],
    /// In each tree, whether the rule is broken as the cluster applies it while draining nodes are active.
    pub(super) is_uneven: [bool; 2],
    pub(super) exposed: bool,
    /// Whether it is exposed, and has a quorum or too few other instances to lose.
    pub(super) at_risk: bool,
}

/// What one partition's steps are held to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Guard {
    partition: PartitionId,
    pub(super) today: DomainVerdict,
    /// Quorum safety in each tree, loosened to what today's layout has.
    safe: [Spread; 2],
}

impl Guard {
    pub(super) fn new(setting: &Setting, partition: PartitionId) -> Self {
        let problem = setting.problem;
        let (service, live) = (problem.service_of(partition), &problem.pool_of(partition).live);
        let today = problem.partitions[partition].running.iter().map(|running| running.node);
        let safe = Tree::BOTH.map(|tree| {
            let Target::Count(target) = service.target else { return Spread::Free };
            match Spread::quorum_safe(&problem.trees[tree], &live[tree], target) {
                Spread::AtMost { parent, limit } if service.stateful || service.spread[tree] != Spread::Free => {
                    let fullest = counts_under(problem, tree, parent, &tally(problem, tree, today.clone())).max();
                    Spread::AtMost { parent, limit: limit.max(fullest.unwrap_or(0)) }
                }
                _ => Spread::Free,
            }
        });
        let guard = Self { partition, today: DomainVerdict::default(), safe };
        Self { today: guard.judge(setting, today), ..guard }
    }

    pub(super) fn judge(&self, setting: &Setting, nodes: impl Iterator<Item = NodeId> + Clone) -> DomainVerdict {
        let (problem, mut verdict) = (setting.problem, DomainVerdict::default());
        let id = problem.partitions[self.partition].service;
        let (service, active) = (&problem.services[id], &setting.active.services[id]);
        for tree in Tree::BOTH {
            if [service.spread[tree], active.spread[tree], self.safe[tree]] != [Spread::Free; 3] {
                let counts = tally(problem, tree, nodes.clone());
                verdict.excess[tree] = excess(problem, service, tree, &counts);
                verdict.is_uneven[tree] = excess(&setting.active, active, tree, &counts) > 0;
                let Spread::AtMost { parent, limit } = self.safe[tree] else { continue };
                if let Some(fullest) = counts_under(problem, tree, parent, &counts).max().filter(|&most| most > limit) {
                    let elsewhere = nodes.clone().count() as u32 - fullest;
                    verdict.exposed = true;
                    verdict.at_risk |= service.stateful || elsewhere < service.minimum.max(1);
                }
            }
        }
        verdict
    }

    /// Whether a step breaks the plan's rule in `tree`. A breach that is there today may remain, but not grow.
    pub(super) fn grows(&self, tree: Tree, before: DomainVerdict, after: DomainVerdict) -> bool {
        after.excess[tree] > before.excess[tree].min(self.today.excess[tree])
    }

    /// Whether the plan's rules hold in both trees.
    pub(super) fn keeps_rules(verdict: DomainVerdict) -> bool {
        verdict.excess == [0; 2]
    }
}

fn excess(problem: &Problem, service: &Service, tree: Tree, counts: &[(DomainId, u32)]) -> u32 {
    let (domains, live) = (&problem.trees[tree], &problem.pools[service.pool].live[tree]);
    match service.spread[tree] {
        Spread::Free => 0,
        Spread::AtMost { parent, limit } => {
            counts_under(problem, tree, parent, counts).map(|count| count.saturating_sub(limit)).sum()
        }
        Spread::Even => {
            let parent_of = |domain: DomainId| domains.domains[domain].parent;
            let uneven = |siblings: &[(DomainId, u32)]| {
                let held = siblings.iter().filter(|(domain, _)| live[domain.index()]).map(|&(_, count)| count);
                if held.clone().all(|count| count == 1) {
                    return 0;
                }
                let fills_all = held.clone().count() as u32 == domains.live_children(parent_of(siblings[0].0), live);
                let lowest = held.clone().min().filter(|_| fills_all).unwrap_or(0);
                held.map(|count| count.saturating_sub(lowest + 1)).sum()
            };
            counts.chunk_by(|a, b| parent_of(a.0) == parent_of(b.0)).map(uneven).sum()
        }
    }
}

/// The domains that hold any of `nodes`, in order, and how many each holds.
fn tally(problem: &Problem, tree: Tree, nodes: impl Iterator<Item = NodeId>) -> SmallVec<[(DomainId, u32); 16]> {
    let whole = &problem.trees[tree];
    let leaves: SmallVec<[DomainId; 16]> = nodes.map(|node| problem.nodes[node].domains[tree]).collect();
    if leaves.spilled() {
        // A wide partition is quicker to count than to sort.
        let mut counts = vec![0; whole.domains.len()];
        leaves.into_iter().for_each(|leaf| counts[leaf] += 1);
        (1..counts.len()).rev().for_each(|domain| counts[whole.domains[domain].parent] += counts[domain]);
        return (0..).map(DomainId).zip(counts).skip(1).filter(|&(_, count)| count > 0).collect();
    }
    let mut domains = SmallVec::<[DomainId; 32]>::new();
    for leaf in leaves {
        whole.path(leaf).for_each(|domain| domains.push(domain));
    }
    domains.sort_unstable();
    domains.chunk_by(DomainId::eq).map(|run| (run[0], run.len() as u32)).collect()
}

fn counts_under(
    problem: &Problem,
    tree: Tree,
    parent: DomainId,
    counts: &[(DomainId, u32)],
) -> impl Iterator<Item = u32> {
    let children = &problem.trees[tree].domains[parent].children;
    counts.iter().filter(|(domain, _)| children.contains(&domain.index())).map(|&(_, count)| count)
}
