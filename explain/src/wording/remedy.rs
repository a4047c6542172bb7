//! A confirmed change, in words.

use std::collections::BTreeMap;

use quorate_formats::cause::{Remedy, RemedyKind};
use quorate_formats::plan_file::to_number;
use quorate_formats::text::{agree, counted, list_node_ids, list_services, list_some};
use quorate_models::description::{DomainRule, Node, Text};
use quorate_models::{NodeId, NodeState, Objective, Problem, Rule};

use crate::Change;

pub(super) fn describe(problem: &Problem, remedy: &crate::Remedy) -> Remedy {
    let services = list_services(problem, remedy.change.services());
    let flags: Vec<String> = match &remedy.change {
        Change::AddNodes { flags, .. } => {
            flags.iter().flat_map(|value| ["--add-nodes".into(), value.clone()]).collect()
        }
        Change::RaiseCeiling { objective, to } => vec![objective.ceiling_flag(), objective.format(*to)],
        _ => Vec::new(),
    };
    let (change, message, amount, nodes): (_, _, _, &[NodeId]) = match &remedy.change {
        Change::AddNodes { model, nodes, .. } => {
            let command = shlex::try_join(flags.iter().map(String::as_str)).ok().filter(|text| !text.is_empty());
            let command = command.map_or_else(String::new, |text| format!(": {text}"));
            (
                RemedyKind::AddNodes,
                additions(model.map(|id| &*problem.nodes[id].name), nodes) + &command,
                Some(nodes.len().into()),
                &[],
            )
        }
        Change::RaiseCapacity { metric, nodes, by } => {
            let place = match nodes.len() {
                1 => list_node_ids(problem, nodes),
                count => format!("each of {count} nodes: {}", list_node_ids(problem, nodes)),
            };
            let message = format!("raise the capacity of {} by {by} on {place}", problem.metrics[*metric].name);
            (RemedyKind::RaiseCapacity, message, Some((*by).into()), nodes)
        }
        Change::LowerTarget { to, .. } => {
            (RemedyKind::LowerTarget, format!("lower the target of {services} to {to}"), Some((*to).into()), &[])
        }
        Change::UseDomainRule { rule: DomainRule::QuorumSafe, .. } => {
            (RemedyKind::UseQuorumSafe, format!("give {services} the domain rule quorum-safe"), None, &[])
        }
        Change::UseDomainRule { .. } => {
            (RemedyKind::UseMaxDifference, format!("give {services} the domain rule max-difference"), None, &[])
        }
        Change::BringUp { nodes } => {
            let message = match (nodes.first().map(|&node| problem.nodes[node].state), list_node_ids(problem, nodes)) {
                (Some(NodeState::Draining), names) => {
                    format!("keep {names} in service instead of draining {}", agree(nodes.len(), "it", "them"))
                }
                (Some(NodeState::Paused), names) => format!("resume {names}"),
                (_, names) => format!("bring {names} back up"),
            };
            (RemedyKind::BringUp, message, None, nodes)
        }
        Change::Unblock { nodes, .. } => (
            RemedyKind::Unblock,
            format!("take {} off the block list of {services}", list_node_ids(problem, nodes)),
            None,
            nodes,
        ),
        Change::LoosenQuota { quota, by, .. } => {
            let change = if quota.is_floor { "lower `atLeast`" } else { "raise `atMost`" };
            let message = format!("{change} by {by} in quotas[{}] of {services}", quota.position);
            (RemedyKind::LoosenQuota, message, Some((*by).into()), &[])
        }
        Change::Unpin { partitions, nodes, .. } => {
            let names = list_some(partitions.iter().map(|&id| problem.partition_name(id)), partitions.len());
            (RemedyKind::Unpin, format!("unpin {names} on {}", list_node_ids(problem, nodes)), None, nodes)
        }
        Change::RaiseCeiling { objective, to } => (
            if *objective == Objective::Peak { RemedyKind::RaiseUtilisation } else { RemedyKind::RaiseBudget },
            format!("raise {} to {}", objective.ceiling_flag(), objective.format(*to)),
            Some(to_number(*objective, *to)),
            &[],
        ),
        Change::DropRule { rule: Rule::Affinity, .. } => {
            (RemedyKind::DropAffinity, format!("drop the affinity of {services}"), None, &[])
        }
        Change::DropRule { rule: rule @ Rule::Transient, .. } => {
            let message = "make no metric `transient`, so that a move may wait for another".into();
            (RemedyKind::Other(format!("drop-{rule}")), message, None, &[])
        }
        Change::DropRule { rule, .. } => {
            (RemedyKind::Other(format!("drop-{rule}")), format!("drop the `{rule}` rules of {services}"), None, &[])
        }
        Change::RaiseMaximumNodes { by, .. } => {
            let message = format!("raise maximumNodes by {by} for the application of {services}");
            (RemedyKind::RaiseMaximumNodes, message, Some((*by).into()), &[])
        }
        Change::RaiseApplicationCapacity { by, .. } => {
            let message = format!("raise the capacities of the application of {services} by {by}");
            (RemedyKind::RaiseApplicationCapacity, message, Some((*by).into()), &[])
        }
    };
    Remedy {
        change,
        message,
        places_all: remedy.places_all,
        amount,
        flags,
        nodes: nodes.iter().map(|&node| problem.nodes[node].name.clone()).collect(),
        add_nodes: if let Change::AddNodes { nodes, .. } = &remedy.change { nodes.clone() } else { Vec::new() },
    }
}

/// The remedy that adds `nodes`, of which those of one type stand together.
pub fn describe_additions(nodes: &[Node]) -> String {
    Vec::from_iter(nodes.chunk_by(|a, b| a.node_type == b.node_type).map(|own| additions(None, own))).join("; ")
}

fn additions(model: Option<&str>, nodes: &[Node]) -> String {
    let like = model.map_or_else(String::new, |model| format!(" like {model}"));
    let kind = nodes[0].node_type.as_ref().map_or_else(String::new, |name| format!(" of type {name}"));
    let faults = domains("fault domain", nodes.iter().map(|node| node.fault_domain.as_ref()));
    let upgrades = domains("upgrade domain", nodes.iter().map(|node| node.upgrade_domain.as_ref()));
    format!("add {}{kind}{like}, in {faults}, and in {upgrades}", counted(nodes.len(), "node"))
}

fn domains<'a>(kind: &str, names: impl Iterator<Item = Option<&'a Text>>) -> String {
    let mut counts = BTreeMap::new();
    names.for_each(|name| *counts.entry(name.map(|name| name.as_str())).or_insert(0) += 1);
    match counts.first_key_value() {
        Some((None, &count)) if counts.len() == 1 => {
            agree(count, &format!("a new {kind}"), &format!("new {kind}s")).into()
        }
        Some((Some(name), _)) if counts.len() == 1 => format!("{kind} {name}"),
        _ => {
            let share = |(name, count): (&Option<&str>, &usize)| format!("{} ({count})", name.unwrap_or("new ones"));
            format!("{kind}s {}", list_some(counts.iter().map(share), counts.len()))
        }
    }
}
