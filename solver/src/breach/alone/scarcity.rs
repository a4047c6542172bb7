//! A bound on `breach` where a domain lacks the room for the replicas that its lower limits call for.
//!
//! A partition that breaks none of its own rules has at least its lower limit of replicas in each domain, on nodes that
//! it may use. Those nodes have room for only so many partitions, at most as many as fit if the lightest come first.
//! Each of the others breaks `eligibility` or a domain rule.

use std::collections::BTreeMap;

use quorate_models::{DomainId, MetricId, NodeId, NodeSet, PartitionId, PoolId, Problem, Tree};
use quorate_proof::Scope;
use rustc_hash::FxHashMap;

use super::{Points, Steps, cheapest_violation};
use crate::parameters::breach::MOST_POOLS;

/// Nodes that cannot hold all the partitions that need them.
pub(in crate::breach) struct Scarcity {
    pub(in crate::breach) nodes: NodeSet,
    /// The fewest partitions that must do without: those that would take most room.
    pub(in crate::breach) heaviest: Vec<PartitionId>,
    /// The least points of so many.
    pub(super) points: u64,
}

/// Partitions with the replicas that each needs in one domain, by pool.
type Needs = BTreeMap<PoolId, Vec<(PartitionId, u32)>>;

/// The scarcity that costs most points, among the partitions that are not known to have points `alone`.
pub(super) fn worst(steps: &Steps, scope: &Scope, alone: &Points) -> Option<Scarcity> {
    let (problem, mut worst) = (steps.hardened, None::<Scarcity>);
    for ((tree, domain), needs) in needs_by_domain(steps, scope, alone) {
        let within = problem.nodes_where(|node| problem.trees[tree].path(node.domains[tree]).any(|at| at == domain));
        let usable = |pool: PoolId| &(&problem.pools[pool].stay | &problem.pools[pool].arrive) & &within;
        let sets = Vec::from_iter(needs.iter().map(|(&pool, members)| (usable(pool), members)));
        let all = sets.iter().fold(NodeSet::new(), |all, (nodes, _)| &all | nodes);
        for nodes in sets.iter().map(|(nodes, _)| nodes).take(MOST_POOLS).chain([&all]) {
            if steps.whole.is_over() {
                return worst;
            }
            let confined = sets.iter().filter(|(own, _)| own.is_subset(nodes)).flat_map(|(_, members)| *members);
            let members = Vec::from_iter(confined.copied());
            let found = problem.metric_ids().filter_map(|metric| count(steps, scope, nodes, metric, &members));
            worst = worst.into_iter().chain(found).max_by_key(|scarcity| scarcity.points);
        }
    }
    worst
}

fn needs_by_domain(steps: &Steps, scope: &Scope, alone: &Points) -> BTreeMap<(Tree, DomainId), Needs> {
    let (problem, mut known, mut needs) = (steps.hardened, FxHashMap::default(), BTreeMap::<_, Needs>::new());
    for id in problem.partition_ids().filter(|id| !alone.contains_key(id)).take_while(|_| !steps.whole.is_over()) {
        // Lower limits grow with the count.
        let (service, fewest) = (problem.service_of(id), scope.counts(id).0);
        let key = (service.pool, service.spread, fewest, problem.has_own_limits(id).then_some(id));
        for &(place, low) in known.entry(key).or_insert_with(|| lower_limits(problem, id, fewest)).iter() {
            needs.entry(place).or_default().entry(service.pool).or_default().push((id, low));
        }
    }
    needs
}

/// The lower limits above 0 of partition `id` with `count` replicas.
fn lower_limits(problem: &Problem, id: PartitionId, count: u32) -> Vec<((Tree, DomainId), u32)> {
    let of_tree = |tree| {
        let limits = (0..).map(DomainId).zip(problem.domain_limits(id, tree, count)).skip(1);
        limits.filter(|(_, range)| range.low > 0).map(move |(domain, range)| ((tree, domain), range.low))
    };
    Tree::BOTH.into_iter().flat_map(of_tree).collect()
}

/// What it costs that `nodes` lack the `metric` for the replicas that `members` need there, if they do.
fn count(
    steps: &Steps,
    scope: &Scope,
    nodes: &NodeSet,
    metric: MetricId,
    members: &[(PartitionId, u32)],
) -> Option<Scarcity> {
    let limits = nodes.ones().map(|node| scope.limit(NodeId::new(node), metric));
    let mut room = limits.fold(0, u64::saturating_add);
    let load = |&(id, low): &(PartitionId, u32)| {
        (u64::from(low) * scope.problem.lightest_replica(id, metric, scope.counts(id).1), id)
    };
    let mut loads = Vec::from_iter(members.iter().map(load));
    loads.sort_unstable();
    let fitting = loads.iter().take_while(|&&(load, _)| room.checked_sub(load).map(|left| room = left).is_some());
    let heaviest = Vec::from_iter(loads[fitting.count()..].iter().map(|&(_, id)| id));
    heaviest.first()?;
    let mut points = Vec::from_iter(members.iter().map(|&(id, _)| cheapest_violation(steps, id)));
    points.sort_unstable();
    Some(Scarcity { nodes: nodes.clone(), points: points[..heaviest.len()].iter().sum(), heaviest })
}
