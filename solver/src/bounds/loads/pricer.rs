//! Column generation for the prices on each node's loads, and for the weights of the objectives that have ceilings.

use std::ops::RangeInclusive;

use quorate_models::{Layout, Objective, PartitionId, Problem, Values};
use quorate_proof::{LoadLagrangian, LoadPrices, Stop};

use super::program::{ByObjective, Program};
use crate::numbers::first_unrefuted;
use crate::parameters::load_prices as tuning;
use crate::search::greedy::coprime_stride;

pub(crate) struct LoadPricer<'a> {
    problem: &'a Problem,
    lagrangian: LoadLagrangian<'a>,
    program: Program,
    /// By term, a replica's typical amount.
    typical: &'a [f64],
    objective: Objective,
    ceilings: Values,
    counts: Vec<RangeInclusive<u32>>,
    /// The objective on moves by which all weights are measured, and the cost of a typical move there.
    unit: (Objective, f64),
    /// By objective, the last change in the logarithm of its weight.
    pushes: ByObjective,
    most_imbalance_weight: f64,
    pub(super) rounds: u32,
    rng: fastrand::Rng,
}

/// What one set of prices shows.
pub(super) struct Appraisal {
    /// The least that the partitions pay, unless one has no placement.
    payment: Option<i128>,
}

impl<'a> LoadPricer<'a> {
    /// Starts from the placements of `layout`.
    pub(super) fn new(problem: &'a Problem, typical: &'a [f64], layout: &Layout, seed: u64) -> Self {
        let lagrangian = LoadLagrangian::new(problem);
        let program = Program::new(problem, lagrangian.rows(), layout);
        let (objective, ceilings, rng) = (Objective::Imbalance, Values::default(), fastrand::Rng::with_seed(seed));
        let unit = (Objective::MoveCost, 1.0);
        Self {
            problem,
            lagrangian,
            program,
            typical,
            objective,
            ceilings,
            counts: Vec::new(),
            unit,
            pushes: [0.0; _],
            most_imbalance_weight: 0.0,
            rounds: 0,
            rng,
        }
    }

    pub(super) fn work(&self) -> u64 {
        self.program.work + self.lagrangian.work() / 10
    }

    /// Turns to a bound on `objective` within `ceilings`. `counts` has the fewest and the most replicas of each partition.
    pub(super) fn aim(&mut self, objective: Objective, ceilings: &Values, counts: Vec<RangeInclusive<u32>>) {
        (self.objective, self.ceilings, self.counts, self.rounds) = (objective, *ceilings, counts, 0);
        let budgets =
            [Objective::MoveCost, Objective::Moves].into_iter().filter(|&own| ceilings.ceiling(own).is_some());
        let unit =
            objective.move_rates().map(|_| objective).into_iter().chain(budgets).next().unwrap_or(Objective::MoveCost);
        self.unit = (unit, typical_move(self.problem, unit));
        let first_weight = self.unit.1.recip();
        // This is what a typical replica adds to `imbalance` in the first steps of a node's bands.
        let cells = self.program.cells.iter().map(|cell| cell.slope).enumerate();
        let size = cells.map(|(cell, slope)| slope * self.typical[cell / self.problem.nodes.len()]).sum::<f64>();
        let size = (size / self.problem.nodes.len() as f64).max(f64::MIN_POSITIVE);
        let is_unlimited = objective == Objective::Imbalance && ceilings.ceiling(unit).is_none();
        for (each, weight) in Objective::ALL.into_iter().zip(&mut self.program.weights) {
            *weight = match (each, ceilings.ceiling(each)) {
                _ if each == unit => first_weight,
                (Objective::Imbalance, _) if is_unlimited => tuning::MOST_WEIGHT / size,
                (Objective::Imbalance, _) if *weight == 0.0 => size.recip(),
                (Objective::Imbalance, _) => *weight,
                (_, Some(0)) if each.move_rates().is_some() => tuning::MOST_WEIGHT,
                (_, Some(_)) if each.move_rates().is_some() => weight.max(tuning::FIRST_BUDGET_WEIGHT * first_weight),
                _ => 0.0,
            };
        }
        self.pushes = [0.0; _];
        self.most_imbalance_weight = tuning::MOST_WEIGHT / size;
        self.program.set_limits(self.lagrangian.rows(), ceilings);
        self.stiffen();
    }

