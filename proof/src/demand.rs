//! The load that must land on a set of nodes, whatever the layout.
//!
//! A partition whose nodes lie within the set puts all its load there. One that reaches beyond the set still puts
//! there each replica that its domain limits or its quotas do not let it place outside.

use std::collections::BTreeMap;

use quorate_models::{
    Capacity, LoadCost, MetricId, NodeId, NodeSet, NodeState, Objective, PartitionId, Problem, Replica, Tree,
};
use rustc_hash::FxHashMap;

use super::{FINE_BITS, Scope, Stop};

/// What every layout in a scope puts on one set of nodes.
#[derive(Clone, Debug)]
pub struct Demand {
    /// The set.
    pub nodes: NodeSet,
    /// The least load there, by metric.
    pub loads: Vec<u64>,
    /// The fewest of its nodes that one partition takes up.
    pub hosts: u64,
    /// See [`Need::certain`](super::Need::certain).
    pub is_certain: bool,
}

/// The partitions of a problem, summed by class so that the demand on any set is quick to work out.
pub struct Demands {
    classes: Vec<PartitionClass>,
    is_certain: bool,
    /// If `is_certain`, the nodes with replicas that cannot leave them, and the least load of those by metric.
    pinned: BTreeMap<NodeId, Vec<u64>>,
    /// The paused nodes, where only the partitions that run there may be.
    paused: NodeSet,
    /// Whether paused nodes count, and upper domain limits where replicas may stay unplaced. Stored certificates
    /// weigh their needs under a ceiling on `nodes` by the amounts without these, so such a ceiling leaves them out.
    is_refined: bool,
    /// Whether domain limits count. Without them the demands are lower, and far quicker to work out.
    pub uses_domains: bool,
}

/// Partitions with the same nodes, domain limits, quotas and counts.
struct PartitionClass {
    members: Vec<PartitionId>,
    /// The members that have new replicas, which may stay unplaced.
    growing: Vec<PartitionId>,
    /// Whether a replica runs on a paused node.
    is_pinned: bool,
    /// By metric: the load of all their replicas that count, and that of the lightest replica of each.
    loads: Vec<(u64, u64)>,
}

/// How many replicas each member of a class puts on a set.
#[derive(Clone, Copy)]
struct Share {
    replicas: u32,
    /// Whether those are all of its replicas, so that their own loads count and not only the lightest.
    is_whole: bool,
}

impl Demands {
    /// Adds up the partitions: at their fewest replicas if `is_certain`, else at their most, less what may stay unplaced.
    ///
    /// Unless `is_certain`, the sums also serve a scope with another ceiling on `unplaced`.
    pub fn new(scope: &Scope, is_certain: bool) -> Self {
        let problem = scope.problem;
        let paused = problem.nodes_where(|node| node.state == NodeState::Paused);
        let (mut positions, mut classes) = (FxHashMap::default(), Vec::new());
        for id in problem.partition_ids().filter(|&id| scope.counts(id).1 > 0) {
            let (own, service, (fewest, most)) = (&problem.partitions[id], problem.service_of(id), scope.counts(id));
            let is_pinned = own.running.iter().any(|running| paused[running.node.index()]);
            let counted = if is_certain { fewest } else { most };
            let key = (
                service.pool,
                service.spread,
                &service.quotas,
                service.multiple_per_node,
                counted,
                most,
                problem.has_own_limits(id).then_some(id),
            );
            let position = *positions.entry(key).or_insert(classes.len());
            if position == classes.len() {
                let loads = vec![(0, 0); problem.metrics.len()];
                classes.push(PartitionClass { members: Vec::new(), growing: Vec::new(), is_pinned, loads });
            }
            let class = &mut classes[position];
            class.members.push(id);
            class.growing.extend((most > own.kept).then_some(id));
            for (metric, (whole, lightest)) in problem.metric_ids().zip(&mut class.loads) {
                *whole += problem.least_load(id, metric, counted);
                *lightest += problem.lightest_replica(id, metric, most);
            }
        }
        let pinned = if is_certain { pinned_loads(problem) } else { BTreeMap::new() };
        let is_refined = scope.ceilings.ceiling(Objective::Nodes).is_none();
        Self { classes, is_certain, pinned, paused, is_refined, uses_domains: true }
    }

    /// How many classes there are. The time that a demand takes grows with it.
    pub fn class_count(&self) -> usize {
        self.classes.len()
    }

