//! The terms of the `imbalance` objective.

use std::collections::BTreeMap;

use super::metrics::DEFAULT_METRICS;
use crate::description::{self, Weight};
use crate::validation::{Result, amount};
use crate::{BalanceTerm, Finding, NodeId, NodeSet, Problem, limits};

pub(super) fn build(problem: &Problem) -> Result<Vec<BalanceTerm>> {
    let (demand, usable) = demand(problem);
    let mut terms = Vec::new();
    for metric in problem.metric_ids() {
        // The metrics that have settings come first, in their written order.
        let settings = problem.description.metrics.get(metric.index());
        let thresholds = settings.map_or(Ok((1000, 0)), thresholds);
        let (threshold, activity) = thresholds.map_err(|finding| finding.in_item("metrics", metric.index()))?;
        let default = DEFAULT_METRICS.iter().position(|&name| name == problem.metrics[metric].name.as_str());
        let default = default.map_or(Weight::High, |index| [Weight::High, Weight::Medium, Weight::Low][index]);
        let weight = match settings.and_then(|settings| settings.weight).unwrap_or(default) {
            _ if threshold == 0 => continue,
            Weight::Zero => continue,
            Weight::Low => 100,
            Weight::Medium => 300,
            Weight::High => 1000,
        };
        let scale = (demand[metric] / usable[metric].count_ones(..).max(1) as u64).max(1);
        let mut by_type: BTreeMap<_, Vec<NodeId>> = BTreeMap::new();
        for node in usable[metric].ones() {
            by_type.entry(&problem.description.nodes[node].node_type).or_default().push(NodeId::new(node));
        }
        let comparable = by_type.into_values().filter(|nodes| nodes.len() > 1);
        terms.extend(comparable.map(|nodes| BalanceTerm { metric, nodes, weight, scale, threshold, activity }));
    }
    Ok(terms)
}

/// The balancing threshold in thousandths, and the activity threshold.
fn thresholds(settings: &description::Metric) -> Result<(u64, u64)> {
    let ratio = settings.balancing_threshold.unwrap_or(1.0);
    if ratio.is_nan() || ratio > limits::MAX_FACTOR {
        return Err(Finding::new(format!("a balancing threshold is at most {}", limits::MAX_FACTOR))
            .under("balancingThreshold"));
    }
    let activity =
        amount(settings.activity_threshold.unwrap_or(0)).map_err(|finding| finding.under("activityThreshold"))?;
    Ok((if ratio > 0.0 { (ratio.max(1.0) * 1000.0).round() as u64 } else { 0 }, activity))
}

/// For each metric, the load of all wanted replicas, and the nodes that some service with that load may use.
fn demand(problem: &Problem) -> (Vec<u64>, Vec<NodeSet>) {
    let mut demand = vec![0; problem.metrics.len()];
    let mut usable = vec![NodeSet::with_capacity(problem.nodes.len()); problem.metrics.len()];
    for service in &problem.services {
        let mut own = vec![0; problem.metrics.len()];
        for partition in &problem.partitions[service.partitions.clone()] {
            let leader = service.stateful.then(|| partition.primary.unwrap_or(0));
            let running = (0..partition.running.len() as u32).take(partition.wanted as usize);
            let listed = running.len().max(1) as u32;
            let loads = (0..listed).map(|index| (partition.loads(Some(index)).of(leader == Some(index)), 1));
            for (load, count) in loads.chain([(partition.fresh.secondary, partition.wanted - listed)]) {
                own.iter_mut()
                    .zip(problem.load(load))
                    .for_each(|(sum, &amount)| *sum += u64::from(amount) * u64::from(count));
            }
        }
        let shared =
            service.groups.iter().flat_map(|&group| &problem.groups[group].metrics).filter(|charge| charge.shared > 0);
        shared.for_each(|charge| own[charge.metric] += charge.shared);
        for metric in problem.metric_ids().filter(|&metric| own[metric] > 0) {
            demand[metric] += own[metric];
            usable[metric] |= &problem.pools[service.pool].arrive;
        }
    }
    (demand, usable)
}
