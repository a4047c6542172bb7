//! A fleet with named nodes: those of today that it gives up, and the new ones.

use quorate_models::description::{Node, new_node_names};
use quorate_models::{Description, NodeId, NodeState};

use super::catalogue::Catalogue;
use super::failures::Failure;

/// Its problems keep all of today's nodes in their places, with the new ones after them.
#[derive(Clone)]
pub(super) struct Fleet {
    /// By offer, how many nodes it has.
    pub(super) counts: Vec<u64>,
    /// By offer, those nodes.
    pub(super) members: Vec<Vec<NodeId>>,
    pub(super) removed: Vec<NodeId>,
    pub(super) added: Vec<Node>,
}

impl Fleet {
    pub(super) fn new(catalogue: &Catalogue, counts: Vec<u64>) -> Self {
        let today = &catalogue.today.nodes;
        let mut names = Vec::from_iter(catalogue.types.iter().map(|own| new_node_names(today, own.name.as_deref())));
        let (mut members, mut added) = (Vec::new(), Vec::new());
        let mut stays = Vec::from_iter(today.iter().map(|node| node.seed));
        for (offer, &count) in catalogue.offers.iter().zip(&counts) {
            let mut nodes = Vec::from_iter(offer.nodes.iter().copied().take(count as usize));
            nodes.iter().for_each(|&node| stays[node] = true);
            for name in names[offer.node_type].by_ref().take(count as usize - nodes.len()) {
                let model = offer.model.expect("only an offer with a model has more nodes than today");
                nodes.push(NodeId::new(today.len() + added.len()));
                added.push(Node { name: name.into(), ..catalogue.problem.description.nodes[model].clone() });
            }
            members.push(nodes);
        }
        Self {
            counts,
            members,
            removed: (0..today.len()).filter(|&node| !stays[node]).map(NodeId::new).collect(),
            added,
        }
    }

    /// Today's cluster with the new nodes, and with those that are given up in `state`.
    pub(super) fn describe(&self, catalogue: &Catalogue, state: NodeState) -> Description {
        let mut description = catalogue.today.clone();
        description.nodes.extend_from_slice(&self.added);
        set_states(&mut description, &self.removed, state);
        description
    }

    /// Each set of its nodes that `failure` may take, in order.
    pub(super) fn losses(&self, failure: &Failure) -> Vec<Vec<NodeId>> {
        let mut nodes = Vec::from_iter(failure.offers.iter().flat_map(|&offer| &self.members[offer]).copied());
        nodes.sort_unstable();
        let size = if failure.is_of_one_node() { 1 } else { nodes.len().max(1) };
        nodes.chunks(size).map(<[_]>::to_vec).collect()
    }

    /// The least that emptying the nodes which it gives up costs.
    pub(super) fn emptying_cost(&self, catalogue: &Catalogue) -> u64 {
        self.removed.iter().map(|&node| catalogue.emptying_costs[node]).sum()
    }
}

/// Puts `nodes` in `state`, unless they are down.
pub(super) fn set_states(description: &mut Description, nodes: &[NodeId], state: NodeState) {
    for &node in nodes {
        let own = &mut description.nodes[node].state;
        *own = if *own == NodeState::Down { *own } else { state };
    }
}
