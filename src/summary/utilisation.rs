//! How full the cluster is, and how its primaries are spread: as a whole, and by node type.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use quorate_formats::WhatIf;
use quorate_formats::text::{Page, counted};
use quorate_models::{Layout, MetricId, NodeId, NodeLoads, NodeSet, NodeState, Objective, Problem};
use rustc_hash::FxHashSet;

/// The load on a cluster at one time, and the nodes that then share it.
struct Usage<'a> {
    problem: &'a Problem,
    loads: &'a NodeLoads,
    primaries: Vec<u64>,
    nodes: NodeSet,
}

/// What one row of a table is about.
#[derive(Clone, Copy)]
enum Measure {
    Load(MetricId),
    Primaries,
}

impl<'a> Usage<'a> {
    /// Today, when every node runs that is not down.
    fn today(problem: &'a Problem, loads: &'a NodeLoads) -> Self {
        let homes = problem.partitions.iter().filter_map(|own| Some(own.running[own.primary? as usize].node));
        let nodes = problem.nodes_where(|node| node.state != NodeState::Down);
        Self { problem, loads, primaries: tally(problem, homes), nodes }
    }

    /// After a plan, when the nodes that had to be emptied are gone. One that still holds a replica is not.
    fn planned(problem: &'a Problem, layout: &Layout, loads: &'a NodeLoads) -> Self {
        let mut nodes =
            problem.nodes_where(|node| node.joined && matches!(node.state, NodeState::Up | NodeState::Paused));
        nodes.extend((0..problem.nodes.len()).filter(|&node| loads.replicas[node] > 0));
        let seats = layout.placements.iter().flatten().filter(|replica| replica.primary).map(|replica| replica.node);
        Self { problem, loads, primaries: tally(problem, seats), nodes }
    }

    fn amount(&self, node: NodeId, measure: Measure) -> u64 {
        match measure {
            Measure::Load(metric) => self.loads.on(node)[metric],
            Measure::Primaries => self.primaries[node],
        }
    }

    /// Those of `group` that share the load.
    fn among(&self, group: &[NodeId]) -> Vec<NodeId> {
        group.iter().copied().filter(|node| self.nodes[node.index()]).collect()
    }

    /// The figures of `group` together, of its emptiest node and of its fullest: shares of capacity, or else amounts.
    fn figures(&self, group: &[NodeId], measure: Measure) -> [String; 3] {
        let (problem, mut nodes, amount) = (self.problem, self.among(group), |node| self.amount(node, measure));
        let capacity = |node: NodeId| match measure {
            Measure::Load(metric) => problem.nodes[node].capacities[metric],
            Measure::Primaries => None,
        };
        let is_limited = nodes.iter().any(|&node| capacity(node).is_some());
        nodes.retain(|&node| capacity(node).is_some() == is_limited);
        let level = |node: NodeId| capacity(node).map_or(amount(node), |capacity| capacity.utilisation(amount(node)));
        let show = |level: u64| if is_limited { Objective::Peak.format(level) } else { level.to_string() };
        let Some(fullest) = nodes.iter().copied().min_by_key(|&node| Reverse(level(node))) else {
            return ["-"; 3].map(String::from);
        };
        let total = nodes.iter().map(|&node| amount(node)).sum::<u64>() as f64;
        let together = match nodes.iter().filter_map(|&node| Some(capacity(node)?.declared)).sum::<u64>() {
            _ if !is_limited => format!("{:.1} a node", total / nodes.len() as f64),
            0 => "-".into(),
            room => format!("{:.1}%", 100.0 * total / room as f64),
        };
        let name = if amount(fullest) == 0 { String::new() } else { format!(" ({})", problem.nodes[fullest].name) };
        [together, show(nodes.iter().map(|&node| level(node)).min().unwrap_or(0)), show(level(fullest)) + &name]
    }
}

/// How often each node is among `nodes`.
fn tally(problem: &Problem, nodes: impl Iterator<Item = NodeId>) -> Vec<u64> {
    let mut counts = vec![0; problem.nodes.len()];
    nodes.for_each(|node| counts[node] += 1);
    counts
}

/// Shows each metric under `loads`, which are those of a plan's `layout` or else today's.
pub(super) fn describe(page: &mut Page, problem: &Problem, loads: &NodeLoads, layout: Option<&Layout>) {
    let usage = layout.map_or_else(|| Usage::today(problem, loads), |layout| Usage::planned(problem, layout, loads));
    tabulate(page, "", &[&usage]);
}

