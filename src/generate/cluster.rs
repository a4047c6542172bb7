//! Nodes, their types and their capacities.

use fastrand::Rng;
use quorate_models::description::{Kind, Node, NodeType, Replica};
use quorate_models::{Description, NodeState, limits};

use super::{Family, load_of, to_amounts};

/// Each type's name, and its relative capacity by metric.
const TYPES: [(&str, [f64; 3]); 3] =
    [("General", [1.0; 3]), ("Storage", [1.0, 1.25, 1.5]), ("Compute", [1.5, 1.25, 1.0])];

/// Each constraint, with the types that satisfy it.
pub(super) const CONSTRAINTS: [(&str, &[&str]); 3] = [
    ("", &["General", "Storage", "Compute"]),
    ("HasSSD == true && Generation >= 4", &["Storage", "Compute"]),
    ("!(NodeType == Compute)", &["General", "Storage"]),
];

/// Azure's five-by-five matrix, or three zones of racks. Every type spans every domain.
pub(super) fn nodes(family: Family, count: usize, rng: &mut Rng) -> Vec<Node> {
    let zoned = matches!(family, Family::Ragged | Family::Policies) || (count >= 45 && rng.bool());
    let racks = (count / 45).clamp(2, 8);
    let place = |index: usize| {
        let name = format!("n{index}");
        if !zoned {
            return node(name, index / 5, format!("fd:/{}", index % 5), index + index / 5);
        }
        let is_ragged = family == Family::Ragged && index >= 36;
        let rack = if is_ragged { rng.u8(..racks as u8).min(rng.u8(..racks as u8)).into() } else { index / 3 % racks };
        node(name, index / (3 * racks), format!("fd:/z{}/r{rack}", index % 3), index)
    };
    (0..count).map(place).collect()
}

/// `kind` and `upgrade` wrap around.
pub(super) fn node(name: String, kind: usize, fault: String, upgrade: usize) -> Node {
    Node {
        name: name.into(),
        node_type: Some(TYPES[kind % TYPES.len()].0.into()),
        fault_domain: Some(fault.into()),
        upgrade_domain: Some(format!("UD{}", upgrade % 5).into()),
        ..Node::default()
    }
}

pub(super) fn is_among(node: &Node, types: &[&str]) -> bool {
    node.node_type.as_deref().is_some_and(|name| types.contains(&name))
}

pub(super) fn relative_capacity(node: &Node) -> [f64; 3] {
    TYPES.iter().find(|(name, _)| is_among(node, &[name])).map_or([1.0; 3], |&(_, shares)| shares)
}

/// Sizes the types so that the wanted replicas fill the up nodes to the family's utilisation.
pub(super) fn node_types(family: Family, description: &Description, rng: &mut Rng) -> Vec<NodeType> {
    let (mut demand, mut largest) = ([0.0; 3], [0.0f64; 3]);
    for service in &description.services {
        for partition in service.partitions.listed() {
            for index in 0..service.target as usize {
                let new = Replica { primary: index == 0 && service.kind == Kind::Stateful, ..Replica::default() };
                let load = load_of(partition, partition.replicas.get(index).unwrap_or(&new));
                for (metric, amount) in load.into_iter().enumerate() {
                    demand[metric] += amount as f64;
                    largest[metric] = largest[metric].max(amount as f64);
                }
            }
        }
    }
    let mut slack = [1.0, 0.97, 0.9];
    slack.rotate_left(rng.u8(..3).into());
    let unit = |metric: usize| {
        let up = description.nodes.iter().filter(|node| node.state == NodeState::Up);
        let shares: f64 = up.map(|node| relative_capacity(node)[metric]).sum();
        (demand[metric] / shares / (family.utilisation() * slack[metric])).max(1.2 * largest[metric])
    };
    let units = [0, 1, 2].map(unit);
    let node_type = |(generation, (name, shares)): (u8, (&str, [f64; 3]))| {
        let capacities = [0, 1, 2].map(|metric| ((units[metric] * shares[metric]) as u64).min(limits::MAX_AMOUNT));
        let properties = [("HasSSD", (name != "General").to_string()), ("Generation", generation.to_string())];
        NodeType {
            name: name.into(),
            properties: properties.into_iter().map(|(key, value)| (key, value.into())).collect(),
            capacities: if family == Family::Uncapped { Default::default() } else { to_amounts(capacities) },
            ..NodeType::default()
        }
    };
    (3..).zip(TYPES).map(node_type).collect()
}
