//! A convex cost on each node's load, summed or at its highest.

use quorate_models::{LoadCost, NodeId, NodeLoads, Total};

use super::shares::Shares;
use crate::dense::DenseProblem;
use crate::dense::limits::Limits;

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
    let upper = dense.dimensions.iter().enumerate().filter(|(_, dimension)| dimension.sign > 0.0);
    upper.filter_map(move |(index, dimension)| {
        Some(cost.of(dense.problem.nodes[node].capacities[dimension.metric].as_ref()?, load(index)))
    })
}
