//! The restricted master, solved by the method of multipliers (augmented Lagrangian).
//!
//! Each block holds a convex combination of its known patterns. A row's price rises in proportion to its violation,
//! and one block at a time shifts weight from its dearest pattern to its cheapest. The weights tend to the optimum of
//! the linear relaxation and the prices to its duals. No bound depends on that: bounds come only from pricing.

mod multiplier;
mod rounding;

use multiplier::{MeanPrices, Multiplier, add_weight};

use super::relaxation::Relaxation;
use super::variable::Fixing;
use crate::dense::pattern::Change;
use crate::parameters::branch_and_price::{
    ACTIVE_PATTERN_ROUNDS, COEFFICIENTS_PER_WORK, INACTIVE_PATTERN_ROUNDS, MOST_SWEEPS, NOISE, SWEEP_PRECISION,
    WORK_PER_NEW_COEFFICIENT,
};

/// A column of the master.
pub(super) struct Pattern {
    pub(super) changes: Vec<Change>,
    pub(super) weight: f64,
    cost: f64,
    /// Its coefficient in each row that it touches.
    coefficients: Vec<(u32, f32)>,
    /// How many rounds have passed since it last had weight.
    idle: u32,
}

#[derive(Default)]
pub(super) struct Master {
    /// For each block, the patterns that the current branch admits.
    pub(super) pools: Vec<Vec<Pattern>>,
    /// For each block, the patterns that the current branch rules out. Other branches may need them.
    inactive: Vec<Vec<Pattern>>,
    multipliers: Vec<Multiplier>,
    mean_prices: MeanPrices,
    /// One entry for each row, which is zero between uses.
    scratch: Vec<f32>,
    pub(super) work: u64,
}

impl Master {
    pub(super) fn new(relaxation: &Relaxation) -> Self {
        let empty = || relaxation.blocks.iter().map(|_| Vec::new()).collect();
        let mut master = Self { pools: empty(), inactive: empty(), ..Self::default() };
        master.add_new_rows(relaxation);
        master
    }

    fn add_new_rows(&mut self, relaxation: &Relaxation) {
        for row in &relaxation.rows[self.multipliers.len()..] {
            let penalty = self.mean_prices.least_penalty(relaxation, row.kind);
            self.multipliers.push(Multiplier::new(penalty, row.scaled_room()));
        }
        self.scratch.resize(self.multipliers.len(), 0.0);
    }

    pub(super) fn add(&mut self, relaxation: &mut Relaxation, block: usize, changes: Vec<Change>) {
        changes.iter().for_each(|change| relaxation.activate(change.partition));
        self.add_new_rows(relaxation);
        let cost = changes.iter().map(|change| relaxation.cost(change)).sum::<u64>() as f64;
        let pattern = Pattern { coefficients: relaxation.coefficients(&changes), changes, weight: 0.0, cost, idle: 0 };
        self.pools[block].push(pattern);
        if self.pools[block].len() == 1 {
            self.reweigh(block, 0, 1.0);
        }
    }

    /// Forgets every pattern.
    pub(super) fn clear(&mut self) {
        self.pools.iter_mut().chain(&mut self.inactive).for_each(Vec::clear);
    }

    /// Takes in new rows in which known patterns may have coefficients.
    pub(super) fn refresh_coefficients(&mut self, relaxation: &Relaxation) {
        self.add_new_rows(relaxation);
        for pattern in self.pools.iter_mut().chain(&mut self.inactive).flatten() {
            pattern.coefficients = relaxation.coefficients(&pattern.changes);
            self.work += WORK_PER_NEW_COEFFICIENT * pattern.coefficients.len() as u64;
        }
        self.recompute_trials(relaxation);
    }

    /// Keeps to the patterns that `fixings` admit, and restarts from the multipliers in `estimates`.
    pub(super) fn restrict(&mut self, relaxation: &Relaxation, fixings: &[Vec<Fixing>], estimates: Option<&[f32]>) {
        for ((pool, inactive), fixings) in self.pools.iter_mut().zip(&mut self.inactive).zip(fixings) {
            let is_admitted = |pattern: &Pattern| {
                fixings.iter().all(|fixing| fixing.variable.value(relaxation, &pattern.changes) == fixing.value)
            };
            self.work += ((pool.len() + inactive.len()) * fixings.len()) as u64;
            pool.append(inactive);
            inactive.extend(pool.extract_if(.., |pattern| !is_admitted(pattern)));
            inactive.iter_mut().for_each(|pattern| pattern.weight = 0.0);
            let total: f64 = pool.iter().map(|pattern| pattern.weight).sum();
            let even = 1.0 / pool.len() as f64;
            pool.iter_mut()
                .for_each(|pattern| pattern.weight = if total > NOISE { pattern.weight / total } else { even });
        }
        if let Some(estimates) = estimates {
            let estimates = estimates.iter().map(|&estimate| f64::from(estimate)).chain(std::iter::repeat(0.0));
            for ((multiplier, estimate), row) in self.multipliers.iter_mut().zip(estimates).zip(&relaxation.rows) {
                (multiplier.estimate, multiplier.penalty) =
                    (estimate, self.mean_prices.least_penalty(relaxation, row.kind));
            }
        }
        self.recompute_trials(relaxation);
    }

    pub(super) fn estimates(&self) -> Vec<f32> {
        self.multipliers.iter().map(|multiplier| multiplier.estimate as f32).collect()
    }