/// Shows each metric as it was before `what_if`, and `after` the plan if it has a layout.
///
/// `problem` has the changes of `what_if`, and `today` are its loads.
pub(super) fn describe_change(
    page: &mut Page,
    problem: &Problem,
    what_if: &WhatIf,
    today: &NodeLoads,
    after: Option<(&Layout, &NodeLoads)>,
) {
    let restored = restore(problem, what_if);
    let (earlier, loads) = restored.as_ref().map_or((problem, today), |(earlier, loads)| (earlier, loads));
    let mut before = Usage::today(earlier, loads);
    let added = FxHashSet::from_iter(what_if.add_nodes.iter().map(|node| &node.name));
    before.nodes.difference_with(&problem.nodes_where(|node| added.contains(&node.name)));
    match after {
        Some((layout, loads)) => {
            tabulate(page, ", before -> after", &[&before, &Usage::planned(problem, layout, loads)])
        }
        None => tabulate(page, " today", &[&before]),
    }
}

/// The problem in which the nodes that `what_if` takes down still run, with its loads; `None` if it takes none.
fn restore(problem: &Problem, what_if: &WhatIf) -> Option<(Problem, NodeLoads)> {
    let lost = Some(FxHashSet::from_iter(&what_if.down)).filter(|lost| !lost.is_empty())?;
    let mut description = (*problem.description).clone();
    description.nodes.iter_mut().filter(|node| lost.contains(&node.name)).for_each(|node| node.state = NodeState::Up);
    let earlier = Problem::new(description).ok()?;
    let loads = NodeLoads::new(&earlier, &Layout::today(&earlier));
    Some((earlier, loads))
}

/// One row for each metric that `group` carries at any of the `times`, and one for its primaries.
fn rows(times: &[&Usage], group: &[NodeId]) -> Vec<[String; 4]> {
    let problem = times[0].problem;
    let is_carried =
        |&measure: &Measure| times.iter().any(|usage| group.iter().any(|&node| usage.amount(node, measure) > 0));
    let row = |measure| {
        let figures = Vec::from_iter(times.iter().map(|usage| usage.figures(group, measure)));
        let [together, emptiest, fullest] =
            [0, 1, 2].map(|column| Vec::from_iter(figures.iter().map(|all| all[column].as_str())).join(" -> "));
        let name = if let Measure::Load(metric) = measure { &problem.metrics[metric].name } else { "primaries" };
        [name.into(), together, emptiest, fullest]
    };
    problem.metric_ids().map(Measure::Load).chain([Measure::Primaries]).filter(is_carried).map(row).collect()
}

fn tabulate(page: &mut Page, when: &str, times: &[&Usage]) {
    let problem = times[0].problem;
    let whole = rows(times, &Vec::from_iter(problem.node_ids()));
    if whole.is_empty() {
        return;
    }
    page.heading(&format!("Utilisation{when}"));
    let (titles, count) = (["metric", "cluster", "emptiest node", "fullest node"].map(String::from), whole.len() + 1);
    page.table([titles].into_iter().chain(whole), count);

    let mut types = BTreeMap::<_, Vec<NodeId>>::new();
    problem
        .node_ids()
        .for_each(|node| types.entry(problem.description.nodes[node].node_type.as_deref()).or_default().push(node));
    if types.len() < 2 {
        return;
    }
    let of_type = |(name, group): (&Option<&str>, &Vec<NodeId>)| {
        let mut sizes = Vec::from_iter(times.iter().map(|usage| usage.among(group).len()));
        sizes.dedup();
        let last = counted(sizes.pop().unwrap_or(0), "node");
        let first = sizes.first().map_or_else(String::new, |first| format!("{first} -> "));
        let mut label = format!("{} ({first}{last})", name.unwrap_or("no type"));
        rows(times, group).into_iter().map(move |[a, b, c, d]| [std::mem::take(&mut label), a, b, c, d])
    };
    let all = Vec::from_iter(types.iter().flat_map(of_type));
    page.heading(&format!("By node type{when}"));
    let (titles, count) =
        (["type", "metric", "together", "emptiest node", "fullest node"].map(String::from), all.len() + 1);
    page.table([titles].into_iter().chain(all), count);
}
