//! Shortfalls that sums alone prove: load against capacity on a set of nodes, and forced moves against the budget.

use std::cmp::Reverse;

use quorate_models::{Cost, DomainId, MetricId, NodeId, NodeSet, NodeState, PartitionId, Problem, Tree};
use rustc_hash::{FxHashMap, FxHashSet};

use super::conflict::Shortfall;
use super::question::Demand;
use quorate_solver::engine::forced_cost;
use quorate_solver::linear::escapes_limits;

const MOST_POOLS: usize = 64;
/// How many of the busiest node sets are also split by domain, and into at most how many parts.
const MOST_SPLIT: usize = 6;
const MOST_PARTS: usize = 64;
/// Domains are only looked at for as many classes as fit in this many node and domain visits.
const DOMAIN_EFFORT: usize = 10_000_000;
/// Node sets are looked at until they have been compared with this many classes.
const REGION_EFFORT: usize = 2_000_000;
/// The most different numbers of replicas for which a class's domain limits are worked out.
const MOST_COUNTS: u32 = 8;

/// A shortfall, with the partitions that make it up.
type Counted = (Shortfall, Vec<PartitionId>);

/// Partitions that share their nodes, domain rules and numbers of replicas.
struct Class {
    members: Vec<PartitionId>,
    usable: NodeSet,
    /// By metric: the least load of all replicas, and of one replica from each partition.
    whole: Vec<u64>,
    lightest: Vec<u64>,
    /// By tree and domain, the fewest replicas that each partition has there; empty if not worked out.
    forced: [Vec<u32>; 2],
}

struct Region {
    nodes: NodeSet,
    domain: Option<(Tree, DomainId)>,
}

struct Overload {
    metric: MetricId,
    missing: u64,
    nodes: NodeSet,
    counted: Counted,
}

/// Shortfalls of which each rules out `demand`. Those of one metric share no node.
pub fn count_shortfalls(problem: &Problem, demand: Demand, budget: Option<Cost>) -> Vec<Counted> {
    let is_limited = |&metric: &MetricId| problem.nodes.iter().any(|node| node.capacities[metric].is_some());
    let metrics: Vec<MetricId> = problem.metric_ids().filter(is_limited).collect();
    let mut found = Vec::new();
    if !metrics.is_empty() {
        let classes = classify(problem, demand == Demand::FULL, &metrics);
        let regions = regions(problem, &classes);
        let regions = regions.iter().take((REGION_EFFORT / classes.len().max(1)).max(1));
        found
            .extend(pick_disjoint(regions.flat_map(|region| overloads(problem, &classes, region, &metrics)).collect()));
        found.extend(pinned_overloads(problem, &metrics));
    }
    found.extend(budget.and_then(|budget| overspending(problem, budget)));
    found
}

fn classify(problem: &Problem, is_full: bool, metrics: &[MetricId]) -> Vec<Class> {
    let paused = problem.nodes_where(|node| node.state == NodeState::Paused);
    let most_with_domains = DOMAIN_EFFORT / (1 + 4 * problem.nodes.len().max(problem.trees[Tree::Fault].domains.len()));
    let (mut positions, mut classes) = (FxHashMap::default(), Vec::<Class>::new());
    for (id, partition) in problem.partition_ids().zip(&problem.partitions) {
        let (service, least) = (problem.service_of(id), if is_full { partition.wanted } else { partition.kept });
        let is_pinned = partition.running.iter().any(|running| paused[running.node.index()]);
        let key = (service.pool, service.spread, service.multiple_per_node, least, partition.wanted, is_pinned);
        let position = *positions.entry(key).or_insert(classes.len());
        if position == classes.len() {
            let mut usable = problem.pool_of(id).stay.clone();
            let mut forced = <[Vec<u32>; 2]>::default();
            if !is_pinned {
                usable.difference_with(&paused);
                if position < most_with_domains && partition.wanted - least < MOST_COUNTS {
                    forced = Tree::BOTH.map(|tree| force_into_domains(problem, id, tree, &usable, least));
                }
            }
            let zeros = vec![0; problem.metrics.len()];
            classes.push(Class { members: Vec::new(), usable, whole: zeros.clone(), lightest: zeros, forced });
        }
        let class = &mut classes[position];
        class.members.push(id);
        for &metric in metrics.iter().filter(|_| least > 0) {
            class.whole[metric] += problem.least_load(id, metric, least);
            class.lightest[metric] += problem.lightest_replica(id, metric, partition.wanted);
        }
    }
    classes
}

