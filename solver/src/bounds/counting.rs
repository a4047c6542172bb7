//! Bounds that need only counting: demands against capacity, and moves that no layout avoids.

use std::cmp::Reverse;

use quorate_models::{Capacity, MetricId, NodeId, NodeSet, Objective, Problem, Values};

use super::covering::{closing_cost, fewest_nodes};
use super::crowding::crowded_out;
use super::demand::{Demands, Forcing};
use super::levelling::levelling_cost;
use super::spread::least_imbalance;
use crate::SharedState;
use crate::context::Context;
use crate::numbers::least;

/// Each takes a pass over the new replicas.
const MOST_SHORTFALLS: usize = 64;

/// Proves what it can about any stage, once, and remembers the demands between calls.
#[derive(Default)]
pub(crate) struct Counter {
    counted: Vec<(Objective, Values)>,
    demands: Option<(u64, Demands)>,
}

impl Counter {
    /// Returns whether the stage was new.
    pub(crate) fn count(&mut self, context: &Context, objective: Objective, ceilings: &Values) -> bool {
        if self.counted.contains(&(objective, *ceilings)) {
            return false;
        }
        self.counted.push((objective, *ceilings));
        let problem = context.dense.problem;
        let slack = if objective == Objective::Unplaced { 0 } else { context.slack(ceilings) };
        let evictions = || forced_moves(context, Objective::MoveCost, u64::MAX);
        let bound = match objective {
            Objective::MoveCost => {
                let ceiling = |objective| Some(ceilings[objective]).filter(|&ceiling| ceiling != u64::MAX);
                let levelling = ceiling(Objective::Imbalance).map(|ceiling| levelling_cost(problem, ceiling));
                let closing = ceiling(Objective::Nodes)
                    .map(|nodes| closing_cost(problem, &self.demands(context, slack).cover(problem, ceilings), nodes));
                forced_moves(context, objective, slack).max(levelling.max(closing).map_or(0, |cost| cost + evictions()))
            }
            Objective::VeryHighMoves => forced_moves(context, objective, slack),
            Objective::Unplaced if context.dense.dimensions.is_empty() => context.least_unplaced,
            Objective::Unplaced => {
                let crowded = context.shared.options.max_move_cost.map_or(0, |budget| crowded_out(problem, budget));
                self.unplaced(context, ceilings).max(crowded)
            }
            Objective::Reserve if !has_reserve(problem) => 0,
            Objective::Reserve => reserve(problem, self.demands(context, slack)),
            Objective::Peak => {
                peak(problem, self.demands(context, slack), ceilings).max(largest_replica(context, slack))
            }
            Objective::Nodes => {
                let budget = Some(ceilings[Objective::MoveCost]).filter(|&budget| budget != u64::MAX);
                let spare = budget.map(|budget| budget.saturating_sub(evictions()));
                fewest_nodes(problem, &self.demands(context, slack).cover(problem, ceilings), spare)
            }
            Objective::Imbalance => least_imbalance(problem, self.demands(context, slack)),
        };
        context.post(crate::Technique::Counting, objective, ceilings, bound);
        true
    }

    fn demands(&mut self, context: &Context, slack: u64) -> &Demands {
        self.demands.take_if(|(known, _)| *known != slack);
        &self.demands.get_or_insert_with(|| (slack, Demands::new(context, slack))).1
    }

    fn unplaced(&mut self, context: &Context, ceilings: &Values) -> u64 {
        let problem = context.dense.problem;
        let shortfalls = |demands: &Demands| -> Vec<(usize, MetricId, u64)> {
            let pairs = (0..demands.sets.len()).flat_map(|set| problem.metric_ids().map(move |metric| (set, metric)));
            let shortfall = |(set, metric): (usize, MetricId)| {
                let supply =
                    supply(problem, &demands.sets[set].nodes, metric, |capacity| capacity.limit_within(ceilings).0);
                (set, metric, demands.sets[set].loads[metric].saturating_sub(supply))
            };
            pairs.map(shortfall).filter(|&(.., missing)| missing > 0).collect()
        };
        if shortfalls(self.demands(context, 0)).is_empty() {
            return context.least_unplaced;
        }
        if context
            .presolve
            .partition_bounds
            .iter()
            .zip(&problem.partitions)
            .all(|(partition_bounds, partition)| partition_bounds.count == partition.kept)
        {
            return SharedState::IMPOSSIBLE;
        }
        let demands = Demands::of_whole_layouts(context, Forcing::UpperLimits);
        let mut worst = shortfalls(&demands);
        worst.sort_by_key(|&(.., missing)| Reverse(missing));
        let mut left_out = 1;
        for (set, metric, missing) in worst.into_iter().take(MOST_SHORTFALLS) {
            let mut spared = demands.optional_loads(problem, set, metric).into_iter().scan(0, |sum, load| {
                *sum += load;
                Some(*sum)
            });
            let Some(last) = spared.position(|sum| sum >= missing) else { return SharedState::IMPOSSIBLE };
            left_out = left_out.max(last as u64 + 1);
        }
        context.least_unplaced + left_out
    }
}

