//! Objective `reserve`: load in the buffers, or overbooked.

use super::cost_model::{CostModel, Definition, LoadCost, Total};
use crate::Capacity;

const COST: LoadCost = LoadCost { free: |capacity| capacity.normal, total: Total::Sum };

pub(super) const DEFINITION: Definition =
    Definition { name: "reserve", is_in_tenths: false, cost_model: CostModel::Load(COST) };

impl Capacity {
    /// What `load` adds to `reserve`.
    #[inline]
    pub fn reserve(&self, load: u64) -> u64 {
        COST.of(self, load)
    }
}
