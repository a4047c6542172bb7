//! The terms of the `imbalance` objective: each node's fair share, and the band around it.

mod demand;
mod shares;

use demand::{Classes, Demand};
use shares::Level;

use super::metrics::{DEFAULT_METRICS, loads_of};
use crate::description::{self, Weight};
use crate::validation::{Result, amount};
use crate::{BalanceTerm, Band, Finding, Measure, MetricId, NodeState, Problem, Target, limits};

/// The half width of a band where nothing sets it.
const DEFAULT_BAND: f64 = 0.05;
/// A band's half width counts in so many parts of the share.
const BAND_PARTS: f64 = 1e6;

/// How the bands of one term are drawn.
#[derive(Clone, Copy)]
struct Style {
    /// The half width, as a fraction of the share.
    width: (u64, u64),
    /// Service Fabric's activity threshold.
    activity: u64,
    weight: u64,
}

pub(super) fn build(problem: &Problem) -> Result<Vec<BalanceTerm>> {
    let (classes, description) = (Classes::new(problem), &problem.description);
    let (demand, metrics) = (Demand::new(problem, &classes), problem.metrics.len());
    let term =
        |measure, partitions, bands| BalanceTerm { measure, partitions, classes: classes.of_node.clone(), bands };
    let bands = |metric: Option<MetricId>, column: usize| {
        let style = style(problem, metric)?.map(|style| (style, demand.supplies(column)));
        let style = style.filter(|(_, supplies)| !supplies.is_empty());
        Ok(style.map_or_else(Vec::new, |(style, supplies)| share_out(&classes, metric, &supplies, style)))
    };
    // The default metric counts the primaries of some services only, so the count of all takes its place and settings.
    let primary_count =
        problem.metric_ids().find(|&metric| problem.metrics[metric].name.as_str() == DEFAULT_METRICS[0]);
    let is_declared = || {
        let mut amounts = description.services.iter().flat_map(loads_of).flat_map(|amounts| &amounts.0);
        amounts.any(|(name, _)| name.as_str() == DEFAULT_METRICS[0])
    };
    let mut terms = Vec::new();
    for metric in problem.metric_ids() {
        let counts = Some(metric) != primary_count || is_declared();
        terms.push(term(
            Measure::Load(metric),
            None,
            if counts { bands(Some(metric), metric.index())? } else { Vec::new() },
        ));
    }
    terms.push(term(Measure::Primaries, None, bands(primary_count, metrics)?));

    let style = style(problem, None)?.expect("only a metric's settings switch a term off");
    for (index, service) in problem.services.iter().enumerate() {
        if !description.services[index].spread || service.target == Target::EveryNode {
            continue;
        }
        for (measure, load) in [Measure::Replicas, Measure::Primaries].into_iter().zip(demand.counts[index]) {
            let (usable, room) = classes.of_pool(service.pool, measure == Measure::Primaries);
            if load > 0 && room > 0 {
                let band = style.around(Level { load, room }, 1);
                let bands = (0..usable.len()).map(|class| usable[class].then_some(band)).collect();
                terms.push(term(measure, Some(service.partitions.clone()), bands));
            }
        }
        if (terms.len() - metrics - 1) * problem.nodes.len() > limits::MAX_SPREAD_COUNTS {
            let message = format!("this takes `spread` past its limit of {} counts", limits::MAX_SPREAD_COUNTS);
            let finding = Finding::new(message).help("each service has a count on each node, and a stateful one two");
            return Err(finding.under("spread").in_item("services", index));
        }
    }
    Ok(terms)
}