fn has_reserve(problem: &Problem) -> bool {
    problem
        .nodes
        .iter()
        .flat_map(|node| node.capacities.iter().flatten())
        .any(|capacity| capacity.total != Some(capacity.normal))
}

fn supply(problem: &Problem, nodes: &NodeSet, metric: MetricId, limit: impl Fn(&Capacity) -> u64) -> u64 {
    nodes
        .ones()
        .map(|node| problem.nodes[node].capacities[metric].as_ref().map_or(u64::MAX, &limit))
        .fold(0, u64::saturating_add)
}

fn forced_moves(context: &Context, objective: Objective, slack: u64) -> u64 {
    let problem = context.dense.problem;
    let cost = |id: quorate_models::PartitionId| {
        let partition = &problem.partitions[id];
        let moves = match context.presolve.partition_bounds[id].moves {
            moves if moves == 0 || slack == 0 => moves,
            _ => partition.kept.saturating_sub(
                partition.running.iter().filter(|running| problem.may_stay(id, running.node)).count() as u32,
            ),
        };
        let tolls = if slack == 0 {
            u64::from(context.presolve.partition_bounds[id].crossings) * problem.cluster_move_cost.0
        } else {
            0
        };
        if objective == Objective::MoveCost {
            u64::from(moves) * partition.move_cost.0 + tolls
        } else {
            u64::from(moves) * u64::from(partition.very_high)
        }
    };
    problem.partition_ids().map(cost).sum()
}

/// Load above the normal limits counts least on the largest nodes, as far as their total limits go.
fn reserve(problem: &Problem, demands: &Demands) -> u64 {
    let of_demand = |demand: &super::demand::Demand, metric: MetricId| {
        let mut above =
            demand.loads[metric].saturating_sub(supply(problem, &demand.nodes, metric, |capacity| capacity.normal));
        let mut capacities: Vec<Capacity> = demand
            .nodes
            .ones()
            .filter(|_| above > 0)
            .filter_map(|node| problem.nodes[node].capacities[metric])
            .collect();
        capacities.sort_by_key(|capacity| Reverse(capacity.declared));
        let mut thousandths = 0.0;
        for capacity in capacities {
            let taken = above.min(capacity.total.map_or(u64::MAX, |total| total - capacity.normal));
            thousandths += 1000.0 * taken as f64 / capacity.declared.max(1) as f64;
            above -= taken;
        }
        (thousandths * (1.0 - 1e-10)).ceil() as u64
    };
    let of_metric = |metric| demands.sets.iter().map(|demand| of_demand(demand, metric)).max().unwrap_or(0);
    problem.metric_ids().map(of_metric).fold(0, u64::saturating_add)
}

fn peak(problem: &Problem, demands: &Demands, ceilings: &Values) -> u64 {
    let mut bound = 0;
    for (demand, metric) in
        demands.sets.iter().flat_map(|demand| problem.metric_ids().map(move |metric| (demand, metric)))
    {
        let fits = |peak| {
            supply(problem, &demand.nodes, metric, |capacity| {
                capacity.limit_within(ceilings).0.min(capacity.load_at(peak))
            }) >= demand.loads[metric]
        };
        if !fits(bound) {
            bound = least(bound, 1 << 50, fits);
        }
    }
    bound
}

/// Each replica that is certainly placed fills some node of its pool at least as much as it fills the largest.
fn largest_replica(context: &Context, slack: u64) -> u64 {
    let problem = context.dense.problem;
    let mut bound = 0;
    for metric in context.dense.dimensions.iter().map(|dimension| dimension.metric) {
        let mut heaviest = vec![0; problem.pools.len()];
        for (id, partition) in problem.partition_ids().zip(&problem.partitions) {
            let has_new = slack == 0 && context.presolve.partition_bounds[id].count > partition.kept;
            let survivors = partition.running.iter().filter(|_| partition.kept as usize == partition.running.len());
            let amount = |load| problem.load(load)[metric];
            let certain = survivors.map(|running| running.loads).chain(has_new.then_some(partition.fresh));
            let lighter_role = certain.clone().map(|loads| amount(loads.primary).min(amount(loads.secondary))).max();
            let lightest_primary = certain
                .map(|loads| amount(loads.primary))
                .min()
                .filter(|_| partition.kept as usize == partition.running.len());
            let slot = &mut heaviest[problem.service_of(id).pool];
            *slot = (*slot).max(lighter_role.max(lightest_primary).unwrap_or(0));
        }
        let capacity = |node: &NodeId| problem.nodes[*node].capacities[metric];
        let mut by_size: Vec<NodeId> = problem.node_ids().collect();
        by_size.sort_by_key(|node| Reverse(capacity(node).map_or(u64::MAX, |capacity| capacity.declared)));
        for (pool, load) in problem.pools.iter().zip(heaviest).filter(|&(_, load)| load > 0) {
            let largest = by_size.iter().find(|node| pool.stay[node.index()] || pool.arrive[node.index()]);
            bound = bound.max(largest.and_then(capacity).map_or(0, |capacity| capacity.utilisation(load.into())));
        }
    }
    bound
}
