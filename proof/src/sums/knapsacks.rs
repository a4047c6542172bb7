//! Each node's own problem: which replicas it could take, and what they would add to its hinges and its limits.

use quorate_models::{Form, MetricId, NodeId, PartitionId, Problem, Replica};

use super::ignores_charges;
use crate::Scope;

/// A replica that a layout may have.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    /// Its partition.
    pub partition: PartitionId,
    /// Its index among the running replicas, unless it is new.
    pub origin: Option<u32>,
    /// Whether every layout in question has it.
    pub is_certain: bool,
}

/// The running replicas of each partition, and then the new ones that it can have within `scope`.
pub fn list_items(scope: &Scope) -> Vec<Item> {
    let of_partition = |partition: PartitionId| {
        let (own, (fewest, most)) = (&scope.problem.partitions[partition], scope.counts(partition));
        let running = (0..own.running.len() as u32).map(|origin| (Some(origin), own.running.len() as u32 == own.kept));
        let new = (own.kept..most).map(move |count| (None, count < fewest));
        running.chain(new).map(move |(origin, is_certain)| Item { partition, origin, is_certain })
    };
    scope.problem.partition_ids().flat_map(of_partition).collect()
}

impl Item {
    /// The least that `measure` makes of its load in either role.
    pub(super) fn least(&self, problem: &Problem, measure: impl Fn(&[u32]) -> i64) -> i64 {
        let loads = problem.partitions[self.partition].loads(self.origin);
        measure(problem.load(loads.secondary)).min(measure(problem.load(loads.primary)))
    }

    fn on(&self, node: NodeId) -> Replica {
        Replica { node, origin: self.origin, primary: false }
    }

    fn runs_on(&self, problem: &Problem, node: NodeId) -> bool {
        problem.partitions[self.partition].home_of(self.on(node)) == Some(node)
    }

    fn may_be_on(&self, problem: &Problem, node: NodeId) -> bool {
        if self.runs_on(problem, node) {
            return problem.may_stay(self.partition, node);
        }
        problem.may_arrive(self.partition, node)
            && (self.origin.is_none() || problem.is_movable(self.partition, self.origin))
    }
}

/// A hinge or a limit of one node.
#[derive(Clone, Debug)]
pub struct NodeRow {
    /// What each candidate adds. Under a limit that is never negative.
    pub amounts: Vec<i64>,
    /// The sum up to which it costs nothing.
    pub threshold: i64,
    /// What each unit above that costs; `None` for a limit.
    pub weight: Option<u64>,
}

/// A knapsack whose least cost, at any prices, is at most what one node and its replicas cost less those prices.
#[derive(Clone, Debug)]
pub struct NodeKnapsack {
    /// The *candidates*: the index of each item that could be on the node.
    pub candidates: Vec<u32>,
    /// What each of them pays for its move.
    pub costs: Vec<u64>,
    /// The hinges, and then the limits.
    pub rows: Vec<NodeRow>,
    /// What the node pays if it holds anything.
    pub fixed: u64,
}

impl NodeKnapsack {
    /// The knapsack of `node` over the `items` of `scope`; `None` if the problem has no `cost`.
    pub fn new(scope: &Scope, items: &[Item], node: NodeId) -> Option<Self> {
        let (problem, function) = (scope.problem, scope.problem.cost.as_ref()?);
        let limits = list_limits(scope, node);
        let amount = |item: &Item, &(metric, _, counts_stays): &(MetricId, u64, bool)| {
            let counts = counts_stays || !item.runs_on(problem, node);
            if counts { item.least(problem, |load| load[metric].into()) } else { 0 }
        };
        let fits = |item: &Item| limits.iter().all(|limit| amount(item, limit) as u64 <= limit.1);
        let (candidates, own): (Vec<u32>, Vec<&Item>) =
            (0..).zip(items).filter(|(_, item)| item.may_be_on(problem, node) && fits(item)).unzip();
        let hinges = function.hinges.iter().filter(|hinge| ignores_charges(problem, hinge)).filter_map(|hinge| {
            let amounts = own.iter().map(|item| item.least(problem, |load| hinge.amount(|metric| load[metric].into())));
            Some(NodeRow { threshold: hinge.thresholds[node]?, amounts: amounts.collect(), weight: Some(hinge.weight) })
        });
        let limits = limits.iter().map(|limit| NodeRow {
            amounts: own.iter().map(|item| amount(item, limit)).collect(),
            threshold: limit.1 as i64,
            weight: None,
        });
        let costs = own.iter().map(|item| function.of_replica(problem, item.partition, item.on(node))).collect();
        Some(Self { candidates, costs, rows: hinges.chain(limits).collect(), fixed: function.per_node })
    }
}

/// For each limited metric: its limit, and whether the replicas that stay count in that, and not only the arrivals.
///
/// The room for arrivals mostly implies the capacity, so it takes the place of that unless a ceiling has lowered it.
fn list_limits(scope: &Scope, node: NodeId) -> Vec<(MetricId, u64, bool)> {
    let (problem, mut limits) = (scope.problem, Vec::new());
    for coupling in problem.couplings() {
        if let Form::Arrivals(own) = coupling.form() {
            let rooms = own.metrics.iter().zip(own.room(node));
            limits.extend(rooms.filter_map(|(&metric, room)| Some((metric, (*room)?, false))));
        }
    }
    for (metric, capacity) in problem.metric_ids().zip(&problem.nodes[node].capacities) {
        let limit = scope.limit(node, metric);
        let is_implied = limits.iter().any(|&(own, room, _)| own == metric && room > 0)
            && capacity.is_some_and(|capacity| capacity.total == Some(limit));
        limits.extend((limit <= i64::MAX as u64 >> 8 && !is_implied).then_some((metric, limit, true)));
    }
    limits
}
