//! What rules and objectives write their rows with.

use std::collections::BTreeMap;

use quorate_models::{MetricId, NodeId, Objective, Problem};

use super::choices::Choices;
use super::model::{Model, Sum};

/// The load that couplings put on the nodes, beyond what the replicas carry.
pub(crate) type Charges = BTreeMap<(NodeId, MetricId), Sum>;

/// The model was given up before it was complete, because the work that wanted it is over.
pub(crate) struct Stopped;

pub(crate) struct RowWriter<'a> {
    pub(crate) problem: &'a Problem,
    pub(crate) model: &'a mut Model,
    /// The placement variables, by partition.
    pub(crate) choices: &'a [Choices],
    /// Whether an objective could gain from load that is not there. If not, a charge need only be bounded from below.
    pub(crate) needs_exact_charges: bool,
    pub(crate) charges: &'a mut Charges,
    pub(crate) is_over: &'a dyn Fn() -> bool,
}

impl RowWriter<'_> {
    /// Fails once the work is over. A rule with many rows calls it between them.
    pub(crate) fn poll(&self) -> Result<(), Stopped> {
        if (self.is_over)() { Err(Stopped) } else { Ok(()) }
    }

    /// Adds `amount` to the load of `node`, for its capacity and for every objective.
    pub(crate) fn charge(&mut self, node: NodeId, metric: MetricId, amount: Sum) {
        *self.charges.entry((node, metric)).or_default() += amount;
    }
}

/// One metric's load on one node.
#[derive(Default)]
pub(crate) struct Load {
    pub(crate) sum: Sum,
    /// No solution has more.
    pub(crate) most: u64,
}

/// What one objective writes its rows with. Those hold a sum at or above the objective's value.
pub(crate) struct CostWriter<'a> {
    pub(crate) problem: &'a Problem,
    pub(crate) model: &'a mut Model,
    pub(crate) objective: Objective,
    /// Its ceiling, or `u64::MAX`.
    pub(crate) ceiling: u64,
    pub(crate) is_minimised: bool,
    pub(crate) is_over: &'a dyn Fn() -> bool,
}

impl CostWriter<'_> {
    /// Fails once the work is over.
    pub(crate) fn poll(&self) -> Result<(), Stopped> {
        if (self.is_over)() { Err(Stopped) } else { Ok(()) }
    }

    /// Adds the row `left ≤ right`.
    pub(crate) fn at_most(&mut self, left: impl Into<Sum>, right: impl Into<Sum>) {
        self.model.at_most(self.objective, left, right);
    }
}
