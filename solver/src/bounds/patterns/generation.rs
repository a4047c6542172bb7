//! Column generation within one branch: price the blocks, let the master reprice the rows, repeat.

use std::sync::Arc;

use rayon::prelude::*;

use super::decision::Decision;
use super::master::Master;
use super::pricing::{Duals, Pricer, PricingResult};
use super::relaxation::Relaxation;
use crate::bounds::knapsack::Goal;

/// Prices are multiples of one over this, so that sums of them are exact.
const RESOLUTION: f64 = (1 << 16) as f64;

/// About a third of a second.
const MOST_EFFORT: u64 = 30_000_000;
/// What a knapsack of up to four dimensions may take at first.
const FIRST_EFFORT: u64 = 20_000;
/// The rounds in between only explore, which is cheaper and converges sooner.
const ROUNDS_PER_PROOF: u32 = 3;
/// For each round.
const RECENTRINGS: usize = 3;
/// For each exploring round.
const TURNS: usize = 4;
const MOST_EXPLORING_EFFORT: u64 = 60_000;
/// How far the prices of a proof are drawn towards the best so far.
const PULL: f64 = 0.3;
/// The share of the gap that the knapsacks may leave unproved.
const TOLERANCE: f64 = 0.02;
/// The worst overrun of a mix whose prices have calmed.
const CALM: f64 = 0.08;

/// A bound, and the prices that prove it.
#[derive(Clone, Default)]
pub(super) struct Witness {
    pub(super) bound: f64,
    /// By row. Rows that were added later have none.
    pub(super) prices: Arc<[f64]>,
}

pub(super) struct Generator<'a> {
    pub(super) relaxation: Relaxation<'a>,
    pub(super) master: Master,
    /// The branch's decisions, by block.
    decisions: Vec<Vec<Decision>>,
    /// The best prices within this branch.
    anchor: Option<Witness>,
    pub(super) rounds: u32,
    /// What one knapsack may take when its bound counts.
    effort: u64,
    /// Whether any knapsack of the last pricing ran out of effort.
    was_cut_short: bool,
    work: u64,
}

impl<'a> Generator<'a> {
    pub(super) fn new(relaxation: Relaxation<'a>) -> Self {
        let (master, decisions) = (Master::new(&relaxation), vec![Vec::new(); relaxation.blocks.len()]);
        let effort = FIRST_EFFORT * (relaxation.context.dense.width as u64).pow(2).min(16);
        Self { relaxation, master, decisions, anchor: None, rounds: 0, effort, was_cut_short: false, work: 0 }
    }

    pub(super) fn work(&self) -> u64 {
        self.work + self.master.work
    }

    /// Moves to the branch with these `decisions`, starting from the prices in `centres` or else the present ones.
    pub(super) fn enter(&mut self, decisions: &[Decision], centres: Option<&[f32]>) {
        self.decisions.iter_mut().for_each(Vec::clear);
        decisions.iter().for_each(|&decision| self.decisions[decision.question.block].push(decision));
        self.master.restrict(&self.relaxation, &self.decisions, centres);
        self.master.settle();
        (self.anchor, self.rounds) = (None, 0);
    }

    /// Whether every block has a pattern, so that there is a mix to speak of.
    pub(super) fn has_mix(&self) -> bool {
        self.master.pools.iter().all(|pool| !pool.is_empty())
    }

    /// One round. Returns the bound that it proves, if it tries for one; `gap` says how exact that needs to be.
    pub(super) fn round(&mut self, gap: f64) -> Option<Witness> {
        let explores = !self.rounds.is_multiple_of(ROUNDS_PER_PROOF) && self.has_mix();
        let witness = if explores {
            self.explore();
            None
        } else {
            Some(self.prove(gap))
        };
        self.rounds += 1;
        if self.has_mix() {
            for _ in 0..RECENTRINGS {
                self.master.settle();
                self.master.recentre(&self.relaxation);
            }
            self.master.forget();
        }
        witness
    }

