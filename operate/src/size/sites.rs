//! The nodes that could be added: each type, in each pair of a fault domain and an upgrade domain that exist.

use std::collections::BTreeSet;

use quorate_models::description::{Node, Text, fault_levels, model_node, new_node_names};
use quorate_models::{Description, Name, NodeState};

/// With more pairs of domains than this, over all types, new nodes join only the pairs that hold a node.
pub(super) const MOST_SITES: usize = 4_000;

/// A fault domain, with the cluster that it is in.
type Rack<'a> = (&'a Option<Name>, Option<&'a Text>);

/// One node of each of `types` at each site, and whether every pair of domains is a site.
pub(super) fn sample_nodes(
    cluster: &Description,
    types: &[Option<Name>],
    is_joined: impl Fn(usize) -> bool,
) -> (Vec<Node>, bool) {
    let is_up = |&(index, node): &(usize, &Node)| node.state == NodeState::Up && is_joined(index);
    let mut peers = Vec::from_iter(cluster.nodes.iter().enumerate().filter(is_up).map(|(_, node)| node));
    let nowhere = Node::default();
    if peers.is_empty() {
        peers.extend(cluster.nodes.iter().chain(cluster.nodes.is_empty().then_some(&nowhere)));
    }
    let taken = BTreeSet::from_iter(peers.iter().map(|node| site(node)));
    let racks = BTreeSet::from_iter(taken.iter().map(|&(rack, _)| rack));
    let upgrades = BTreeSet::from_iter(taken.iter().map(|&(_, upgrade)| upgrade));
    let is_complete = racks.len() * upgrades.len() * types.len() <= MOST_SITES;
    let zone = |(cluster, path): Rack<'_>| {
        (cluster.clone(), path.and_then(|path| Some(fault_levels(path).next()?.0.to_owned())))
    };
    let sites = if is_complete {
        // An upgrade domain such as `ud:/zone1/0` belongs to its zone.
        let zones = BTreeSet::from_iter(taken.iter().map(|&(rack, upgrade)| (zone(rack), upgrade)));
        let is_possible = |&(rack, upgrade): &(Rack, Option<&Text>)| {
            upgrade.is_none_or(|name| name.matches('/').count() < 2) || zones.contains(&(zone(rack), upgrade))
        };
        racks
            .iter()
            .flat_map(|&rack| upgrades.iter().map(move |&upgrade| (rack, upgrade)))
            .filter(is_possible)
            .collect()
    } else {
        taken
    };
    let mut samples = Vec::new();
    for node_type in types {
        // A domain of its own is open only to a type whose nodes have one, as it would protect against any loss.
        let form = |((_, fault), upgrade): (Rack, Option<&Text>)| (fault.is_some(), upgrade.is_some());
        let own = peers.iter().filter(|node| node.node_type == *node_type);
        let forms = BTreeSet::from_iter(own.map(|node| form(site(node))));
        let model = model_node(&cluster.nodes, node_type.as_deref());
        let open = sites.iter().filter(|&&site| forms.is_empty() || forms.contains(&form(site)));
        let names = new_node_names(&cluster.nodes, node_type.as_deref());
        let sample = |(&((cluster, fault), upgrade), name): (&(Rack, Option<&Text>), String)| Node {
            // The serial keeps the samples of two types apart, whatever those are called.
            name: format!("{name}-of-{}", samples.len()).into(),
            cluster: cluster.clone(),
            fault_domain: fault.cloned(),
            upgrade_domain: upgrade.cloned(),
            ..model.clone()
        };
        let more = Vec::from_iter(open.zip(names).map(sample));
        samples.extend(more);
    }
    (samples, is_complete)
}

fn site(node: &Node) -> (Rack<'_>, Option<&Text>) {
    let [fault, upgrade] =
        [&node.fault_domain, &node.upgrade_domain].map(|name| name.as_ref().filter(|name| !name.is_empty()));
    ((&node.cluster, fault), upgrade)
}
