//! What rules and objectives write their rows with.

use std::collections::BTreeMap;

use quorate_models::{Capacity, MetricId, NodeId, Objective, Problem, Rule};

use super::choices::Choices;
use super::model::{Int, Model, Sum};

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
    /// The points of `breach` so far, if the rows measure their rules and do not enforce them.
    pub(crate) breach: Option<Sum>,
    pub(crate) is_over: &'a dyn Fn() -> bool,
}

impl RowWriter<'_> {
    /// Fails once the work is over. A rule with many rows calls it between them.
    pub(crate) fn poll(&self) -> Result<(), Stopped> {
        if (self.is_over)() { Err(Stopped) } else { Ok(()) }
    }

    /// By how many replicas or nodes a row of `rule` is passed, up to `most`. That is 0 unless the rows measure `breach`.
    pub(crate) fn slack(&mut self, rule: Rule, most: Int) -> Sum {
        if self.breach.is_none() {
            return Sum::default();
        }
        let slack = self.model.integer(most.max(0));
        self.add_points(rule, slack.clone());
        slack
    }

    /// Like [`RowWriter::slack`] for an amount of load, whose points are its thousandths of `whole`.
    pub(crate) fn load_slack(&mut self, rule: Rule, most: Int, whole: u64) -> Sum {
        if self.breach.is_none() || most <= 0 {
            return Sum::default();
        }
        let most_points = Capacity::exactly(whole).utilisation(u64::try_from(most).unwrap_or(u64::MAX));
        let (load, thousandths) = (self.model.integer(most), self.slack(rule, most_points.into()));
        self.model.at_most(Objective::Breach, load.clone() * 1000, thousandths * whole.max(1));
        load
    }

    /// Adds to `breach` that `rule` is broken by `size`.
    pub(crate) fn add_points(&mut self, rule: Rule, size: Sum) {
        if let Some(breach) = &mut self.breach {
            *breach += size * rule.points();
        }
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
