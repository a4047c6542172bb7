//! What a layout changes.

use quorate_formats::text::{Page, counted, list_some, name_some};
use quorate_models::{Cost, Layout, NodeId, NodeLoads, Partition, PartitionId, Problem, Replica};

const MOST_NODES_NAMED: usize = 9;
/// An operator acts on each emptied node, so many more of those are named.
const MOST_EMPTIED_NAMED: usize = 100;

/// In the order in which they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Move,
    /// Another running replica becomes the primary.
    Swap,
    /// A running replica becomes the primary of a partition that has none.
    Promotion,
    Drop,
    Addition,
}

/// The replicas of one partition to which one kind of thing happens.
struct Change {
    kind: Kind,
    partition: PartitionId,
    /// For a move or a new primary, that one replica. Drops and additions are shown together.
    replica: Option<Replica>,
    count: usize,
}

pub(super) fn describe(page: &mut Page, problem: &Problem, layout: &Layout) {
    let mut changes = collect(problem, layout);
    if changes.is_empty() {
        return page.heading("No changes");
    }
    changes.sort_by_key(|change| change.kind);
    let totals = changes.chunk_by(|a, b| a.kind == b.kind).map(|run| {
        let noun = ["move", "swap", "promotion", "drop", "new replica"][run[0].kind as usize];
        counted(run.iter().map(|change| change.count).sum(), noun)
    });
    let copies = changes.iter().any(|change| matches!(change.kind, Kind::Move | Kind::Addition));
    let remark = if copies { "" } else { " (no data is copied)" };
    page.heading(&format!("Changes: {}{remark}", totals.collect::<Vec<_>>().join(", ")));
    page.table(changes.iter().map(|change| row(problem, layout, change)), changes.len());
    if changes.windows(2).any(|pair| pair[1].kind == Kind::Move && pair[0].partition == pair[1].partition) {
        page.line(
            "  `quorate schedule` moves a partition's replicas one at a time, in an order that keeps them spread.",
        );
    }
    describe_load(page, problem, layout, "Copied by the moves", |own, replica| own.moves(replica));
    describe_load(page, problem, layout, "Load of the new replicas", |_, replica| replica.origin.is_none());
}

/// Says how much of each metric the replicas carry that pass `test`, and what share of the layout's load that is.
fn describe_load(
    page: &mut Page,
    problem: &Problem,
    layout: &Layout,
    title: &str,
    test: fn(&Partition, Replica) -> bool,
) {
    let mut sums = vec![(0u64, 0u64); problem.metrics.len()];
    for (own, placement) in problem.partitions.iter().zip(&layout.placements) {
        for &replica in placement {
            let counts = u64::from(test(own, replica));
            for ((part, all), &amount) in sums.iter_mut().zip(problem.load(own.load_of(replica))) {
                (*part, *all) = (*part + counts * u64::from(amount), *all + u64::from(amount));
            }
        }
    }
    let parts = problem.metrics.iter().zip(sums).filter(|(_, (part, _))| *part > 0).map(|(metric, (part, all))| {
        format!("{part} of {} ({:.1}% of all)", metric.name, 100.0 * part as f64 / all as f64)
    });
    let parts = Vec::from_iter(parts);
    if !parts.is_empty() {
        page.line(&format!("  {title}: {}", list_some(&parts, parts.len())));
    }
}

/// Names the nodes that hold a replica `before` and none `after`.
pub(super) fn describe_emptied(page: &mut Page, problem: &Problem, before: &NodeLoads, after: &NodeLoads) {
    let emptied = problem.node_ids().filter(|&node| before.replicas[node] > 0 && after.replicas[node] == 0);
    let mark = |node: NodeId| if problem.description.nodes[node].seed { " (seed)" } else { "" };
    let names = Vec::from_iter(emptied.map(|node| format!("{}{}", problem.nodes[node].name, mark(node))));
    let count = counted(names.len(), "node");
    if let Some(names) = name_some(names.into_iter(), MOST_EMPTIED_NAMED) {
        page.heading(&format!("Emptied, {count}: {names}"));
    }
}

fn collect(problem: &Problem, layout: &Layout) -> Vec<Change> {
    let mut changes = Vec::new();
    for (partition, placement) in problem.partition_ids().zip(&layout.placements) {
        let own = &problem.partitions[partition];
        let mut add =
            |kind, replica, count| changes.extend((count > 0).then_some(Change { kind, partition, replica, count }));
        for &replica in placement {
            add(Kind::Move, Some(replica), own.moves(replica).into());
            if replica.primary && replica.origin.is_some() && replica.origin != own.primary {
                add(if own.swaps(replica) { Kind::Swap } else { Kind::Promotion }, Some(replica), 1);
            }
        }
        let new = placement.iter().filter(|replica| replica.origin.is_none()).count();
        add(Kind::Drop, None, own.running.len().saturating_sub(placement.len() - new));
        add(Kind::Addition, None, new);
    }
    changes
}

fn row(problem: &Problem, layout: &Layout, change: &Change) -> [String; 4] {
    let (own, placement) = (&problem.partitions[change.partition], &layout.placements[change.partition]);
    let name = |node: NodeId| problem.nodes[node].name.to_string();
    let with_role = |replica: &Replica| name(replica.node) + if replica.primary { " (primary)" } else { "" };
    let home = |origin: Option<u32>| origin.and_then(|index| own.running.get(index as usize)).map(|home| home.node);
    let (verb, nodes, cost) = match (change.kind, change.replica) {
        (Kind::Move, Some(replica)) => {
            let from = home(replica.origin).unwrap_or(replica.node);
            let cost = problem.move_cost(change.partition, replica.origin, from, replica.node);
            ("move", format!("{} -> {}", name(from), with_role(&replica)), Some(cost))
        }
        (_, Some(replica)) => match home(own.primary) {
            Some(from) => ("swap", format!("{} -> {}", name(from), with_role(&replica)), Some(problem.swap_cost)),
            None => ("promote", with_role(&replica), None),
        },
        (Kind::Drop, None) => {
            let is_dropped = |origin: &u32| placement.iter().all(|replica| replica.origin != Some(*origin));
            let dropped = (0..own.running.len() as u32).filter(is_dropped).filter_map(|origin| home(Some(origin)));
            ("drop", list(dropped.map(name).collect()), None)
        }
        (_, None) => {
            let new = placement.iter().filter(|replica| replica.origin.is_none());
            ("add", list(new.map(with_role).collect()), None)
        }
    };
    let cost = cost.map_or_else(String::new, |cost: Cost| format!("cost {cost}"));
    [verb.into(), problem.partition_name(change.partition), nodes, cost]
}

fn list(nodes: Vec<String>) -> String {
    name_some(nodes.into_iter(), MOST_NODES_NAMED).unwrap_or_default()
}
