//! Finds good prices for the rows, by the method of multipliers over the patterns seen so far.
//!
//! Each block holds a mix of its patterns. A row that the mix overruns raises its price in
//! proportion, and blocks shift weight from their dearest pattern to their cheapest, one at a time.
//! The mix tends to the optimum of the linear relaxation and the prices to its duals. No bound
//! depends on that: bounds come only from pricing.

use super::decision::Decision;
use super::relaxation::{Change, Measure, Relaxation};

/// For each settling.
const MOST_SWEEPS: usize = 8;
const STIFFENING: f64 = 1.4;
const SOFTENING: f64 = 0.7;
/// How long a pattern without weight is kept, in the pool and on the shelf.
const POOL_ROUNDS: u32 = 30;
const SHELF_ROUNDS: u32 = 300;

pub(super) struct Pattern {
    pub(super) changes: Vec<Change>,
    pub(super) weight: f64,
    cost: f64,
    /// Its coefficient in each row that it touches.
    entries: Vec<(u32, f32)>,
    /// Rounds since it last had weight.
    idle: u32,
}

#[derive(Clone, Copy)]
struct Multiplier {
    /// The price before it is cut off at zero.
    level: f64,
    /// The level when the row is exactly full.
    centre: f64,
    /// The rise in level for each unit of overrun.
    stiffness: f64,
    last_overrun: f64,
}

#[derive(Default)]
pub(super) struct Master {
    /// By block, the patterns that the current decisions admit, and those that they do not.
    pub(super) pools: Vec<Vec<Pattern>>,
    shelves: Vec<Vec<Pattern>>,
    gauges: Vec<Multiplier>,
    scales: Scales,
    scratch: Vec<f32>,
    pub(super) work: u64,
}

impl Master {
    pub(super) fn new(relaxation: &Relaxation) -> Self {
        let empty = || relaxation.blocks.iter().map(|_| Vec::new()).collect();
        let mut master = Self { pools: empty(), shelves: empty(), ..Self::default() };
        master.add_new_rows(relaxation);
        master
    }

    fn add_new_rows(&mut self, relaxation: &Relaxation) {
        for row in &relaxation.rows[self.gauges.len()..] {
            let stiffness = self.scales.stiffness(relaxation, row.measure);
            self.gauges.push(Multiplier { level: -stiffness * row.room, centre: 0.0, stiffness, last_overrun: 0.0 });
        }
        self.scratch.resize(self.gauges.len(), 0.0);
    }

    pub(super) fn add(&mut self, relaxation: &mut Relaxation, block: usize, changes: Vec<Change>) {
        changes.iter().for_each(|change| relaxation.touch(change.partition));
        self.add_new_rows(relaxation);
        let cost = changes.iter().map(|change| relaxation.cost(change)).sum();
        let pattern = Pattern { entries: entries(relaxation, &changes), changes, weight: 0.0, cost, idle: 0 };
        self.pools[block].push(pattern);
        if self.pools[block].len() == 1 {
            self.reweigh(block, 0, 1.0);
        }
    }

    /// Forgets every pattern.
    pub(super) fn clear(&mut self) {
        self.pools.iter_mut().chain(&mut self.shelves).for_each(Vec::clear);
    }

