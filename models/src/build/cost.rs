//! The terms of the objective `cost`.

use std::sync::Arc;

use quorate_grammar::Identity;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::metrics::MetricTable;
use crate::description::{Amounts, CostTerms, Distances, Stranded};
use crate::grouping::values_of;
use crate::limits::{MAX_COST, MAX_DISTANCE_VALUES, MAX_FACTOR, MAX_METRICS, MAX_TOTAL_COST};
use crate::validation::Result;
use crate::{
    CostFunction, CostModel, DistanceTable, Finding, Hinge, MetricId, NodeState, Objective, Partition, Problem,
};

/// By node and metric, the soft limit; it is empty if there is none at all.
type SoftLimits = Vec<Vec<Option<i64>>>;

/// Validates the soft limits and the `cost` of a problem that has its nodes and its partitions.
pub(super) fn build(problem: &Problem, metrics: &MetricTable) -> Result<Option<CostFunction>> {
    let limits = read_soft_limits(problem, metrics)?;
    let Some(written) = &problem.description.cost else { return Ok(None) };
    build_terms(problem, written, &limits).map(Some).map_err(|finding| finding.under("cost"))
}

fn read_soft_limits(problem: &Problem, metrics: &MetricTable) -> Result<SoftLimits> {
    let read = |written: &Amounts, mut own: Vec<Option<i64>>| {
        own.resize(if written.0.is_empty() { own.len() } else { problem.metrics.len() }, None);
        let read = metrics.read(written, |metric, limit| own[metric] = Some(limit as i64));
        read.map(|()| own).map_err(|finding| finding.under("softLimits"))
    };
    let mut of_type = FxHashMap::default();
    for (index, kind) in problem.description.node_types.iter().enumerate() {
        of_type.insert(&kind.name, read(&kind.soft_limits, Vec::new()).map_err(|it| it.in_item("nodeTypes", index))?);
    }
    let nodes = problem.description.nodes.iter().enumerate().map(|(index, node)| {
        let inherited = node.node_type.as_ref().and_then(|name| of_type.get(name)).cloned().unwrap_or_default();
        read(&node.soft_limits, inherited).map_err(|finding| finding.in_item("nodes", index))
    });
    nodes.collect()
}

fn build_terms(problem: &Problem, written: &CostTerms, limits: &SoftLimits) -> Result<CostFunction> {
    let busiest_service = tenths(written.busiest_service).map_err(|finding| finding.under("busiestService"))?;
    let mut function = CostFunction { busiest_service, ..CostFunction::default() };
    for (name, weight) in &written.objectives.0 {
        let added = add_objective(&mut function, name, *weight);
        added.map_err(|finding| finding.under(name.as_str()).under("objectives"))?;
    }
    for (name, weight) in &written.excess.0 {
        let hinge = build_excess(problem, name, *weight, limits);
        function.hinges.push(hinge.map_err(|finding| finding.under(name.as_str()).under("excess"))?);
    }
    if written.stranded.len() > MAX_METRICS {
        return Err(Finding::new(format!("`stranded` has at most {MAX_METRICS} entries")).under("stranded"));
    }
    for (index, entry) in written.stranded.iter().enumerate() {
        function.hinges.push(build_stranded(problem, entry).map_err(|finding| finding.in_item("stranded", index))?);
    }
    function.hinges.retain(|hinge| hinge.weight > 0);
    let distances = written.distances.as_ref().map(|table| build_distances(problem, table).map(Arc::new));
    function.distances = distances.transpose().map_err(|finding| finding.under("distances"))?;
    Ok(function)
}

fn tenths(weight: u64) -> Result<u64> {
    match weight as f64 <= MAX_COST {
        true => Ok(10 * weight),
        false => Err(Finding::new(format!("a weight runs from 0 to {MAX_COST}, and this is {weight}"))),
    }
}

fn add_objective(function: &mut CostFunction, name: &str, weight: u64) -> Result<()> {
    let objective: Objective = name.parse().map_err(Finding::new)?;
    let weight = tenths(weight)? / objective.scale();
    match objective.cost_model() {
        CostModel::Moves(rates) => function.moves.push((rates, weight)),
        CostModel::Nodes => function.per_node += weight,
        CostModel::Unplaced | CostModel::Load(_) | CostModel::Bands | CostModel::Breach | CostModel::Sum => {
            let finding = Finding::new(format!("`{objective}` cannot be a term of `cost`"));
            return Err(finding.help("weigh move-cost, moves, very-high-moves or nodes, and order the others"));
        }
    }
    Ok(())
}

fn find_metric(problem: &Problem, name: &str) -> Result<MetricId> {
    let found = problem.metric_ids().find(|&id| &*problem.metrics[id].name == name);
    found.ok_or_else(|| Finding::unknown("metric", name, problem.metrics.iter().map(|metric| metric.name.as_str())))
}

