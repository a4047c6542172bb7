//! How full the cluster is.

use quorate_models::{MetricId, NodeId, NodeLoads, NodeState, Problem};

use super::page::Page;

/// Shows each metric under `after`, beside its figures under `before` if there are any.
pub(super) fn describe(page: &mut Page, problem: &Problem, before: Option<&NodeLoads>, after: &NodeLoads) {
    let is_used = |&metric: &MetricId| problem.node_ids().any(|node| after.on(node)[metric] > 0);
    let metrics: Vec<_> = problem.metric_ids().filter(is_used).collect();
    if metrics.is_empty() {
        return;
    }
    let row = |&metric: &MetricId| {
        let [mean, fullest] = figures(problem, after, metric);
        let name = problem.metrics[metric].name.to_string();
        match before.map(|loads| figures(problem, loads, metric)) {
            Some([old_mean, old_fullest]) => {
                [name, format!("{old_mean} -> {mean}"), format!("{old_fullest} -> {fullest}")]
            }
            None => [name, mean, fullest],
        }
    };
    page.heading(if before.is_some() { "Utilisation, before -> after" } else { "Utilisation" });
    let titles = ["metric", "cluster", "fullest node"].map(String::from);
    page.table([titles].into_iter().chain(metrics.iter().map(row)), metrics.len() + 1);
}

/// The whole cluster's figure and the fullest node's: shares of capacity, or loads where no node has a capacity.
fn figures(problem: &Problem, loads: &NodeLoads, metric: MetricId) -> [String; 2] {
    let load = |node: NodeId| loads.on(node)[metric];
    let capacity = |node: NodeId| problem.nodes[node].capacities[metric];
    let limited = || problem.node_ids().filter_map(|node| Some((node, capacity(node)?)));
    let naming = |figure: String, node: NodeId| match load(node) {
        0 => figure,
        _ => format!("{figure} ({})", problem.nodes[node].name),
    };
    let Some((fullest, its)) = limited().min_by_key(|(node, limit)| std::cmp::Reverse(limit.utilisation(load(*node))))
    else {
        let heaviest = problem.node_ids().min_by_key(|&node| std::cmp::Reverse(load(node))).unwrap_or_default();
        return [problem.node_ids().map(load).sum::<u64>().to_string(), naming(load(heaviest).to_string(), heaviest)];
    };
    let stays = |node: NodeId| matches!(problem.nodes[node].state, NodeState::Up | NodeState::Paused);
    let room: u64 = limited().filter(|&(node, _)| stays(node)).map(|(_, limit)| limit.declared).sum();
    let total: u64 = limited().map(|(node, _)| load(node)).sum();
    [
        if room == 0 { "-".into() } else { format!("{:.1}%", 100.0 * total as f64 / room as f64) },
        naming(format!("{:.1}%", its.utilisation(load(fullest)) as f64 / 10.0), fullest),
    ]
}
