//! Load that must land on a set of nodes, against what those nodes can carry.

use rustc_hash::FxHashMap;

use super::{FINE_BITS, Need, Scope, Stop};
use crate::{Capacity, MetricId, NodeId, NodeSet, NodeState, Objective, PartitionId, Tree};

/// What the partitions put on sets of nodes.
pub struct Demands<'a> {
    scope: &'a Scope<'a>,
    classes: Vec<Class>,
}

/// Partitions with the same nodes, domain limits and most replicas.
struct Class {
    members: Vec<PartitionId>,
    /// By metric: the load of all their replicas, and that of the lightest replica of each.
    loads: Vec<(u64, u64)>,
}

impl<'a> Demands<'a> {
    /// Adds up the partitions.
    pub fn new(scope: &'a Scope<'a>) -> Self {
        let problem = scope.problem;
        let mut classes = FxHashMap::default();
        for id in problem.partition_ids().filter(|&id| scope.counts(id).1 > 0) {
            let (own, service, count) = (&problem.partitions[id], problem.service_of(id), scope.counts(id).1);
            let is_pinned = own.running.iter().any(|running| problem.nodes[running.node].state == NodeState::Paused);
            let key = (service.pool, service.spread, service.multiple_per_node, count, is_pinned.then_some(id));
            let new = || Class { members: Vec::new(), loads: vec![(0, 0); problem.metrics.len()] };
            let class = classes.entry(key).or_insert_with(new);
            class.members.push(id);
            for (metric, (whole, lightest)) in problem.metric_ids().zip(&mut class.loads) {
                *whole += problem.least_load(id, metric, count);
                *lightest += problem.lightest_replica(id, metric, count);
            }
        }
        Self { scope, classes: classes.into_values().collect() }
    }

    /// The least load on `nodes` for each metric, and after those the fewest of them that hold a replica.
    pub fn on(&self, nodes: &NodeSet) -> Vec<u64> {
        let (scope, problem) = (self.scope, self.scope.problem);
        let (mut loads, mut hosts, mut confined) = (vec![0; problem.metrics.len()], 0, Vec::new());
        for class in &self.classes {
            let first = class.members[0];
            let (pool, count) = (problem.pool_of(first), scope.counts(first).1);
            let mut outside = &pool.stay | &pool.arrive;
            outside.difference_with(nodes);
            let inside = match outside.is_clear() {
                true => count,
                false if scope.slack > 0 => 0,
                false => self.inside(first, Tree::Fault, &outside).max(self.inside(first, Tree::Upgrade, &outside)),
            };
            for (load, &(whole, lightest)) in loads.iter_mut().zip(&class.loads) {
                *load += if inside == count { whole } else { u64::from(inside) * lightest };
            }
            let most_hosts = if problem.service_of(first).multiple_per_node { 1 } else { u64::MAX };
            hosts = u64::from(inside).saturating_sub(scope.slack).min(most_hosts).max(hosts);
            confined.extend(class.members.iter().filter(|_| inside > 0 && scope.slack > 0));
        }
        let spared = |(metric, load): (MetricId, u64)| load.saturating_sub(self.spared(&confined, metric));
        let mut amounts: Vec<u64> = problem.metric_ids().zip(loads).map(spared).collect();
        if scope.ceilings[Objective::Nodes] < u64::MAX {
            hosts = hosts.max(problem.fewest_hosts(nodes, &amounts, &scope.ceilings));
        }
        amounts.push(hosts);
        amounts
    }

    /// The most load that `partitions` can shed by leaving new replicas unplaced.
    fn spared(&self, partitions: &[PartitionId], metric: MetricId) -> u64 {
        let mut loads = Vec::new();
        for &id in partitions {
            let own = &self.scope.problem.partitions[id];
            let [plain, leading] = self.scope.problem.role_amounts(own.fresh, metric);
            let first = if own.running.is_empty() { plain.max(leading) } else { plain };
            let new = (self.scope.counts(id).1 - own.kept) as usize;
            loads.extend([first].into_iter().chain(std::iter::repeat(plain)).take(new));
        }
        loads.sort_unstable();
        loads.iter().rev().take(usize::try_from(self.scope.slack).unwrap_or(usize::MAX)).sum()
    }

