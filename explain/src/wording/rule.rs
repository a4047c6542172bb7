//! One rule's part in a conflict, in words.

use std::collections::BTreeSet;

use quorate_formats::cause::{CitedRule, Condition, Ineligibility, MOST_NAMES};
use quorate_formats::text::{agree, counted, list_nodes, list_some};
use quorate_models::{
    DomainTree, MetricId, Objective, PartitionId, Problem, Quota, Rule, ServiceId, Spread, Tree, Values,
};

use crate::{Assumption, Citation, Conflict, Demand, Exclusion, Shortfall};

/// What is asked stands first among the rules.
pub(super) fn describe_demand(conflict: &Conflict) -> CitedRule {
    let (rule, message) = match (conflict.demand, &conflict.shortfall) {
        (Demand::Survival, _) => (Condition::Rule(Rule::Survival), "no running replica may be dropped".into()),
        (_, Some(Shortfall::Replicas { needed, available })) => {
            let allowed = if *available == 0 { "none".into() } else { format!("only {available}") };
            (Condition::Target, format!("the target is {needed}, and the other rules allow {allowed}"))
        }
        (_, Some(Shortfall::Room { needed, .. })) => (
            Condition::Target,
            format!(
                "{} wanted, and the running ones are kept",
                counted(*needed as usize, "more replica") + agree(*needed as usize, " is", " are")
            ),
        ),
        _ => (Condition::Target, "each partition should reach its target, as far as its own rules allow".into()),
    };
    CitedRule { rule, message, ..CitedRule::default() }
}

pub(super) fn describe(problem: &Problem, conflict: &Conflict, citation: &Citation, ceilings: &Values) -> CitedRule {
    let Citation { assumption, nodes } = citation;
    let (count, asked) = (nodes.count_ones(..), || conflict.partitions.iter().map(|&(id, _)| id));
    let lone = (conflict.partitions.len() == 1).then(|| conflict.partitions[0].0);
    let mut services: Vec<ServiceId> = asked().map(|id| problem.partitions[id].service).collect();
    services.dedup();
    let message = match *assumption {
        Assumption::Excluded(reason) => {
            format!("{} {}", counted(count, "node"), exclusion(problem, &services, reason, count))
        }
        Assumption::OnePerNode => "a node holds at most one replica of a partition, also during a move".into(),
        Assumption::Spread(tree) => lone.map_or_else(
            || format!("each partition spreads over its {}s", tree.kind()),
            |id| spread(problem, id, tree),
        ),
        Assumption::Capacity(metric) => capacity(problem, lone.filter(|_| !conflict.alike.is_empty()), metric, count),
        Assumption::Ceiling(objective) => match (objective, objective.format(ceilings[objective])) {
            (Objective::Peak, most) => format!("no node may use more than {most} of a capacity"),
            (Objective::Moves, _) => format!("at most {} may move", counted(ceilings[objective] as usize, "replica")),
            (_, most) => format!("the moves may cost at most {most}"),
        },
        Assumption::Minimum => lone.map_or_else(
            || "a partition with any replica has at least its minimum".into(),
            |id| format!("a partition with any replica has at least {}", problem.service_of(id).minimum),
        ),
        Assumption::AllOrNothing => "a new partition gets all of its replicas or none".into(),
        Assumption::PreferredPrimary => "the primary must be in a preferred domain".into(),
        Assumption::Quota(id) => {
            let quotas = services.iter().flat_map(|&service| &problem.services[service].quotas);
            let limits = BTreeSet::from_iter(quotas.filter(|quota| quota.id == id).map(Quota::describe));
            list_some(&limits, limits.len())
        }
        Assumption::Pinned => pins(problem, lone),
        Assumption::EveryNode => "a target of -1 asks for one instance on each eligible node, and none moves".into(),
        Assumption::Coupling(rule) => coupling_limits(problem, asked(), rule),
    };
    CitedRule {
        rule: Condition::Rule(assumption.rule()),
        reason: if let Assumption::Excluded(reason) = assumption { ineligibility(*reason) } else { None },
        metric: if let Assumption::Capacity(metric) = assumption {
            Some(problem.metrics[*metric].name.clone())
        } else {
            None
        },
        message: match (count, assumption) {
            (0, _) => message,
            (_, Assumption::Excluded(_) | Assumption::Capacity(_) | Assumption::Pinned) => {
                format!("{message}: {}", list_nodes(problem, nodes))
            }
            (_, Assumption::OnePerNode) => {
                format!("{message}; so only one fits on {}{}", agree(count, "", "each of "), list_nodes(problem, nodes))
            }
            _ => format!("{message}; that rules out {}", list_nodes(problem, nodes)),
        },
        node_count: count as u64,
        nodes: nodes.ones().take(MOST_NAMES).map(|node| problem.nodes[node].name.clone()).collect(),
    }
}

fn ineligibility(reason: Exclusion) -> Option<Ineligibility> {
    match reason {
        Exclusion::StatelessOnly => Some(Ineligibility::StatelessOnly),
        Exclusion::ClusterConstraint => Some(Ineligibility::ClusterConstraint),
        Exclusion::Constraint => Some(Ineligibility::Constraint),
        Exclusion::Blocked => Some(Ineligibility::Blocked),
        Exclusion::TagsToRun | Exclusion::TagsToPlace => Some(Ineligibility::Tags),
        Exclusion::Draining => Some(Ineligibility::Draining),
        Exclusion::Down => Some(Ineligibility::Down),
        Exclusion::NotJoined | Exclusion::Paused => None,
    }
}

