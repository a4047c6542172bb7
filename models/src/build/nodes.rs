//! Nodes, their capacities and the two domain trees.

use rustc_hash::FxHashSet;

use super::metrics::MetricTable;
use crate::description::{self, Amounts, Map, Text};
use crate::validation::{Names, Result};
use crate::{Capacity, Description, Domain, DomainId, DomainTree, Finding, MetricId, Node, NodeState, Tree, limits};

/// One level of a node's place in a tree.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Segment<'a> {
    Cluster(&'a str),
    Named(&'a str),
    /// The domain of a node that names none.
    Own(&'a str),
    Padding,
}

pub(super) fn build(
    description: &Description,
    metrics: &MetricTable,
    warnings: &mut Vec<Finding>,
) -> Result<(Vec<Node>, [DomainTree; 2])> {
    let types = Names::new("nodeTypes", "node type", description.node_types.iter().map(|kind| &kind.name))?;
    let inherited = (description.node_types.iter().enumerate())
        .map(|(index, kind)| {
            let capacities = kind.check_terms().and_then(|()| declared(&kind.capacities, &kind.properties, metrics));
            capacities.map_err(|finding| finding.in_item("nodeTypes", index))
        })
        .collect::<Result<Vec<_>>>()?;
    let clustered = description.nodes.iter().any(|node| node.cluster.is_some());
    let joined = FxHashSet::from_iter(description.multi_cluster.joined());
    if clustered && joined.is_empty() {
        let finding = Finding::new("no cluster is joined, so no node that names one is eligible");
        warnings.push(finding.help("list the clusters under `multiCluster`").under("nodes"));
    }
    let (fault, fault_leaves) = grow(Tree::Fault, &fault_paths(description, clustered)?);
    let (upgrade, upgrade_leaves) =
        grow(Tree::Upgrade, &description.nodes.iter().map(upgrade_path).collect::<Vec<_>>());
    let node = |index: usize, written: &description::Node| {
        let kind = types.find_if_listed(written.node_type.as_ref()).map_err(|finding| finding.under("type"))?;
        let own = declared(&written.capacities, &written.properties, metrics)?;
        let mut capacities = vec![None; metrics.count()];
        for &(metric, capacity) in kind.into_iter().flat_map(|kind| &inherited[kind]).chain(&own) {
            capacities[metric] = Some(capacity);
        }
        let is_joined = written.cluster.as_ref().is_none_or(|cluster| joined.contains(cluster));
        Ok(Node {
            name: written.name.clone(),
            // A cluster that is not joined must be emptied, so pausing a node there keeps nothing.
            state: if written.state == NodeState::Paused && !is_joined { NodeState::Draining } else { written.state },
            domains: [fault_leaves[index], upgrade_leaves[index]],
            capacities,
            cluster: fault.path(fault_leaves[index]).last().filter(|_| clustered).unwrap_or(DomainTree::ROOT),
            joined: is_joined,
            stateless_only: (written.stateless_only)
                .unwrap_or_else(|| kind.is_some_and(|kind| description.node_types[kind].stateless_only)),
        })
    };
    let nodes = (description.nodes.iter().enumerate())
        .map(|(index, written)| node(index, written).map_err(|finding: Finding| finding.in_item("nodes", index)))
        .collect::<Result<_>>()?;
    Ok((nodes, [fault, upgrade]))
}

/// Validates the two maps of a node or a type, and returns its capacities.
fn declared(capacities: &Amounts, properties: &Map<Text>, metrics: &MetricTable) -> Result<Vec<(MetricId, Capacity)>> {
    let mut seen = FxHashSet::default();
    if let Some((name, _)) = properties.0.iter().find(|(name, _)| !seen.insert(name)) {
        return Err(Finding::new(format!("the property `{name}` is given twice"))
            .under(name.as_str())
            .under("properties"));
    }
    let mut all = Vec::new();
    let read = metrics.read(capacities, |metric, declared| all.push((metric, metrics.capacity(metric, declared))));
    read.map(|()| all).map_err(|finding| finding.under("capacities"))
}

fn upgrade_path(node: &description::Node) -> Vec<Segment<'_>> {
    vec![
        node.upgrade_domain.as_deref().filter(|name| !name.is_empty()).map_or(Segment::Own(&node.name), Segment::Named),
    ]
}

fn fault_paths(description: &Description, clustered: bool) -> Result<Vec<Vec<Segment<'_>>>> {
    let mut paths = Vec::new();
    for (index, node) in description.nodes.iter().enumerate() {
        let mut path = Vec::from_iter(clustered.then(|| Segment::Cluster(node.cluster.as_deref().unwrap_or_default())));
        match node.fault_domain.as_deref().filter(|text| !text.is_empty()) {
            None => path.push(Segment::Own(&node.name)),
            Some(text) => {
                let scheme = text.split_at_checked(3).filter(|(scheme, _)| scheme.eq_ignore_ascii_case("fd:"));
                let parts = scheme.map_or(text, |(_, rest)| rest).split('/').filter(|part| !part.is_empty());
                path.extend(parts.map(Segment::Named).take(limits::MAX_DOMAIN_DEPTH + 1));
            }
        }
        if path.len() > limits::MAX_DOMAIN_DEPTH {
            let finding = Finding::new(format!("a fault domain has at most {} levels", limits::MAX_DOMAIN_DEPTH));
            return Err(finding.under("faultDomain").in_item("nodes", index));
        }
        paths.push(path);
    }
    let depth = paths.iter().map(Vec::len).max().unwrap_or(0).max(1);
    paths.iter_mut().for_each(|path| path.resize(depth, Segment::Padding));
    Ok(paths)
}

/// Builds a tree from paths of one length, and returns it with the leaf of each path.
fn grow(tree: Tree, paths: &[Vec<Segment>]) -> (DomainTree, Vec<DomainId>) {
    let root_name = if tree == Tree::Fault { "fd:" } else { "" };
    let mut domains = vec![Domain { name: root_name.into(), parent: DomainTree::ROOT, depth: 0, children: 0..0 }];
    let mut reached = vec![DomainTree::ROOT; paths.len()];
    let mut order: Vec<usize> = (0..paths.len()).collect();
    order.sort_by_key(|&node| &paths[node]);
    for (level, _) in paths.first().into_iter().flatten().enumerate() {
        let mut previous = None;
        for &node in &order {
            let (parent, segment) = (reached[node], paths[node][level]);
            if previous.replace((parent, segment)) != Some((parent, segment)) {
                let above = &domains[parent].name;
                let name = match segment {
                    Segment::Cluster(id) => format!("{id} fd:"),
                    Segment::Named(name) if tree == Tree::Fault => format!("{above}/{name}"),
                    Segment::Named(name) => name.to_owned(),
                    Segment::Own(node) => format!("the domain of {node}"),
                    Segment::Padding => above.to_string(),
                };
                let next = domains.len();
                let children = &mut domains[parent].children;
                *children = if children.end == 0 { next } else { children.start }..next + 1;
                domains.push(Domain { name: name.into(), parent, depth: level as u32 + 1, children: 0..0 });
            }
            reached[node] = DomainId::new(domains.len() - 1);
        }
    }
    for domain in domains.iter_mut().filter(|domain| domain.depth == 1) {
        if let Some(cluster) = domain.name.strip_suffix(" fd:") {
            domain.name = format!("cluster {cluster}").into();
        }
    }
    (DomainTree { domains }, reached)
}
