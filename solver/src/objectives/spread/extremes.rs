//! A bound on the spread.
//!
//! Load that must land on some of a term's nodes sets a least value for its highest load. The same
//! load is then missing from the other nodes, which sets a greatest value for its lowest.

use quorate_models::{BalanceTerm, MetricId, NodeSet, Partition, PoolId, Problem};
use quorate_proof::Heaviest;

use crate::counting::table::DemandTable;
use crate::rules::is_charged;

/// No layout with these demands and heaviest replicas has a lower `imbalance`.
pub(in crate::objectives) fn least_value(problem: &Problem, table: &DemandTable, heaviest: &Heaviest) -> u64 {
    let of_metric = |terms: &[BalanceTerm]| {
        let total = most_load(problem, terms[0].metric);
        terms.iter().map(|term| of_term(problem, term, table, heaviest, total)).fold(0, u64::saturating_add)
    };
    let metrics = problem.balance.chunk_by(|a, b| a.metric == b.metric);
    metrics.filter(|terms| !is_charged(problem, terms[0].metric)).map(of_metric).fold(0, u64::saturating_add)
}

/// The most load of `metric` that any layout has in all.
fn most_load(problem: &Problem, metric: MetricId) -> u64 {
    let of_partition = |partition: &Partition| {
        let fresh = problem.role_amounts(partition.fresh, metric);
        let running = partition.running.iter().map(|running| problem.role_amounts(running.loads, metric));
        let promotions = running.clone().chain([fresh]).map(|[secondary, primary]| primary.saturating_sub(secondary));
        running.map(|[secondary, _]| secondary).sum::<u64>()
            + u64::from(partition.wanted - partition.kept) * fresh[0]
            + promotions.max().unwrap_or(0)
    };
    problem.partitions.iter().map(of_partition).sum()
}

fn of_term(problem: &Problem, term: &BalanceTerm, table: &DemandTable, heaviest: &Heaviest, total: u64) -> u64 {
    let mut nodes = NodeSet::with_capacity(problem.nodes.len());
    nodes.extend(term.nodes.iter().map(|node| node.index()));
    let count = term.nodes.len() as u64;
    let pools = (0..).map(PoolId).zip(&problem.pools);
    let confined = pools.filter(|(_, pool)| pool.stay.is_subset(&nodes) && pool.arrive.is_subset(&nodes));
    let mut highest = confined.map(|(pool, _)| heaviest.load(pool, term.metric)).max().unwrap_or(0);
    let mut lowest = total / count;
    for (_, demand) in &table.sets {
        let (load, inside) = (demand.loads[term.metric], demand.nodes.intersection_count(&nodes) as u64);
        if inside > 0 && demand.nodes.is_subset(&nodes) {
            highest = highest.max(load.div_ceil(inside));
        }
        lowest = lowest.min(total.saturating_sub(load).checked_div(count - inside).unwrap_or(u64::MAX));
    }
    term.value(lowest.min(total.saturating_sub(highest) / (count - 1)), highest)
}
