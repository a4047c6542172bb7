//! Column generation for the prices of the regions.

use std::ops::RangeInclusive;

use quorate_models::{CostModel, Objective, PartitionId, Problem, Values};
use quorate_proof::{AggregatedLagrangian, RegionPrices, Stop};

use super::division::divide;
use super::program::{Column, Program, to_whole};
use crate::SharedState;
use crate::numbers::first_unrefuted;
use crate::parameters::regions::{
    ABSOLUTE_GAP, MOST_BATCHES, MOST_ROUNDS, PRICING_WORK, RELATIVE_GAP, SMOOTHING, UNSMOOTHED_INTERVAL,
};

pub(crate) struct RegionPricer<'a> {
    problem: &'a Problem,
    objective: Objective,
    ceilings: Values,
    lagrangian: AggregatedLagrangian<'a>,
    program: Program,
    batch_size: usize,
    /// The prices for the next round.
    next: Vec<f64>,
    /// The prices that gave the bound.
    best: Vec<f64>,
    pub(crate) prices: RegionPrices,
    pub(crate) bound: u64,
    rounds_left: u32,
    pub(crate) work: u64,
}

impl<'a> RegionPricer<'a> {
    pub(crate) fn suits(objective: Objective) -> bool {
        match objective.cost_model() {
            CostModel::Unplaced | CostModel::Load(_) | CostModel::Nodes => true,
            CostModel::Moves(_) | CostModel::Bands | CostModel::Breach | CostModel::Sum => false,
        }
    }

    /// `counts` gives the fewest and the most replicas that a partition has within the ceilings.
    pub(crate) fn new(
        problem: &'a Problem,
        (objective, ceilings): (Objective, &Values),
        counts: impl Fn(PartitionId) -> RangeInclusive<u32>,
        stop: Stop,
    ) -> Option<Self> {
        let prices = (!problem.metrics.is_empty()).then(|| divide(problem))?;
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
            best: Vec::new(),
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
            self.add_columns(&prices).map_or(SharedState::IMPOSSIBLE, |payment| self.bound_at(&prices, payment));
        if bound > self.bound {
            (self.bound, self.prices) = (bound, prices);
            self.best.clone_from(&self.next);
        }
        let Some((solution, work)) = self.program.solve() else {
            self.rounds_left = 0;
            return;
        };
        let is_done = solution.value - ABSOLUTE_GAP <= self.bound.max(known) as f64 * (1.0 + RELATIVE_GAP);
        (self.work, self.rounds_left) = (self.work + work, if is_done { 0 } else { self.rounds_left - 1 });
        self.next = solution.prices;
        let smoothing = if self.rounds_left.is_multiple_of(UNSMOOTHED_INTERVAL) { 0.0 } else { SMOOTHING };
        self.next.iter_mut().zip(&self.best).for_each(|(next, best)| *next += smoothing * (best - *next));
    }

    /// Gives the program each batch's cheapest placement. Returns what all pay, unless some partition has no placement.
    fn add_columns(&mut self, prices: &RegionPrices) -> Option<i128> {
        let (problem, mut paid) = (self.problem, 0);
        for (batch, partitions) in problem.partitions.chunks(self.batch_size).enumerate() {
            let mut column = Column { loads: vec![0.0; prices.loads.len()], unplaced: 0.0 };
            for (id, partition) in (batch * self.batch_size..).map(PartitionId::new).zip(partitions) {
                let (payment, count) = self.lagrangian.payment(prices, id, |region, load| {
                    let sums = &mut column.loads[usize::from(region) * problem.metrics.len()..];
                    sums.iter_mut().zip(problem.load(load)).for_each(|(sum, &amount)| *sum += f64::from(amount));
                })?;
                paid += payment;
                column.unplaced += f64::from(partition.wanted - count);
            }
            self.program.add(batch, &column);
        }
        self.work += (problem.partitions.len() * (PRICING_WORK + prices.loads.len() / 2)) as u64;
        Some(paid)
    }

    /// The bound that `prices` give if it is above the present one, or else 0.
    fn bound_at(&self, prices: &RegionPrices, payment: i128) -> u64 {
        let is_refuted = |value| self.lagrangian.is_beyond(prices, payment, &self.ceilings.with(self.objective, value));
        if is_refuted(self.bound) { first_unrefuted(self.bound, u64::MAX, is_refuted) } else { 0 }
    }
}
