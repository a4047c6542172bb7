//! Proofs by counting that not every replica can be placed.

use quorate_models::{MetricId, NodeSet, Partition, Problem};

use super::Lack;

/// The pools whose nodes are added up; each is compared with every pool.
const MOST_POOLS: usize = 64;

/// A reason why every legal layout leaves more than `tolerated` replicas unplaced, if counting shows one.
pub(crate) fn prove_lack(problem: &Problem, tolerated: u64) -> Option<Lack> {
    too_few_nodes(problem, tolerated).or_else(|| too_little_capacity(problem).filter(|_| tolerated == 0))
}

fn too_few_nodes(problem: &Problem, tolerated: u64) -> Option<Lack> {
    let usable: Vec<u64> = problem.pools.iter().map(|pool| pool.stay.count_ones(..) as u64).collect();
    let mut short = 0;
    problem.partition_ids().find_map(|id| {
        let service = problem.service_of(id);
        if !service.multiple_per_node || usable[service.pool] == 0 {
            short += u64::from(problem.partitions[id].wanted).saturating_sub(usable[service.pool]);
        }
        (short > tolerated).then_some(Lack::Nodes(id))
    })
}

fn too_little_capacity(problem: &Problem) -> Option<Lack> {
    let mut demands = vec![vec![0; problem.metrics.len()]; problem.pools.len()];
    for partition in &problem.partitions {
        let demand = &mut demands[problem.services[partition.service].pool];
        problem.metric_ids().for_each(|metric| demand[metric] += least_load(problem, partition, metric));
    }
    let mut anywhere = NodeSet::with_capacity(problem.nodes.len());
    problem.pools.iter().for_each(|pool| anywhere.union_with(&pool.stay));
    let regions = problem.pools.iter().take(MOST_POOLS).map(|pool| &pool.stay);
    [&anywhere].into_iter().chain(regions).find_map(|region| {
        let confined = problem.pools.iter().zip(&demands).filter(|(pool, _)| pool.stay.is_subset(region));
        let confined: Vec<_> = confined.map(|(_, demand)| demand).collect();
        problem.metric_ids().find_map(|metric| {
            let limits = region.ones().map(|node| problem.nodes[node].capacities[metric]?.total);
            let available = limits.sum::<Option<u64>>()?;
            let needed = confined.iter().map(|demand| demand[metric]).sum();
            (needed > available).then_some(Lack::Capacity { metric, needed, available })
        })
    })
}

/// No full placement of `partition` has less of `metric`.
fn least_load(problem: &Problem, partition: &Partition, metric: MetricId) -> u64 {
    let service = &problem.services[partition.service];
    if partition.running.len() > partition.kept as usize {
        return 0;
    }
    let amount = |load| i64::from(problem.load(load)[metric]);
    let new = partition.wanted.saturating_sub(partition.kept);
    let replicas = partition.running.iter().map(|running| running.loads).chain((0..new).map(|_| partition.fresh));
    let promotion = replicas.clone().map(|loads| amount(loads.primary) - amount(loads.secondary)).min();
    let as_secondaries: i64 = replicas.map(|loads| amount(loads.secondary)).sum();
    (as_secondaries + promotion.filter(|_| service.stateful).unwrap_or(0)) as u64
}
