//! The running nodes, their capacities, and the metrics' settings.

use std::collections::BTreeSet;

use quorate_models::description::{Node, NodeType};
use quorate_models::{Name, NodeSet, NodeState, Problem};
use rustc_hash::{FxHashMap, FxHashSet};

use super::node_status::state;
use super::{Call, Replies};
use crate::Diagnostic;
use crate::fabric::cluster::{self, Cluster};
use crate::fabric::draft::Draft;
use crate::fabric::fields::replies as fields;
use crate::fabric::item::Item;
use crate::fabric::settings::Settings;
use crate::fabric::warnings::Warnings;
use crate::fabric::{Result, governance};

/// Puts the listed nodes in place of those that a manifest or a template names or assumes.
pub(in crate::fabric) fn read_nodes(
    replies: &Replies,
    cluster: &mut Option<Cluster>,
    warnings: &mut Warnings,
) -> Result<()> {
    let (Some(list), Some(page)) = (replies.listed(&Call::Nodes)?, replies.single(&Call::Nodes)) else {
        for (message, origin) in cluster.iter().flat_map(|cluster| &cluster.assumptions) {
            warnings.at(origin, message);
        }
        return Ok(());
    };
    let cluster = cluster.get_or_insert_with(|| Cluster::new(page, Settings::default()));
    let mut types: FxHashSet<Name> = cluster.node_types.iter().map(|(node_type, _)| node_type.name.clone()).collect();
    cluster.origin = page.clone();
    let named = std::mem::take(&mut cluster.nodes);
    let mut unlisted: BTreeSet<_> =
        named.iter().filter(|_| cluster.assumptions.is_empty()).map(|(node, _)| &node.name).collect();
    for listed in list {
        fields::NODE.check(listed, warnings);
        let name: Name = listed.required("Name")?;
        let (seed, state) = (listed.optional("IsSeedNode")?.unwrap_or(cluster.seeds.contains(&name)), state(listed)?);
        unlisted.remove(&name);
        // A node that never came up has no type or domains yet. As a seed, it still counts against the majority.
        let is_absent = state.is_none() || (state == Some(NodeState::Down) && !listed.has("Type"));
        let mut node = match (is_absent, seed) {
            (true, false) => continue,
            (true, true) if !listed.has("Type") => Node { name, ..Node::default() },
            _ => cluster::read_node(listed, ["Name", "Type"])?,
        };
        (node.state, node.seed, node.tags) = (state.unwrap_or(NodeState::Down), seed, listed.names("NodeTags")?);
        if let Some(name) = node.node_type.clone().filter(|name| types.insert(name.clone())) {
            let message =
                format!("no cluster manifest describes the node type `{name}`, so its properties are missing");
            warnings.at(listed, message);
            let mut node_type = NodeType { name, ..NodeType::default() };
            cluster::name_in_properties(&mut node_type);
            cluster.node_types.push((node_type, listed.clone()));
        }
        cluster.nodes.push((node, listed.clone()));
    }
    if let Some(first) = unlisted.first() {
        warnings.at(
            page,
            format!(
                "{} of the cluster's nodes, such as `{first}`, are not in this list, and are left out",
                unlisted.len()
            ),
        );
    }
    cluster
        .nodes
        .sort_by(|(a, _), (b, _)| (&a.node_type, a.name.len(), &a.name).cmp(&(&b.node_type, b.name.len(), &b.name)));
    Ok(())
}

/// No reply is known to say that a node type is stateless. A sign is that stateful services could use it, and none does.
pub(in crate::fabric) fn warn_of_stateless_types(problem: &Problem, warnings: &mut Warnings) {
    let [mut open, mut used] = [(); 2].map(|()| NodeSet::with_capacity(problem.nodes.len()));
    for service in problem.services.iter().filter(|service| service.stateful) {
        let mut running = problem.partitions[service.partitions.clone()].iter().flat_map(|own| &own.running).peekable();
        if running.peek().is_some() {
            open |= &problem.pools[service.pool].eligible;
            used.extend(running.map(|replica| replica.node.index()));
        }
    }
    let types =
        |nodes: &NodeSet| BTreeSet::from_iter(nodes.ones().flat_map(|node| &problem.description.nodes[node].node_type));
    for name in types(&open).difference(&types(&used)) {
        let message =
            format!("no stateful replica runs on the node type `{name}`, and the cluster does not say whether one may");
        let help = "if its template has `isStateless`, give it `\"statelessOnly\": true` in the problem file";
        warnings.add(message, |message| Diagnostic::new(message).help(help));
    }
}

pub(in crate::fabric) fn read_loads(replies: &Replies, draft: &mut Draft) -> Result<()> {
    read_capacities(replies, draft)?;
    let Some(report) = replies.single(&Call::ClusterLoad) else { return Ok(()) };
    for metric in report.list("LoadMetricInformation")? {
        let name = governance::metric_name(metric.required("Name")?);
        let buffer = metric.optional::<f64>("NodeBufferPercentage")?.filter(|&buffer| buffer > 0.0);
        let threshold = metric.optional::<f64>("BalancingThreshold")?.filter(|&threshold| threshold != 1.0);
        let activity = metric.get("ActivityThreshold").map(|written| governance::amount(name, written)).transpose()?;
        let activity = activity.filter(|&activity| activity > 0);
        if buffer.is_some() || threshold.is_some() || activity.is_some() {
            let settings = draft.metric(name, Some(metric));
            settings.buffer = settings.buffer.or(buffer);
            settings.balancing_threshold = settings.balancing_threshold.or(threshold);
            settings.activity_threshold = settings.activity_threshold.or(activity);
        }
    }
    Ok(())
}

/// Adds the capacities that a node's type does not state, such as the cores and memory that the node detected.
fn read_capacities(replies: &Replies, draft: &mut Draft) -> Result<()> {
    let description = &mut draft.description;
    let types: FxHashMap<_, _> = description.node_types.iter().map(|kind| (&kind.name, &kind.capacities)).collect();
    let positions: FxHashMap<_, _> =
        description.nodes.iter().enumerate().map(|(index, node)| (node.name.clone(), index)).collect();
    for (call, pages) in &replies.0 {
        let (Call::NodeLoad(name), Some(report)) = (call, pages.last()) else { continue };
        let position = positions.get(name).ok_or_else(|| report.error(format!("there is no node named `{name}`")))?;
        let node = &mut description.nodes[*position];
        let declared = node.node_type.as_ref().and_then(|name| types.get(name));
        for metric in report.list("NodeLoadMetricInformation")? {
            let name = governance::metric_name(metric.required("Name")?);
            let own = declared.and_then(|capacities| capacities.get(name)).copied();
            if metric.optional::<f64>("NodeCapacity")?.is_none_or(|capacity| capacity < 0.0)
                || (own.is_some() && !governance::METRICS.contains(&name))
            {
                continue;
            }
            let capacity = governance::amount(name, metric.need("NodeCapacity")?)?;
            let capacity = if name == governance::CORES { refine_cores(capacity, metric)? } else { capacity };
            if own != Some(capacity) {
                node.capacities.insert(name, capacity);
            }
        }
    }
    Ok(())
}

/// `NodeCapacity` is in whole cores. The load and what remains keep the fraction.
fn refine_cores(capacity: u64, metric: &Item) -> Result<u64> {
    let (load, free): (f64, f64) = (metric.or_default("CurrentNodeLoad")?, metric.or_default("NodeCapacityRemaining")?);
    let sum = ((load + free) * 1e6).round() as u64;
    Ok(if free > 0.0 && sum.abs_diff(capacity) < 1_000_000 { sum } else { capacity })
}