    /// The `imbalance` that one of the unit is worth, by the weights.
    pub(super) fn price_of_moves(&self) -> f64 {
        self.program.weights[self.unit.0 as usize] / self.program.weights[Objective::Imbalance as usize]
    }

    pub(super) fn round_to_layout(&mut self) -> Layout {
        self.program.round()
    }

    /// Finds each partition's cheapest placement, at the prices that those before it have left, and solves on.
    pub(super) fn step(&mut self, stop: Stop) {
        let (scale, count) = (self.set_whole_prices(self.program.weights), self.problem.partitions.len());
        let (first, stride) = (self.rng.usize(..count.max(1)), coprime_stride(count, &mut self.rng));
        let priced = if self.rounds < tuning::FULL_ROUNDS { count } else { count.div_ceil(tuning::PRICED_PARTS) };
        for turn in (0..priced).take_while(|turn| turn % tuning::PARTITIONS_PER_CLOCK > 0 || !stop()) {
            let id = PartitionId::new((first + turn * stride) % count);
            if let Some((_, placement)) = self.lagrangian.payment(id, self.counts[id].clone()) {
                self.program.offer(self.problem, self.lagrangian.rows(), id, placement);
            }
            for cell in self.program.touched.drain(..).map(|cell| cell as usize) {
                self.lagrangian.set_prices(cell, self.program.cells[cell].prices.map(|price| (price * scale) as u64));
            }
        }
        for sweep in (1..=tuning::SWEEPS).take_while(|_| !stop()) {
            self.program.sweep(&mut self.rng);
            if sweep % tuning::SWEEPS_PER_UPDATE == 0 {
                self.program.refresh(true);
            }
        }
        self.rounds += 1;
    }

    /// Moves each weight towards that at which its objective meets its ceiling. Returns the largest step.
    pub(super) fn reweigh(&mut self) -> f64 {
        let (unit, imbalance) = (self.unit.0, Objective::Imbalance);
        let has_budget = self.objective == imbalance && self.ceilings.ceiling(unit).is_some();
        let before = self.program.weights;
        for objective in Objective::ALL.into_iter().filter(|&each| each != unit && before[each as usize] > 0.0) {
            // Where `imbalance` is minimised, its weight rises while the budget is not spent.
            let (value, target) = match objective == imbalance {
                true if has_budget => (self.ceilings[unit] as f64, self.program.value(unit)),
                true if self.objective == imbalance => (self.program.value(objective), 0.0),
                _ => (self.program.value(objective), self.ceilings[objective] as f64),
            };
            let (error, last) = (((value + 0.5) / (target + 0.5)).ln(), self.pushes[objective as usize]);
            let most = match last * error {
                product if product < 0.0 => last.abs() * tuning::PUSH_DECAY,
                product if product > 0.0 => last.abs() * tuning::PUSH_GROWTH,
                _ => tuning::MOST_PUSH,
            };
            let push = error.abs().min(most.clamp(tuning::LEAST_PUSH, tuning::MOST_PUSH));
            self.pushes[objective as usize] = push.copysign(error);
            let most = if objective == imbalance { self.most_imbalance_weight } else { tuning::MOST_WEIGHT };
            // Above the critical weight no distance pays, so the value would say nothing of how far off the weight is.
            let is_idle = objective == imbalance && error < 0.0 && self.objective != imbalance;
            let critical = if is_idle { self.program.critical_weight() } else { f64::INFINITY };
            let weight = &mut self.program.weights[objective as usize];
            *weight = (weight.min(critical) * push.copysign(error).exp()).clamp(most / tuning::WEIGHT_RANGE, most);
        }
        self.stiffen();
        let ratios = before.iter().zip(self.program.weights).filter(|(old, _)| **old > 0.0).map(|(old, new)| new / old);
        ratios.map(|ratio| ratio.ln().abs()).fold(0.0, f64::max)
    }

    /// Makes one typical replica change the prices of its cells by a set share of what is usual there.
    fn stiffen(&mut self) {
        for (cells, typical) in self.program.cells.chunks_mut(self.problem.nodes.len().max(1)).zip(self.typical) {
            let usual = cells.iter().flat_map(|cell| cell.prices).sum::<f64>() * typical / cells.len() as f64;
            for cell in cells {
                let own = cell.prices.iter().sum::<f64>() * typical;
                cell.stiffness = tuning::STIFFNESS * usual.max(own).max(tuning::LEAST_USUAL) / (typical * typical);
            }
        }
        self.program.refresh(false);
    }