    /// The nodes that each class may use, and those of them that each of its quotas leaves, the class with most load first.
    pub fn pools<'a>(&'a self, problem: &'a Problem) -> impl Iterator<Item = NodeSet> + 'a {
        let mut classes = Vec::from_iter(&self.classes);
        let size = |class: &PartitionClass| class.loads.iter().map(|&(whole, _)| whole).fold(0, u64::saturating_add);
        classes.sort_by_cached_key(|class| std::cmp::Reverse(size(class)));
        classes.into_iter().flat_map(|class| {
            let usable = self.usable(problem, class);
            let left = problem.quotas_of(class.members[0]).iter().map(|quota| &usable ^ &(&usable & &*quota.nodes));
            let left = Vec::from_iter(left.filter(|nodes| !nodes.is_clear()));
            [usable].into_iter().chain(left)
        })
    }

    /// The demand on `nodes`, or `None` once told to `stop`.
    pub fn on(&self, scope: &Scope, nodes: NodeSet, stop: Stop) -> Option<Demand> {
        let (problem, slack) = (scope.problem, self.slack(scope));
        let (mut loads, mut hosts, mut shrinking) = (vec![0; problem.metrics.len()], 0, Vec::new());
        for class in &self.classes {
            let share = (!stop()).then(|| self.share(scope, class, &nodes))?;
            problem.metric_ids().for_each(|metric| loads[metric] += class.load(share, metric));
            let most_hosts = if problem.service_of(class.members[0]).multiple_per_node { 1 } else { u64::MAX };
            hosts = u64::from(share.replicas).saturating_sub(slack).min(most_hosts).max(hosts);
            shrinking.extend((share.replicas > 0 && slack > 0).then_some((class, share)));
        }
        for metric in problem.metric_ids() {
            let pinned = self.pinned.iter().filter(|(node, _)| nodes[node.index()]).map(|(_, loads)| loads[metric]);
            loads[metric] = loads[metric].saturating_sub(spared_load(scope, &shrinking, metric)).max(pinned.sum());
        }
        Some(Demand { nodes, loads, hosts, is_certain: self.is_certain })
    }

    /// The partitions that make up the load of `metric` in the demand on `nodes`.
    pub fn contributors(&self, scope: &Scope, nodes: &NodeSet, metric: MetricId) -> Vec<PartitionId> {
        let problem = scope.problem;
        let loads = self.classes.iter().map(|class| (class, class.load(self.share(scope, class, nodes), metric)));
        let loaded: Vec<_> = loads.filter(|&(_, load)| load > 0).collect();
        let pinned = self.pinned.iter().filter(|(node, _)| nodes[node.index()]).map(|(_, loads)| loads[metric]);
        if pinned.sum::<u64>() < loaded.iter().map(|&(_, load)| load).sum() {
            return loaded.into_iter().flat_map(|(class, _)| &class.members).copied().collect();
        }
        let is_pinned_there = |&id: &PartitionId| {
            let mut running = problem.partitions[id].running.iter().filter(|own| nodes[own.node.index()]);
            running.any(|own| problem.must_stay(id, own) && problem.role_amounts(own.loads, metric) != [0; 2])
        };
        problem.partition_ids().filter(is_pinned_there).collect()
    }

    /// How many of the replicas that are counted may stay unplaced.
    fn slack(&self, scope: &Scope) -> u64 {
        if self.is_certain { 0 } else { scope.slack }
    }

    fn usable(&self, problem: &Problem, class: &PartitionClass) -> NodeSet {
        let pool = problem.pool_of(class.members[0]);
        let mut nodes = pool.stay.clone();
        if self.is_refined && !class.is_pinned {
            nodes.difference_with(&self.paused);
        }
        nodes.union_with(&pool.arrive);
        nodes
    }

    fn share(&self, scope: &Scope, class: &PartitionClass, nodes: &NodeSet) -> Share {
        let (problem, id) = (scope.problem, class.members[0]);
        let ((fewest, most), may_shrink) = (scope.counts(id), self.slack(scope) > 0);
        let mut outside = self.usable(problem, class);
        outside.difference_with(nodes);
        if outside.is_clear() {
            return Share { replicas: if self.is_certain { fewest } else { most }, is_whole: true };
        }
        if may_shrink && !self.is_refined {
            return Share { replicas: 0, is_whole: false };
        }
        // Upper limits never rise as the count falls, so under them alone each unplaced replica frees at most one place.
        let (lows_at, placed) = if may_shrink { (0, most) } else { (fewest, fewest) };
        let inside = |tree| forced_inside(problem, id, tree, &outside, [lows_at, placed, most]);
        let by_domains = if self.uses_domains { inside(Tree::Fault).max(inside(Tree::Upgrade)) } else { 0 };
        let quotas = problem.quotas_of(id).iter().filter(|quota| outside.is_subset(&quota.nodes));
        let replicas =
            quotas.map(|quota| placed.saturating_sub(problem.quota_limit(id, quota))).fold(by_domains, u32::max);
        Share { replicas, is_whole: replicas == most && !may_shrink }
    }
}

