//! Column generation within one branch: price the blocks, let the master reprice the rows, repeat.

use std::sync::Arc;

use rayon::prelude::*;

use super::duals::Duals;
use super::master::Master;
use super::pricing::{Pricer, PricingResult};
use super::relaxation::Relaxation;
use super::variable::Fixing;
use crate::bounds::knapsack::{Fixed, Goal};
use crate::parameters::branch_and_price::{
    EFFORT_GROWTH_DIVISOR, EXPLORING_BATCHES, EXPLORING_EFFORT_DIVISOR, EXPLORING_TOLERANCE, FIRST_EFFORT,
    FIRST_PATTERN_EFFORT_FACTOR, LEAST_TOLERANCE, MOST_EFFORT, MOST_EXPLORING_EFFORT, MOST_FIRST_EFFORT_FACTOR,
    PRICING_TASKS, PRICING_TOLERANCE, ROUNDS_PER_PROOF, SMOOTHING, STABLE_VIOLATION, SWEEPS_PER_BATCH,
    UPDATES_PER_ROUND,
};

/// A bound, and the prices that prove it.
#[derive(Clone, Default)]
pub(super) struct DualBound {
    pub(super) value: Fixed,
    /// One price for each row that existed then. Later rows have the price 0. [`Duals`] has the units.
    pub(super) prices: Arc<[i64]>,
}

pub(super) struct ColumnGeneration<'a> {
    pub(super) relaxation: Relaxation<'a>,
    pub(super) master: Master,
    /// The branch's fixings, by block.
    fixings: Vec<Vec<Fixing>>,
    /// The stability centre: the best bound within this branch, and its prices in the master's units.
    centre: Option<(Fixed, Vec<f64>)>,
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
            self.prove(gap)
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
                EXPLORING_TOLERANCE * self.relaxation.scale.least,
                (self.effort / EXPLORING_EFFORT_DIVISOR).min(MOST_EXPLORING_EFFORT),
            );
            for _ in 0..SWEEPS_PER_BATCH {
                blocks.iter().for_each(|&block| _ = self.master.improve(block));
            }
            self.master.sweep();
        }
    }

    /// Evaluates the Lagrangian at the master's prices, smoothed towards the stability centre.
    fn prove(&mut self, gap: f64) -> Option<DualBound> {
        let (smoothing, centre) = self.centre.as_ref().map_or((0.0, &[][..]), |(_, prices)| (SMOOTHING, prices));
        let pairs = self.master.prices().zip(centre.iter().copied().chain(std::iter::repeat(0.0)));
        let duals =
            Duals::new(&self.relaxation, pairs.map(|(price, centre)| price + smoothing * (centre - price)).collect());
        let nodes = self.relaxation.context.dense.problem.nodes.len();
        let tolerance = (PRICING_TOLERANCE * gap / nodes as f64).max(LEAST_TOLERANCE);
        let blocks: Vec<usize> = (0..self.fixings.len()).collect();
        let bounds = self.price(&duals, &blocks, tolerance, self.effort)?;
        self.adapt_effort();
        let value = if bounds.contains(&Fixed::INFINITY) {
            Fixed::INFINITY
        } else {
            let least_cost = bounds.into_iter().sum::<Fixed>() + Fixed::whole(self.relaxation.crossing_cost);
            least_cost - duals.priced_room(&self.relaxation)
        };
        if self.centre.as_ref().is_none_or(|&(best, _)| value > best) {
            self.centre = Some((value, duals.master_prices));
        }
        Some(DualBound { value, prices: duals.prices })
    }

    /// Gives the knapsacks more effort if any ran out. Once the prices are stable, nothing else can raise the bound.
    fn adapt_effort(&mut self) {
        if self.was_cut_short {
            let is_stable = self.has_solution() && self.master.value_and_violation().1 < STABLE_VIOLATION;
            let more = if is_stable { self.effort } else { self.effort / EFFORT_GROWTH_DIVISOR };
            self.effort = (self.effort + more).min(MOST_EFFORT);
        }
    }

    /// Prices `blocks` and keeps their new patterns. Returns the bound of each, or `None` if the run ended meanwhile.
    fn price(&mut self, duals: &Duals, blocks: &[usize], tolerance: f64, effort: u64) -> Option<Vec<Fixed>> {
        let Self { relaxation, master, fixings, .. } = &*self;
        let price = |pricer: &mut Pricer, &block: &usize| {
            if relaxation.context.shared.is_over() {
                return None;
            }
            let below = master.cheapest(block, &duals.master_prices);
            let effort = if below.is_infinite() { FIRST_PATTERN_EFFORT_FACTOR * effort } else { effort };
            Some(pricer.price(relaxation, duals, block, &fixings[block], Goal { below, tolerance, effort }))
        };
        let results: Option<Vec<_>> = if relaxation.context.threads > 1 && rayon::current_thread_index().is_some() {
            let tasks = blocks.par_iter().with_max_len(blocks.len().div_ceil(PRICING_TASKS));
            tasks.map_init(Pricer::default, price).collect()
        } else {
            let mut pricer = Pricer::default();
            blocks.iter().map(|block| price(&mut pricer, block)).collect()
        };
        let results = results?;
        self.was_cut_short = results.iter().any(|result| result.work > effort);
        let keep = |(result, &block): (PricingResult, &usize)| {
            self.work += result.work;
            result.pattern.into_iter().for_each(|changes| self.master.add(&mut self.relaxation, block, changes));
            result.bound
        };
        Some(results.into_iter().zip(blocks).map(keep).collect())
    }
}
