//! Load that must land on a set of nodes, whatever the layout.
//!
//! A partition whose pool lies within a set puts all its load there. One that reaches beyond it
//! still puts there each replica that its domain limits do not let it place outside. Comparing such
//! demands with capacity bounds every objective that is about room.

use std::iter::{once, repeat, repeat_n};

use quorate_models::{CountRange, DomainId, MetricId, NodeId, NodeSet, NodeState, PartitionId, Problem, Tree, Values};
use rustc_hash::FxHashMap;

use crate::context::Context;

use crate::dense::domain_limits::{DomainLimitCache, DomainLimits};

/// Sets are tried until this many node and domain visits are spent.
const EFFORT: usize = 30_000_000;
const MOST_POOLS: usize = 32;

pub(crate) struct Demand {
    pub(crate) nodes: NodeSet,
    /// By metric.
    pub(crate) loads: Vec<u64>,
    /// The fewest of its nodes that hold a replica.
    pub(crate) hosts: u32,
    /// For each class, how many replicas of a partition are counted at its lightest load; `None` if its whole load is.
    shares: Vec<Option<u32>>,
}

/// What may force a replica into a set.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Forcing {
    Pools,
    /// Upper limits never rise as the count falls, so each replica that is left out frees at most one place.
    UpperLimits,
    AllLimits,
}

pub(crate) struct Demands {
    pub(crate) sets: Vec<Demand>,
    classes: Vec<Class>,
}

/// Partitions with the same pool, domain rules and count.
struct Class {
    members: Vec<PartitionId>,
    usable: NodeSet,
    count: u32,
    /// By metric: the load of all replicas, and that of the lightest replica of each partition.
    whole: Vec<u64>,
    lightest: Vec<u64>,
}

impl Demands {
    /// The demands of layouts that place all but `slack` of the replicas that the domain rules allow.
    pub(crate) fn new(context: &Context, slack: u64) -> Self {
        if slack == 0 {
            return Self::of_whole_layouts(context, Forcing::AllLimits);
        }
        let (problem, mut demands) = (context.dense.problem, Self::of_whole_layouts(context, Forcing::Pools));
        for index in 0..demands.sets.len() {
            for metric in problem.metric_ids() {
                let spared: u64 = demands.optional_loads(problem, index, metric).iter().take(slack as usize).sum();
                let load = &mut demands.sets[index].loads[metric];
                *load = load.saturating_sub(spared);
            }
        }
        demands
    }

    /// The demands of layouts that place every replica that the domain rules allow.
    pub(crate) fn of_whole_layouts(context: &Context, forcing: Forcing) -> Self {
        let (dense, problem) = (context.dense, context.dense.problem);
        let (classes, mut shapes) = (classes(context), DomainLimitCache::default());
        let most_sets = EFFORT / (1 + classes.len() * (problem.nodes.len() + problem.trees[Tree::Fault].domains.len()));
        // Replicas on paused nodes may lie outside the live domains, where the limits say nothing.
        let is_paused = problem.nodes.iter().any(|node| node.state == NodeState::Paused);
        let (uses_domains, is_fixed) =
            (forcing != Forcing::Pools && !is_paused && most_sets > 1, forcing == Forcing::AllLimits);
        let mut sets = Vec::new();
        for nodes in node_sets(problem, &classes, uses_domains, most_sets.max(1)) {
            let mut demand = Demand { nodes, loads: vec![0; problem.metrics.len()], hosts: 0, shares: Vec::new() };
            for class in &classes {
                let (first, is_confined) = (class.members[0], class.usable.is_subset(&demand.nodes));
                let inside = match is_confined {
                    true => class.count,
                    false if uses_domains => {
                        class.forced_inside(problem, &shapes.get(dense, first, class.count), &demand.nodes, is_fixed)
                    }
                    false => 0,
                };
                let is_whole = is_confined || (is_fixed && inside == class.count);
                for (metric, load) in demand.loads.iter_mut().enumerate() {
                    *load += if is_whole { class.whole[metric] } else { u64::from(inside) * class.lightest[metric] };
                }
                if is_fixed {
                    demand.hosts = demand.hosts.max(if problem.service_of(first).multiple_per_node {
                        inside.min(1)
                    } else {
                        inside
                    });
                }
                demand.shares.push((!is_whole).then_some(inside));
            }
            sets.push(demand);
        }
        Self { sets, classes }
    }

