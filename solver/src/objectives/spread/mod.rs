//! The spread between the fullest and the emptiest node of a type. The search holds it by a window on their loads.

mod extremes;
mod levelling;
mod rows;

use fastrand::Rng;
use quorate_models::{BalanceTerm, NodeId, NodeLoads};

pub(super) use extremes::least_value;
pub(super) use levelling::least_move_cost;
pub(super) use rows::write;

use super::shares::Shares;
use crate::dense::DenseProblem;
use crate::dense::limits::Limits;
use crate::numbers::least;
use crate::parameters::tightening::{NUDGE_ODDS, NUDGE_PARTS, WINDOW_ODDS};

/// Keeps each term's nodes within the window that they have in `loads`.
pub(super) fn preserve(limits: &mut Limits, dense: &DenseProblem, loads: &NodeLoads) {
    for term in &dense.problem.balance {
        let (lowest, highest) = term.extremes(|node| loads.on(node)[term.metric]);
        confine(limits, dense, term, lowest, term.value(lowest, highest));
    }
}

/// Confines the nodes of each term to a window that gives it its share of the reduction.
pub(super) fn narrow(
    limits: &mut Limits,
    dense: &DenseProblem,
    loads: &NodeLoads,
    is_stuck: bool,
    shares: &mut Shares,
    rng: &mut Rng,
) {
    for term in &dense.problem.balance {
        let load = |node| loads.on(node)[term.metric];
        let (lowest, highest) = term.extremes(load);
        let value = term.value(lowest, highest);
        let goal = shares.reduce(value);
        let mean = term.nodes.iter().map(|&node| load(node)).sum::<u64>() / term.nodes.len() as u64;
        let top = |floor: u64| term.highest_at(floor, goal);
        let floor = match rng.u8(..WINDOW_ODDS) {
            _ if goal == value => lowest,
            // One end may be stuck, as under a replica that outweighs the mean, so sometimes only the other moves.
            0 if top(lowest) > mean => lowest,
            1 if top(mean) >= highest => least(lowest, mean, |floor| top(floor) >= highest),
            _ => least(0, mean, |floor| floor.saturating_add(top(floor)) > 2 * mean),
        };
        // Load can change node type, so another level may be within reach where this one is not.
        let is_nudged = is_stuck && rng.u8(..NUDGE_ODDS) == 0;
        let nudge = if is_nudged { (top(floor) - floor).min(mean).div_ceil(NUDGE_PARTS) } else { 0 };
        confine(limits, dense, term, if rng.bool() { floor + nudge } else { floor.saturating_sub(nudge) }, goal);
    }
}

/// Keeps the nodes of `term` at or above `lowest`, and the term at or below `value`.
fn confine(limits: &mut Limits, dense: &DenseProblem, term: &BalanceTerm, lowest: u64, value: u64) {
    for (index, dimension) in dense.dimensions.iter().enumerate().filter(|(_, each)| each.metric == term.metric) {
        let limit = if dimension.sign > 0.0 { term.highest_at(lowest, value) as f64 } else { -(lowest as f64) };
        term.nodes.iter().for_each(|&node| limits.lower(node, index, limit));
    }
}

/// The sum of the terms that any of `nodes` is in, given each node's `load` in each dimension.
pub(super) fn value_around(dense: &DenseProblem, nodes: &[NodeId], load: impl Fn(NodeId, usize) -> u64) -> u64 {
    let is_touched = |term: &&BalanceTerm| nodes.iter().any(|node| term.nodes.binary_search(node).is_ok());
    let value = |term: &BalanceTerm| {
        let index = dense.dimensions.iter().position(|dimension| dimension.metric == term.metric);
        let index = index.expect("balanced metrics are dimensions, upper limits first");
        let (lowest, highest) = term.extremes(|node| load(node, index));
        term.value(lowest, highest)
    };
    dense.problem.balance.iter().filter(is_touched).map(value).sum()
}
