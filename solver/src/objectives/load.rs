//! A convex cost on each node's load, summed or at its highest.

use quorate_models::{Capacity, LoadCost, NodeId, NodeLoads, Total};

use super::shares::Shares;
use crate::dense::DenseProblem;
use crate::dense::limits::Limits;
use crate::formulation::model::{Int, Sum};
use crate::formulation::writer::{CostWriter, Load, Stopped};

/// Lets no load cost more than it does in `loads`. A highest cost needs nothing, as its ceiling is a limit already.
pub(super) fn preserve(limits: &mut Limits, dense: &DenseProblem, cost: LoadCost, loads: &NodeLoads) {
    if cost.total == Total::Sum {
        limits.cap_each(dense, |node, metric, capacity| {
            cost.most_load(capacity, cost.of(capacity, loads.on(node)[metric]))
        });
    }
}

/// Lowers `limits` until any layout within them has at most the value `target`.
pub(super) fn lower(
    limits: &mut Limits,
    dense: &DenseProblem,
    cost: LoadCost,
    loads: &NodeLoads,
    target: u64,
    shares: &mut Shares,
) {
    limits.cap_each(dense, |node, metric, capacity| {
        let allowed = match cost.total {
            Total::Highest => target,
            Total::Sum => shares.reduce(cost.of(capacity, loads.on(node)[metric])),
        };
        cost.most_load(capacity, allowed)
    });
}

/// The cost of each capacity of `node`, given its `load` in each dimension.
pub(super) fn costs(
    dense: &DenseProblem,
    cost: LoadCost,
    node: NodeId,
    load: impl Fn(usize) -> u64,
) -> impl Iterator<Item = u64> {
    dense.dimensions.iter().enumerate().filter_map(move |(index, &metric)| {
        Some(cost.of(dense.problem.nodes[node].capacities[metric].as_ref()?, load(index)))
    })
}

/// Writes the rows that measure `cost`. There are none for a highest cost that only has a ceiling, as that is in the limits.
pub(super) fn write(writer: &mut CostWriter, cost: LoadCost, loads: &[Vec<Load>]) -> Result<Option<Sum>, Stopped> {
    let pairs = writer.problem.nodes.iter().zip(loads).flat_map(|(node, loads)| node.capacities.iter().zip(loads));
    let limited = pairs.filter_map(|(capacity, load)| Some((capacity.as_ref()?, load)));
    let hold_below = |writer: &mut CostWriter, capacity: &Capacity, load: &Load, value: &Sum| {
        let excess = load.sum.clone() - Int::from((cost.free)(capacity));
        writer.at_most(excess * 1000, value.clone() * capacity.declared.max(1));
        writer.poll()
    };
    let mut value = Sum::default();
    match cost.total {
        Total::Sum => {
            for (capacity, load) in limited.filter(|(capacity, load)| load.most > (cost.free)(capacity)) {
                let part = writer.model.integer(cost.of(capacity, load.most));
                hold_below(writer, capacity, load, &part)?;
                value += part;
            }
        }
        Total::Highest if writer.is_minimised => {
            value = writer
                .model
                .integer(limited.clone().map(|(capacity, load)| cost.of(capacity, load.most)).max().unwrap_or(0));
            for (capacity, load) in limited {
                hold_below(writer, capacity, load, &value)?;
            }
        }
        Total::Highest => return Ok(None),
    }
    Ok(Some(value))
}
