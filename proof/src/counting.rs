//! Load that must land on a set of nodes, against what those nodes can carry.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{FINE_BITS, Need, Scope, Stop};
use quorate_models::{Capacity, MetricId, NodeId, NodeSet, NodeState, Objective, PartitionId, Problem, Replica, Tree};

/// What the partitions put on sets of nodes.
pub struct Demands<'a> {
    scope: &'a Scope<'a>,
    classes: Vec<Class>,
    /// See [`Need::certain`].
    is_certain: bool,
    /// If `is_certain`, the nodes with replicas that cannot leave them, and the least load of those by metric.
    pinned: BTreeMap<NodeId, Vec<u64>>,
}

/// Partitions with the same nodes, domain limits and counts.
struct Class {
    members: Vec<PartitionId>,
    /// By metric: the load of all their replicas that count, and that of the lightest replica of each.
    loads: Vec<(u64, u64)>,
}

impl<'a> Demands<'a> {
    /// Adds up the partitions: at their fewest replicas if `is_certain`, else at their most, less what may stay unplaced.
    pub fn new(scope: &'a Scope<'a>, is_certain: bool) -> Self {
        let problem = scope.problem;
        let mut classes = FxHashMap::default();
        for id in problem.partition_ids().filter(|&id| scope.counts(id).1 > 0) {
            let (own, service, count) = (&problem.partitions[id], problem.service_of(id), scope.counts(id).1);
            let is_pinned = own.running.iter().any(|running| problem.nodes[running.node].state == NodeState::Paused);
            let counted = if is_certain { scope.counts(id).0 } else { count };
            let key =
                (service.pool, service.spread, service.multiple_per_node, counted..=count, is_pinned.then_some(id));
            let new = || Class { members: Vec::new(), loads: vec![(0, 0); problem.metrics.len()] };
            let class = classes.entry(key).or_insert_with(new);
            class.members.push(id);
            for (metric, (whole, lightest)) in problem.metric_ids().zip(&mut class.loads) {
                *whole += problem.least_load(id, metric, counted);
                *lightest += problem.lightest_replica(id, metric, count);
            }
        }
        let pinned = if is_certain { pinned_loads(problem) } else { BTreeMap::new() };
        Self { scope, classes: classes.into_values().collect(), is_certain, pinned }
    }

    /// A node and a metric in which the replicas that cannot leave it are too much, if `is_certain`.
    pub fn pinned_overload(&self) -> Option<(NodeId, MetricId)> {
        self.pinned.iter().find_map(|(&node, loads)| {
            let metric =
                self.scope.problem.metric_ids().find(|&metric| loads[metric] > self.scope.limit(node, metric))?;
            Some((node, metric))
        })
    }

    /// The least load on `nodes` for each metric, and after those the fewest of them that hold a replica.
    /// Returns `None` once told to `stop`.
    pub fn on(&self, nodes: &NodeSet, stop: Stop) -> Option<Vec<u64>> {
        let (scope, problem) = (self.scope, self.scope.problem);
        let (mut loads, mut hosts, mut confined) = (vec![0; problem.metrics.len()], 0, Vec::new());
        let slack = if self.is_certain { 0 } else { scope.slack };
        for class in &self.classes {
            let first = (!stop()).then_some(class.members[0])?;
            let (pool, (fewest, count)) = (problem.pool_of(first), scope.counts(first));
            let mut outside = &pool.stay | &pool.arrive;
            outside.difference_with(nodes);
            let inside = match outside.is_clear() {
                true if self.is_certain => fewest,
                true => count,
                false if slack > 0 => 0,
                false => self.inside(first, Tree::Fault, &outside).max(self.inside(first, Tree::Upgrade, &outside)),
            };
            let is_whole = inside == count || outside.is_clear();
            for (load, &(whole, lightest)) in loads.iter_mut().zip(&class.loads) {
                *load += if is_whole { whole } else { u64::from(inside) * lightest };
            }
            let most_hosts = if problem.service_of(first).multiple_per_node { 1 } else { u64::MAX };
            hosts = u64::from(inside).saturating_sub(slack).min(most_hosts).max(hosts);
            confined.extend(class.members.iter().filter(|_| inside > 0 && slack > 0));
        }
        let spared = |(metric, load): (MetricId, u64)| load.saturating_sub(self.spared(&confined, metric));
        let mut amounts: Vec<u64> = problem.metric_ids().zip(loads).map(spared).collect();
        for (metric, amount) in amounts.iter_mut().enumerate() {
            let pinned = self.pinned.iter().filter(|(node, _)| nodes[node.index()]).map(|(_, loads)| loads[metric]);
            *amount = pinned.sum::<u64>().max(*amount);
        }
        if scope.ceilings[Objective::Nodes] < u64::MAX {
            hosts = hosts.max(problem.fewest_hosts(nodes, &amounts, &scope.ceilings));
        }
        amounts.push(hosts);
        Some(amounts)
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
        let (problem, (fewest, count)) = (self.scope.problem, self.scope.counts(id));
        let (domains, mut limits) = (&problem.trees[tree].domains, problem.domain_limits(id, tree, count));
        if fewest < count {
            // Both ends of a domain's range grow with the count.
            limits.iter_mut().zip(problem.domain_limits(id, tree, fewest)).for_each(|(range, at)| range.low = at.low);
        }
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
        counts[0].1.max(u64::from(fewest).saturating_sub(counts[0].0)).min(fewest.into()) as u32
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

fn pinned_loads(problem: &Problem) -> BTreeMap<NodeId, Vec<u64>> {
    let mut pinned = BTreeMap::new();
    for (id, own) in problem.partition_ids().zip(&problem.partitions) {
        for replica in own.today().into_iter().filter(|replica| problem.must_stay(id, replica.node)) {
            let roles = [false, true].map(|primary| Replica { primary, ..replica });
            let allowed = || roles.iter().filter(|&&role| problem.may_take_role(id, role));
            let sums = pinned.entry(replica.node).or_insert_with(|| vec![0; problem.metrics.len()]);
            for (metric, sum) in sums.iter_mut().enumerate() {
                *sum += allowed().map(|&role| u64::from(problem.load(own.load_of(role))[metric])).min().unwrap_or(0);
            }
        }
    }
    pinned
}

/// A weighted sum of needs is a need too, and the nodes in use must meet it.
pub(super) fn refutes(scope: &Scope, needs: &[Need], stop: Stop) -> Option<bool> {
    let (problem, both) = (scope.problem, [OnceCell::new(), OnceCell::new()]);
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
        let demands = both[usize::from(need.certain)].get_or_init(|| Demands::new(scope, need.certain));
        let amount = demands.on(&nodes, stop)?[metric.map_or(problem.metrics.len(), MetricId::index)];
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
        let roomiest =
            |pool: &quorate_models::Pool| pool.stay.union(&pool.arrive).map(|node| limits[node]).max().unwrap_or(0);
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