    /// Gives the Lagrangian these `weights` and the program's prices as whole numbers, and returns their scale.
    fn set_whole_prices(&mut self, weights: ByObjective) -> f64 {
        let (rows, cells) = (self.lagrangian.rows(), self.program.cells.iter().enumerate());
        let parts = cells.map(|(index, cell)| cell.prices.iter().sum::<f64>() * rows.most_amounts(index) as f64);
        let scale = tuning::WHOLE_RANGE / parts.chain(weights).fold(tuning::MOST_WEIGHT, f64::max);
        let mut whole = Values::default();
        Objective::ALL
            .into_iter()
            .zip(weights)
            .for_each(|(objective, weight)| whole[objective] = (weight * scale) as u64);
        self.lagrangian.set_weights(&whole);
        for (index, cell) in self.program.cells.iter().enumerate() {
            self.lagrangian.set_prices(index, cell.prices.map(|price| (price * scale) as u64));
        }
        scale
    }

    /// What the partitions pay at the present prices, in whole numbers; `None` if it was stopped.
    pub(super) fn appraise(&mut self, stop: Stop) -> Option<Appraisal> {
        let mut weights = self.program.weights;
        // The cost of moves steers the program even where nothing limits it, but then it can have no part in a bound.
        let is_free = self.unit.0 != self.objective && self.ceilings.ceiling(self.unit.0).is_none();
        weights[self.unit.0 as usize] *= f64::from(!is_free);
        self.set_whole_prices(weights);
        self.add_up_payments(stop)
    }

    /// The same with no prices on the rows, where any replica is above a band all by itself. Those replicas then pay
    /// what they must add to `imbalance`, which the program's prices show only once they have settled.
    pub(super) fn appraise_oversize(&mut self, stop: Stop) -> Option<Appraisal> {
        self.program.has_oversize().then_some(())?;
        let mut weights = Values::default();
        Objective::ALL.into_iter().for_each(|each| weights[each] = u64::from(each == Objective::Imbalance));
        self.lagrangian.set_weights(&weights);
        (0..self.program.cells.len()).for_each(|cell| self.lagrangian.set_prices(cell, [0; _]));
        self.add_up_payments(stop)
    }

    fn add_up_payments(&mut self, stop: Stop) -> Option<Appraisal> {
        let mut payment = Some(0);
        for id in self.problem.partition_ids() {
            (id.index() % tuning::PARTITIONS_PER_CLOCK > 0 || !stop()).then_some(())?;
            let least = self.lagrangian.payment(id, self.counts[id].clone());
            payment = payment.zip(least).map(|(sum, (least, _))| sum + least);
        }
        Some(Appraisal { payment })
    }

    /// The bound on `objective` within `ceilings` that `appraisal` shows, if that is above `known`.
    /// The ceilings allow the same counts of replicas as those of the aim.
    pub(super) fn bound(
        &self,
        appraisal: &Appraisal,
        objective: Objective,
        ceilings: &Values,
        known: u64,
    ) -> Option<(u64, LoadPrices)> {
        let is_refuted = |value: u64| {
            appraisal.payment.is_none_or(|payment| self.lagrangian.is_beyond(payment, &ceilings.with(objective, value)))
        };
        is_refuted(known)
            .then(|| (first_unrefuted(known, ceilings[objective], is_refuted), self.lagrangian.to_evidence()))
    }

    /// The program's value of the objective that it aims at.
    pub(super) fn value(&self) -> f64 {
        self.program.value(self.objective)
    }
}

/// The median of what moving a replica adds to `objective`, where that is anything.
fn typical_move(problem: &Problem, objective: Objective) -> f64 {
    let rates = objective.move_rates().expect("the unit is an objective on moves");
    let mut costs = Vec::from_iter(
        problem.partitions.iter().flat_map(|own| own.prices()).map(rates.per_move).filter(|&cost| cost > 0),
    );
    costs.sort_unstable();
    costs.get(costs.len() / 2).map_or(1.0, |&cost| cost as f64)
}