/// A domain holds its own least count, and whatever the others of its level have no room for.
fn force_into_domains(problem: &Problem, id: PartitionId, tree: Tree, usable: &NodeSet, least: u32) -> Vec<u32> {
    let (service, domains) = (problem.service_of(id), &problem.trees[tree]);
    if escapes_limits(problem, id, tree) {
        return Vec::new();
    }
    let (wanted, mut room) = (problem.partitions[id].wanted, vec![0u64; domains.domains.len()]);
    for domain in usable.ones().flat_map(|node| domains.path(problem.nodes[node].domains[tree])) {
        room[domain] += if service.multiple_per_node { wanted.into() } else { 1 };
    }
    let mut forced = vec![u32::MAX; room.len()];
    for count in least..=wanted {
        let limits = problem.domain_limits(id, tree, count);
        let most = |domain: usize| room[domain].min(limits[domain].high.into());
        let mut by_level = vec![0; 1 + domains.domains.last().map_or(0, |leaf| leaf.depth as usize)];
        domains.domains.iter().enumerate().for_each(|(index, domain)| by_level[domain.depth as usize] += most(index));
        for (index, domain) in domains.domains.iter().enumerate() {
            let left_over = u64::from(count).saturating_sub(by_level[domain.depth as usize] - most(index));
            forced[index] = forced[index].min(limits[index].low.max(left_over as u32));
        }
    }
    forced
}

/// All usable nodes, the busiest pools, and the parts of the first of these in each domain.
fn regions(problem: &Problem, classes: &[Class]) -> Vec<Region> {
    let mut busiest: Vec<&Class> = classes.iter().collect();
    busiest.sort_by_cached_key(|class| Reverse(class.whole.iter().copied().max()));
    let mut anywhere = NodeSet::with_capacity(problem.nodes.len());
    classes.iter().for_each(|class| anywhere.union_with(&class.usable));
    let mut seen = FxHashSet::default();
    let sets = [&anywhere].into_iter().chain(busiest.iter().map(|class| &class.usable));
    let sets: Vec<&NodeSet> = sets.filter(|&set| seen.insert(set)).take(MOST_POOLS).collect();
    let mut regions: Vec<Region> = sets.iter().map(|&nodes| Region { nodes: nodes.clone(), domain: None }).collect();
    for (&set, tree) in sets.iter().take(MOST_SPLIT).flat_map(|set| Tree::BOTH.map(|tree| (set, tree))) {
        let (domains, held) = (&problem.trees[tree], &problem.domains_holding(set)[tree]);
        let Some((parent, _)) = domains.first_branch(held) else { continue };
        for domain in domains.domains[parent].children.clone().filter(|&child| held[child]).take(MOST_PARTS) {
            let domain = DomainId::new(domain);
            regions.push(Region { nodes: set & &members(problem, tree, domain), domain: Some((tree, domain)) });
        }
    }
    regions
}

fn members(problem: &Problem, tree: Tree, domain: DomainId) -> NodeSet {
    problem.nodes_where(|node| problem.trees[tree].path(node.domains[tree]).any(|above| above == domain))
}