/// What `count` nodes do that keeps `services` from them, as a predicate.
pub(crate) fn exclusion(problem: &Problem, services: &[ServiceId], reason: Exclusion, count: usize) -> String {
    let distinct = |part: fn(&quorate_models::description::Service) -> Vec<String>| {
        let mut texts: Vec<String> = services.iter().flat_map(|&id| part(&problem.description.services[id])).collect();
        texts.retain(|text| !text.is_empty());
        texts.sort_unstable();
        texts.dedup();
        list_some(texts.iter().map(|text| format!("`{text}`")), texts.len())
    };
    let (is, lacks) = (agree(count, "is", "are"), agree(count, "lacks", "lack"));
    match reason {
        Exclusion::StatelessOnly => format!("{} only stateless services", agree(count, "takes", "take")),
        Exclusion::ClusterConstraint => {
            let constraint = &problem.description.settings.constraint;
            format!("{} the cluster's constraint `{constraint}`", agree(count, "fails", "fail"))
        }
        Exclusion::Constraint => {
            format!("{} {}", agree(count, "fails", "fail"), distinct(|own| vec![own.expression()]))
        }
        Exclusion::Blocked => format!("{is} on the block list"),
        Exclusion::TagsToRun => {
            format!(
                "{lacks} a tag of {}",
                distinct(|own| own.tags_required_to_run.iter().map(|tag| tag.to_string()).collect())
            )
        }
        Exclusion::TagsToPlace => {
            format!(
                "{lacks} a tag of {}",
                distinct(|own| own.tags_required_to_place.iter().map(|tag| tag.to_string()).collect())
            )
        }
        Exclusion::NotJoined => format!("{is} in a cluster that is not joined"),
        Exclusion::Draining => format!("{is} draining"),
        Exclusion::Down => format!("{is} down"),
        Exclusion::Paused => format!("{is} paused, so no replica comes or goes"),
    }
}

/// The partition's rule in `tree`, with the eligible nodes of its smallest domains.
pub(super) fn spread(problem: &Problem, id: PartitionId, tree: Tree) -> String {
    let (domains, pool, kind) = (&problem.trees[tree], problem.pool_of(id), tree.kind());
    let (rule, parent) = match problem.service_of(id).spread[tree] {
        Spread::AtMost { parent, limit } => {
            (format!("each {kind} holds at most {}", counted(limit as usize, "replica")), parent)
        }
        _ => {
            let branch = domains.first_branch(&pool.live[tree]).map_or(DomainTree::ROOT, |(parent, _)| parent);
            (format!("under max difference, sibling {kind}s differ by at most 1 replica"), branch)
        }
    };
    let mut sizes = vec![0; domains.domains.len()];
    pool.eligible.ones().flat_map(|node| domains.path(problem.nodes[node].domains[tree])).for_each(|id| sizes[id] += 1);
    let mut children: Vec<usize> = domains.domains[parent].children.clone().filter(|&child| sizes[child] > 0).collect();
    children.sort_by_key(|&child| sizes[child]);
    // A fault domain's name tells its kind, but an upgrade domain's may be a bare number.
    let prefix = if tree == Tree::Upgrade { "upgrade domain " } else { "" };
    let size = |&child: &usize| format!("{} in {prefix}{}", sizes[child], domains.domains[child].name);
    format!("{rule} (eligible nodes: {})", list_some(children.iter().map(size), children.len()))
}

fn pins(problem: &Problem, lone: Option<PartitionId>) -> String {
    let held = |id: PartitionId| problem.partitions[id].running.iter().filter(|own| problem.must_stay(id, own)).count();
    match lone.map(|id| (held(id), problem.partitions[id].wanted as usize)) {
        Some((held, wanted)) if held > wanted => {
            format!("{held} replicas must stay, though the target is {wanted}, as these nodes have pinned ones")
        }
        _ => "a pinned replica stays on its node".into(),
    }
}

fn capacity(problem: &Problem, lone: Option<PartitionId>, metric: MetricId, count: usize) -> String {
    let name = &problem.metrics[metric].name;
    let Some(partition) = lone.filter(|_| count > 0).map(|id| &problem.partitions[id]) else {
        return format!("no node may carry more than its limit of {name}");
    };
    let loads = partition.running.iter().map(|running| running.loads).chain([partition.fresh]);
    let amount = |primary| loads.clone().map(|own| problem.load(own.of(primary))[metric]).max().unwrap_or(0);
    let role = if amount(true) > amount(false) { "the primary" } else { "a replica" };
    let nodes = format!("{} {}", counted(count, "node"), agree(count, "has", "have"));
    format!("{role} needs {} of {name}, and {nodes} less even when empty", amount(true).max(amount(false)))
}

/// What the couplings among `partitions` ask under `rule`.
fn coupling_limits(problem: &Problem, partitions: impl Iterator<Item = PartitionId>, rule: Rule) -> String {
    let couplings = problem.couplings_among(partitions).into_iter().map(|id| &problem.couplings()[id]);
    let cited = couplings.filter(|coupling| coupling.rules().contains(&rule));
    let mut limits: Vec<String> = cited.flat_map(|coupling| coupling.describe_limits(problem, rule)).collect();
    limits.dedup();
    list_some(&limits, limits.len())
}
