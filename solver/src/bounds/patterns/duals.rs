//! Prices for the linking rows as whole numbers, and the exact reduced cost that they give to each change.
//!
//! The prices are in the verifier's units, and add up to less than 2^63 of them. There are fewer than 2^24 replicas,
//! loads are below 2^32, and coefficients are within ±2. So a reduced cost is within 2^97 units of [`Fixed`], the sum
//! over all blocks within 2^122, and the priced room of all rows within 2^120.

use std::sync::Arc;

use quorate_models::{LoadId, MetricId, PartitionId};
use quorate_proof::{FINE_BITS, PRICE_BITS};
use smallvec::SmallVec;

use super::relaxation::{LinkingRow, Relaxation};
use crate::bounds::knapsack::Fixed;
use crate::dense::pattern::{ArrivalClass, Change, ReplicaDecision, RowKind};

pub(super) struct Duals {
    /// Each row's price for one replica, or for one unit of load in a zone, in the units of [`price_bits`].
    pub(super) prices: Arc<[i64]>,
    /// The same prices in the master's units.
    pub(super) master_prices: Vec<f64>,
    /// For each partition, whether any of its rows has a price above zero.
    is_priced: Vec<bool>,
    /// For each zone, the metrics that have a price there. It is empty while zones have no rows.
    zone_prices: Vec<SmallVec<[(MetricId, i64); 4]>>,
    /// The partitions whose arrivals earn a price, each with the classes that do.
    pub(super) priced_arrivals: Vec<(PartitionId, SmallVec<[ArrivalClass; 2]>)>,
}

/// The price of `row` is in units of 2 to the minus this. One unit of load can be worth very little.
fn price_bits(row: &LinkingRow) -> u32 {
    if matches!(row.kind, RowKind::Zone(..)) { FINE_BITS } else { PRICE_BITS }
}

impl Duals {
    /// Rounds the master's prices. Any that would pass the range are cut, which still gives a true bound.
    pub(super) fn new(relaxation: &Relaxation, mut master_prices: Vec<f64>) -> Self {
        let mut left = i64::MAX;
        let round = |(row, price): (&LinkingRow, &mut f64)| {
            let scale = (1u64 << price_bits(row)) as f64 / row.unit;
            let whole = ((*price * scale + 0.5) as i64).clamp(0, left);
            (*price, left) = (whole as f64 / scale, left - whole);
            whole
        };
        let prices: Arc<[i64]> = relaxation.rows.iter().zip(&mut master_prices).map(round).collect();
        let mut is_priced = vec![false; relaxation.linking.len()];
        let mut zone_prices = vec![SmallVec::new(); relaxation.zone_rows.map_or(0, |_| relaxation.context.zones.count)];
        let mut priced_arrivals: Vec<(PartitionId, SmallVec<[ArrivalClass; 2]>)> = Vec::new();
        for (row, &price) in relaxation.rows.iter().zip(prices.iter()).filter(|&(_, &price)| price > 0) {
            row.partitions.iter().for_each(|&partition| is_priced[partition] = true);
            match (row.kind, row.class, priced_arrivals.last_mut()) {
                (RowKind::Zone(zone, metric), ..) => zone_prices[usize::from(zone)].push((metric, price)),
                (RowKind::Count(id, _), Some(class), Some((last, classes))) if *last == id => classes.push(class),
                (RowKind::Count(id, _), Some(class), _) => priced_arrivals.push((id, smallvec::smallvec![class])),
                (RowKind::Count(..), None, _) => {}
            }
        }
        Self { prices, master_prices, is_priced, zone_prices, priced_arrivals }
    }

    /// What the room in all rows is worth.
    pub(super) fn priced_room(&self, relaxation: &Relaxation) -> Fixed {
        let worth =
            |(row, &price): (&LinkingRow, _)| Fixed::new(i128::from(price) * i128::from(row.room), price_bits(row));
        relaxation.rows.iter().zip(self.prices.iter()).map(worth).sum()
    }

    fn zone_price(&self, relaxation: &Relaxation, zone: u8, load: LoadId) -> i128 {
        let amounts = relaxation.context.dense.problem.load(load);
        let prices = self.zone_prices[usize::from(zone)].iter();
        prices.map(|&(metric, price)| i128::from(price) * i128::from(amounts[metric])).sum()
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
        after.iter().chain(before).copied().min_by_key(|&zone| self.zone_price(relaxation, zone, load))
    }

    /// The cost of `change`, plus the prices of what it adds to the rows.
    pub(super) fn reduced_cost(&self, relaxation: &Relaxation, change: &Change) -> Fixed {
        let mut in_rows = 0;
        if self.is_priced[change.partition] {
            for &row in &relaxation.linking[change.partition].rows {
                let price = self.prices[row as usize];
                if price > 0 {
                    let coefficient = relaxation.coefficient(&relaxation.rows[row as usize], change);
                    in_rows += i128::from(price) * i128::from(coefficient);
                }
            }
        }
        let mut in_zones = 0;
        if !self.zone_prices.is_empty() {
            for (zone, load, sign) in relaxation.zone_loads(change) {
                in_zones += i128::from(sign) * self.zone_price(relaxation, zone, load);
            }
        }
        Fixed::whole(relaxation.cost(change)) + Fixed::new(in_rows, PRICE_BITS) + Fixed::new(in_zones, FINE_BITS)
    }
}
