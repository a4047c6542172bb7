//! Objective `imbalance`: how far apart the fullest and the emptiest node of each type are.

use super::cost_model::{CostModel, Definition, scaled_down, scaled_up};
use crate::{MetricId, NodeId};

pub(super) const DEFINITION: Definition =
    Definition { name: "imbalance", is_in_tenths: false, cost_model: CostModel::Spread };

/// One metric on the nodes of one type: a term of `imbalance`.
///
/// It is zero exactly when Service Fabric's trigger would call those nodes balanced.
#[derive(Clone, Debug)]
pub struct BalanceTerm {
    /// The metric.
    pub metric: MetricId,
    /// The up nodes of the type that some service with this load may use; two or more.
    pub nodes: Vec<NodeId>,
    /// The metric's weight in thousandths.
    pub weight: u64,
    /// The metric's mean load on such nodes, of all types, with every replica placed; at least 1.
    pub scale: u64,
    /// The balancing threshold, in thousandths.
    pub threshold: u64,
    /// The activity threshold.
    pub activity: u64,
}

impl BalanceTerm {
    /// The lowest and the highest `load` among its nodes.
    pub fn extremes(&self, load: impl Fn(NodeId) -> u64) -> (u64, u64) {
        self.nodes
            .iter()
            .map(|&node| load(node))
            .fold((u64::MAX, 0), |(low, high), load| (low.min(load), high.max(load)))
    }

    /// The highest load that counts as balanced beside `lowest`.
    #[inline]
    pub fn tolerated(&self, lowest: u64) -> u64 {
        (lowest + 1).max(self.activity).max(scaled_down(lowest, self.threshold, 1000))
    }

    /// The term's value when the nodes' loads run from `lowest` to `highest`.
    #[inline]
    pub fn value(&self, lowest: u64, highest: u64) -> u64 {
        scaled_up(highest.saturating_sub(self.tolerated(lowest)), self.weight, self.scale)
    }

    /// The highest load that keeps the term at or below `value` beside `lowest`.
    pub fn highest_at(&self, lowest: u64, value: u64) -> u64 {
        self.tolerated(lowest).saturating_add(self.excess_at(value))
    }

    /// The most load above [`BalanceTerm::tolerated`] that keeps the term at or below `value`.
    pub fn excess_at(&self, value: u64) -> u64 {
        scaled_down(value, self.scale, self.weight)
    }
}