/// The metrics of which more must land on `region` than it can carry.
fn overloads(problem: &Problem, classes: &[Class], region: &Region, metrics: &[MetricId]) -> Vec<Overload> {
    let elsewhere_in_domain = region.domain.map(|(tree, domain)| &members(problem, tree, domain) ^ &region.nodes);
    // The classes that must put load there: all of it, or so many replicas of each partition.
    let share = |class: &Class| match region.domain.zip(elsewhere_in_domain.as_ref()) {
        _ if class.usable.is_subset(&region.nodes) => Some(None),
        Some(((tree, domain), elsewhere)) => {
            Some(Some(*class.forced[tree].get(domain.index()).filter(|_| class.usable.is_disjoint(elsewhere))?))
        }
        None => None,
    };
    let shares: Vec<_> = classes.iter().filter_map(|class| Some((class, share(class)?))).collect();
    let overload = |&metric: &MetricId| {
        let limits = region.nodes.ones().map(|node| problem.nodes[node].capacities[metric]?.total);
        let available = limits.sum::<Option<u64>>()?;
        let load = |&(class, count): &(&Class, Option<u32>)| {
            count.map_or(class.whole[metric], |count| u64::from(count) * class.lightest[metric])
        };
        let needed: u64 = shares.iter().map(load).sum();
        (needed > available && !region.nodes.is_clear()).then(|| {
            let members = shares.iter().filter(|share| load(share) > 0).flat_map(|(class, _)| &class.members);
            let (nodes, domain) = (region.nodes.clone(), region.domain);
            let counted = (
                Shortfall::Load { metric, nodes: nodes.clone(), domain, needed, available },
                members.copied().collect(),
            );
            Overload { metric, missing: needed - available, nodes, counted }
        })
    };
    metrics.iter().filter_map(overload).collect()
}

/// For each metric in turn, the largest overloads that share no node.
fn pick_disjoint(mut found: Vec<Overload>) -> impl Iterator<Item = Counted> {
    found.sort_by_key(|each| (each.metric, Reverse(each.missing), each.nodes.count_ones(..)));
    let mut taken = FxHashMap::<MetricId, NodeSet>::default();
    found.retain(|each| {
        let taken = taken.entry(each.metric).or_default();
        each.nodes.is_disjoint(taken).then(|| taken.union_with(&each.nodes)).is_some()
    });
    found.into_iter().map(|each| each.counted)
}

/// Nodes that are overloaded by the replicas that cannot leave them.
fn pinned_overloads(problem: &Problem, metrics: &[MetricId]) -> Vec<Counted> {
    let mut pinned = vec![Vec::new(); problem.nodes.len()];
    for (id, partition) in problem.partition_ids().zip(&problem.partitions) {
        for (index, running) in (0..).zip(&partition.running).filter(|(_, own)| problem.must_stay(id, own.node)) {
            let role = partition.primary.map(|primary| primary == index);
            pinned[running.node].push((id, [false, true].map(|either| running.loads.of(role.unwrap_or(either)))));
        }
    }
    let overload = |node: NodeId, metric: MetricId| {
        let available = problem.nodes[node].capacities[metric]?.total?;
        let least = |loads: [_; 2]| u64::from(problem.load(loads[0])[metric].min(problem.load(loads[1])[metric]));
        let needed = pinned[node].iter().map(|&(_, loads)| least(loads)).sum();
        (needed > available).then(|| {
            let mut nodes = NodeSet::with_capacity(problem.nodes.len());
            nodes.insert(node.index());
            let members = pinned[node].iter().filter(|&&(_, loads)| least(loads) > 0).map(|&(id, _)| id);
            (Shortfall::Load { metric, nodes, domain: None, needed, available }, members.collect())
        })
    };
    problem.node_ids().filter_map(|node| metrics.iter().find_map(|&metric| overload(node, metric))).collect()
}

fn overspending(problem: &Problem, available: Cost) -> Option<Counted> {
    let forced = |id: PartitionId| forced_cost(problem, id);
    let needed = Cost(problem.partition_ids().map(forced).sum());
    let members = || problem.partition_ids().filter(|&id| forced(id) > 0).collect();
    (needed > available).then(|| (Shortfall::Budget { needed, available }, members()))
}
