//! The demands on the node sets that are likeliest to lack room: pools, and their parts within and without each domain.

use std::sync::Arc;

use quorate_models::{DomainId, MetricId, NodeId, NodeSet, Problem, Tree};
use quorate_proof::{Demand, Demands, Scope, Stop};
use rustc_hash::FxHashSet;

use crate::parameters::counting::{Breadth, MOST_DOMAINS, MOST_LOADS, NODES_PER_VISIT};

/// The demands of one scope. They also hold for any other ceilings that leave as many replicas unplaced.
pub struct DemandTable {
    /// The sums that the demands come from.
    pub demands: Demands,
    /// The sets, with all usable nodes first.
    pub sets: Vec<(SetKind, Arc<Demand>)>,
}

/// How a node set was chosen.
#[derive(Clone, Copy, PartialEq)]
pub enum SetKind {
    /// It is a pool, or all usable nodes.
    Pool,
    /// It is the part of such a set within a domain.
    Within(Tree, DomainId),
    /// It is the rest of such a set.
    Without,
}

/// More of a metric must land on a set than its nodes can carry.
pub struct Overload<'a> {
    /// How the set was chosen.
    pub kind: SetKind,
    /// The set and its loads.
    pub demand: &'a Arc<Demand>,
    /// The metric.
    pub metric: MetricId,
    /// The sum of the nodes' limits.
    pub supply: u64,
}

impl DemandTable {
    /// Works out as many demands as `breadth` allows, or fewer once told to `stop`.
    pub fn new(scope: &Scope, is_certain: bool, breadth: Breadth, stop: Stop) -> Self {
        let (problem, mut demands) = (scope.problem, Demands::new(scope, is_certain));
        let mut sets = pools(problem, &demands, breadth.pools);
        let visits = breadth.visits / demands.class_count().max(1);
        let with_domains = visits / (1 + problem.nodes.len() + problem.trees[Tree::Fault].domains.len());
        demands.uses_domains = with_domains >= sets.len();
        let most =
            if demands.uses_domains { with_domains } else { visits / (1 + problem.nodes.len() / NODES_PER_VISIT) };
        let most = most.min(MOST_LOADS / problem.metrics.len().max(1)).max(1);
        if demands.uses_domains && (breadth.is_thorough || scope.slack == 0) {
            split_by_domain(problem, &mut sets, breadth.siblings, most);
        }
        let work_out = |(kind, nodes)| Some((kind, Arc::new(demands.on(scope, nodes, stop)?)));
        Self { sets: sets.into_iter().take(most).map_while(work_out).collect(), demands }
    }

    /// Each set and metric that lacks room within the ceilings of `scope`.
    pub fn overloads(&self, scope: &Scope) -> Vec<Overload<'_>> {
        let (problem, mut overloads) = (scope.problem, Vec::new());
        for metric in problem.metric_ids() {
            let limits = Vec::from_iter(problem.node_ids().map(|node| scope.limit(node, metric)));
            for (kind, demand) in self.sets.iter().filter(|(_, demand)| demand.loads[metric] > 0) {
                let supply = demand.nodes.ones().map(|node| limits[NodeId::new(node)]).fold(0, u64::saturating_add);
                overloads.extend((demand.loads[metric] > supply).then_some(Overload {
                    kind: *kind,
                    demand,
                    metric,
                    supply,
                }));
            }
        }
        overloads
    }
}

impl Overload<'_> {
    /// The load that must land on the set.
    pub fn load(&self) -> u64 {
        self.demand.loads[self.metric]
    }
}

/// All usable nodes, and up to `most` of the busiest pools.
fn pools(problem: &Problem, demands: &Demands, most: usize) -> Vec<(SetKind, NodeSet)> {
    let mut sets = vec![NodeSet::with_capacity(problem.nodes.len())];
    for pool in demands.pools(problem) {
        sets[0].union_with(&pool);
        if sets.len() <= most && !sets[1..].contains(&pool) {
            sets.push(pool);
        }
    }
    let all = sets[0].clone();
    let distinct = sets.into_iter().enumerate().filter(|(index, set)| *index == 0 || *set != all);
    distinct.map(|(_, set)| (SetKind::Pool, set)).collect()
}

/// Adds each pool's parts within and without each large domain, until there are `most` sets.
fn split_by_domain(problem: &Problem, sets: &mut Vec<(SetKind, NodeSet)>, siblings: usize, most: usize) {
    let (pools, mut seen) = (sets.len(), FxHashSet::from_iter(sets.iter().map(|(_, set)| set.clone())));
    let mut rests = Vec::new();
    for (tree, domains) in Tree::BOTH.into_iter().zip(&problem.trees) {
        let is_large = |&id: &DomainId| domains.domains[domains.domains[id].parent].children.len() <= siblings;
        for domain in (1..domains.domains.len().min(MOST_DOMAINS)).map(DomainId::new).filter(is_large) {
            let members = problem.nodes_where(|node| domains.path(node.domains[tree]).any(|above| above == domain));
            for pool in (0..pools).take(most.saturating_sub(sets.len() + rests.len())) {
                let within = &sets[pool].1 & &members;
                rests.push(&sets[pool].1 ^ &within);
                if !within.is_clear() && seen.insert(within.clone()) {
                    sets.push((SetKind::Within(tree, domain), within));
                }
            }
        }
    }
    // The rests come last, so that one which is also a domain's part is known by that domain.
    let rests = rests.into_iter().filter(|rest| !rest.is_clear() && seen.insert(rest.clone()));
    sets.extend(rests.map(|rest| (SetKind::Without, rest)));
}
