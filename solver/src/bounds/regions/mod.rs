//! Bounds on `unplaced`, `reserve`, `peak` and `nodes` where several metrics or kinds of node are short at once.
//!
//! Replicas are taken as a fluid that fills regions of like nodes. A linear program suggests a price for each metric in
//! each region, by column generation. The verifier's [`AggregatedLagrangian`] turns any prices into a bound, in whole numbers.

mod division;
mod program;

use std::ops::RangeInclusive;

use quorate_models::{Objective, PartitionId, Problem, Values};
use quorate_proof::{AggregatedLagrangian, RegionPrices, Stop};

use program::{Offer, Program, to_whole};

use crate::SharedState;

const MOST_BATCHES: usize = 48;
const MOST_ROUNDS: u32 = 200;
/// The share of the best prices so far in the next ones, which damps their swings.
const STEADINESS: f64 = 0.6;

pub(crate) struct RegionPricer<'a> {
    problem: &'a Problem,
    objective: Objective,
    ceilings: Values,
    lagrangian: AggregatedLagrangian<'a>,
    program: Program,
    batch_size: usize,
    next: Vec<f64>,
    /// The prices that gave the bound.
    steady: Vec<f64>,
    pub(crate) prices: RegionPrices,
    pub(crate) bound: u64,
    rounds_left: u32,
    pub(crate) work: u64,
}

impl<'a> RegionPricer<'a> {
    pub(crate) fn suits(objective: Objective) -> bool {
        matches!(objective, Objective::Unplaced | Objective::Reserve | Objective::Peak | Objective::Nodes)
    }

    /// `counts` gives the fewest and the most replicas that a partition has within the ceilings.
    pub(crate) fn new(
        problem: &'a Problem,
        (objective, ceilings): (Objective, &Values),
        counts: impl Fn(PartitionId) -> RangeInclusive<u32>,
        stop: Stop,
    ) -> Option<Self> {
        let prices = (!problem.metrics.is_empty()).then(|| division::divide(problem))?;
        let lagrangian = AggregatedLagrangian::new(problem, &prices, counts, stop)?;
        let batch_size = problem.partitions.len().div_ceil(MOST_BATCHES).max(1);
        let batches = problem.partitions.len().div_ceil(batch_size);
        let program = Program::new(problem, &prices, lagrangian.usable(), (objective, ceilings), batches);
        Some(Self {
            problem,
            objective,
            ceilings: *ceilings,
            lagrangian,
            program,
            batch_size,
            next: vec![0.0; prices.loads.len() + 2],
            steady: Vec::new(),
            prices,
            bound: 0,
            rounds_left: MOST_ROUNDS,
            work: 0,
        })
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.rounds_left == 0
    }

    /// One round. It finishes once it is clear that the bound will not pass `known`.
    pub(crate) fn step(&mut self, known: u64) {
        let mut prices = self.prices.clone();
        to_whole(&self.next, &mut prices);
        let bound =
            self.collect_offers(&prices).map_or(SharedState::IMPOSSIBLE, |payment| self.bound_at(&prices, payment));
        if bound > self.bound {
            (self.bound, self.prices) = (bound, prices);
            self.steady.clone_from(&self.next);
        }
        let Some((solution, work)) = self.program.solve() else {
            self.rounds_left = 0;
            return;
        };
        let is_done = solution.value - 1e-6 <= self.bound.max(known) as f64 * (1.0 + 2e-4);
        (self.work, self.rounds_left) = (self.work + work, if is_done { 0 } else { self.rounds_left - 1 });
        self.next = solution.prices;
        // Steadied prices may find nothing new, so every third round goes without.
        let steadiness = if self.rounds_left.is_multiple_of(3) { 0.0 } else { STEADINESS };
        self.next.iter_mut().zip(&self.steady).for_each(|(next, steady)| *next += steadiness * (steady - *next));
    }

    /// Gives the program each batch's cheapest placement. Returns what all pay, unless some partition has no placement.
    fn collect_offers(&mut self, prices: &RegionPrices) -> Option<i128> {
        let (problem, mut paid) = (self.problem, 0);
        for (batch, partitions) in problem.partitions.chunks(self.batch_size).enumerate() {
            let mut offer = Offer { loads: vec![0.0; prices.loads.len()], unplaced: 0.0 };
            for (id, partition) in (batch * self.batch_size..).map(PartitionId::new).zip(partitions) {
                let (payment, count) = self.lagrangian.payment(prices, id, |region, load| {
                    let sums = &mut offer.loads[usize::from(region) * problem.metrics.len()..];
                    sums.iter_mut().zip(problem.load(load)).for_each(|(sum, &amount)| *sum += f64::from(amount));
                })?;
                paid += payment;
                offer.unplaced += f64::from(partition.wanted - count);
            }
            self.program.add(batch, &offer);
        }
        self.work += (problem.partitions.len() * (20 + prices.loads.len() / 2)) as u64;
        Some(paid)
    }

    fn bound_at(&self, prices: &RegionPrices, payment: i128) -> u64 {
        let allows = |value| {
            let mut ceilings = self.ceilings;
            ceilings[self.objective] = value;
            !self.lagrangian.is_beyond(prices, payment, &ceilings)
        };
        if allows(self.bound) {
            return 0;
        }
        let mut doubled = std::iter::successors(Some(self.bound + 1), |value| value.checked_mul(2));
        match doubled.find(|&value| allows(value)) {
            Some(above) => crate::numbers::least(self.bound, above, allows),
            None if allows(u64::MAX) => self.bound + 1,
            None => SharedState::IMPOSSIBLE,
        }
    }
}