fn build_excess(problem: &Problem, name: &str, weight: u64, limits: &SoftLimits) -> Result<Hinge> {
    let metric = find_metric(problem, name)?;
    let thresholds: Arc<[_]> = limits.iter().map(|own| *own.get(metric.index())?).collect();
    if thresholds.iter().all(Option::is_none) && !thresholds.is_empty() {
        let finding = Finding::new(format!("no node has a soft limit on `{name}`"));
        return Err(finding.help("set `softLimits` on a node or its type"));
    }
    Ok(Hinge { terms: smallvec![(metric, 1)], weight: tenths(weight)?, thresholds })
}

/// The lack is ratio · (capacity − load) of one metric, less (capacity − load) of the other.
fn build_stranded(problem: &Problem, written: &Stranded) -> Result<Hinge> {
    let metric = find_metric(problem, &written.metric).map_err(|finding| finding.under("metric"))?;
    let needs = find_metric(problem, &written.needs).map_err(|finding| finding.under("needs"))?;
    if written.ratio as f64 > MAX_FACTOR {
        return Err(Finding::new(format!("a ratio runs from 0 to {MAX_FACTOR}")).under("ratio"));
    }
    let ratio = written.ratio as i64;
    let terms: SmallVec<_> =
        if metric == needs { smallvec![(needs, 1 - ratio)] } else { smallvec![(needs, 1), (metric, -ratio)] };
    // Room on a node that takes no replicas is of no use in any case.
    let thresholds = problem.nodes.iter().map(|node| {
        let capacity = |metric: MetricId| node.capacities[metric].map(|own| own.declared as i64);
        Some(capacity(needs)? - ratio * capacity(metric)?).filter(|_| node.state == NodeState::Up && node.joined)
    });
    let weight = tenths(written.weight).map_err(|finding| finding.under("weight"))?;
    Ok(Hinge { terms, weight, thresholds: thresholds.collect() })
}

fn build_distances(problem: &Problem, Distances { between, values, costs }: &Distances) -> Result<DistanceTable> {
    let groups = values.len();
    if groups > MAX_DISTANCE_VALUES {
        return Err(Finding::new(format!("there are more than {MAX_DISTANCE_VALUES} values")).under("values"));
    }
    if costs.len() != groups || costs.iter().any(|row| row.len() != groups) {
        return Err(Finding::new(format!("{groups} values need {groups} rows of {groups} costs")).under("costs"));
    }
    let mut positions = FxHashMap::default();
    for (position, value) in (0u32..).zip(values) {
        if positions.insert(Identity::of(value), position).is_some() {
            return Err(Finding::new(format!("`{value}` is listed twice")).in_item("values", position as usize));
        }
    }
    let own = values_of(problem, between).map_err(|finding| finding.under("between"))?;
    let group_of = own.into_iter().zip(&problem.nodes).map(|(value, node)| {
        let lacks = || Finding::new(format!("`{value}`, the `{between}` of `{}`, is not listed", node.name));
        positions.get(&Identity::of(value)).copied().ok_or_else(|| lacks().under("values"))
    });
    Ok(DistanceTable { group_of: group_of.collect::<Result<_>>()?, groups, costs: costs.concat() })
}

/// Refuses a cost that some layout could take past the limit. Below it, every sum is exact in a double too.
pub(super) fn check_range(problem: &Problem, function: &CostFunction) -> Result<()> {
    let nodes = problem.nodes.len() as f64;
    let most_load = |metric: MetricId| {
        let of_partition = |own: &Partition| {
            let amounts = own.distinct_loads().into_iter().flat_map(|loads| problem.role_amounts(loads, metric));
            amounts.max().unwrap_or(0) as f64 * own.running.len().max(own.wanted as usize) as f64
        };
        let charges = problem.groups.iter().flat_map(|group| &group.metrics).filter(|own| own.metric == metric);
        problem.partitions.iter().map(of_partition).sum::<f64>()
            + charges.map(|own| own.surcharge(0) as f64 * nodes).sum::<f64>()
    };
    let of_hinge = |hinge: &Hinge| {
        let loads: f64 = hinge.terms.iter().map(|&(metric, factor)| factor.abs() as f64 * most_load(metric)).sum();
        let thresholds: f64 = hinge.thresholds.iter().flatten().map(|threshold| threshold.abs() as f64).sum();
        hinge.weight as f64 * (loads + thresholds)
    };
    let per_move = (function.distances.as_ref().map_or(0, |table| table.longest()) + function.busiest_service) as f64;
    let of_moves = problem.partitions.iter().flat_map(|own| &own.running).map(|running| {
        let rate = |(rates, weight): &(crate::MoveRates, u64)| {
            let rate = (rates.per_move)(running.price) + (rates.per_crossing)(problem) + (rates.per_swap)(problem);
            rate as f64 * *weight as f64
        };
        function.moves.iter().map(rate).sum::<f64>() + per_move
    });
    let most = function.hinges.iter().map(of_hinge).chain(of_moves).sum::<f64>() + function.per_node as f64 * nodes;
    if most > 10.0 * MAX_TOTAL_COST {
        let finding =
            Finding::new(format!("a layout could cost {:.0}, and the limit is {MAX_TOTAL_COST}", most / 10.0));
        return Err(finding.help("use lower weights, or larger units of load").under("cost"));
    }
    Ok(())
}
