//! A bound on `imbalance`.
//!
//! Load that must land on some of a term's nodes sets a least value for its highest load. The same
//! load is then missing from the other nodes, which sets a greatest value for its lowest.

use quorate_models::{BalanceTerm, MetricId, NodeSet, Problem};

use super::demand::Demands;

pub(crate) fn least_imbalance(problem: &Problem, demands: &Demands) -> u64 {
    let of_metric = |terms: &[BalanceTerm]| {
        let (total, heaviest) = loads(problem, terms[0].metric);
        terms.iter().map(|term| least_value(problem, term, demands, total, &heaviest)).fold(0, u64::saturating_add)
    };
    let metrics = problem.balance.chunk_by(|a, b| a.metric == b.metric);
    metrics
        .filter(|terms| !super::levelling::is_charged(problem, terms[0].metric))
        .map(of_metric)
        .fold(0, u64::saturating_add)
}

/// The most load that any layout has in all, and for each pool the heaviest replica that it certainly holds.
fn loads(problem: &Problem, metric: MetricId) -> (u64, Vec<u64>) {
    let (mut total, mut heaviest) = (0, vec![0; problem.pools.len()]);
    for (id, partition) in problem.partition_ids().zip(&problem.partitions) {
        let amounts = |loads: quorate_models::RoleLoads| {
            [loads.secondary, loads.primary].map(|load| u64::from(problem.load(load)[metric]))
        };
        let running = partition.running.iter().map(|running| amounts(running.loads));
        let promotion = running
            .clone()
            .chain([amounts(partition.fresh)])
            .map(|[secondary, primary]| primary.saturating_sub(secondary))
            .max();
        total += running.clone().map(|[secondary, _]| secondary).sum::<u64>()
            + u64::from(partition.wanted - partition.kept) * amounts(partition.fresh)[0]
            + promotion.unwrap_or(0);
        let survivors = running.filter(|_| partition.kept as usize == partition.running.len());
        let slot = &mut heaviest[problem.service_of(id).pool];
        *slot = survivors.map(|[secondary, primary]| secondary.min(primary)).fold(*slot, u64::max);
    }
    (total, heaviest)
}

fn least_value(problem: &Problem, term: &BalanceTerm, demands: &Demands, total: u64, heaviest: &[u64]) -> u64 {
    let mut nodes = NodeSet::with_capacity(problem.nodes.len());
    nodes.extend(term.nodes.iter().map(|node| node.index()));
    let count = term.nodes.len() as u64;
    let confined = problem
        .pools
        .iter()
        .zip(heaviest)
        .filter(|(pool, _)| pool.stay.is_subset(&nodes) && pool.arrive.is_subset(&nodes));
    let mut highest = confined.map(|(_, &load)| load).max().unwrap_or(0);
    let mut lowest = total / count;
    for demand in &demands.sets {
        let (load, inside) = (demand.loads[term.metric], demand.nodes.intersection_count(&nodes) as u64);
        if inside > 0 && demand.nodes.is_subset(&nodes) {
            highest = highest.max(load.div_ceil(inside));
        }
        lowest = lowest.min(total.saturating_sub(load).checked_div(count - inside).unwrap_or(u64::MAX));
    }
    term.value(lowest.min(total.saturating_sub(highest) / (count - 1)), highest)
}
