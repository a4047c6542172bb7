//! Objective `unplaced`: replicas short of their target.

use super::cost_model::{CostModel, Definition};

pub(super) const DEFINITION: Definition =
    Definition { name: "unplaced", is_in_tenths: false, cost_model: CostModel::Unplaced };
