//! Column generation within one branch: price the blocks, let the master reprice the rows, repeat.

use std::sync::Arc;

use rayon::prelude::*;

use super::duals::Duals;
use super::master::Master;
use super::pricing::{Pricer, PricingResult};
use super::relaxation::Relaxation;
use super::variable::Fixing;
use crate::bounds::knapsack::Goal;
use crate::parameters::branch_and_price::{
    EFFORT_GROWTH_DIVISOR, EXPLORING_BATCHES, EXPLORING_EFFORT_DIVISOR, EXPLORING_TOLERANCE, FIRST_EFFORT,
    FIRST_PATTERN_EFFORT_FACTOR, LEAST_TOLERANCE, MOST_EFFORT, MOST_EXPLORING_EFFORT, MOST_FIRST_EFFORT_FACTOR,
    PRICING_TASKS, PRICING_TOLERANCE, ROUNDS_PER_PROOF, SMOOTHING, STABLE_VIOLATION, SWEEPS_PER_BATCH,
    UPDATES_PER_ROUND,
};

/// Prices are multiples of one over this, so that sums of them are exact.
const RESOLUTION: f64 = (1 << 16) as f64;

/// A bound, and the prices that prove it.
#[derive(Clone, Default)]
pub(super) struct DualBound {
    pub(super) value: f64,
    /// One price for each row that existed then. Later rows have the price 0.
    pub(super) prices: Arc<[f64]>,
}

pub(super) struct ColumnGeneration<'a> {
    pub(super) relaxation: Relaxation<'a>,
    pub(super) master: Master,
    /// The branch's fixings, by block.
    fixings: Vec<Vec<Fixing>>,
    /// The stability centre: the prices that gave the best bound within this branch.
    centre: Option<DualBound>,
    /// The rounds spent in this branch.
    pub(super) rounds: u32,
    /// The work that one knapsack may take in a proving round.
    effort: u64,
    /// Whether any knapsack of the last pricing ran out of effort.
    was_cut_short: bool,
    work: u64,
}

impl<'a> ColumnGeneration<'a> {
    pub(super) fn new(relaxation: Relaxation<'a>) -> Self {
        let (master, fixings) = (Master::new(&relaxation), vec![Vec::new(); relaxation.blocks.len()]);
        let effort = FIRST_EFFORT * (relaxation.context.dense.width as u64).pow(2).min(MOST_FIRST_EFFORT_FACTOR);
        Self { relaxation, master, fixings, centre: None, rounds: 0, effort, was_cut_short: false, work: 0 }
    }

    pub(super) fn work(&self) -> u64 {
        self.work + self.master.work
    }

    /// Moves to the branch with these `fixings`, and restarts from the multipliers in `estimates` if there are any.
    pub(super) fn enter(&mut self, fixings: &[Fixing], estimates: Option<&[f32]>) {
        self.fixings.iter_mut().for_each(Vec::clear);
        fixings.iter().for_each(|&fixing| self.fixings[fixing.variable.block].push(fixing));
        self.master.restrict(&self.relaxation, &self.fixings, estimates);
        self.master.minimise();
        (self.centre, self.rounds) = (None, 0);
    }

    /// Whether every block has a pattern, without which the master has no solution.
    pub(super) fn has_solution(&self) -> bool {
        self.master.pools.iter().all(|pool| !pool.is_empty())
    }

    /// Runs one round. A proving round returns its bound, which may fall short by a small share of `gap`.
    pub(super) fn round(&mut self, gap: f64) -> Option<DualBound> {
        let explores = !self.rounds.is_multiple_of(ROUNDS_PER_PROOF) && self.has_solution();
        let dual = if explores {
            self.explore();
            None
        } else {
            Some(self.prove(gap))
        };
        self.rounds += 1;
        if self.has_solution() {
            for _ in 0..UPDATES_PER_ROUND {
                self.master.minimise();
                self.master.update_multipliers(&self.relaxation);
            }
            self.master.drop_idle_patterns();
        }
        dual
    }

