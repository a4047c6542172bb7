//! Prices for the linking rows, and the reduced cost that they give to each change.

use quorate_models::{LoadId, PartitionId};
use smallvec::SmallVec;

use super::relaxation::{Measure, Relaxation};
use crate::dense::pattern::{ArrivalClass, Change, ReplicaDecision};

/// Prices for the rows, arranged for pricing.
pub(super) struct Duals {
    pub(super) prices: Vec<f64>,
    /// For each partition, whether any of its rows has a price above zero.
    is_priced: Vec<bool>,
    /// For each zone, the price of one unit of load in each lane. It is empty while zones have no rows.
    zone_prices: Vec<f64>,
    /// The partitions whose arrivals earn a price, each with the classes that do.
    pub(super) priced_arrivals: Vec<(PartitionId, SmallVec<[ArrivalClass; 2]>)>,
}

impl Duals {
    pub(super) fn new(relaxation: &Relaxation, prices: Vec<f64>) -> Self {
        let mut is_priced = vec![false; relaxation.linking.len()];
        let mut priced_arrivals: Vec<(PartitionId, SmallVec<[ArrivalClass; 2]>)> = Vec::new();
        for (row, _) in relaxation.rows.iter().zip(&prices).filter(|&(_, &price)| price > 0.0) {
            row.partitions.iter().for_each(|&partition| is_priced[partition] = true);
            let Measure::Newcomers(class) = row.measure else { continue };
            match priced_arrivals.last_mut() {
                Some((partition, classes)) if *partition == row.partitions[0] => classes.push(class),
                _ => priced_arrivals.push((row.partitions[0], smallvec::smallvec![class])),
            }
        }
        let units = relaxation.context.dense.units.as_flattened();
        let pooled = relaxation
            .zone_rows
            .map_or(&[][..], |first| &prices[first..][..relaxation.context.zones.count * units.len()]);
        let zone_prices = pooled.iter().zip(units.iter().cycle()).map(|(price, unit)| price / unit).collect();
        Self { prices, is_priced, zone_prices, priced_arrivals }
    }

    fn zone_price(&self, relaxation: &Relaxation, zone: u8, load: LoadId) -> f64 {
        let amounts = relaxation.context.dense.load(load).as_flattened();
        self.zone_prices[usize::from(zone) * amounts.len()..]
            .iter()
            .zip(amounts)
            .map(|(price, amount)| price * amount)
            .sum()
    }

    /// The cheapest zone for a replica that leaves, if zones have rows. Replicas break ties differently, to spread out.
    pub(super) fn destination(
        &self,
        relaxation: &Relaxation,
        partition: PartitionId,
        origin: u32,
        decision: ReplicaDecision,
    ) -> Option<u8> {
        let ReplicaDecision::Leave { primary } = decision else { return None };
        if self.zone_prices.is_empty() {
            return None;
        }
        let problem = relaxation.context.dense.problem;
        let load = problem.partitions[partition].loads(Some(origin)).of(primary);
        let zones = relaxation.context.zones.open_to(problem.service_of(partition).pool);
        let (before, after) = zones.split_at((partition.index() + origin as usize).checked_rem(zones.len())?);
        let priced = after.iter().chain(before).map(|&zone| (self.zone_price(relaxation, zone, load), zone));
        priced.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, zone)| zone)
    }

    /// The cost of `change`, plus the prices of what it adds to the rows.
    pub(super) fn reduced_cost(&self, relaxation: &Relaxation, change: &Change) -> f64 {
        let mut value = relaxation.cost(change);
        if !self.zone_prices.is_empty() {
            value += relaxation
                .zone_loads(change)
                .map(|(zone, load, sign)| sign * self.zone_price(relaxation, zone, load))
                .sum::<f64>();
        }
        if self.is_priced[change.partition] {
            for &row in &relaxation.linking[change.partition].rows {
                let price = self.prices[row as usize];
                if price > 0.0 {
                    value += price * relaxation.coefficient(&relaxation.rows[row as usize], change);
                }
            }
        }
        value
    }
}