    /// One pattern for each block. Blocks commit in turns, the surest first, and the rest adapt in between.
    pub(super) fn round(&mut self, rng: &mut fastrand::Rng) -> Vec<Change> {
        let (gauges, weights) =
            (self.gauges.clone(), self.pools.iter().flatten().map(|pattern| pattern.weight).collect::<Vec<_>>());
        let mut free: Vec<usize> = (0..self.pools.len()).collect();
        let mut changes = Vec::new();
        while !free.is_empty() {
            let mut heaviest = |&block: &usize| {
                let weights = self.pools[block]
                    .iter()
                    .map(|pattern| pattern.weight * if pattern.weight > 0.999 { 2.0 } else { 1.0 - 0.3 * rng.f64() });
                let (weight, index) = weights.zip(0..).max_by(|a, b| a.0.total_cmp(&b.0)).expect("no pool is empty");
                (weight, block, index)
            };
            let mut ranked: Vec<(f64, usize, usize)> = free.iter().map(&mut heaviest).collect();
            ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
            let turn = ranked.len().div_ceil(5).max(self.pools.len() / 64).min(ranked.len());
            for (_, block, chosen) in ranked.drain(ranked.len() - turn..) {
                for index in 0..self.pools[block].len() {
                    self.reweigh(block, index, f64::from(index == chosen) - self.pools[block][index].weight);
                }
                changes.extend(&self.pools[block][chosen].changes);
            }
            free = ranked.into_iter().map(|(_, block, _)| block).collect();
            for _ in 0..4 {
                free.iter().for_each(|&block| _ = self.improve(block));
            }
        }
        self.gauges = gauges;
        self.pools.iter_mut().flatten().zip(weights).for_each(|(pattern, weight)| pattern.weight = weight);
        changes
    }

    /// Takes in the rows of newly routed partitions.
    pub(super) fn reroute(&mut self, relaxation: &Relaxation) {
        self.add_new_rows(relaxation);
        for pattern in self.pools.iter_mut().chain(&mut self.shelves).flatten() {
            pattern.entries = entries(relaxation, &pattern.changes);
            self.work += 4 * pattern.entries.len() as u64;
        }
        self.relevel(relaxation);
    }

    /// Keeps to the patterns that `decisions` admit, and starts from the prices in `centres`.
    pub(super) fn restrict(&mut self, relaxation: &Relaxation, decisions: &[Vec<Decision>], centres: Option<&[f32]>) {
        for ((pool, shelf), decisions) in self.pools.iter_mut().zip(&mut self.shelves).zip(decisions) {
            let is_admitted = |pattern: &Pattern| {
                decisions
                    .iter()
                    .all(|decision| decision.question.answer(relaxation, &pattern.changes) == decision.answer)
            };
            self.work += ((pool.len() + shelf.len()) * decisions.len()) as u64;
            pool.append(shelf);
            shelf.extend(pool.extract_if(.., |pattern| !is_admitted(pattern)));
            shelf.iter_mut().for_each(|pattern| pattern.weight = 0.0);
            let total: f64 = pool.iter().map(|pattern| pattern.weight).sum();
            let even = 1.0 / pool.len() as f64;
            pool.iter_mut()
                .for_each(|pattern| pattern.weight = if total > 1e-9 { pattern.weight / total } else { even });
        }
        if let Some(centres) = centres {
            let centres = centres.iter().map(|&centre| f64::from(centre)).chain(std::iter::repeat(0.0));
            for ((gauge, centre), row) in self.gauges.iter_mut().zip(centres).zip(&relaxation.rows) {
                (gauge.centre, gauge.stiffness) = (centre, self.scales.stiffness(relaxation, row.measure));
            }
        }
        self.relevel(relaxation);
    }

    pub(super) fn centres(&self) -> Vec<f32> {
        self.gauges.iter().map(|gauge| gauge.centre as f32).collect()
    }

    fn relevel(&mut self, relaxation: &Relaxation) {
        for (gauge, row) in self.gauges.iter_mut().zip(&relaxation.rows) {
            gauge.level = gauge.centre - gauge.stiffness * row.room;
        }
        for pattern in self.pools.iter().flatten().filter(|pattern| pattern.weight > 0.0) {
            shift(&mut self.gauges, &pattern.entries, pattern.weight);
        }
    }

    fn reweigh(&mut self, block: usize, index: usize, by: f64) {
        let pattern = &mut self.pools[block][index];
        pattern.weight += by;
        shift(&mut self.gauges, &pattern.entries, by);
    }