impl PartitionClass {
    fn load(&self, share: Share, metric: MetricId) -> u64 {
        let (whole, lightest) = self.loads[metric];
        if share.is_whole { whole } else { u64::from(share.replicas) * lightest }
    }
}

/// The most load that `classes` can shed by leaving as many new replicas unplaced as `scope` allows.
fn spared_load(scope: &Scope, classes: &[(&PartitionClass, Share)], metric: MetricId) -> u64 {
    let (problem, mut loads) = (scope.problem, Vec::new());
    for &(class, share) in classes {
        for &id in &class.growing {
            let (own, most) = (&problem.partitions[id], scope.counts(id).1);
            let new = most - own.kept;
            if share.is_whole {
                let [plain, leading] = problem.role_amounts(own.fresh, metric);
                loads.push(if own.running.is_empty() { plain.max(leading) } else { plain });
                loads.extend(std::iter::repeat_n(plain, new as usize - 1));
            } else {
                let lightest = problem.lightest_replica(id, metric, most);
                loads.extend(std::iter::repeat_n(lightest, new.min(share.replicas) as usize));
            }
        }
    }
    sum_of_largest(loads, scope.slack, 0, u64::saturating_add)
}

/// The sum of the `count` largest `items`.
pub(super) fn sum_of_largest<T: Ord>(mut items: Vec<T>, count: u64, zero: T, add: fn(T, T) -> T) -> T {
    if let Some(count) = usize::try_from(count).ok().filter(|&count| count < items.len()) {
        items.select_nth_unstable_by(count, |a, b| b.cmp(a));
        items.truncate(count);
    }
    items.into_iter().fold(zero, add)
}

/// How many of the `placed` replicas of partition `id` the limits of `tree` keep off the nodes `outside`.
///
/// Both ends of a domain's range grow with the count. The lower ends are taken at `lows_at`, and the upper at `most`.
fn forced_inside(problem: &Problem, id: PartitionId, tree: Tree, outside: &NodeSet, counts: [u32; 3]) -> u32 {
    let [lows_at, placed, most] = counts;
    let (domains, mut limits) = (&problem.trees[tree].domains, problem.domain_limits(id, tree, most));
    if lows_at < most {
        limits.iter_mut().zip(problem.domain_limits(id, tree, lows_at)).for_each(|(range, at)| range.low = at.low);
    }
    let room = if problem.service_of(id).multiple_per_node { most } else { 1 };
    // For each domain, this holds the most replicas outside the set and the fewest inside it.
    let mut counts = vec![(0u64, 0u64); domains.len()];
    outside.ones().for_each(|node| counts[problem.nodes[node].domains[tree]].0 += u64::from(room));
    for (index, domain) in domains.iter().enumerate().skip(1).rev() {
        let (outside, inside) = counts[index];
        let inside = inside.max(u64::from(limits[index].low).saturating_sub(outside));
        counts[domain.parent].0 += outside.min(u64::from(limits[index].high).saturating_sub(inside));
        counts[domain.parent].1 += inside;
    }
    let inside = counts[0].1.max(u64::from(placed).saturating_sub(counts[0].0)).min(placed.into()) as u32;
    if inside > 0 && problem.escapes_limits(id, tree) { 0 } else { inside }
}

impl Demand {
    /// The least that its load of `metric` adds to a sum of `cost`. Load above what is free costs least on the largest nodes.
    pub fn least_cost(&self, problem: &Problem, metric: MetricId, cost: LoadCost) -> u64 {
        let capacities = self.nodes.ones().map(|node| problem.nodes[node].capacities[metric]);
        let mut capacities: Vec<Capacity> = capacities.collect::<Option<_>>().unwrap_or_default();
        let mut above = capacities.iter().map(cost.free).fold(self.loads[metric], u64::saturating_sub);
        if above == 0 {
            return 0;
        }
        capacities.sort_unstable_by_key(|capacity| capacity.declared);
        let mut sum = 0;
        for capacity in capacities.iter().rev() {
            let taken = above.min(capacity.total.map_or(u64::MAX, |total| total.saturating_sub((cost.free)(capacity))));
            sum += ((1000 * u128::from(taken)) << FINE_BITS) / u128::from(capacity.declared.max(1));
            above -= taken;
        }
        u64::try_from(sum.div_ceil(1 << FINE_BITS)).unwrap_or(u64::MAX)
    }
}

/// The nodes with replicas that cannot leave them, and the least load of those by metric.
pub fn pinned_loads(problem: &Problem) -> BTreeMap<NodeId, Vec<u64>> {
    let mut pinned = BTreeMap::new();
    for (id, own) in problem.partition_ids().zip(&problem.partitions) {
        for (replica, _) in own.today().into_iter().zip(&own.running).filter(|(_, own)| problem.must_stay(id, own)) {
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
