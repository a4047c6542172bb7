//! The least that it costs to make room on a node within a budget, wherever its load goes.

use quorate_models::{MetricId, NodeId, PartitionId, Problem, Running};
use quorate_proof::Shedding;
use rustc_hash::FxHashMap;

use crate::numbers::least;

pub(super) struct Relief<'a> {
    problem: &'a Problem,
    budget: u64,
    /// By node, the replicas that cannot leave it for nothing, each as its partition and its origin.
    residents: Vec<Vec<(PartitionId, u32)>>,
    /// By node and metric, their load.
    held: Vec<u64>,
    ways: FxHashMap<(NodeId, MetricId), Ways>,
}

/// How the budget can lower one metric on one node.
struct Ways {
    /// What the swaps that it pays for take off at most. They are taken to leave the budget whole.
    swapped: u64,
    moves: Shedding,
    cheapest_move: u64,
}

impl<'a> Relief<'a> {
    /// `budget` is in tenths, and pays only for replicas that could also stay.
    pub(super) fn new(problem: &'a Problem, budget: u64) -> Self {
        let (nodes, metrics) = (problem.nodes.len(), problem.metrics.len());
        let (residents, held) = (vec![Vec::new(); nodes], vec![0; nodes * metrics]);
        let mut relief = Self { problem, budget, residents, held, ways: FxHashMap::default() };
        for (id, own) in problem.partition_ids().zip(&problem.partitions) {
            for (origin, running @ &Running { node, price, .. }) in (0..).zip(&own.running) {
                let is_loose = price.cost.0 == 0 || own.running.len() > own.kept as usize;
                if problem.must_stay(id, running) || (problem.may_stay(id, node) && !is_loose) {
                    relief.residents[node].push((id, origin));
                    for metric in problem.metric_ids() {
                        relief.held[node.index() * metrics + metric.index()] += relief.amounts(id, origin, metric)[0];
                    }
                }
            }
        }
        relief
    }

    /// A resident's least load while nothing is paid, and its least load in any role.
    fn amounts(&self, id: PartitionId, origin: u32, metric: MetricId) -> [u64; 2] {
        let own = &self.problem.partitions[id];
        let [secondary, primary] = self.problem.role_amounts(own.loads(Some(origin)), metric);
        let leads = own.primary == Some(origin) && self.problem.swap_cost.0 > 0;
        [if leads { primary } else { secondary.min(primary) }, secondary.min(primary)]
    }

    /// The limit of `metric` on `node`, if it has one, and the residents' load.
    fn fill(&self, node: NodeId, metric: MetricId) -> Option<(u64, u64)> {
        let held = self.held[node.index() * self.problem.metrics.len() + metric.index()];
        Some((self.problem.nodes[node].capacities[metric]?.total?, held))
    }

    /// How many replicas with `load` fit on `node` at no cost.
    pub(super) fn free_places(&self, node: NodeId, load: &[u64]) -> u64 {
        let places = |metric: MetricId| {
            self.fill(node, metric).and_then(|(limit, held)| limit.saturating_sub(held).checked_div(load[metric]))
        };
        self.problem.metric_ids().filter_map(places).min().unwrap_or(u64::MAX)
    }

    /// No room for `count` replicas with `load` on `node` costs less; `None` if the budget cannot make it.
    pub(super) fn price(&mut self, node: NodeId, load: &[u64], count: u64) -> Option<u64> {
        let (mut price, swap_cost) = (0, self.problem.swap_cost.0);
        for metric in self.problem.metric_ids().filter(|&metric| load[metric] > 0) {
            let Some((limit, held)) = self.fill(node, metric) else { continue };
            let added = Some(count * load[metric]).filter(|&added| added <= limit)?;
            if held + added > limit {
                price = price.max(self.ways(node, metric).price(held + added - limit, swap_cost)?);
            }
        }
        (price <= self.budget).then_some(price)
    }

    /// No layout within the budget has more of `metric` free on `node`; `None` is unlimited.
    pub(super) fn most_free(&mut self, node: NodeId, metric: MetricId) -> Option<u64> {
        let ((limit, held), budget, swap_cost) = (self.fill(node, metric)?, self.budget, self.problem.swap_cost.0);
        let ways = self.ways(node, metric);
        let is_too_dear = |shed: u64| ways.price(shed, swap_cost).is_none_or(|price| price > budget);
        let most_shed = least(1, held + 1, is_too_dear) - 1;
        Some(limit.saturating_sub(held - most_shed))
    }

    fn ways(&mut self, node: NodeId, metric: MetricId) -> &Ways {
        if !self.ways.contains_key(&(node, metric)) {
            let ways = self.find_ways(node, metric);
            self.ways.insert((node, metric), ways);
        }
        &self.ways[&(node, metric)]
    }

    fn find_ways(&self, node: NodeId, metric: MetricId) -> Ways {
        let (problem, mut swaps, mut moves) = (self.problem, Vec::new(), Vec::new());
        for &(id, origin) in &self.residents[node] {
            let [load, least] = self.amounts(id, origin, metric);
            let cost = problem.partitions[id].price(Some(origin)).cost.0;
            swaps.push(load - least);
            moves.extend(
                (load > 0 && cost <= self.budget && problem.is_movable(id, Some(origin))).then_some((load, cost)),
            );
        }
        swaps.sort_unstable();
        let swapped = swaps.iter().rev().take((self.budget / problem.swap_cost.0.max(1)) as usize).sum();
        let cheapest_move = moves.iter().map(|&(_, cost)| cost).min().unwrap_or(u64::MAX);
        Ways { swapped, moves: Shedding::new(moves), cheapest_move }
    }
}

impl Ways {
    /// A bound on the cost of taking `load` off.
    fn price(&self, load: u64, swap_cost: u64) -> Option<u64> {
        match load.saturating_sub(self.swapped) {
            0 => Some(swap_cost.min(self.cheapest_move)),
            rest => self.moves.least_cost(rest),
        }
    }
}
