//! What moves cost in a cluster.

use quorate_models::description::{Kind, MoveCost};
use quorate_models::limits::MAX_COST;

use super::{BALANCER, Settings};
use crate::fabric::draft::Draft;
use crate::fabric::item::Item;
use crate::fabric::service::MOVE_COSTS;
use crate::fabric::{Result, SYSTEM_PREFIX};

const UNLIKE_THE_CLUSTER: &str = "without `UseMoveCostReports` the cluster counts every move and swap as 1; plans do \
    not follow that, and use the services' move costs and the swap cost";

impl Settings {
    /// Puts the cluster's own prices in place of the levels, and says where the cluster would not use them.
    pub(super) fn apply_costs(&self, draft: &mut Draft) -> Result<()> {
        let mut prices = Vec::new();
        for (name, level) in MOVE_COSTS.into_iter().filter(|&(_, level)| level != MoveCost::VeryHigh) {
            if let Some(written) = self.get(BALANCER, &format!("MoveCost{name}Value")) {
                prices.push((level, MoveCost::Number(read_cost(written, draft)?)));
            }
        }
        let mut differs = false;
        for service in &mut draft.description.services[draft.first_service..] {
            // The system services that settings imply are in every import, and have no primaries to swap.
            let is_implied = service.name.starts_with(SYSTEM_PREFIX) && !draft.live.contains(&service.name);
            differs |= service.kind == Kind::Stateful && !is_implied;
            let own = service.partitions.listed_mut().iter_mut().flat_map(|partition| {
                partition.replicas.iter_mut().map(|replica| &mut replica.move_cost).chain([&mut partition.move_cost])
            });
            for cost in own.filter(|cost| cost.is_some()).chain([&mut service.move_cost]) {
                let level = cost.unwrap_or(MoveCost::Low);
                *cost = prices.iter().find(|price| price.0 == level).map(|price| price.1).or(*cost);
                differs |= cost.is_some_and(|cost| cost != MoveCost::Low);
            }
        }
        if differs && !self.uses_move_costs()? {
            draft.warnings.general(UNLIKE_THE_CLUSTER);
        }
        Ok(())
    }
}

pub(super) fn read_cost(written: &Item, draft: &mut Draft) -> Result<f64> {
    let cost: f64 = written.read()?;
    if !(0.0..=MAX_COST).contains(&cost) {
        return Err(written.mismatch(&format!("a cost from 0 to {MAX_COST}")));
    }
    let rounded = (cost * 10.0).round() / 10.0;
    if rounded != cost {
        draft.warnings.at(written, format!("`{}` is rounded to {rounded}", written.key));
    }
    Ok(rounded)
}