/// The band of each class, for shares in proportion to the capacities of `metric`.
fn share_out(
    classes: &Classes,
    metric: Option<MetricId>,
    supplies: &[shares::Supply],
    style: Style,
) -> Vec<Option<Band>> {
    let is_up = |class: usize| classes.members[class].0.state == NodeState::Up;
    let declared = |class: usize| Some(classes.members[class].0.capacities[metric?]?.declared.max(1));
    let all = || 0..classes.members.len();
    // A node without a capacity counts as large as the largest that has one.
    let largest = all().filter(|&class| is_up(class)).filter_map(declared).max().unwrap_or(1);
    let capacity = |class: usize| declared(class).unwrap_or(largest);
    let rooms = Vec::from_iter(all().map(|class| capacity(class) * classes.members[class].1));
    let levels = shares::level(&rooms, supplies);
    let mut bands =
        Vec::from_iter(all().map(|class| is_up(class).then(|| style.around(levels[class], capacity(class)))));
    let highest = bands.iter().flatten().map(|band| band.share).max().unwrap_or(1);
    bands.iter_mut().flatten().filter(|band| band.share == 0).for_each(|band| band.share = highest);
    bands
}

impl Style {
    /// The band of a node that has this `capacity`, at `level`.
    fn around(self, level: Level, capacity: u64) -> Band {
        let (load, room) = (u128::from(level.load) * u128::from(capacity), u128::from(level.room));
        let (width, parts) = (u128::from(self.width.0), u128::from(self.width.1));
        let share = load.div_ceil(room) as u64;
        let low = (load * (parts - width)).div_ceil(room * parts).min(load / room) as u64;
        let high = share.max((load * (parts + width) / (room * parts)) as u64);
        // Service Fabric leaves nodes alone while none is above the activity threshold, however uneven they are.
        let (low, high) = if self.activity >= high { (0, self.activity) } else { (low, high) };
        Band::new(low, high, share, self.weight)
    }
}

/// The style of a metric, or the default one; `None` if its settings switch it off.
fn style(problem: &Problem, metric: Option<MetricId>) -> Result<Option<Style>> {
    let band = problem.description.settings.band;
    if let Some(band) = band.filter(|band| !(0.0..=1.0).contains(band)) {
        let finding = Finding::new(format!("a band runs from 0 to 1, and this is {band}"));
        return Err(finding.help("write 5% as 0.05").under("band").under("settings"));
    }
    // The metrics that have settings come first, in their written order.
    let settings = metric.and_then(|metric| Some((metric, problem.description.metrics.get(metric.index())?)));
    let located =
        |(metric, own): (MetricId, _)| thresholds(own).map_err(|found| found.in_item("metrics", metric.index()));
    let (threshold, activity) = settings.map_or(Ok((None, 0)), located)?;
    let width = match (band, threshold) {
        (_, Some(0)) => return Ok(None),
        // Then the top of a band over its bottom is the threshold.
        (None, Some(threshold)) => (threshold - 1000, threshold + 1000),
        _ => ((band.unwrap_or(DEFAULT_BAND) * BAND_PARTS).round() as u64, BAND_PARTS as u64),
    };
    let default = metric
        .and_then(|metric| DEFAULT_METRICS.iter().position(|&name| problem.metrics[metric].name.as_str() == name));
    let default = default.map_or(Weight::High, |index| [Weight::High, Weight::Medium, Weight::Low][index]);
    let weight = match settings.and_then(|(_, settings)| settings.weight).unwrap_or(default) {
        Weight::Zero => return Ok(None),
        Weight::Low => 100,
        Weight::Medium => 300,
        Weight::High => 1000,
    };
    Ok(Some(Style { width, activity, weight }))
}

/// The balancing threshold in thousandths, if there is one, and the activity threshold.
fn thresholds(settings: &description::Metric) -> Result<(Option<u64>, u64)> {
    if settings.balancing_threshold.is_some_and(|ratio| ratio.is_nan() || ratio > limits::MAX_FACTOR) {
        return Err(Finding::new(format!("a balancing threshold is at most {}", limits::MAX_FACTOR))
            .under("balancingThreshold"));
    }
    let activity =
        amount(settings.activity_threshold.unwrap_or(0)).map_err(|finding| finding.under("activityThreshold"))?;
    let thousandths = |ratio: f64| if ratio > 0.0 { (ratio.max(1.0) * 1000.0).round() as u64 } else { 0 };
    Ok((settings.balancing_threshold.map(thousandths), activity))
}
