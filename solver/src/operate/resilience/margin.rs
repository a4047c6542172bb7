//! How many nodes can be lost before any service gets another domain rule.
//!
//! A service's rules follow from the first branch of each tree over its eligible nodes and, if they are adaptive,
//! from how many those nodes are. A branch's width stops mattering once it is above the target.

use quorate_models::{DomainTree, NodeSet, NodeState, Pool, Problem, Spread, Target, Tree};
use rustc_hash::FxHashSet;

/// For each node, the size up to which a loss that includes it changes no rule that it has a part in.
///
/// So a loss changes no rule at all if it is within the margin of each of its nodes.
pub(super) fn margins(problem: &Problem) -> Vec<usize> {
    // Adaptive rules also ask whether any two running nodes share a top-level fault domain.
    let running = problem.nodes_where(|node| node.state != NodeState::Down);
    let tops =
        problem.trees[Tree::Fault].live_children(DomainTree::ROOT, &problem.domains_holding(&running)[Tree::Fault]);
    let mut anywhere = above(running.count_ones(..), tops as usize);
    let (mut margins, mut seen) = (vec![usize::MAX; problem.nodes.len()], FxHashSet::default());
    let members = Tree::BOTH.map(|tree| members(problem, tree));
    for service in problem.services.iter().filter(|service| service.spread != [Spread::Free; 2]) {
        let (Target::Count(target), pool) = (service.target, &problem.pools[service.pool]) else { continue };
        let is_free_of_faults = service.spread[Tree::Fault] == Spread::Free;
        if !seen.insert((service.pool, target, is_free_of_faults)) {
            continue;
        }
        let target = target as usize;
        let [(faults, in_faults), (upgrades, in_upgrades)] =
            Tree::BOTH.map(|tree| branch_margin(problem, pool, tree, &members[tree], target));
        // Such a service may go by the fault domains of the whole cluster, which matter up to its target.
        let faults = if is_free_of_faults { target } else { faults };
        let mut margin = in_faults.min(in_upgrades);
        if target.is_multiple_of(faults) && target.is_multiple_of(upgrades) {
            let eligible = pool.eligible.count_ones(..);
            margin = margin.min(above(eligible, faults * upgrades));
            anywhere = if is_free_of_faults && eligible <= faults * upgrades { 0 } else { anywhere };
        }
        pool.eligible.ones().for_each(|node| margins[node] = margins[node].min(margin));
    }
    // Paused nodes set the size of their partitions, and the limits on them.
    let own = problem.nodes.iter().map(|node| if node.state == NodeState::Paused { 0 } else { anywhere });
    own.zip(margins).map(|(own, margin)| own.min(margin)).collect()
}

/// By how much `count` can fall and stay on its side of `threshold`.
fn above(count: usize, threshold: usize) -> usize {
    count.checked_sub(threshold + 1).unwrap_or(usize::MAX)
}

/// The nodes below each domain.
fn members(problem: &Problem, tree: Tree) -> Vec<Vec<usize>> {
    let mut members = vec![Vec::new(); problem.trees[tree].domains.len()];
    for (index, node) in problem.nodes.iter().enumerate() {
        problem.trees[tree].path(node.domains[tree]).for_each(|domain| members[domain].push(index));
    }
    members
}

/// The width of the pool's first branch, and the nodes that it can lose and keep its width or stay above `target`.
fn branch_margin(problem: &Problem, pool: &Pool, tree: Tree, members: &[Vec<usize>], target: usize) -> (usize, usize) {
    let Some((parent, width)) = problem.trees[tree].first_branch(&pool.live[tree]) else { return (0, usize::MAX) };
    let count = |nodes: &Vec<usize>, among: &NodeSet| nodes.iter().filter(|&&node| among[node]).count();
    let children = &members[problem.trees[tree].domains[parent].children.clone()];
    let spare_nodes = children.iter().filter_map(|nodes| count(nodes, &pool.eligible).checked_sub(1)).min();
    (width as usize, spare_nodes.unwrap_or(0).max((width as usize).saturating_sub(target + 1)))
}
