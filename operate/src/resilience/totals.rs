//! The load of the whole cluster against its capacity, for any loss, in time that follows the loss alone.

use quorate_models::{MetricId, NodeId, NodeSet, PartitionId, Problem, Rule, Target};

use super::Lack;

pub(super) struct Totals<'a> {
    problem: &'a Problem,
    usable: NodeSet,
    /// Each metric that all usable nodes limit: the least that is needed whatever is lost, and the sum of the limits.
    sums: Vec<(MetricId, u64, u64)>,
}

impl<'a> Totals<'a> {
    /// Each partition of `problem` runs in full, and must do so after a loss.
    pub(super) fn new(problem: &'a Problem) -> Self {
        let mut usable = NodeSet::with_capacity(problem.nodes.len());
        problem.pools.iter().for_each(|pool| usable.union_with(&pool.stay));
        let sum = |metric: MetricId| {
            let limits = usable.ones().map(|node| problem.nodes[node].capacities[metric]?.total);
            let available = limits.sum::<Option<u64>>()?;
            Some((metric, problem.partition_ids().map(|id| least_after_loss(problem, id, metric)).sum(), available))
        };
        let limited = problem.metric_ids().filter(|_| !problem.leniency.soft.contains(Rule::Capacity));
        Self { problem, sums: limited.filter_map(sum).collect(), usable }
    }

    /// A metric of which too little is left without the nodes `lost`.
    pub(super) fn lack(&self, lost: &[NodeId]) -> Option<Lack> {
        let lost = lost.iter().filter(|node| self.usable[node.index()]);
        self.sums.iter().find_map(|&(metric, needed, all)| {
            let gone: u64 = lost.clone().filter_map(|&node| self.problem.nodes[node].capacities[metric]?.total).sum();
            (needed > all - gone).then(|| {
                let nodes = self.usable.count_ones(..) - lost.clone().count();
                Lack::Capacity { metric, needed, available: all - gone, nodes, domain: None }
            })
        })
    }
}

/// Any replica may be lost, and come back with the load of a new one.
fn least_after_loss(problem: &Problem, id: PartitionId, metric: MetricId) -> u64 {
    let wanted = problem.partitions[id].wanted;
    // Otherwise its size follows its nodes.
    let is_fixed = problem.service_of(id).target == Target::Count(wanted);
    problem.least_rebuilt_load(id, metric, if is_fixed { wanted } else { 0 })
}
