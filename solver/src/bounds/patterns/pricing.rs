//! Finds each block's cheapest pattern at given prices for the rows.
//!
//! For any prices of at least zero, the blocks' least priced costs, less the priced room of the
//! rows, add up to a lower bound: in a legal layout no row is over, so pricing the rows adds nothing.

use quorate_models::PartitionId;
use smallvec::SmallVec;

use super::decision::Decision;
use super::relaxation::{Change, Class, Measure, Relaxation, ReplicaDecision};
use crate::bounds::knapsack::{Goal, Knapsack};

/// Prices for the rows, arranged for pricing.
pub(super) struct Duals {
    pub(super) prices: Vec<f64>,
    is_priced: Vec<bool>,
    /// For each zone, the price of one unit in each lane; empty while zones are not pooled.
    zone_prices: Vec<f64>,
    /// The partitions that pay for an arrival, each with the classes that it pays for.
    bids: Vec<(PartitionId, SmallVec<[Class; 2]>)>,
}

impl Duals {
    pub(super) fn new(relaxation: &Relaxation, prices: Vec<f64>) -> Self {
        let mut is_priced = vec![false; relaxation.joints.len()];
        let mut bids: Vec<(PartitionId, SmallVec<[Class; 2]>)> = Vec::new();
        for (row, _) in relaxation.rows.iter().zip(&prices).filter(|&(_, &price)| price > 0.0) {
            row.partitions.iter().for_each(|&partition| is_priced[partition] = true);
            let Measure::Newcomers(class) = row.measure else { continue };
            match bids.last_mut() {
                Some((partition, classes)) if *partition == row.partitions[0] => classes.push(class),
                _ => bids.push((row.partitions[0], smallvec::smallvec![class])),
            }
        }
        let units = relaxation.context.dense.units.as_flattened();
        let pooled = relaxation
            .zone_rows
            .map_or(&[][..], |first| &prices[first..][..relaxation.context.zones.count * units.len()]);
        let zone_prices = pooled.iter().zip(units.iter().cycle()).map(|(price, unit)| price / unit).collect();
        Self { prices, is_priced, zone_prices, bids }
    }

    fn zone_price(&self, relaxation: &Relaxation, zone: u8, load: quorate_models::LoadId) -> f64 {
        let amounts = relaxation.context.dense.load(load).as_flattened();
        self.zone_prices[usize::from(zone) * amounts.len()..]
            .iter()
            .zip(amounts)
            .map(|(price, amount)| price * amount)
            .sum()
    }

    /// The cheapest zone for a running replica with this fate, if it needs one. Ties are spread.
    fn destination(
        &self,
        relaxation: &Relaxation,
        partition: PartitionId,
        origin: u32,
        fate: ReplicaDecision,
    ) -> Option<u8> {
        let ReplicaDecision::Leave { primary } = fate else { return None };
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

    fn value(&self, relaxation: &Relaxation, change: &Change) -> f64 {
        let mut value = relaxation.cost(change);
        if !self.zone_prices.is_empty() {
            value += relaxation
                .zone_loads(change)
                .map(|(zone, load, sign)| sign * self.zone_price(relaxation, zone, load))
                .sum::<f64>();
        }
        if self.is_priced[change.partition] {
            for &row in &relaxation.joints[change.partition].rows {
                let price = self.prices[row as usize];
                if price > 0.0 {
                    value += price * relaxation.coefficient(&relaxation.rows[row as usize], change);
                }
            }
        }
        value
    }
}

pub(super) struct PricingResult {
    /// No pattern of the block has a lower priced cost.
    pub(super) bound: f64,
    /// A pattern below the goal.
    pub(super) pattern: Option<Vec<Change>>,
    pub(super) work: u64,
}

#[derive(Default)]
pub(super) struct Pricer {
    knapsack: Knapsack,
    /// What each option of the knapsack changes.
    changes: Vec<Option<Change>>,
    is_whole: bool,
}

impl Pricer {
    pub(super) fn quote(
        &mut self,
        relaxation: &Relaxation,
        duals: &Duals,
        block: usize,
        decisions: &[Decision],
        mut goal: Goal,
    ) -> PricingResult {
        let (dense, own) = (relaxation.context.dense, &relaxation.blocks[block]);
        let dimensions = dense.dimensions.iter().filter(|dimension| own.is_node && dimension.sign > 0.0).count();
        self.knapsack.reset(&relaxation.limits.of(own.node).as_flattened()[..dimensions]);
        self.changes.clear();
        self.is_whole = true;
        for &(partition, origin) in &own.residents {
            let today = relaxation.today(partition, origin);
            let changes = relaxation.fates(partition, origin).map(|fate| Change {
                partition,
                node: own.node,
                origin: Some(origin),
                fate,
                zone: duals.destination(relaxation, partition, origin, fate),
            });
            for change in changes.filter(|change| decisions.iter().all(|decision| decision.admits(change))) {
                self.add(
                    relaxation,
                    Some(change).filter(|_| change.fate != today),
                    duals.value(relaxation, &change),
                    relaxation.load(&change),
                );
            }
            self.knapsack.close_group();
        }
        self.knapsack.mark_urgent();
        if own.is_node {
            self.add_arrivals(relaxation, duals, block, decisions);
        }
        let gcd = relaxation.context.gcd(relaxation.objective);
        let is_whole = self.is_whole && (goal.below.is_infinite() || goal.below % gcd == 0.0);
        if is_whole {
            goal.tolerance = gcd * 0.999;
        }
        let answer = self.knapsack.solve(goal);
        PricingResult {
            bound: if is_whole { (answer.bound / gcd).ceil() * gcd } else { answer.bound },
            pattern: answer
                .selection
                .map(|options| options.into_iter().filter_map(|option| self.changes[option]).collect()),
            work: answer.work + (2 * self.changes.len() + duals.bids.len()) as u64,
        }
    }

    /// An arrival that earns nothing only takes room, so it is offered only where a decision demands it.
    fn add_arrivals(&mut self, relaxation: &Relaxation, duals: &Duals, block: usize, decisions: &[Decision]) {
        let node = relaxation.blocks[block].node;
        let demanded: SmallVec<[Change; 4]> = decisions.iter().filter_map(Decision::demanded_arrival).collect();
        for change in &demanded {
            self.add(relaxation, Some(*change), duals.value(relaxation, change), relaxation.load(change));
            self.knapsack.close_group();
        }
        for (partition, classes) in
            duals.bids.iter().filter(|(partition, _)| demanded.iter().all(|change| change.partition != *partition))
        {
            let before = self.changes.len();
            for &class in classes.iter().filter(|&&class| relaxation.may_arrive(*partition, class, node)) {
                let change = Change {
                    partition: *partition,
                    node,
                    origin: None,
                    fate: ReplicaDecision::Arrive(class),
                    zone: None,
                };
                let value = duals.value(relaxation, &change);
                if value < 0.0 && decisions.iter().all(|decision| decision.admits(&change)) {
                    self.add(relaxation, Some(change), value, class.load);
                }
            }
            if self.changes.len() > before {
                self.add(relaxation, None, 0.0, relaxation.context.dense.no_load);
                self.knapsack.close_group();
            }
        }
    }

    fn add(&mut self, relaxation: &Relaxation, change: Option<Change>, value: f64, load: quorate_models::LoadId) {
        self.is_whole = self.is_whole && (value == 0.0 || value % relaxation.context.gcd(relaxation.objective) == 0.0);
        self.knapsack.add_option(value, relaxation.context.dense.load(load).as_flattened());
        self.changes.push(change);
    }
}
