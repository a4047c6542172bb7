//! What each kind of [`CostModel`] means to the solver. Nothing else in it tells one objective from another.
//!
//! A new objective of a known kind needs no code here. For a new kind, the compiler names each match that lacks it.

mod bands;
mod load;
mod places;
mod shares;
mod sum;

use fastrand::Rng;
use quorate_models::{CostModel, NodeId, NodeLoads, Objective, PartitionId, Problem, Replica, Total, Values};

pub(crate) use places::{gcd_of_values, highest_value};

use crate::dense::DenseProblem;
use crate::dense::limits::Limits;
use crate::formulation::choices::{Choices, NodeChoices};
use crate::formulation::model::Sum;
use crate::formulation::writer::{CostWriter, Load, Stopped};
use crate::parameters::tightening::{self, Style};
use crate::rules;

/// What a layout must do to reach a lower value of an objective.
pub(crate) enum Aim {
    /// It must place this many more replicas.
    Admit(u64),
    /// It must use at most this many nodes.
    Nodes(usize),
    /// It must keep these limits on its loads.
    Limits(Limits),
}

/// A lower value to reach, from a layout with these `loads`.
pub(crate) struct Target<'a> {
    pub(crate) objective: Objective,
    pub(crate) ceilings: &'a Values,
    pub(crate) loads: &'a NodeLoads,
    /// The layout's value, and the one to reach.
    pub(crate) from: u64,
    pub(crate) to: u64,
    /// Whether the smallest step has failed, so that something else is worth a try.
    pub(crate) is_stuck: bool,
}

