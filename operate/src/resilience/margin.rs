//! How many nodes can be lost before any service gets another domain rule.
//!
//! A service's rules follow from the first branch of each tree over its eligible nodes and, if they are adaptive,
//! from how many those nodes are. A branch's width stops mattering once it is above the target.

use std::collections::BTreeMap;

use quorate_models::{DomainId, DomainTree, Node, NodeSet, NodeState, Pool, Problem, Spread, Target, Tree};
use rustc_hash::{FxHashMap, FxHashSet};

/// The nodes below the domains that have been asked about.
type Members = FxHashMap<(Tree, DomainId), NodeSet>;

/// For each node, the size up to which a loss that includes it changes no rule that it has a part in.
///
/// So a loss changes no rule at all if it is within the margin of each of its nodes.
pub(super) fn margins(problem: &Problem) -> Vec<usize> {
    // Adaptive rules also ask whether any two running nodes share a top-level fault domain.
    let running = problem.nodes_where(|node| node.state != NodeState::Down);
    let tops =
        problem.trees[Tree::Fault].live_children(DomainTree::ROOT, &problem.domains_holding(&running)[Tree::Fault]);
    let mut anywhere = above(running.count_ones(..), tops as usize);
    let (mut bound, mut seen) = (BTreeMap::<usize, NodeSet>::new(), FxHashSet::default());
    let mut members = Members::default();
    for service in problem.services.iter().filter(|service| service.spread != [Spread::Free; 2]) {
        let (Target::Count(target), pool) = (service.target, &problem.pools[service.pool]) else { continue };
        let is_free_of_faults = service.spread[Tree::Fault] == Spread::Free;
        if !seen.insert((service.pool, target, is_free_of_faults)) {
            continue;
        }
        let target = target as usize;
        let [(faults, in_faults), (upgrades, in_upgrades)] =
            Tree::BOTH.map(|tree| branch_margin(problem, pool, tree, &mut members, target));
        // Such a service may go by the fault domains of the whole cluster, which matter up to its target.
        let faults = if is_free_of_faults { target } else { faults };
        let mut margin = in_faults.min(in_upgrades);
        if target.is_multiple_of(faults) && target.is_multiple_of(upgrades) {
            let eligible = pool.eligible.count_ones(..);
            margin = margin.min(above(eligible, faults * upgrades));
            anywhere = if is_free_of_faults && eligible <= faults * upgrades { 0 } else { anywhere };
        }
        bound.entry(margin).or_default().union_with(&pool.eligible);
    }
    let mut margins = vec![usize::MAX; problem.nodes.len()];
    bound.iter().rev().for_each(|(&margin, nodes)| nodes.ones().for_each(|node| margins[node] = margin));
    // Paused nodes set the size of their partitions, and the limits on them.
    let own = problem.nodes.iter().map(|node| if node.state == NodeState::Paused { 0 } else { anywhere });
    own.zip(margins).map(|(own, margin)| own.min(margin)).collect()
}

/// By how much `count` can fall and stay on its side of `threshold`.
fn above(count: usize, threshold: usize) -> usize {
    count.checked_sub(threshold + 1).unwrap_or(usize::MAX)
}

/// The width of the pool's first branch, and the nodes that it can lose and keep its width or stay above `target`.
fn branch_margin(problem: &Problem, pool: &Pool, tree: Tree, members: &mut Members, target: usize) -> (usize, usize) {
    let domains = &problem.trees[tree];
    let Some((parent, width)) = domains.first_branch(&pool.live[tree]) else { return (0, usize::MAX) };
    let (width, spare_domains) = (width as usize, (width as usize).saturating_sub(target + 1));
    if pool.eligible.count_ones(..) / width <= spare_domains {
        return (width, spare_domains);
    }
    let spare_nodes = |child: usize| {
        let holds = |node: &Node| domains.path(node.domains[tree]).any(|above| above.index() == child);
        let nodes = members.entry((tree, DomainId::new(child))).or_insert_with(|| problem.nodes_where(holds));
        nodes.intersection_count(&pool.eligible) - 1
    };
    let live = domains.domains[parent].children.clone().filter(|&child| pool.live[tree][child]);
    (width, live.map(spare_nodes).min().unwrap_or(0).max(spare_domains))
}