    /// What leaving out each new replica takes at most from the demand of set `index`, largest first.
    /// That holds unless the demand was forced by [`Forcing::AllLimits`].
    pub(crate) fn optional_loads(&self, problem: &Problem, index: usize, metric: MetricId) -> Vec<u64> {
        let mut loads = Vec::new();
        for (class, &share) in self.classes.iter().zip(&self.sets[index].shares).filter(|(_, share)| **share != Some(0))
        {
            for &id in &class.members {
                let partition = &problem.partitions[id];
                let (optional, amount) = (class.count - partition.kept, |primary| {
                    u64::from(problem.load(partition.fresh.of(primary))[metric])
                });
                if let Some(inside) = share {
                    loads.extend(repeat_n(
                        problem.lightest_replica(id, metric, class.count),
                        optional.min(inside) as usize,
                    ));
                } else {
                    let leader =
                        if partition.running.is_empty() { amount(true).max(amount(false)) } else { amount(false) };
                    loads.extend(once(leader).chain(repeat(amount(false))).take(optional as usize));
                }
            }
        }
        loads.sort_unstable_by(|a, b| b.cmp(a));
        loads
    }

    /// The demands as needs that open nodes cover.
    pub(crate) fn cover(&self, problem: &Problem, ceilings: &Values) -> Cover {
        let mut shares = vec![Vec::new(); problem.nodes.len()];
        let mut needs = 0;
        for demand in &self.sets {
            let supply = |node: usize, metric: MetricId| {
                problem.nodes[node].capacities[metric].map_or(u64::MAX, |capacity| capacity.limit_within(ceilings).0)
            };
            let metrics = problem.metric_ids().map(|metric| (Some(metric), demand.loads[metric]));
            // Nodes are whole, so each zone rounds up on its own.
            let hosts = problem.fewest_hosts(&demand.nodes, &demand.loads, ceilings).max(demand.hosts.into());
            for (metric, need) in metrics.chain([(None, hosts)]).filter(|&(_, need)| need > 0) {
                for node in demand.nodes.ones() {
                    let share = metric.map_or(1, |metric| supply(node, metric)).min(need) as f64 / need as f64;
                    shares[node].push((needs, share.to_bits()));
                }
                needs += 1;
            }
        }
        let mut positions = FxHashMap::default();
        let mut kinds: Vec<Kind> = Vec::new();
        for (node, shares) in problem.node_ids().zip(&shares) {
            let position = *positions.entry(shares).or_insert(kinds.len());
            if position == kinds.len() {
                kinds.push(Kind {
                    nodes: Vec::new(),
                    shares: shares.iter().map(|&(need, bits)| (need, f64::from_bits(bits))).collect(),
                });
            }
            kinds[position].nodes.push(node);
        }
        Cover { needs, kinds }
    }
}

/// In any layout, the shares of the nodes in use add up to at least 1 for each need.
pub(crate) struct Cover {
    pub(crate) needs: usize,
    pub(crate) kinds: Vec<Kind>,
}

/// Nodes that cover the same needs equally.
pub(crate) struct Kind {
    pub(crate) nodes: Vec<NodeId>,
    pub(crate) shares: Vec<(usize, f64)>,
}