    pub(super) fn prices(&self) -> impl Iterator<Item = f64> + '_ {
        self.gauges.iter().map(|gauge| gauge.level.max(0.0))
    }

    /// The least priced cost among the known patterns of `block`.
    pub(super) fn cheapest(&self, block: usize, prices: &[f64]) -> f64 {
        let value = |pattern: &Pattern| {
            pattern.cost
                + pattern.entries.iter().map(|&(row, factor)| prices[row as usize] * f64::from(factor)).sum::<f64>()
        };
        self.pools[block].iter().map(value).fold(f64::INFINITY, f64::min)
    }

    /// Sweeps until the blocks have little left to gain.
    pub(super) fn settle(&mut self) {
        let first = self.sweep();
        for _ in 0..MOST_SWEEPS {
            if self.sweep() <= first * 0.1 {
                break;
            }
        }
    }

    /// Lets every block shift weight once. Returns how much all of them could gain at the prices that they met.
    pub(super) fn sweep(&mut self) -> f64 {
        (0..self.pools.len()).map(|block| self.improve(block)).sum()
    }

    pub(super) fn improve(&mut self, block: usize) -> f64 {
        let pool = &self.pools[block];
        if pool.len() < 2 {
            return 0.0;
        }
        let (mut cheapest, mut dearest, mut mean) = ((f64::INFINITY, 0), (f64::NEG_INFINITY, 0), 0.0);
        for (index, pattern) in pool.iter().enumerate() {
            let priced = pattern
                .entries
                .iter()
                .map(|&(row, factor)| self.gauges[row as usize].level.max(0.0) * f64::from(factor));
            let value = pattern.cost + priced.sum::<f64>();
            mean += pattern.weight * value;
            if value < cheapest.0 {
                cheapest = (value, index);
            }
            if pattern.weight > 0.0 && value > dearest.0 {
                dearest = (value, index);
            }
            self.work += 1 + pattern.entries.len() as u64 / 8;
        }
        if dearest.0 - cheapest.0 > 1e-9 {
            let step = self.step_size(block, dearest.1, cheapest.1, dearest.0 - cheapest.0);
            self.reweigh(block, cheapest.1, step);
            self.reweigh(block, dearest.1, -step);
        }
        mean - cheapest.0
    }

    /// How much weight to shift between two patterns whose priced costs differ by `gain`.
    fn step_size(&mut self, block: usize, from: usize, to: usize, gain: f64) -> f64 {
        let (from, to) = (&self.pools[block][from], &self.pools[block][to]);
        to.entries.iter().for_each(|&(row, factor)| self.scratch[row as usize] += factor);
        from.entries.iter().for_each(|&(row, factor)| self.scratch[row as usize] -= factor);
        let mut curvature = 0.0;
        for &(row, _) in to.entries.iter().chain(&from.entries) {
            let (difference, gauge) =
                (f64::from(std::mem::take(&mut self.scratch[row as usize])), &self.gauges[row as usize]);
            if gauge.level > 0.0 || gauge.level + gauge.stiffness * difference * from.weight > 0.0 {
                curvature += gauge.stiffness * difference * difference;
            }
        }
        self.work += (to.entries.len() + from.entries.len()) as u64;
        (gain / curvature).min(from.weight)
    }

    /// Moves each centre to its price. A row that stays overrun, or slack, grows stiffer so that its price gets there sooner.
    pub(super) fn recentre(&mut self, relaxation: &Relaxation) {
        self.scales = Scales::new(relaxation, &self.gauges);
        for (gauge, row) in self.gauges.iter_mut().zip(&relaxation.rows) {
            let overrun = (gauge.level - gauge.centre) / gauge.stiffness;
            let moved = (gauge.level.max(0.0) - gauge.centre) / gauge.stiffness;
            let is_steady = moved * gauge.last_overrun > 0.01;
            let base = self.scales.stiffness(relaxation, row.measure);
            gauge.stiffness =
                if is_steady { gauge.stiffness * STIFFENING } else { (gauge.stiffness * SOFTENING).max(base) };
            (gauge.centre, gauge.last_overrun) = (gauge.level.max(0.0), moved);
            gauge.level = gauge.centre + gauge.stiffness * overrun;
        }
        self.work += self.gauges.len() as u64;
    }

    /// The cost of the mix with its overruns charged at their prices, and the largest overrun.
    pub(super) fn estimate(&self) -> (f64, f64) {
        let mut cost: f64 = self.pools.iter().flatten().map(|pattern| pattern.weight * pattern.cost).sum();
        let mut worst = 0.0f64;
        for gauge in &self.gauges {
            let overrun = ((gauge.level - gauge.centre) / gauge.stiffness).max(0.0);
            cost += overrun * gauge.level.max(0.0);
            worst = worst.max(overrun);
        }
        (cost, worst)
    }

    /// Forgets patterns that have long had no weight.
    pub(super) fn forget(&mut self) {
        for (patterns, patience) in self
            .pools
            .iter_mut()
            .map(|pool| (pool, POOL_ROUNDS))
            .chain(self.shelves.iter_mut().map(|shelf| (shelf, SHELF_ROUNDS)))
        {
            patterns
                .iter_mut()
                .for_each(|pattern| pattern.idle = if pattern.weight > 0.0 { 0 } else { pattern.idle + 1 });
            patterns.retain(|pattern| pattern.idle <= patience);
        }
    }
}

