//! Where nodes that are added to a cluster should stand.

use quorate_models::description::{Node, new_node_names};
use quorate_models::{DomainId, NodeId, NodeState, Problem, Tree};
use rustc_hash::{FxHashMap, FxHashSet};

/// The worth of a node that is as good as the one that is copied.
pub(super) const FULL_WORTH: u64 = 1000;

/// Which domains new nodes join.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Siting {
    /// Those of their peers, the poorest first.
    AmongPeers,
    /// The fault domain of the node that they copy, which a domain policy may require.
    BesideModel,
    /// Each gets new ones.
    NewDomains,
}

/// `count` copies of `model`, spread so as to even out the worth of `peers`, which are nodes with their worth.
pub(super) fn make_nodes(
    problem: &Problem,
    model: NodeId,
    peers: &[(usize, u64)],
    siting: Siting,
    count: usize,
) -> Vec<Node> {
    let written = &problem.description.nodes;
    let mut sizes = Tree::BOTH.map(|tree| vec![0u64; problem.trees[tree].domains.len()]);
    let mut cells = FxHashMap::<[DomainId; 2], u32>::default();
    let enter = |sizes: &mut [Vec<u64>; 2], cells: &mut FxHashMap<_, u32>, leaves: [DomainId; 2], worth: u64| {
        for tree in Tree::BOTH {
            problem.trees[tree].path(leaves[tree]).for_each(|domain| sizes[tree][domain] += worth);
        }
        *cells.entry(leaves).or_default() += 1;
    };
    peers.iter().for_each(|&(peer, worth)| enter(&mut sizes, &mut cells, problem.nodes[peer].domains, worth));
    // One peer stands for each leaf.
    let [faults, upgrades] = Tree::BOTH.map(|tree| {
        let mut seen = FxHashSet::default();
        peers
            .iter()
            .map(|&(peer, _)| peer)
            .filter(|&peer| seen.insert(problem.nodes[peer].domains[tree]))
            .collect::<Vec<_>>()
    });
    let leaf = |node: usize, tree: Tree| problem.nodes[node].domains[tree];
    let make = |name: String| {
        let copy = Node { name: name.into(), state: NodeState::Up, seed: false, ..written[model].clone() };
        if siting == Siting::NewDomains {
            return Node { fault_domain: None, upgrade_domain: None, ..copy };
        }
        let from_the_top = |&&node: &&usize| {
            let path = problem.trees[Tree::Fault].path(leaf(node, Tree::Fault));
            let mut path: smallvec::SmallVec<[u64; 4]> = path.map(|domain| sizes[Tree::Fault][domain]).collect();
            path.reverse();
            path
        };
        let emptiest = faults.iter().min_by_key(from_the_top).filter(|_| siting == Siting::AmongPeers);
        let fault = emptiest.copied().unwrap_or(model.index());
        let leaves = |upgrade: usize| [leaf(fault, Tree::Fault), leaf(upgrade, Tree::Upgrade)];
        let crowding =
            |&node: &usize| (sizes[Tree::Upgrade][leaf(node, Tree::Upgrade)], cells.get(&leaves(node)).copied());
        let upgrade = upgrades.iter().copied().min_by_key(crowding).unwrap_or(model.index());
        enter(&mut sizes, &mut cells, leaves(upgrade), FULL_WORTH);
        Node {
            cluster: written[fault].cluster.clone(),
            fault_domain: written[fault].fault_domain.clone(),
            upgrade_domain: written[upgrade].upgrade_domain.clone(),
            ..copy
        }
    };
    new_node_names(written, written[model].node_type.as_deref()).take(count).map(make).collect()
}
