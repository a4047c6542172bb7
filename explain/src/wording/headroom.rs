//! Advice on a legal cluster that is nearly full or lopsided, with the flag that helps.

use quorate_formats::Plan;
use quorate_formats::text::counted;
use quorate_models::{Layout, Measure, MetricId, NodeId, NodeState, Objective, Problem, Report};

/// A node is nearly full from this utilisation on, in thousandths.
const NEARLY_FULL: u64 = 900;
/// A cluster is lopsided once a node is above its band by this part of its share. A single unit too many is no cause.
const LOPSIDED: f64 = 0.2;

/// What to say of `layout` with this `report`, which is that of `plan` or else today's. It is nothing if the layout is
/// not legal, or if the plan was already asked to see to it.
pub fn advise_on_load(problem: &Problem, layout: &Layout, report: &Report, plan: Option<&Plan>) -> Vec<String> {
    let is_minimised = |objective| plan.is_some_and(|plan| plan.value(objective).is_some());
    let is_limited = problem.ceilings.ceiling(Objective::Peak).is_some();
    let mut advice = Vec::new();
    if report.violations.is_empty() && !is_minimised(Objective::Peak) && !is_limited {
        advice.extend(nearly_full(problem, report));
    }
    // Packing is lopsided on purpose.
    if report.violations.is_empty() && !is_minimised(Objective::Imbalance) && !is_minimised(Objective::Nodes) {
        advice.extend(lopsided(problem, layout, report));
    }
    advice
}

fn lopsided(problem: &Problem, layout: &Layout, report: &Report) -> Option<String> {
    let terms = problem.balance.iter().filter(|term| term.partitions.is_none());
    let standings = terms.flat_map(|term| term.standings(layout, &report.loads).map(move |standing| (term, standing)));
    let above = standings.filter(|&(_, (_, band, amount))| amount > band.high.saturating_add(1));
    let excesses = above.map(|(term, (node, band, amount))| {
        ((amount - band.high) as f64 / band.share.max(1) as f64, term.measure, node, band, amount)
    });
    let (_, measure, node, band, amount) =
        excesses.filter(|each| each.0 >= LOPSIDED).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let what = match measure {
        Measure::Load(metric) => format!("of {}", problem.metrics[metric].name),
        Measure::Primaries => "primaries".into(),
        Measure::Replicas => "replicas".into(),
    };
    Some(format!(
        "lopsided: {} has {amount} {what}, where {} to {} is its fair share; --balance evens that out, and \
         `quorate tradeoff` shows what each move buys",
        problem.nodes[node].name, band.low, band.high
    ))
}

fn nearly_full(problem: &Problem, report: &Report) -> Option<String> {
    let peak = Some(report.values[Objective::Peak]).filter(|&peak| peak >= NEARLY_FULL)?;
    let used = |node: NodeId, metric: MetricId| {
        problem.nodes[node].capacities[metric].map_or(0, |capacity| capacity.utilisation(report.loads.on(node)[metric]))
    };
    let pairs = || problem.node_ids().flat_map(|node| problem.metric_ids().map(move |metric| (node, metric)));
    let (node, metric) = pairs().find(|&(node, metric)| used(node, metric) == peak)?;
    let is_full = |&other: &NodeId| other != node && problem.metric_ids().any(|each| used(other, each) >= NEARLY_FULL);
    let show = |thousandths| Objective::Peak.format(thousandths);
    let others = match problem.node_ids().filter(is_full).count() {
        0 => String::new(),
        count => format!(", with {} at {} or more", counted(count, "other node"), show(NEARLY_FULL)),
    };
    // Only nodes of the same type are likely to be able to take its load.
    let kind = |node: NodeId| &problem.description.nodes[node].node_type;
    let peers =
        problem.node_ids().filter(|&peer| kind(peer) == kind(node) && problem.nodes[peer].state == NodeState::Up);
    let (sum, count) =
        peers.fold((0, 0), |(sum, count): (u64, u64), peer| (sum.saturating_add(used(peer, metric)), count + 1));
    let mean = sum / count.max(1);
    let help = match mean < NEARLY_FULL {
        true => format!(
            "--max-utilisation {} keeps every node within that, and --minimize peak finds the least",
            show(NEARLY_FULL)
        ),
        false => "moves cannot help much; --add-nodes tries more nodes, and --minimize peak finds the least".into(),
    };
    let (node, metric) = (&problem.nodes[node].name, &problem.metrics[metric].name);
    Some(format!(
        "nearly full: {node} uses {} of its {metric}{others}, and the mean for its type is {}; {help}",
        show(peak),
        show(mean)
    ))
}
