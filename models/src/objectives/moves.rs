//! Objective `moves`: the running replicas that change node, whatever that costs. Swaps do not count.

use super::cost_model::{CostModel, Definition, MoveRates};

pub(super) const DEFINITION: Definition = Definition {
    name: "moves",
    is_in_tenths: false,
    cost_model: CostModel::Moves(MoveRates { per_move: |_| 1, per_crossing: |_| 0, per_swap: |_| 0 }),
};
