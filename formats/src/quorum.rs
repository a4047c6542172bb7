//! Where a legal layout still lets one domain take a quorum with it, as with two data centres.

use quorate_models::{DomainId, DomainTree, Layout, Problem, Replica, Rule, Service, Spread, Tree};

use crate::cause::Condition;
use crate::plan_file::QuorumRisk;

/// The stateful services with a partition that keeps no majority of its replicas if one domain is lost.
///
/// Partitions of one or two replicas are left out, as no layout could help them. So is a tree in
/// which the service has no domain rule.
pub fn quorum_risks(problem: &Problem, layout: &Layout) -> Vec<QuorumRisk> {
    let stateful = problem.services.iter().filter(|service| service.stateful);
    stateful.flat_map(|service| Tree::BOTH.map(|tree| risk(problem, layout, service, tree))).flatten().collect()
}

fn risk(problem: &Problem, layout: &Layout, service: &Service, tree: Tree) -> Option<QuorumRisk> {
    if service.spread[tree] == Spread::Free {
        return None;
    }
    let domains = &problem.trees[tree];
    // A domain above the first branch holds every node that the service could use.
    let (branch, _) = domains.first_branch(&problem.pools[service.pool].live[tree])?;
    let mut held = Vec::new();
    let mut exposed = service.partitions.clone().filter_map(|index| {
        let replicas = &layout.placements[index];
        let below_branch = |replica: &Replica| child_above(domains, branch, problem.nodes[replica.node].domains[tree]);
        held.clear();
        held.extend(replicas.iter().filter_map(below_branch));
        held.sort_unstable();
        let fullest = held.chunk_by(DomainId::eq).max_by_key(|run| run.len())?;
        (replicas.len() >= 3 && 2 * fullest.len() >= replicas.len()).then_some((index, fullest[0], fullest.len()))
    });
    let (index, domain, count) = exposed.next()?;
    Some(QuorumRisk {
        service: service.name.clone(),
        rule: Condition::Rule(if tree == Tree::Fault { Rule::FaultDomain } else { Rule::UpgradeDomain }),
        partitions: 1 + exposed.count() as u64,
        partition: problem.partitions[index].id.clone(),
        domain: domains.domains[domain].name.clone(),
        held: count as u32,
        replicas: layout.placements[index].len() as u32,
    })
}

fn child_above(tree: &DomainTree, parent: DomainId, leaf: DomainId) -> Option<DomainId> {
    tree.path(leaf).find(|&domain| tree.domains[domain].parent == parent)
}
