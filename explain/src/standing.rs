//! How each node stands to one partition of a layout.

use quorate_models::{Cost, Layout, NodeId, PartitionId, Placement, Problem, Replica, Tree, Violation};

use super::exclusion::{Exclusion, Exclusions};
use super::judge::Judge;

/// Over all nodes, about how many replicas are looked at to try moves. Those nearest to a node are tried first.
const EFFORT: usize = 2_000_000;
/// This many replicas are tried for each node even where [`EFFORT`] allows fewer.
const FEWEST_TRIED: usize = 16;

/// Why a node has a replica of a partition, or has none.
#[derive(Clone, Debug)]
pub enum Standing {
    /// It holds this one.
    Holds(Replica),
    /// The service may not use it.
    Excluded(Exclusion),
    /// It could get one by a single change: one more replica if the partition lacks any, or else a move.
    Candidate {
        /// The partition after the best such change.
        placement: Placement,
        /// What the checker would find of it. A breach elsewhere that the change does not worsen is left out.
        violations: Vec<Violation>,
        /// The partition after the best single change of either kind.
        nearest: Placement,
    },
    /// The service may use it, and there was no time to try a change.
    Untried,
}

/// The standing of every node, where the moves may cost at most `budget`. Only those that pass `may_try` get a change.
pub fn standings(
    problem: &Problem,
    layout: &Layout,
    id: PartitionId,
    budget: Option<Cost>,
    may_try: &dyn Fn(NodeId) -> bool,
) -> Vec<Standing> {
    let excluded = Exclusions::new(problem).attribute(problem.partitions[id].service, &Exclusion::ALL);
    let judge = Judge::new(problem, layout, id, budget);
    let standing = |node: NodeId| {
        if let Some(&replica) = layout.placements[id].iter().find(|replica| replica.node == node) {
            return Standing::Holds(replica);
        }
        let may_return = problem.partitions[id].runs_on(node) && problem.may_stay(id, node);
        match excluded.iter().find(|(_, nodes)| nodes[node.index()] && !may_return) {
            Some(&(reason, _)) => Standing::Excluded(reason),
            None if !may_try(node) => Standing::Untried,
            None => best_change(problem, &judge, id, &layout.placements[id], node),
        }
    };
    problem.node_ids().map(standing).collect()
}

/// Adds a replica on `node` or sends one there, whichever breaks the fewest rules and then costs least.
fn best_change(problem: &Problem, judge: &Judge, id: PartitionId, now: &Placement, node: NodeId) -> Standing {
    let partition = &problem.partitions[id];
    // A surplus replica that runs there can be kept in place of another, with no move.
    let is_dropped_here = |&origin: &u32| {
        partition.running[origin as usize].node == node && now.iter().all(|own| own.origin != Some(origin))
    };
    let dropped = Vec::from_iter((0..partition.running.len() as u32).filter(is_dropped_here).take(FEWEST_TRIED));
    let shared_domains = |other: NodeId| {
        let path = |tree: Tree, of: NodeId| problem.trees[tree].path(problem.nodes[of].domains[tree]);
        Tree::BOTH.into_iter().flat_map(|tree| path(tree, node).zip(path(tree, other))).filter(|(a, b)| a == b).count()
    };
    let mut senders = Vec::from_iter(0..now.len());
    senders.sort_by_cached_key(|&index| {
        (partition.home_of(now[index]) != Some(node), usize::MAX - shared_domains(now[index].node))
    });
    senders.truncate((EFFORT / (problem.nodes.len() * now.len()).max(1)).max(FEWEST_TRIED));
    let origins =
        |index: usize| dropped.iter().copied().map(Some).chain([now[index].origin]).map(move |one| (index, one));
    let sent = senders.into_iter().flat_map(origins).map(|(index, origin)| {
        let mut placement = now.clone();
        placement[index] = Replica { node, origin, ..now[index] };
        placement
    });
    let judged = |placement: Placement| (judge.violations(&placement), placement);
    let added = (now.len() < partition.wanted as usize).then(|| {
        let primary = now.is_empty() && problem.service_of(id).stateful;
        judged(now.iter().copied().chain([Replica { node, origin: dropped.first().copied(), primary }]).collect())
    });
    let best = added.clone().into_iter().chain(sent.map(judged));
    let best = best.min_by_key(|(violations, placement)| (violations.len(), judge.cost(placement))).unwrap_or_default();
    let nearest = best.1.clone();
    let (violations, placement) = added.unwrap_or(best);
    Standing::Candidate { placement, violations, nearest }
}
