//! Objective `peak`: the highest utilisation of any node and metric.

use super::cost_model::{CostModel, Definition, LoadCost, Total};

pub(super) const DEFINITION: Definition = Definition {
    name: "peak",
    is_in_tenths: false,
    cost_model: CostModel::Load(LoadCost { free: |_| 0, total: Total::Highest }),
};
