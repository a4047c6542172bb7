//! Objective `nodes`: the nodes that hold a replica.

use super::cost_model::{CostModel, Definition};

pub(super) const DEFINITION: Definition =
    Definition { name: "nodes", is_in_tenths: false, cost_model: CostModel::Nodes };
