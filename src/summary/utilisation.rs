//! How full the cluster is.

use std::cmp::Reverse;

use quorate_formats::WhatIf;
use quorate_formats::text::Page;
use quorate_models::{Layout, MetricId, NodeId, NodeLoads, NodeSet, NodeState, Problem};
use rustc_hash::FxHashSet;

/// The load on a cluster at one time, and the nodes that then share it.
struct Usage<'a> {
    problem: &'a Problem,
    loads: &'a NodeLoads,
    nodes: NodeSet,
}

impl<'a> Usage<'a> {
    /// Today, when every node runs that is not down.
    fn today(problem: &'a Problem, loads: &'a NodeLoads) -> Self {
        Self { problem, loads, nodes: problem.nodes_where(|node| node.state != NodeState::Down) }
    }

    /// After a plan, when the nodes that had to be emptied are gone. One that still holds a replica is not.
    fn planned(problem: &'a Problem, loads: &'a NodeLoads) -> Self {
        let mut nodes =
            problem.nodes_where(|node| node.joined && matches!(node.state, NodeState::Up | NodeState::Paused));
        nodes.extend((0..problem.nodes.len()).filter(|&node| loads.replicas[node] > 0));
        Self { problem, loads, nodes }
    }

    /// The whole cluster's figure and the fullest node's: shares of capacity, or loads where no node has a capacity.
    fn figures(&self, metric: MetricId) -> [String; 2] {
        let (problem, nodes) = (self.problem, || self.nodes.ones().map(NodeId::new));
        let load = |node: NodeId| self.loads.on(node)[metric];
        let limited = || nodes().filter_map(|node| Some((node, problem.nodes[node].capacities[metric]?)));
        let naming = |figure: String, node: NodeId| match load(node) {
            0 => figure,
            _ => format!("{figure} ({})", problem.nodes[node].name),
        };
        let Some((fullest, its)) = limited().min_by_key(|(node, limit)| Reverse(limit.utilisation(load(*node)))) else {
            let heaviest = nodes().min_by_key(|&node| Reverse(load(node))).unwrap_or_default();
            return [nodes().map(load).sum::<u64>().to_string(), naming(load(heaviest).to_string(), heaviest)];
        };
        let room: u64 = limited().map(|(_, limit)| limit.declared).sum();
        let total: u64 = limited().map(|(node, _)| load(node)).sum();
        [
            if room == 0 { "-".into() } else { format!("{:.1}%", 100.0 * total as f64 / room as f64) },
            naming(format!("{:.1}%", its.utilisation(load(fullest)) as f64 / 10.0), fullest),
        ]
    }
}

/// Shows each metric under `loads`, which are a plan's or today's.
pub(super) fn describe(page: &mut Page, problem: &Problem, loads: &NodeLoads, is_planned: bool) {
    let usage = if is_planned { Usage::planned(problem, loads) } else { Usage::today(problem, loads) };
    tabulate(page, "Utilisation", &[&usage]);
}

/// Shows each metric as it was before `what_if`, and `after` the plan if it has a layout.
///
/// `problem` has the changes of `what_if`, and `today` are its loads.
pub(super) fn describe_change(
    page: &mut Page,
    problem: &Problem,
    what_if: &WhatIf,
    today: &NodeLoads,
    after: Option<&Layout>,
) {
    let restored = loads_before(problem, what_if);
    let mut before = Usage::today(problem, restored.as_ref().unwrap_or(today));
    let (lost, added) =
        (FxHashSet::from_iter(&what_if.down), FxHashSet::from_iter(what_if.add_nodes.iter().map(|node| &node.name)));
    before.nodes |= problem.nodes_where(|node| restored.is_some() && lost.contains(&node.name));
    before.nodes.difference_with(&problem.nodes_where(|node| added.contains(&node.name)));
    match after.map(|layout| NodeLoads::new(problem, layout)) {
        Some(loads) => tabulate(page, "Utilisation, before -> after", &[&before, &Usage::planned(problem, &loads)]),
        None => tabulate(page, "Utilisation today", &[&before]),
    }
}

/// The loads with the replicas that ran on the nodes which `what_if` takes down; `None` if it takes none.
fn loads_before(problem: &Problem, what_if: &WhatIf) -> Option<NodeLoads> {
    let lost = Some(FxHashSet::from_iter(&what_if.down)).filter(|lost| !lost.is_empty())?;
    let mut description = (*problem.description).clone();
    description.nodes.iter_mut().filter(|node| lost.contains(&node.name)).for_each(|node| node.state = NodeState::Up);
    let earlier = Problem::new(description).ok()?;
    Some(NodeLoads::new(&earlier, &Layout::today(&earlier)))
}

fn tabulate(page: &mut Page, title: &str, times: &[&Usage]) {
    let problem = times[0].problem;
    let has_load = |usage: &&Usage, metric: MetricId| problem.node_ids().any(|node| usage.loads.on(node)[metric] > 0);
    let metrics: Vec<_> =
        problem.metric_ids().filter(|&metric| times.iter().any(|usage| has_load(usage, metric))).collect();
    if metrics.is_empty() {
        return;
    }
    let row = |&metric: &MetricId| {
        let (means, fullest): (Vec<_>, Vec<_>) = times.iter().map(|usage| usage.figures(metric).into()).unzip();
        [problem.metrics[metric].name.to_string(), means.join(" -> "), fullest.join(" -> ")]
    };
    page.heading(title);
    let titles = ["metric", "cluster", "fullest node"].map(String::from);
    page.table([titles].into_iter().chain(metrics.iter().map(row)), metrics.len() + 1);
}