/// What the linear model knows of a layout when the objectives write their rows.
#[derive(Clone, Copy)]
pub(crate) enum Layer<'a> {
    /// The placement variables, by partition.
    Places(&'a [Choices]),
    /// How many nodes are in use.
    Nodes(&'a Sum),
    /// The loads, by node and metric, and the placement variables by node.
    Loads(&'a [Vec<Load>], &'a [Vec<NodeChoices<'a>>]),
    /// The placement variables, how many nodes are in use, and the loads.
    Whole(&'a [Choices], &'a Sum, &'a [Vec<Load>]),
}

/// Writes the rows of an objective that is measured on `layer`, and returns a sum that is at least its value.
pub(crate) fn write_rows(writer: &mut CostWriter, layer: Layer) -> Result<Option<Sum>, Stopped> {
    let add_up = |all: &[Choices], part: &mut dyn FnMut(&Choices) -> Sum| {
        all.iter().fold(Sum::default(), |sum, own| sum + part(own))
    };
    Ok(match (writer.objective.cost_model(), layer) {
        (CostModel::Unplaced, Layer::Places(all)) => {
            Some(add_up(all, &mut |own| places::unplaced(writer.problem, own)))
        }
        (CostModel::Moves(rates), Layer::Places(all)) => {
            Some(add_up(all, &mut |own| places::write_moves(writer, rates, own)))
        }
        // Its rows are those of the rules, which the encoder has.
        (CostModel::Breach, _) => None,
        (CostModel::Nodes, Layer::Nodes(used)) => Some(used.clone()),
        (CostModel::Load(cost), Layer::Loads(loads, _)) => load::write(writer, cost, loads)?,
        (CostModel::Bands, Layer::Loads(loads, choices)) => Some(bands::write(writer, loads, choices)?),
        (CostModel::Sum, Layer::Whole(all, used, loads)) => Some(match &writer.problem.cost {
            Some(function) => sum::write(writer, function, (all, used, loads))?,
            None => Sum::default(),
        }),
        (CostModel::Unplaced | CostModel::Moves(_) | CostModel::Nodes | CostModel::Load(_), _) => None,
        (CostModel::Bands | CostModel::Sum, _) => None,
    })
}

/// About how many rows of the linear model hold each load because `objective` is minimised.
pub(crate) fn rows_per_load(objective: Objective) -> usize {
    match objective.cost_model() {
        CostModel::Unplaced | CostModel::Moves(_) | CostModel::Nodes | CostModel::Breach => 0,
        // A summed cost has rows only for the few loads that can pass what is free.
        CostModel::Load(cost) => (cost.total == Total::Highest).into(),
        CostModel::Bands | CostModel::Sum => 2,
    }
}

/// How tightening treats `objective`, or `None` if a search minimises it directly.
pub(crate) fn tightening_style(objective: Objective) -> Option<Style> {
    match objective.cost_model() {
        CostModel::Unplaced => Some(tightening::UNPLACED),
        CostModel::Moves(_) | CostModel::Bands | CostModel::Breach | CostModel::Sum => None,
        CostModel::Load(cost) if cost.total == Total::Highest => Some(tightening::HIGHEST_LOAD),
        CostModel::Load(_) => Some(tightening::SUMMED_LOAD),
        CostModel::Nodes => Some(tightening::NODES),
    }
}

/// Turns `target` into what the search can work towards.
pub(crate) fn aim(dense: &DenseProblem, target: &Target, rng: &mut Rng) -> Aim {
    let mut limits = preserving_limits(dense, target.ceilings, target.loads);
    let mut shares = shares::Shares::new(target.from, target.to, rng);
    match target.objective.cost_model() {
        CostModel::Unplaced => return Aim::Admit(target.from - target.to),
        CostModel::Nodes => return Aim::Nodes(target.to as usize),
        CostModel::Moves(_) | CostModel::Bands | CostModel::Breach | CostModel::Sum => {}
        CostModel::Load(cost) => load::lower(&mut limits, dense, cost, target.loads, target.to, &mut shares),
    }
    Aim::Limits(limits)
}

/// Limits that a layout with `loads` keeps, and within which any layout is as good on each cost of load that has a
/// ceiling. They may exclude good layouts, so they suit only the search.
pub(crate) fn preserving_limits(dense: &DenseProblem, ceilings: &Values, loads: &NodeLoads) -> Limits {
    let mut limits = Limits::implied(dense, ceilings);
    for objective in Objective::ALL.into_iter().filter(|&objective| ceilings.ceiling(objective).is_some()) {
        match objective.cost_model() {
            CostModel::Load(cost) => load::preserve(&mut limits, dense, cost, loads),
            CostModel::Unplaced | CostModel::Moves(_) | CostModel::Nodes | CostModel::Bands | CostModel::Breach => {}
            // Its terms are traded against each other, so no limit stands for a ceiling on it.
            CostModel::Sum => {}
        }
    }
    limits
}

/// Whether the patterns of a tree for `objective`, and their rows, say all that a layout within `ceilings` must keep,
/// given that each partition's count is fixed. That is so where each other ceiling only limits single nodes or partitions.
pub(crate) fn is_decomposable(problem: &Problem, objective: Objective, ceilings: &Values) -> bool {
    let is_separable = |other: Objective, ceiling: u64| match other.cost_model() {
        CostModel::Unplaced => true,
        CostModel::Breach => !problem.leniency.allows_breach(),
        CostModel::Moves(_) => other == objective || (other == Objective::VeryHighMoves && ceiling == 0),
        CostModel::Load(cost) => ceiling == 0 || cost.total == Total::Highest,
        CostModel::Nodes | CostModel::Bands | CostModel::Sum => false,
    };
    Objective::ALL.into_iter().all(|other| ceilings.ceiling(other).is_none_or(|ceiling| is_separable(other, ceiling)))
        && rules::has_only_pattern_rules(problem)
}

/// What the search holds of a layout, as far as [`local_value`] needs it.
pub(crate) trait Loads {
    /// The load on `node` in one of the dense problem's dimensions.
    fn load(&self, node: NodeId, dimension: usize) -> u64;
    fn is_used(&self, node: NodeId) -> bool;
    fn imbalance(&self) -> u64;
}

/// The part of `objective` that `nodes` decide. A change among them is better exactly if it lowers this, and the
/// cost of its moves. `whole` is the objective's value before the change.
pub(crate) fn local_value(
    dense: &DenseProblem,
    objective: Objective,
    loads: &impl Loads,
    nodes: &[NodeId],
    whole: u64,
) -> u64 {
    match objective.cost_model() {
        CostModel::Unplaced | CostModel::Moves(_) | CostModel::Breach => 0,
        CostModel::Load(cost) => {
            let costs = nodes.iter().flat_map(|&node| load::costs(dense, cost, node, move |at| loads.load(node, at)));
            let others = if cost.total == Total::Highest { whole } else { 0 };
            costs.fold(others, |value, part| cost.total.of(value, part))
        }
        CostModel::Nodes => nodes.iter().filter(|&&node| loads.is_used(node)).count() as u64,
        CostModel::Bands => loads.imbalance(),
        CostModel::Sum => nodes.iter().map(|&node| node_cost(dense, loads, node)).sum(),
    }
}

/// What `node` adds to `cost`, where that is minimised.
pub(crate) fn node_cost(dense: &DenseProblem, loads: &impl Loads, node: NodeId) -> u64 {
    let load = |metric| dense.dimensions.binary_search(&metric).map_or(0, |dimension| loads.load(node, dimension));
    dense.problem.cost.as_ref().map_or(0, |function| function.of_node(node, loads.is_used(node), load))
}

/// The part of `objective` that the moves and swaps among the `replicas` of partition `id` decide.
pub(crate) fn change_cost(problem: &Problem, objective: Objective, id: PartitionId, replicas: &[Replica]) -> u64 {
    match (objective.cost_model(), &problem.cost) {
        (CostModel::Moves(rates), _) => rates.cost(problem, id, replicas),
        (CostModel::Sum, Some(function)) => replicas.iter().map(|&one| function.of_replica(problem, id, one)).sum(),
        _ => 0,
    }
}
