//! Objective `very-high-moves`: moves of replicas that should move only where nothing else helps.

use super::cost_model::{CostModel, Definition, MoveRates};

pub(super) const DEFINITION: Definition = Definition {
    name: "very-high-moves",
    is_in_tenths: false,
    cost_model: CostModel::Moves(MoveRates {
        per_move: |price| price.very_high.into(),
        per_crossing: |_| 0,
        per_swap: |_| 0,
    }),
};