/// The mean price of the priced rows about roles, and of the others.
#[derive(Clone, Copy, Default)]
struct Scales([f64; 2]);

impl Scales {
    fn new(relaxation: &Relaxation, gauges: &[Multiplier]) -> Self {
        let mut sums = [(0.0, 1.0); 2];
        for (gauge, row) in gauges
            .iter()
            .zip(&relaxation.rows)
            .filter(|(gauge, row)| gauge.centre > 0.0 && !matches!(row.measure, Measure::Load(..)))
        {
            let sum = &mut sums[usize::from(row.measure != Measure::Primaries)];
            *sum = (sum.0 + gauge.centre, sum.1 + 1.0);
        }
        Self(sums.map(|(sum, count)| sum / count))
    }

    /// The least stiffness of a row: a share of what its price is likely to be.
    fn stiffness(self, relaxation: &Relaxation, measure: Measure) -> f64 {
        let (context, prices) = (relaxation.context, relaxation.context.prices);
        let at_first = if relaxation.objective == quorate_models::Objective::MoveCost {
            0.3 * (prices.least * prices.cheap_move).sqrt()
        } else {
            0.3
        };
        match measure {
            Measure::Load(..) => {
                0.1 * prices.cheap_move * context.zones.count as f64 / context.dense.problem.nodes.len() as f64
            }
            Measure::Primaries => at_first.max(0.25 * self.0[0]),
            _ => at_first.max(0.6 * self.0[1]),
        }
    }
}

fn shift(gauges: &mut [Multiplier], entries: &[(u32, f32)], weight: f64) {
    for &(row, factor) in entries {
        let gauge = &mut gauges[row as usize];
        gauge.level += gauge.stiffness * f64::from(factor) * weight;
    }
}

/// The coefficients of a pattern with these `changes`.
pub(super) fn entries(relaxation: &Relaxation, changes: &[Change]) -> Vec<(u32, f32)> {
    let mut entries = Vec::new();
    for change in changes {
        let coefficient = |&row: &u32| (row, relaxation.coefficient(&relaxation.rows[row as usize], change) as f32);
        entries.extend(relaxation.joints[change.partition].rows.iter().map(coefficient));
    }
    if let Some(first) = relaxation.zone_rows {
        let (dense, units) = (relaxation.context.dense, relaxation.context.dense.units.as_flattened());
        let mut sums = vec![0.0; relaxation.context.zones.count * units.len()];
        for (zone, load, sign) in changes.iter().flat_map(|change| relaxation.zone_loads(change)) {
            sums[usize::from(zone) * units.len()..]
                .iter_mut()
                .zip(dense.load(load).as_flattened())
                .for_each(|(sum, amount)| *sum += sign * amount);
        }
        entries
            .extend((first as u32..).zip(sums.iter().zip(units.iter().cycle()).map(|(sum, unit)| (sum / unit) as f32)));
    }
    entries.retain(|&(_, factor)| factor != 0.0);
    entries
}
