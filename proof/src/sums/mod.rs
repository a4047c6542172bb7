//! Bounds on the objective `cost`.
//!
//! The *pooled* bound needs no evidence: the nodes together pay at least what one node with all their room would,
//! and each pays either its price for being in use or the moves that empty it.
//!
//! With a price on each replica, the nodes no longer depend on each other. Each takes the set of replicas that costs it
//! least, less their prices, and the prices are paid back once. That is a lower bound whatever the prices are, and it
//! ignores every rule but eligibility and the limits on load.

mod knapsacks;
mod tree;

use quorate_models::{CostFunction, Hinge, MetricId, NodeId, NodeState, Objective, PartitionId, Problem};

pub use knapsacks::{Item, NodeKnapsack, NodeRow, list_items};
pub use tree::{MOST_MULTIPLIER, MULTIPLIER_BITS};

use super::{EmptyingCosts, ReplicaPrices, Scope, Shedding, Stop};

/// The highest price of a replica, either way. It keeps every sum within 128 bits.
pub const MOST_PRICE: i64 = 1 << 54;

/// What every layout within `scope` pays for the moves that it cannot avoid, and for the load that must be somewhere.
pub(super) fn pooled_bound(scope: &Scope, function: &CostFunction) -> u64 {
    let problem = scope.problem;
    let of_partition = |id: PartitionId| {
        function.moves.iter().map(move |(rates, weight)| weight * rates.least_cost(problem, id, scope.moves(id)))
    };
    let items = list_items(scope);
    let of_hinge = |hinge: &Hinge| {
        let hosts = problem.node_ids().filter(|&node| may_host(problem, node));
        let room: i128 = hosts.map(|node| hinge.thresholds[node].map(i128::from)).sum::<Option<_>>()?;
        let least = |item: &Item| match item.least(problem, |load| hinge.amount(|metric| load[metric].into())) {
            amount if item.is_certain => amount,
            amount => amount.min(0),
        };
        let excess = items.iter().map(|item| i128::from(least(item))).sum::<i128>() - room;
        Some(u64::try_from(excess).ok()? * hinge.weight)
    };
    let hinges = function.hinges.iter().filter(|hinge| ignores_charges(problem, hinge)).filter_map(of_hinge);
    let moves: u64 = problem.partition_ids().flat_map(of_partition).sum();
    let with_nodes = if function.per_node > 0 { nodes_and_moves(scope, function, &items) } else { 0 };
    moves.max(with_nodes) + hinges.sum::<u64>()
}

/// The least that the nodes in use and the moves cost together, where those nodes must have room for each metric.
fn nodes_and_moves(scope: &Scope, function: &CostFunction, items: &[Item]) -> u64 {
    let (problem, price) = (scope.problem, function.per_node);
    let (mut emptying, mut paid) = (vec![0; problem.nodes.len()], 0);
    for &(rates, weight) in &function.moves {
        let costs = EmptyingCosts::new(problem, rates, &scope.ceilings);
        emptying.iter_mut().zip(&costs.by_node).for_each(|(sum, cost)| *sum += weight * cost);
        paid += weight * costs.forced;
    }
    // Each node pays the cheaper of the two, and the difference if its room is needed.
    paid += emptying.iter().map(|&cost| cost.min(price)).sum::<u64>();
    let hosts = Vec::from_iter(problem.node_ids().filter(|&node| may_host(problem, node)));
    let of_metric = |metric: MetricId| {
        let certain = items.iter().filter(|item| item.is_certain);
        let load: u64 = certain.map(|item| item.least(problem, |load| load[metric].into()) as u64).sum();
        let offer = |&node: &NodeId| (scope.limit(node, metric).min(load), price.saturating_sub(emptying[node]));
        Shedding::new(hosts.iter().map(offer)).least_cost(load)
    };
    paid + problem.metric_ids().filter_map(of_metric).max().unwrap_or(0)
}

fn may_host(problem: &Problem, node: NodeId) -> bool {
    problem.nodes[node].state != NodeState::Down
        && problem.pools.iter().any(|pool| pool.stay[node.index()] || pool.arrive[node.index()])
}

/// Whether the load that packages and reservations add to a node can only raise `hinge`, so that it may be left out.
fn ignores_charges(problem: &Problem, hinge: &Hinge) -> bool {
    let mut charged = problem.groups.iter().flat_map(|group| &group.metrics).filter(|own| own.surcharge(0) > 0);
    charged.all(|own| hinge.terms.iter().all(|&(metric, factor)| metric != own.metric || factor >= 0))
}

impl ReplicaPrices {
    /// The bound that they show on the `cost` of the layouts within `scope`; `None` if they do not fit the problem.
    pub fn bound(&self, scope: &Scope, stop: Stop) -> Option<u64> {
        let (problem, items) = (scope.problem, list_items(scope));
        // A replica that a layout may lack must not be worth anything.
        let suits =
            |(item, price): (&Item, &i64)| (-MOST_PRICE..=MOST_PRICE * i64::from(item.is_certain)).contains(price);
        (self.replicas.len() == items.len() && items.iter().zip(&self.replicas).all(suits)).then_some(())?;
        (self.nodes.len() == problem.nodes.len()).then_some(())?;
        let mut sum = self.replicas.iter().map(|&price| i128::from(price) << MULTIPLIER_BITS).sum::<i128>();
        for (node, forks) in problem.node_ids().zip(&self.nodes) {
            sum = sum.checked_add(NodeKnapsack::new(scope, &items, node)?.least(&self.replicas, forks, stop)?)?;
        }
        u64::try_from(sum.max(0).cast_unsigned().div_ceil(1 << MULTIPLIER_BITS)).ok()
    }
}

pub(super) fn refutes(scope: &Scope, prices: &ReplicaPrices, stop: Stop) -> Option<bool> {
    Some(prices.bound(scope, stop)? > scope.ceilings[Objective::Cost])
}
