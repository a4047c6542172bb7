//! Shortfalls that sums alone prove: load against capacity on a set of nodes, and forced moves against the budget.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use quorate_models::{Cost, MetricId, NodeId, NodeSet, Objective, PartitionId, Problem, open_ceilings};
use quorate_proof::{Facts, Scope, pinned_loads};
use quorate_solver::engine::{DemandTable, Overload, SetKind, THOROUGH};
use rustc_hash::FxHashMap;

use super::conflict::Shortfall;
use super::question::Demand;

/// A shortfall, with the partitions that make it up.
type Counted = (Shortfall, Vec<PartitionId>);

/// Shortfalls of which each rules out `demand`. Those of one metric share no node.
pub fn count_shortfalls(problem: &Problem, demand: Demand, budget: Option<Cost>) -> Vec<Counted> {
    let (problem, mut found) = (&*problem.unmeasured(), Vec::new());
    if problem.nodes.iter().any(|node| node.capacities.iter().any(Option::is_some)) {
        let facts = Facts::assuming(problem, |id| (problem.partitions[id].wanted, 0));
        let is_full = demand == Demand::FULL;
        let scope = facts.within(problem.ceilings.with(Objective::Unplaced, if is_full { 0 } else { u64::MAX }));
        found.extend(overloaded_sets(&scope));
        found.extend(overloaded_nodes(&scope));
    }
    let ceilings = open_ceilings(problem, budget);
    found.extend(
        [Objective::Moves, Objective::MoveCost]
            .into_iter()
            .find_map(|each| overspending(problem, each, ceilings.ceiling(each)?)),
    );
    found
}

/// For each metric in turn, the largest overloads that share no node. Only sets that a sentence can name are taken.
fn overloaded_sets(scope: &Scope) -> Vec<Counted> {
    let table = DemandTable::new(scope, scope.slack > 0, THOROUGH, &|| false);
    let mut overloads = table.overloads(scope);
    overloads.retain(|each| each.kind != SetKind::Without && !each.demand.nodes.is_clear());
    overloads.sort_by_key(|each| (each.metric, Reverse(each.load() - each.supply), each.demand.nodes.count_ones(..)));
    let mut taken = FxHashMap::<MetricId, NodeSet>::default();
    overloads.retain(|each| {
        let taken = taken.entry(each.metric).or_default();
        each.demand.nodes.is_disjoint(taken).then(|| taken.union_with(&each.demand.nodes)).is_some()
    });
    let describe = |each: &Overload| {
        let domain = if let SetKind::Within(tree, domain) = each.kind { Some((tree, domain)) } else { None };
        let (metric, nodes) = (each.metric, each.demand.nodes.clone());
        let members = table.demands.contributors(scope, &nodes, metric);
        (Shortfall::Load { metric, nodes, domain, needed: each.load(), available: each.supply }, members)
    };
    overloads.iter().map(describe).collect()
}

/// Nodes that are overloaded by the replicas that cannot leave them.
fn overloaded_nodes(scope: &Scope) -> Vec<Counted> {
    let problem = scope.problem;
    let mut found = BTreeMap::new();
    for (node, loads) in pinned_loads(problem) {
        if let Some(metric) = problem.metric_ids().find(|&metric| loads[metric] > scope.limit(node, metric)) {
            found.insert(node, (metric, loads[metric], Vec::new()));
        }
    }
    for (id, partition) in problem.partition_ids().zip(&problem.partitions) {
        for running in partition.running.iter().filter(|running| problem.must_stay(id, running)) {
            if let Some((metric, _, members)) = found.get_mut(&running.node) {
                members.extend((problem.role_amounts(running.loads, *metric) != [0; 2]).then_some(id));
            }
        }
    }
    let describe = |(node, (metric, needed, members)): (NodeId, _)| {
        let mut nodes = NodeSet::with_capacity(problem.nodes.len());
        nodes.insert(node.index());
        (Shortfall::Load { metric, nodes, domain: None, needed, available: scope.limit(node, metric) }, members)
    };
    found.into_iter().map(describe).collect()
}

fn overspending(problem: &Problem, objective: Objective, available: u64) -> Option<Counted> {
    let forced =
        |id| if objective == Objective::Moves { problem.evictions(id).into() } else { problem.eviction_cost(id) };
    let needed = problem.partition_ids().map(forced).sum();
    let members = || problem.partition_ids().filter(|&id| forced(id) > 0).collect();
    (needed > available).then(|| (Shortfall::Budget { objective, needed, available }, members()))
}
