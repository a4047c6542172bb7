//! A sizing as JSON, and as a table with a few sentences.

use quorate_formats::json;
use quorate_formats::outage;
use quorate_formats::overview::summarize_problem;
use quorate_formats::plan_file::{OutageEntry, to_number};
use quorate_formats::text::{Page, align, counted, format_gap, list_some, name_some};
use quorate_models::description::Node;
use quorate_models::{Name, Objective, Price, Problem, Status, limits};
use serde::Serialize;
use serde_json::Number;

use super::{Binding, Resized, Sizing, Survive};

/// An operator acts on each node, so a summary names many. The JSON has them all.
const MOST_NAMED: usize = 100;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SizingFile<'a> {
    version: u32,
    status: &'static str,
    #[serde(flatten)]
    outage: OutageEntry,
    price: Option<Number>,
    bound: Option<Number>,
    rests_on_highs: bool,
    price_today: Number,
    survive: Vec<&'static str>,
    remove: Vec<&'a Name>,
    add: &'a [Node],
    moves: Option<u64>,
    move_cost: Option<Number>,
    types: Vec<TypeEntry<'a>>,
    binding: Vec<BindingEntry<'a>>,
    causes: &'a [String],
    notes: &'a [String],
}

#[derive(Serialize)]
struct TypeEntry<'a> {
    name: Option<&'a Name>,
    price: Number,
    today: u64,
    after: Option<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BindingEntry<'a> {
    nodes: &'a str,
    loss: Option<&'a str>,
    metric: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replica_size: Option<u64>,
    fullness: f64,
}

fn number(price: Price) -> Number {
    let whole = price.0.is_multiple_of(Price::ONE.0).then(|| (price.0 / Price::ONE.0).into());
    whole.or_else(|| Number::from_f64(price.to_decimal())).expect("a price is finite")
}

/// The sizing as JSON.
pub fn sizing_to_json(problem: &Problem, sizing: &Sizing) -> String {
    let fleet = sizing.fleet.as_ref();
    let types = sizing.types.iter().map(|own| TypeEntry {
        name: own.name.as_ref(),
        price: number(own.price),
        today: own.today,
        after: own.after,
    });
    let binding = fleet.iter().flat_map(|fleet| &fleet.binding).map(|own| BindingEntry {
        nodes: &own.nodes,
        loss: own.loss.as_deref(),
        metric: own.metric.as_deref(),
        replica_size: own.replica_size,
        fullness: (own.fullness * 1e3).round() / 1e3,
    });
    let file = SizingFile {
        version: limits::VERSION,
        status: sizing.status.name(),
        outage: outage::to_entry(problem),
        price: fleet.map(|fleet| number(fleet.price)),
        bound: sizing.bound.map(number),
        rests_on_highs: true,
        price_today: number(sizing.price_today()),
        survive: sizing.survive.iter().map(|kind| kind.name()).collect(),
        remove: fleet.iter().flat_map(|fleet| &fleet.remove).map(|&node| &problem.nodes[node].name).collect(),
        add: fleet.map_or(&[], |fleet| &fleet.add),
        moves: fleet.map(|fleet| fleet.values[Objective::Moves]),
        move_cost: fleet.map(|fleet| to_number(Objective::MoveCost, fleet.values[Objective::MoveCost])),
        types: types.collect(),
        binding: binding.collect(),
        causes: &sizing.causes,
        notes: &sizing.notes,
    };
    json::to_string(&file, 1)
}

/// The price with its bound, a table by node type, the nodes by name, and what binds.
pub fn summarize_sizing(problem: &Problem, sizing: &Sizing) -> String {
    let mut page = Page(summarize_problem(problem));
    page.heading(&headline(sizing));
    page.line(&format!("  {}", describe_terms(sizing)));
    page.line("");
    align(&tabulate(sizing)).for_each(|line| page.line(&format!("  {line}")));
    for (title, lines) in list_sections(problem, sizing) {
        page.heading(&title);
        lines.iter().for_each(|line| page.line(&format!("  {line}")));
    }
    page.0
}

pub(crate) fn headline(sizing: &Sizing) -> String {
    let bound = sizing.bound.unwrap_or_default();
    match (&sizing.fleet, sizing.status) {
        (Some(fleet), Status::Optimal) => {
            format!("The cheapest fleet costs {}, against {} today: proved optimal", fleet.price, sizing.price_today())
        }
        (Some(fleet), _) => format!(
            "The cheapest fleet that was found costs {}, against {} today: none costs less than {bound}, a gap of {}",
            fleet.price,
            sizing.price_today(),
            format_gap((fleet.price.0 - bound.0) as f64 / fleet.price.0 as f64)
        ),
        (None, Status::Infeasible) => "No fleet can work".into(),
        (None, _) => {
            format!(
                "No fleet was found in time; none costs less than {bound}. A longer --time-limit or --allow-shuffle may find one."
            )
        }
    }
}

