//! Objective `move-cost`: what the moves and swaps cost.

use std::fmt;

use super::cost_model::{CostModel, Definition, MoveRates};

pub(super) const DEFINITION: Definition = Definition {
    name: "move-cost",
    is_in_tenths: true,
    cost_model: CostModel::Moves(MoveRates {
        per_move: |price| price.cost.0,
        per_crossing: |problem| problem.cluster_move_cost.0,
        per_swap: |problem| problem.swap_cost.0,
    }),
};

/// What it takes to move one replica within its cluster. The order is that in which replicas are spared a move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MovePrice {
    /// Whether the move counts in `very-high-moves`.
    pub very_high: bool,
    /// What it adds to `move-cost`.
    pub cost: Cost,
}

/// A move cost, in tenths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cost(pub u64);

impl Cost {
    /// The cost that people write as `value`, if that is at least 0 with at most one decimal.
    pub fn from_decimal(value: f64) -> Option<Self> {
        let tenths = (value * 10.0).round();
        (value >= 0.0 && tenths < 2f64.powi(63) && tenths / 10.0 == value).then_some(Self(tenths as u64))
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 % 10 {
            0 => write!(f, "{}", self.0 / 10),
            tenths => write!(f, "{}.{tenths}", self.0 / 10),
        }
    }
}
