//! Objective `cost`: the weighted sum that the problem states, in tenths.

use std::sync::Arc;

use smallvec::SmallVec;

use super::cost_model::{CostModel, Definition, MoveRates};
use crate::{Layout, MetricId, MovePrice, NodeId, NodeLoads, PartitionId, Problem, Replica};

pub(super) const DEFINITION: Definition = Definition { name: "cost", is_in_tenths: true, cost_model: CostModel::Sum };

/// The terms of `cost`. Every weight is in tenths.
#[derive(Clone, Debug, Default)]
pub struct CostFunction {
    /// The objectives on moves, each with the weight of one of its whole units.
    pub moves: Vec<(MoveRates, u64)>,
    /// What a move costs on top of that.
    pub distances: Option<Arc<DistanceTable>>,
    /// The costs on each node's loads.
    pub hinges: Vec<Hinge>,
    /// The cost of each node that holds a replica.
    pub per_node: u64,
    /// The cost of each move of the service that makes the most.
    pub busiest_service: u64,
}

/// A cost on each node, of `weight` for each unit by which a weighted sum of its loads is above a threshold.
#[derive(Clone, Debug)]
pub struct Hinge {
    /// The metrics of the sum, each once and with its factor.
    pub terms: SmallVec<[(MetricId, i64); 2]>,
    /// The cost of one unit.
    pub weight: u64,
    /// By node. One without a threshold pays nothing.
    pub thresholds: Arc<[Option<i64>]>,
}

/// What a move costs by its two nodes.
#[derive(Debug)]
pub struct DistanceTable {
    /// By node, its row and its column.
    pub(crate) group_of: Vec<u32>,
    pub(crate) groups: usize,
    /// By row and column, in whole units.
    pub(crate) costs: Vec<u32>,
}

impl Hinge {
    /// The weighted sum, given the `load` of each metric.
    #[inline]
    pub fn amount(&self, load: impl Fn(MetricId) -> u64) -> i64 {
        self.terms.iter().map(|&(metric, factor)| factor * load(metric) as i64).sum()
    }

    /// What `node` pays, given its `load` of each metric.
    #[inline]
    pub fn cost(&self, node: NodeId, load: impl Fn(MetricId) -> u64) -> u64 {
        self.thresholds[node].map_or(0, |threshold| (self.amount(load) - threshold).max(0) as u64 * self.weight)
    }
}

impl DistanceTable {
    /// Nodes of one group are equally far from any other.
    #[inline]
    pub fn group_of(&self, node: NodeId) -> u32 {
        self.group_of[node]
    }

    /// The cost in tenths of a move between two different nodes.
    #[inline]
    pub fn between(&self, from: NodeId, to: NodeId) -> u64 {
        10 * u64::from(self.costs[self.group_of[from] as usize * self.groups + self.group_of[to] as usize])
    }

    /// The highest such cost.
    pub fn longest(&self) -> u64 {
        10 * u64::from(self.costs.iter().copied().max().unwrap_or(0))
    }
}

impl CostFunction {
    /// Whether the load of `metric` is in one of its hinges.
    pub fn weighs(&self, metric: MetricId) -> bool {
        self.hinges.iter().flat_map(|hinge| &hinge.terms).any(|&(own, _)| own == metric)
    }

    /// What a move at `price` costs within a cluster, apart from its distance.
    pub fn per_move(&self, price: MovePrice) -> u64 {
        self.moves.iter().map(|(rates, weight)| weight * (rates.per_move)(price)).sum()
    }

    /// The most by which a replica with `load` can change the hinges of a node. Searches take their scale from it.
    pub fn load_size(&self, load: &[u32]) -> f64 {
        let size = |hinge: &Hinge| hinge.weight as f64 * hinge.amount(|metric| load[metric].into()).abs() as f64;
        self.hinges.iter().map(size).sum()
    }

    /// About what any replica can add on top of that and of the price of its move; at least 1.
    pub fn fixed_size(&self) -> f64 {
        (self.distances.as_ref().map_or(0, |table| table.longest()) + self.per_node + self.busiest_service + 1) as f64
    }

    /// What one replica of partition `id` pays for its move and for taking over as the primary.
    #[inline]
    pub fn of_replica(&self, problem: &Problem, id: PartitionId, replica: Replica) -> u64 {
        let home = problem.partitions[id].home_of(replica).filter(|&home| home != replica.node);
        let distance = self.distances.as_ref().zip(home).map_or(0, |(table, home)| table.between(home, replica.node));
        self.moves.iter().map(|(rates, weight)| weight * rates.cost(problem, id, &[replica])).sum::<u64>() + distance
    }

    /// What `node` pays, given its `load` of each metric and whether it holds a replica.
    #[inline]
    pub fn of_node(&self, node: NodeId, is_used: bool, load: impl Fn(MetricId) -> u64) -> u64 {
        self.hinges.iter().map(|hinge| hinge.cost(node, &load)).sum::<u64>() + u64::from(is_used) * self.per_node
    }

    /// The value of `layout`, whose node loads are `loads`.
    pub(super) fn measure(&self, problem: &Problem, layout: &Layout, loads: &NodeLoads) -> u64 {
        let on_node = |node: NodeId| self.of_node(node, loads.replicas[node] > 0, |metric| loads.on(node)[metric]);
        let (mut value, mut most_moves) = (problem.node_ids().map(on_node).fold(0, u64::saturating_add), 0);
        for partitions in problem.whole_services() {
            let mut moves = 0;
            for id in partitions.map(PartitionId::new) {
                for &replica in &layout.placements[id] {
                    value = value.saturating_add(self.of_replica(problem, id, replica));
                    moves += u64::from(problem.partitions[id].moves(replica));
                }
            }
            most_moves = moves.max(most_moves);
        }
        value.saturating_add(most_moves * self.busiest_service)
    }
}

impl Problem {
    /// The indices of each service's partitions. The parts into which a subproblem has split a service count as one.
    pub fn whole_services(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let parts = self.services.chunk_by(|a, b| a.name == b.name);
        parts.map(|parts| parts[0].partitions.start..parts[parts.len() - 1].partitions.end)
    }
}
