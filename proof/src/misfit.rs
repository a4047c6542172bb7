//! A replica that is certainly placed needs a node that can hold it alone.

use quorate_models::{MetricId, NodeId, PoolId};

use super::Scope;

/// For each pool and metric, the load of the heaviest replica that every layout in a scope places.
pub struct Heaviest {
    metrics: usize,
    loads: Vec<u64>,
}

impl Heaviest {
    /// Looks at every partition. A replica counts in its lighter role, and one of each partition as the primary.
    pub fn new(scope: &Scope) -> Self {
        let (problem, metrics) = (scope.problem, scope.problem.metrics.len());
        let mut loads = vec![0; problem.pools.len() * metrics];
        for (id, own) in problem.partition_ids().zip(&problem.partitions) {
            let new = (scope.counts(id).0 > own.kept).then_some(own.fresh);
            let survivors = own.running.iter().filter(|_| own.running.len() == own.kept as usize);
            let certain = survivors.map(|running| running.loads).chain(new);
            let of_pool = &mut loads[problem.service_of(id).pool.index() * metrics..];
            for (metric, heaviest) in problem.metric_ids().zip(of_pool) {
                let amounts = certain.clone().map(|loads| problem.role_amounts(loads, metric));
                let leader = amounts.clone().map(|[_, leading]| leading).min().unwrap_or(0);
                *heaviest = amounts.map(|[plain, leading]| plain.min(leading)).fold(leader.max(*heaviest), u64::max);
            }
        }
        Self { metrics, loads }
    }

    /// Some node of `pool` carries at least this much of `metric`.
    pub fn load(&self, pool: PoolId, metric: MetricId) -> u64 {
        self.loads[pool.index() * self.metrics + metric.index()]
    }

    /// Whether one of these replicas is too large, in some metric, for every node of its pool within `scope`.
    pub fn has_misfit(&self, scope: &Scope) -> bool {
        let problem = scope.problem;
        (0..).map(PoolId).zip(&problem.pools).any(|(id, pool)| {
            problem.metric_ids().filter(|&metric| self.load(id, metric) > 0).any(|metric| {
                let is_too_small = |node| scope.limit(NodeId::new(node), metric) < self.load(id, metric);
                pool.stay.ones().chain(pool.arrive.ones()).all(is_too_small)
            })
        })
    }
}
