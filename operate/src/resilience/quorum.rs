//! The losses to try, and the quorums that each costs.

use quorate_models::{DomainId, DomainTree, Layout, NodeId, NodeState, PartitionId, Problem, Seeds, Target, Tree};
use rayon::prelude::*;

use super::{Harm, Loss, Room, Scenario};

/// The most faults during an upgrade that are tried.
const MOST_PAIRS: usize = 2_500;

/// Every loss, and how many faults during an upgrade were left out.
pub(crate) fn survey(problem: &Problem, layout: &Layout) -> (Vec<Scenario>, usize) {
    let running = problem.nodes_where(|node| node.state != NodeState::Down);
    let mut residents = vec![Vec::new(); problem.nodes.len()];
    for (id, placement) in problem.partition_ids().zip(&layout.placements) {
        placement.iter().for_each(|replica| residents[replica.node].push(id));
    }
    let members = Tree::BOTH.map(|tree| named_domains(problem, tree));
    let branch = problem.trees[Tree::Fault].first_branch(&problem.domains_holding(&running)[Tree::Fault]);
    let top = branch.map_or(DomainTree::ROOT, |(parent, _)| parent);
    let faults = members[Tree::Fault].iter().filter(|(id, _)| problem.trees[Tree::Fault].domains[*id].parent == top);
    let pair_count = faults.clone().count() * members[Tree::Upgrade].len();
    let pairs = faults.flat_map(|fault| members[Tree::Upgrade].iter().map(move |upgrade| (fault, upgrade)));

    let mut losses: Vec<_> = running.ones().map(NodeId::new).map(|node| (Loss::Node(node), vec![node])).collect();
    for tree in Tree::BOTH {
        losses.extend(members[tree].iter().map(|(id, nodes)| (Loss::Domain(tree, *id), nodes.clone())));
    }
    losses.extend(pairs.take(MOST_PAIRS).map(|((fault, in_fault), (upgrade, in_upgrade))| {
        let mut nodes = [&in_fault[..], in_upgrade].concat();
        nodes.sort_unstable();
        nodes.dedup();
        (Loss::FaultDuringUpgrade { fault: *fault, upgrade: *upgrade }, nodes)
    }));

    let seeds = problem.outage().seeds;
    let scenario = |losses: &mut Vec<u32>, (loss, nodes): (Loss, Vec<NodeId>)| {
        let (lose_quorum, below_minimum) =
            casualties(problem, layout, nodes.iter().flat_map(|&node| &residents[node]), losses);
        let seeds = seeds_without(problem, seeds, nodes.iter().copied());
        Scenario {
            loss,
            is_whole_cluster: problem.trees[Tree::Fault].path(top).any(|id| loss == Loss::Domain(Tree::Fault, id)),
            harm: Harm { lose_quorum, below_minimum, seeds, room: Room::Unknown },
            nodes,
        }
    };
    let scenarios = losses.into_par_iter().map_init(|| vec![0; problem.partitions.len()], scenario).collect();
    (scenarios, pair_count.saturating_sub(MOST_PAIRS))
}

pub(super) fn seeds_without(
    problem: &Problem,
    seeds: Option<Seeds>,
    lost: impl Iterator<Item = NodeId>,
) -> Option<Seeds> {
    seeds.map(|seeds| Seeds { left: seeds.left - lost.filter(|&node| problem.votes(node)).count(), ..seeds })
}

/// The domains that the user named, with their running nodes. Padding and a node's own domain are left out.
fn named_domains(problem: &Problem, tree: Tree) -> Vec<(DomainId, Vec<NodeId>)> {
    let domains = &problem.trees[tree];
    let mut members = vec![Vec::new(); domains.domains.len()];
    for (id, written) in problem.node_ids().zip(&problem.description.nodes) {
        let is_named =
            [&written.fault_domain, &written.upgrade_domain][tree].as_deref().is_some_and(|name| !name.is_empty());
        let node = &problem.nodes[id];
        for domain in domains.path(node.domains[tree]).filter(|_| node.state != NodeState::Down) {
            let own = &domains.domains[domain];
            let is_cluster = tree == Tree::Fault && domain == node.cluster;
            if is_cluster || (is_named && own.name != domains.domains[own.parent].name) {
                members[domain].push(id);
            }
        }
    }
    (0..).map(DomainId).zip(members).filter(|(_, nodes)| !nodes.is_empty()).collect()
}

/// The partitions that lose their quorum, and those that fall below their minimum.
///
/// `lost` has the partition of each replica that is lost. `losses` is room to count them in, and all zeros.
pub(super) fn casualties<'a>(
    problem: &Problem,
    layout: &Layout,
    lost: impl Iterator<Item = &'a PartitionId> + Clone,
    losses: &mut [u32],
) -> (Vec<PartitionId>, Vec<PartitionId>) {
    lost.clone().for_each(|&id| losses[id] += 1);
    let (mut lose_quorum, mut below_minimum) = (Vec::new(), Vec::new());
    for (id, count) in lost.map(|&id| (id, std::mem::take(&mut losses[id]))).filter(|&(_, count)| count > 0) {
        let service = problem.service_of(id);
        let (had, minimum) = (layout.placements[id].len(), service.minimum as usize);
        // A replica set shrinks to its minimum and no further. With none given, it is taken not to shrink.
        let floor = match service.target {
            Target::Count(target) if minimum == 0 => target as usize,
            _ => minimum,
        };
        let left = had - count as usize;
        if service.stateful && 2 * left <= had.max(floor) {
            lose_quorum.push(id);
        }
        if left < minimum.max(1) {
            below_minimum.push(id);
        }
    }
    lose_quorum.sort_unstable();
    below_minimum.sort_unstable();
    (lose_quorum, below_minimum)
}
