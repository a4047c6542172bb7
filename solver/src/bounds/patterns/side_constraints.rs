//! Takes over the rows that the [rules](crate::rules) give for their couplings.

use super::relaxation::{AT_LEAST, AT_MOST, Measure, Relaxation};
use crate::rules::{self, interface::BoundMeasure};

impl Relaxation<'_> {
    pub(super) fn add_coupling_rows(&mut self) {
        for row in rules::bound_rows(self.context.dense.problem) {
            let measure = match row.measure {
                BoundMeasure::Follows { child, node, leads } => Measure::Follows { child, node, leads },
                BoundMeasure::GroupMoves(group) => Measure::GroupMoves(group),
            };
            let sign = if row.is_upper_limit { AT_MOST } else { AT_LEAST };
            self.add_shared_row(&row.partitions, measure, sign, row.limit);
        }
    }
}