    /// Looks for patterns with little effort, in batches of blocks, and lets the prices react after each batch.
    fn explore(&mut self) {
        for batch in 0..EXPLORING_BATCHES {
            let duals = Duals::new(&self.relaxation, self.master.prices().collect());
            let blocks: Vec<usize> = (batch..self.fixings.len()).step_by(EXPLORING_BATCHES).collect();
            self.price(
                &duals,
                &blocks,
                EXPLORING_TOLERANCE * self.relaxation.context.prices.least,
                (self.effort / EXPLORING_EFFORT_DIVISOR).min(MOST_EXPLORING_EFFORT),
            );
            for _ in 0..SWEEPS_PER_BATCH {
                blocks.iter().for_each(|&block| _ = self.master.improve(block));
            }
            self.master.sweep();
        }
    }

    /// Evaluates the Lagrangian at the master's prices, smoothed towards the stability centre.
    fn prove(&mut self, gap: f64) -> DualBound {
        let (smoothing, centres) = self.centre.as_ref().map_or((0.0, &[][..]), |centre| (SMOOTHING, &centre.prices));
        let pairs = self.master.prices().zip(centres.iter().copied().chain(std::iter::repeat(0.0)));
        let prices =
            pairs.map(|(price, centre)| ((price + smoothing * (centre - price)) * RESOLUTION).round() / RESOLUTION);
        let duals = Duals::new(&self.relaxation, prices.collect());
        let mut terms: Vec<f64> =
            self.relaxation.rows.iter().zip(&duals.prices).map(|(row, price)| -price * row.room).collect();
        terms.push(self.relaxation.crossing_cost);
        let tolerance =
            (PRICING_TOLERANCE * gap / self.relaxation.context.dense.problem.nodes.len() as f64).max(LEAST_TOLERANCE);
        let blocks: Vec<usize> = (0..self.fixings.len()).collect();
        terms.extend(self.price(&duals, &blocks, tolerance, self.effort));
        // Once the prices are stable, only more effort in the knapsacks can raise the bound.
        if self.was_cut_short {
            let is_stable = self.has_solution() && self.master.value_and_violation().1 < STABLE_VIOLATION;
            self.effort = (self.effort + if is_stable { self.effort } else { self.effort / EFFORT_GROWTH_DIVISOR })
                .min(MOST_EFFORT);
        }
        let (sum, magnitude) =
            terms.iter().fold((0.0, 0.0), |(sum, magnitude), term| (sum + term, magnitude + term.abs()));
        // Each addition may be off by a rounding, so the margin grows with their number.
        let margin = (terms.len() as f64 * f64::EPSILON).max(1e-11) * magnitude;
        let bound = if sum == f64::INFINITY { sum } else { sum - margin };
        let dual = DualBound { value: bound, prices: duals.prices.into() };
        if self.centre.as_ref().is_none_or(|centre| bound > centre.value) {
            self.centre = Some(dual.clone());
        }
        dual
    }

    /// Prices `blocks`, keeps their new patterns, and returns the bound of each.
    fn price(&mut self, duals: &Duals, blocks: &[usize], tolerance: f64, effort: u64) -> Vec<f64> {
        let Self { relaxation, master, fixings, .. } = &*self;
        let price = |pricer: &mut Pricer, &block: &usize| {
            if relaxation.context.shared.is_over() {
                return PricingResult { bound: f64::NEG_INFINITY, pattern: None, work: 0 };
            }
            let below = master.cheapest(block, &duals.prices);
            let effort = if below.is_infinite() { FIRST_PATTERN_EFFORT_FACTOR * effort } else { effort };
            pricer.price(relaxation, duals, block, &fixings[block], Goal { below, tolerance, effort })
        };
        let results: Vec<PricingResult> = if relaxation.context.threads > 1 && rayon::current_thread_index().is_some() {
            blocks
                .par_iter()
                .with_max_len(blocks.len().div_ceil(PRICING_TASKS))
                .map_init(Pricer::default, price)
                .collect()
        } else {
            let mut pricer = Pricer::default();
            blocks.iter().map(|block| price(&mut pricer, block)).collect()
        };
        self.was_cut_short = results.iter().any(|result| result.work > effort);
        let keep = |(result, &block): (PricingResult, &usize)| {
            self.work += result.work;
            result.pattern.into_iter().for_each(|changes| self.master.add(&mut self.relaxation, block, changes));
            result.bound
        };
        results.into_iter().zip(blocks).map(keep).collect()
    }
}