    /// How many replicas of partition `id` the limits of `tree` keep off the nodes `outside`.
    fn inside(&self, id: PartitionId, tree: Tree, outside: &NodeSet) -> u32 {
        let (problem, count) = (self.scope.problem, self.scope.counts(id).1);
        let (domains, limits) = (&problem.trees[tree].domains, problem.domain_limits(id, tree, count));
        let room = if problem.service_of(id).multiple_per_node { count } else { 1 };
        // For each domain: the most replicas outside, and the fewest inside.
        let mut counts = vec![(0u64, 0u64); domains.len()];
        outside.ones().for_each(|node| counts[problem.nodes[node].domains[tree]].0 += u64::from(room));
        for (index, domain) in domains.iter().enumerate().skip(1).rev() {
            let (outside, inside) = counts[index];
            let inside = inside.max(u64::from(limits[index].low).saturating_sub(outside));
            counts[domain.parent].0 += outside.min(u64::from(limits[index].high).saturating_sub(inside));
            counts[domain.parent].1 += inside;
        }
        counts[0].1.max(u64::from(count).saturating_sub(counts[0].0)).min(count.into()) as u32
    }

    /// What `load` on `nodes` adds to `reserve`, at least: load above normal counts least on the largest nodes.
    pub fn reserve(&self, nodes: &NodeSet, metric: MetricId, load: u64) -> u64 {
        let capacities = nodes.ones().map(|node| self.scope.problem.nodes[node].capacities[metric]);
        let mut capacities: Vec<Capacity> = capacities.collect::<Option<_>>().unwrap_or_default();
        capacities.sort_unstable_by_key(|capacity| capacity.declared);
        let (mut above, mut sum) = (capacities.iter().fold(load, |left, each| left.saturating_sub(each.normal)), 0);
        for capacity in capacities.iter().rev() {
            let taken = above.min(capacity.total.map_or(u64::MAX, |total| total.saturating_sub(capacity.normal)));
            sum += ((1000 * u128::from(taken)) << FINE_BITS) / u128::from(capacity.declared.max(1));
            above -= taken;
        }
        u64::try_from(sum.div_ceil(1 << FINE_BITS)).unwrap_or(u64::MAX)
    }
}

/// A weighted sum of needs is a need too, and the nodes in use must meet it.
pub(super) fn refutes(scope: &Scope, needs: &[Need], stop: Stop) -> Option<bool> {
    let (problem, demands) = (scope.problem, Demands::new(scope));
    let (mut total, mut shares) = (0u128, vec![0u128; problem.nodes.len()]);
    let mut reserves = vec![0; problem.metrics.len()];
    for need in needs {
        let metric = need.metric.map(MetricId);
        let is_known = need.nodes.iter().all(|&node| (node as usize) < problem.nodes.len());
        if stop() || !is_known || metric.is_some_and(|metric| metric.index() >= problem.metrics.len()) {
            return None;
        }
        let mut nodes = NodeSet::with_capacity(problem.nodes.len());
        nodes.extend(need.nodes.iter().map(|&node| node as usize));
        let amount = demands.on(&nodes)[metric.map_or(problem.metrics.len(), MetricId::index)];
        total = total.saturating_add(u128::from(need.weight) * u128::from(amount));
        for node in nodes.ones() {
            let share = metric.map_or(1, |metric| scope.limit(NodeId::new(node), metric)).min(amount);
            shares[node] = shares[node].saturating_add(u128::from(need.weight) * u128::from(share));
        }
        if let Some(metric) = metric {
            reserves[metric] = demands.reserve(&nodes, metric, amount).max(reserves[metric]);
        }
    }
    shares.sort_unstable();
    let used = shares.into_iter().rev().take(usize::try_from(scope.ceilings[Objective::Nodes]).unwrap_or(usize::MAX));
    let reserve = reserves.into_iter().fold(0, u64::saturating_add);
    Some(used.fold(0, u128::saturating_add) < total || reserve > scope.ceilings[Objective::Reserve])
}

/// Whether a replica that is certainly placed is too large, in some metric, for every node of its pool.
pub(super) fn has_misfit(scope: &Scope) -> bool {
    let problem = scope.problem;
    problem.metric_ids().any(|metric| {
        let limits: Vec<u64> = problem.node_ids().map(|node| scope.limit(node, metric)).collect();
        let roomiest = |pool: &crate::Pool| pool.stay.union(&pool.arrive).map(|node| limits[node]).max().unwrap_or(0);
        let rooms: Vec<u64> = problem.pools.iter().map(roomiest).collect();
        problem.partition_ids().zip(&problem.partitions).any(|(id, own)| {
            let new = (scope.counts(id).0 > own.kept).then_some(own.fresh);
            let survivors = own.running.iter().filter(|_| own.running.len() == own.kept as usize);
            let certain =
                survivors.map(|running| running.loads).chain(new).map(|loads| problem.role_amounts(loads, metric));
            let leader = certain.clone().map(|[_, leading]| leading).min();
            let heaviest = certain.map(|[plain, leading]| plain.min(leading)).max().max(leader);
            heaviest > Some(rooms[problem.service_of(id).pool])
        })
    })
}
