//! Service Fabric's admission check: one sum for each metric, over the whole cluster.

use quorate_models::{Layout, MetricId, Name, NodeLoads, NodeState, Partition, Problem};
use serde::Serialize;

/// One metric's part in admission.
#[derive(Clone, Debug, Serialize)]
pub struct MetricAdmission {
    /// The metric.
    pub metric: Name,
    /// The load of all replicas of the new services.
    pub needed: u64,
    /// The capacity of all up nodes, less the buffer, today's load and unused reservations; `None` is unlimited.
    pub remaining: Option<u64>,
    /// Whether that is enough.
    pub admitted: bool,
    /// If it is unlimited, a metric with a limit whose name it nearly has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resembles: Option<Name>,
}

pub(super) fn sum_up(problem: &Problem, is_new: &[bool]) -> Vec<MetricAdmission> {
    let problem = &*problem.literal();
    let loads = NodeLoads::new(problem, &Layout::today(problem));
    let misspelt = rustc_hash::FxHashMap::from_iter(problem.misspelt_loads());
    let sum = |metric: MetricId| {
        let demands = problem.partitions.iter().map(|own| (is_new[own.service], full_load(problem, own, metric)));
        let needed = demands.clone().filter(|&(is_new, _)| is_new).map(|(_, load)| load).sum();
        let present: u64 = problem.node_ids().map(|node| loads.on(node)[metric]).sum();
        let is_in_use = present > 0 || demands.into_iter().any(|(is_new, load)| !is_new && load > 0);
        let remaining = cluster_capacity(problem, metric, is_in_use).map(|capacity| {
            capacity
                .saturating_sub(present - surplus_charges(problem, &loads, metric))
                .saturating_sub(held_back(problem, is_new, metric))
        });
        let admitted = remaining.is_none_or(|remaining| needed <= remaining);
        (needed > 0).then(|| MetricAdmission {
            metric: problem.metrics[metric].name.clone(),
            needed,
            remaining,
            admitted,
            resembles: misspelt.get(&metric).map(|&meant| problem.metrics[meant].name.clone()),
        })
    };
    problem.metric_ids().filter_map(sum).collect()
}

/// One primary and the other replicas of the target, at their default loads.
fn full_load(problem: &Problem, partition: &Partition, metric: MetricId) -> u64 {
    let amount = |primary| u64::from(problem.load(partition.fresh.of(primary))[metric]);
    amount(true) + u64::from(partition.wanted - 1) * amount(false)
}

/// Every up node counts, eligible or not. The first service to use a metric is checked without its buffer.
fn cluster_capacity(problem: &Problem, metric: MetricId, is_in_use: bool) -> Option<u64> {
    let up = problem.nodes.iter().filter(|node| node.state == NodeState::Up && node.joined);
    let total = up.map(|node| node.capacities[metric]?.total).sum::<Option<u64>>()?;
    let settings = problem.description.metrics.iter().find(|own| own.name == problem.metrics[metric].name);
    let buffer = settings.and_then(|own| own.buffer).filter(|_| is_in_use).unwrap_or(0.0);
    // In doubles and on the sum, as Service Fabric does it.
    Some(((1.0 - buffer) * total as f64) as u64)
}

/// What the hosting nodes are charged for reservations that are not used. [`held_back`] counts those.
fn surplus_charges(problem: &Problem, loads: &NodeLoads, metric: MetricId) -> u64 {
    let hosted = loads.hosted.iter().flat_map(|(&(group, _), sums)| problem.groups[group].metrics.iter().zip(sums));
    hosted.filter(|(limit, _)| limit.metric == metric).map(|(limit, &sum)| limit.reservation.saturating_sub(sum)).sum()
}

/// Each application holds back its reservation for `minimumNodes` nodes, less what it uses. Its own new services may use it.
fn held_back(problem: &Problem, is_new: &[bool], metric: MetricId) -> u64 {
    let description = &problem.description;
    let mut unused = rustc_hash::FxHashMap::default();
    for application in &description.applications {
        let limit = application.metrics.iter().find(|own| own.name == problem.metrics[metric].name);
        unused.extend(limit.map(|limit| (&application.name, limit.reservation * u64::from(application.minimum_nodes))));
    }
    for partition in &problem.partitions {
        let application = description.services[partition.service].application.as_ref();
        let Some(left) = application.and_then(|name| unused.get_mut(name)) else { continue };
        let running = partition.today().into_iter().map(|own| u64::from(problem.load(partition.load_of(own))[metric]));
        let used = if is_new[partition.service] { full_load(problem, partition, metric) } else { running.sum() };
        *left = left.saturating_sub(used);
    }
    unused.into_values().fold(0, u64::saturating_add)
}