    /// Works out each row's trial price from scratch.
    fn recompute_trials(&mut self, relaxation: &Relaxation) {
        for (multiplier, row) in self.multipliers.iter_mut().zip(&relaxation.rows) {
            multiplier.trial = multiplier.estimate - multiplier.penalty * row.scaled_room();
        }
        for pattern in self.pools.iter().flatten().filter(|pattern| pattern.weight > 0.0) {
            add_weight(&mut self.multipliers, &pattern.coefficients, pattern.weight);
        }
    }

    fn reweigh(&mut self, block: usize, index: usize, by: f64) {
        let pattern = &mut self.pools[block][index];
        pattern.weight += by;
        add_weight(&mut self.multipliers, &pattern.coefficients, by);
    }

    pub(super) fn prices(&self) -> impl Iterator<Item = f64> + '_ {
        self.multipliers.iter().map(Multiplier::price)
    }

    /// The least reduced cost among the known patterns of `block`.
    pub(super) fn cheapest(&self, block: usize, prices: &[f64]) -> f64 {
        let value = |pattern: &Pattern| {
            pattern.cost
                + pattern
                    .coefficients
                    .iter()
                    .map(|&(row, coefficient)| prices[row as usize] * f64::from(coefficient))
                    .sum::<f64>()
        };
        self.pools[block].iter().map(value).fold(f64::INFINITY, f64::min)
    }

    /// Minimises the augmented Lagrangian roughly: sweeps until the blocks have little left to gain.
    pub(super) fn minimise(&mut self) {
        let first = self.sweep();
        for _ in 0..MOST_SWEEPS {
            if self.sweep() <= first * SWEEP_PRECISION {
                break;
            }
        }
    }

    /// Lets every block shift weight once. Returns how much all of them could gain at the prices that they met.
    pub(super) fn sweep(&mut self) -> f64 {
        (0..self.pools.len()).map(|block| self.improve(block)).sum()
    }

    /// Shifts weight from the dearest used pattern of `block` to its cheapest. Returns what the block could gain.
    pub(super) fn improve(&mut self, block: usize) -> f64 {
        let pool = &self.pools[block];
        if pool.len() < 2 {
            return 0.0;
        }
        let (mut cheapest, mut dearest, mut mean) = ((f64::INFINITY, 0), (f64::NEG_INFINITY, 0), 0.0);
        for (index, pattern) in pool.iter().enumerate() {
            let priced = pattern
                .coefficients
                .iter()
                .map(|&(row, coefficient)| self.multipliers[row as usize].price() * f64::from(coefficient));
            let value = pattern.cost + priced.sum::<f64>();
            mean += pattern.weight * value;
            if value < cheapest.0 {
                cheapest = (value, index);
            }
            if pattern.weight > 0.0 && value > dearest.0 {
                dearest = (value, index);
            }
            self.work += 1 + pattern.coefficients.len() as u64 / COEFFICIENTS_PER_WORK;
        }
        if dearest.0 - cheapest.0 > NOISE {
            let step = self.step_size(block, dearest.1, cheapest.1, dearest.0 - cheapest.0);
            self.reweigh(block, cheapest.1, step);
            self.reweigh(block, dearest.1, -step);
        }
        mean - cheapest.0
    }

    /// Newton's step for the weight to shift between two patterns whose reduced costs differ by `gain`.
    fn step_size(&mut self, block: usize, from: usize, to: usize, gain: f64) -> f64 {
        let (from, to) = (&self.pools[block][from], &self.pools[block][to]);
        to.coefficients.iter().for_each(|&(row, coefficient)| self.scratch[row as usize] += coefficient);
        from.coefficients.iter().for_each(|&(row, coefficient)| self.scratch[row as usize] -= coefficient);
        let mut curvature = 0.0;
        for &(row, _) in to.coefficients.iter().chain(&from.coefficients) {
            let (difference, multiplier) =
                (f64::from(std::mem::take(&mut self.scratch[row as usize])), &self.multipliers[row as usize]);
            if multiplier.trial > 0.0 || multiplier.trial + multiplier.penalty * difference * from.weight > 0.0 {
                curvature += multiplier.penalty * difference * difference;
            }
        }
        self.work += (to.coefficients.len() + from.coefficients.len()) as u64;
        (gain / curvature).min(from.weight)
    }

    /// Takes the outer step of the method of multipliers.
    pub(super) fn update_multipliers(&mut self, relaxation: &Relaxation) {
        self.mean_prices = MeanPrices::new(relaxation, &self.multipliers);
        for (multiplier, row) in self.multipliers.iter_mut().zip(&relaxation.rows) {
            multiplier.update(self.mean_prices.least_penalty(relaxation, row.kind));
        }
        self.work += self.multipliers.len() as u64;
    }

    /// The cost of the solution with its violations charged at their prices, and the largest violation.
    pub(super) fn value_and_violation(&self) -> (f64, f64) {
        let mut cost: f64 = self.pools.iter().flatten().map(|pattern| pattern.weight * pattern.cost).sum();
        let mut worst = 0.0f64;
        for multiplier in &self.multipliers {
            let violation = multiplier.violation().max(0.0);
            cost += violation * multiplier.price();
            worst = worst.max(violation);
        }
        (cost, worst)
    }

    /// Forgets patterns that have long had no weight.
    pub(super) fn drop_idle_patterns(&mut self) {
        for (patterns, most_idle) in self
            .pools
            .iter_mut()
            .map(|pool| (pool, ACTIVE_PATTERN_ROUNDS))
            .chain(self.inactive.iter_mut().map(|inactive| (inactive, INACTIVE_PATTERN_ROUNDS)))
        {
            patterns
                .iter_mut()
                .for_each(|pattern| pattern.idle = if pattern.weight > 0.0 { 0 } else { pattern.idle + 1 });
            patterns.retain(|pattern| pattern.idle <= most_idle);
        }
    }
}