fn classes(context: &Context) -> Vec<Class> {
    let problem = context.dense.problem;
    let mut positions = FxHashMap::default();
    let mut classes: Vec<Class> = Vec::new();
    for id in problem.partition_ids() {
        let (service, count) = (problem.service_of(id), context.presolve.partition_bounds[id].count);
        let position =
            *positions.entry((service.pool, service.spread, service.multiple_per_node, count)).or_insert(classes.len());
        if position == classes.len() {
            let (pool, zeros) = (problem.pool_of(id), vec![0; problem.metrics.len()]);
            classes.push(Class {
                members: Vec::new(),
                usable: &pool.stay | &pool.arrive,
                count,
                whole: zeros.clone(),
                lightest: zeros,
            });
        }
        let class = &mut classes[position];
        class.members.push(id);
        for metric in context
            .dense
            .dimensions
            .iter()
            .filter(|dimension| dimension.sign > 0.0 && count > 0)
            .map(|dimension| dimension.metric)
        {
            class.whole[metric] += problem.least_load(id, metric, count);
            class.lightest[metric] += problem.lightest_replica(id, metric, count);
        }
    }
    classes
}

/// All usable nodes and the busiest pools; then each of those within and without each domain.
fn node_sets(problem: &Problem, classes: &[Class], uses_domains: bool, most: usize) -> Vec<NodeSet> {
    let mut by_size: Vec<&Class> = classes.iter().collect();
    by_size
        .sort_by_key(|class| std::cmp::Reverse(class.whole.iter().fold(0, |sum: u64, &load| sum.saturating_add(load))));
    let mut sets =
        vec![classes.iter().fold(NodeSet::with_capacity(problem.nodes.len()), |all, class| &all | &class.usable)];
    let mut seen = rustc_hash::FxHashSet::from_iter(sets.clone());
    sets.extend(
        by_size
            .iter()
            .filter(|class| seen.insert(class.usable.clone()))
            .take(MOST_POOLS)
            .map(|class| class.usable.clone()),
    );
    let pools = sets.len();
    for tree in Tree::BOTH.into_iter().filter(|_| uses_domains) {
        let domains = &problem.trees[tree];
        let is_coarse = |domain: &DomainId| domains.domains[domains.domains[*domain].parent].children.len() <= 16;
        for domain in (1..domains.domains.len().min(64)).map(DomainId::new).filter(is_coarse) {
            let members = problem.nodes_where(|node| domains.path(node.domains[tree]).any(|above| above == domain));
            for pool in 0..pools {
                let inside = &sets[pool] & &members;
                let outside = &sets[pool] ^ &inside;
                sets.extend([inside, outside].into_iter().filter(|set| !set.is_clear() && seen.insert(set.clone())));
            }
        }
    }
    sets.truncate(most);
    sets
}

impl Class {
    /// The fewest replicas that each member puts within `nodes`. Least counts in domains hold only if its count `is_fixed`.
    fn forced_inside(&self, problem: &Problem, shape: &DomainLimits, nodes: &NodeSet, is_fixed: bool) -> u32 {
        let partition = self.members[0];
        let room = if problem.service_of(partition).multiple_per_node { self.count } else { 1 };
        let in_tree = |tree: Tree| {
            let (domains, live) = (&problem.trees[tree].domains, &problem.pool_of(partition).live[tree]);
            // For each domain: the most replicas outside the set, and the fewest inside.
            let mut counts = vec![(0u32, 0u32); domains.len()];
            for node in self.usable.difference(nodes) {
                let outside = &mut counts[problem.nodes[node].domains[tree]].0;
                *outside = outside.saturating_add(room);
            }
            for domain in (1..domains.len()).rev().map(DomainId::new) {
                // A problem that an explanation derives may let a replica stay outside the live domains.
                let free = CountRange { low: 0, high: self.count };
                let range = if live[domain.index()] { shape.range(problem, tree, domain) } else { free };
                let (outside, inside) = counts[domain];
                let inside = if is_fixed { inside.max(range.low.saturating_sub(outside)) } else { 0 };
                let parent = &mut counts[domains[domain].parent];
                *parent = (parent.0.saturating_add(outside.min(range.high.saturating_sub(inside))), parent.1 + inside);
            }
            counts[0].1.max(self.count.saturating_sub(counts[0].0))
        };
        in_tree(Tree::Fault).max(in_tree(Tree::Upgrade)).min(self.count)
    }
}