/// What the fleet is sized for.
pub(crate) fn describe_terms(sizing: &Sizing) -> String {
    let growth =
        (!sizing.growth.is_empty()).then(|| format!(", with {}", list_some(&sizing.growth, sizing.growth.len())));
    let losses = Vec::from_iter(sizing.survive.iter().map(|&kind| Survive::title(kind))).join(", or ");
    let how = if sizing.allows_shuffle { "with any moves that it takes" } else { "while the survivors stay" };
    let room = if losses.is_empty() {
        "no loss".into()
    } else {
        format!("room to rebuild, {how}, after the loss of any one {losses}")
    };
    format!("Sized for {room}{}.", growth.unwrap_or_default())
}

/// A row of titles, one for each type that has nodes, and their sum.
pub(crate) fn tabulate(sizing: &Sizing) -> Vec<[String; 5]> {
    let shown = |count: Option<String>| count.unwrap_or_else(|| "-".into());
    let row = |name: &str, today: u64, after: Option<u64>, prices: (Price, Option<Price>)| {
        [
            name.into(),
            today.to_string(),
            shown(after.map(|count| count.to_string())),
            prices.0.to_string(),
            shown(prices.1.map(|price| price.to_string())),
        ]
    };
    let mut rows = vec![["type", "nodes today", "after", "price today", "after"].map(String::from)];
    for own in sizing.types.iter().filter(|own| own.today + own.after.unwrap_or(0) > 0) {
        let price = |count: u64| Price(own.price.0 * count);
        rows.push(row(
            own.name.as_deref().unwrap_or("no type"),
            own.today,
            own.after,
            (price(own.today), own.after.map(price)),
        ));
    }
    let (today, after) =
        (sizing.types.iter().map(|own| own.today).sum(), sizing.types.iter().map(|own| own.after).sum());
    let sum = row("all", today, after, (sizing.price_today(), sizing.fleet.as_ref().map(|fleet| fleet.price)));
    rows.extend((rows.len() != 2).then_some(sum));
    rows
}

/// Titles, each with its lines.
pub(crate) fn list_sections(problem: &Problem, sizing: &Sizing) -> Vec<(String, Vec<String>)> {
    let causes = if sizing.status == Status::Infeasible { "Why" } else { "What was in the way" };
    let of_fleet = sizing.fleet.iter().flat_map(|fleet| describe_fleet(problem, fleet));
    let all = of_fleet.chain([(causes.into(), first_of(&sizing.causes)), ("Notes".into(), first_of(&sizing.notes))]);
    all.filter(|(_, lines)| !lines.is_empty()).collect()
}

fn first_of(lines: &[String]) -> Vec<String> {
    let more = (lines.len() > MOST_NAMED).then(|| format!("and {} more", lines.len() - MOST_NAMED));
    lines.iter().take(MOST_NAMED).cloned().chain(more).collect()
}

fn describe_fleet(problem: &Problem, fleet: &Resized) -> [(String, Vec<String>); 4] {
    let removed = name_some(fleet.remove.iter().map(|&node| problem.nodes[node].name.to_string()), MOST_NAMED);
    let site = |node: &Node| {
        let fault = node.fault_domain.iter().map(|name| format!("fault domain {name}"));
        let upgrade = node.upgrade_domain.iter().map(|name| format!("upgrade domain {name}"));
        let cluster = node.cluster.iter().map(|name| format!("cluster {name}"));
        [node.name.to_string()].into_iter().chain(cluster).chain(fault).chain(upgrade).collect::<Vec<_>>().join(", ")
    };
    let (moves, cost) = (fleet.values[Objective::Moves], Objective::MoveCost.format(fleet.values[Objective::MoveCost]));
    let change = format!(
        "{} at a cost of {cost}. --plan writes the plan, for `quorate schedule`.",
        counted(moves as usize, "move")
    );
    [
        (format!("Remove {}", counted(fleet.remove.len(), "node")), Vec::from_iter(removed)),
        (format!("Add {}", counted(fleet.add.len(), "node")), first_of(&Vec::from_iter(fleet.add.iter().map(site)))),
        ("Getting there".into(), Vec::from_iter((moves > 0).then_some(change))),
        (
            "What binds".into(),
            fleet.binding.iter().take(quorate_formats::text::MOST_ROWS).map(describe_binding).collect(),
        ),
    ]
}

fn describe_binding(Binding { nodes, loss, metric, replica_size, fullness }: &Binding) -> String {
    let when = loss.as_ref().map_or("With every node up".into(), |loss| format!("After the loss of {loss}"));
    let share = format!("{:.1}%", 100.0 * fullness);
    match (metric, replica_size) {
        (Some(metric), None) => format!("{when}, {metric} takes {share} of the room on {nodes}."),
        (Some(metric), Some(size)) => {
            format!("{when}, replicas with {size} or more of {metric} take {share} of their places on {nodes}.")
        }
        (None, _) => format!("{when}, one partition needs {share} of {nodes}."),
    }
}
