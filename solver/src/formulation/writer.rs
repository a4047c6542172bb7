//! What a rule that couples partitions writes its rows with.

use std::collections::BTreeMap;

use quorate_models::{MetricId, NodeId, Problem};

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
