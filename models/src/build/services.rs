//! Services: their targets, domain rules and affinities.

use super::groups::Membership;
use super::pools::{self, Directives, Resolved};
use super::{Names, Result};
use crate::description::{self, DomainRule, Kind, PolicyKind};
use crate::{
    Affinity, Description, DomainTree, Finding, NodeState, PartitionId, Pool, Problem, Service, Spread, Target, Tree,
    limits,
};

pub(super) fn build(
    description: &Description,
    node_names: &Names,
    memberships: Vec<Membership>,
    problem: &mut Problem,
) -> Result<()> {
    let names = Names::new("services", "service", description.services.iter().map(|service| &service.name))?;
    let mut warnings = Vec::new();
    let (pools, rules) = pools::build(problem, node_names, &mut warnings)?;
    problem.pools = pools;
    problem.warnings.extend(warnings);
    problem.services.reserve_exact(rules.len());
    let grid = Grid::new(problem);
    for (index, ((written, groups), rule)) in description.services.iter().zip(memberships).zip(rules).enumerate() {
        let service = service(written, groups, rule, &grid, problem);
        problem.services.push(service.map_err(|finding| finding.in_item("services", index))?);
        if written.auxiliary > 0 {
            let finding =
                Finding::new(format!("the auxiliary replicas of `{}` are planned as full secondaries", written.name));
            let finding =
                finding.help("a plan may make one the primary, which the cluster refuses; check its new primaries");
            problem.warnings.push(finding.under("auxiliary").in_item("services", index));
        }
    }
    for (index, written) in description.services.iter().enumerate() {
        let Some(written) = &written.affinity else { continue };
        let affinity = affinity(written, &problem.services[index], &names, problem);
        problem.services[index].affinity =
            affinity.map_err(|finding| finding.under("parent").under("affinity").in_item("services", index))?;
    }
    Ok(())
}

fn service(
    written: &description::Service,
    groups: Membership,
    (pool, Directives { fault_policy, place_policy, .. }): Resolved,
    grid: &Grid,
    problem: &Problem,
) -> Result<Service> {
    let has = |kind| written.policies.iter().any(|policy| policy.kind == kind);
    let stateful = written.kind == Kind::Stateful;
    let target = target(written)?;
    if stateful && has(PolicyKind::MultiplePerNode) {
        return Err(Finding::new("only a stateless service may have several instances on a node").under("policies"));
    }
    let fault_policy = fault_policy.or(has(PolicyKind::NonPacking).then_some('N'));
    let first = problem.services.last().map_or(0, |previous| previous.partitions.end);
    Ok(Service {
        name: written.name.clone(),
        stateful,
        target,
        minimum: written.minimum.filter(|_| target != Target::EveryNode).unwrap_or(0),
        pool,
        spread: match target {
            Target::EveryNode => [Spread::Free; 2],
            Target::Count(count) => grid.spread(written, count, fault_policy, &problem.pools[pool], problem),
        },
        all_or_nothing: place_policy == Some('N') || has(PolicyKind::AllOrNothing),
        multiple_per_node: has(PolicyKind::MultiplePerNode) && target != Target::EveryNode,
        single_instance: written.single_instance,
        affinity: None,
        groups,
        partitions: first..first + written.partitions.count() as usize,
    })
}

fn target(written: &description::Service) -> Result<Target> {
    let refuse = |key: &str, message: String| Err(Finding::new(message).under(key));
    match u32::try_from(written.target) {
        _ if written.single_instance && written.target != 1 => {
            refuse("target", "a single-instance service has a target of 1".into())
        }
        _ if written.target == -1 && written.kind == Kind::Stateless => Ok(Target::EveryNode),
        Ok(count @ 1..=limits::MAX_TARGET) => match written.minimum {
            Some(minimum) if minimum > count => {
                refuse("minimum", format!("the minimum of {minimum} is above the target of {count}"))
            }
            _ => Ok(Target::Count(count)),
        },
        _ => refuse(
            "target",
            format!(
                "a target runs from 1 to {}, or is -1 for a stateless service; this is {}",
                limits::MAX_TARGET,
                written.target
            ),
        ),
    }
}

/// What the adaptive choice needs to know of the whole cluster.
struct Grid {
    shares_fault_domains: bool,
    /// Fault domains at the first level that branches, over all up nodes.
    fault_domains: u32,
}

impl Grid {
    fn new(problem: &Problem) -> Self {
        let running = problem.nodes_where(|node| node.state != NodeState::Down);
        let (faults, held) = (&problem.trees[Tree::Fault], problem.domains_holding(&running));
        let tops = faults.live_children(DomainTree::ROOT, &held[Tree::Fault]);
        let branch = faults.first_branch(&problem.domains_holding(&problem.up_nodes())[Tree::Fault]);
        Self {
            shares_fault_domains: (tops as usize) < running.count_ones(..),
            fault_domains: branch.map_or(0, |(_, count)| count),
        }
    }

    fn spread(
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

fn affinity(
    written: &description::Affinity,
    child: &Service,
    names: &Names,
    problem: &Problem,
) -> Result<Option<Affinity>> {
    let index = names.find(&written.parent)?;
    let parent = &problem.services[index];
    if problem.description.services[index].affinity.is_some() {
        let finding =
            Finding::new(format!("`{}` has a parent of its own, and affinity cannot form a chain", parent.name));
        return Err(finding.help("tie every child to the service at the top"));
    }
    if parent.partitions.len() != 1 {
        let count = parent.partitions.len();
        return Err(Finding::new(format!("an affinity parent has one partition, and `{}` has {count}", parent.name)));
    }
    let Target::Count(target) = child.target else { return Ok(None) };
    Ok(Some(Affinity {
        parent: PartitionId::new(parent.partitions.start),
        aligned: written.aligned.unwrap_or(true) && child.stateful && parent.stateful,
        child_may_exceed: matches!(parent.target, Target::Count(count) if target > count),
    }))
}