    /// Prices the blocks in turns, with little effort, and lets the prices react after each turn.
    fn explore(&mut self) {
        let turns = TURNS;
        for turn in 0..turns {
            let duals = Duals::new(&self.relaxation, self.master.prices().collect());
            let blocks: Vec<usize> = (turn..self.decisions.len()).step_by(turns).collect();
            self.quote(
                &duals,
                &blocks,
                0.05 * self.relaxation.context.prices.least,
                (self.effort / 6).min(MOST_EXPLORING_EFFORT),
            );
            for _ in 0..2 {
                blocks.iter().for_each(|&block| _ = self.master.improve(block));
            }
            self.master.sweep();
        }
    }

    /// Prices every block at one set of prices: the master's, drawn towards the best so far to calm them.
    fn prove(&mut self, gap: f64) -> Witness {
        let (pull, anchors) = self.anchor.as_ref().map_or((0.0, &[][..]), |anchor| (PULL, &anchor.prices));
        let pairs = self.master.prices().zip(anchors.iter().copied().chain(std::iter::repeat(0.0)));
        let prices = pairs.map(|(price, anchor)| ((price + pull * (anchor - price)) * RESOLUTION).round() / RESOLUTION);
        let duals = Duals::new(&self.relaxation, prices.collect());
        let mut terms: Vec<f64> =
            self.relaxation.rows.iter().zip(&duals.prices).map(|(row, price)| -price * row.room).collect();
        terms.push(self.relaxation.tolls);
        let tolerance = (TOLERANCE * gap / self.relaxation.context.dense.problem.nodes.len() as f64).max(1e-4);
        let blocks: Vec<usize> = (0..self.decisions.len()).collect();
        terms.extend(self.quote(&duals, &blocks, tolerance, self.effort));
        // Once the prices have calmed, what the bound lacks is what the knapsacks left unproved.
        if self.was_cut_short {
            let is_calm = self.has_mix() && self.master.estimate().1 < CALM;

            self.effort = (self.effort + if is_calm { self.effort } else { self.effort / 8 }).min(MOST_EFFORT);
        }
        let (sum, magnitude) =
            terms.iter().fold((0.0, 0.0), |(sum, magnitude), term| (sum + term, magnitude + term.abs()));
        // Each addition may be off by a rounding, so the margin grows with their number.
        let margin = (terms.len() as f64 * f64::EPSILON).max(1e-11) * magnitude;
        let bound = if sum == f64::INFINITY { sum } else { sum - margin };
        let witness = Witness { bound, prices: duals.prices.into() };
        if self.anchor.as_ref().is_none_or(|anchor| bound > anchor.bound) {
            self.anchor = Some(witness.clone());
        }
        witness
    }

    /// Prices `blocks`, keeps their new patterns, and returns the bound of each.
    fn quote(&mut self, duals: &Duals, blocks: &[usize], tolerance: f64, effort: u64) -> Vec<f64> {
        let Self { relaxation, master, decisions, .. } = &*self;
        let quote = |pricer: &mut Pricer, &block: &usize| {
            if relaxation.context.shared.is_over() {
                return PricingResult { bound: f64::NEG_INFINITY, pattern: None, work: 0 };
            }
            let below = master.cheapest(block, &duals.prices);
            let effort = if below.is_infinite() { 4 * effort } else { effort };
            pricer.quote(relaxation, duals, block, &decisions[block], Goal { below, tolerance, effort })
        };
        let quotes: Vec<PricingResult> = if relaxation.context.threads > 1 && rayon::current_thread_index().is_some() {
            blocks.par_iter().with_max_len(blocks.len().div_ceil(32)).map_init(Pricer::default, quote).collect()
        } else {
            let mut pricer = Pricer::default();
            blocks.iter().map(|block| quote(&mut pricer, block)).collect()
        };
        self.was_cut_short = quotes.iter().any(|quote| quote.work > effort);
        let keep = |(quote, &block): (PricingResult, &usize)| {
            self.work += quote.work;
            quote.pattern.into_iter().for_each(|changes| self.master.add(&mut self.relaxation, block, changes));
            quote.bound
        };
        quotes.into_iter().zip(blocks).map(keep).collect()
    }
}
