//! The linear program that mixes known placements of each batch of partitions, and so suggests prices.

use highs::{ColProblem, HighsModelStatus, Model, Row, Sense};
use quorate_models::{Capacity, NodeSet, Objective, Problem, Values};
use quorate_proof::{REGION_PRICE_BITS, RegionPrices};

use crate::parameters::prices::MOST_PIVOTS;
use crate::parameters::regions::{HIGHEST_LIMIT, INFEASIBILITY_COST, SOLVING_WORK};

/// HiGHS's number for its primal simplex.
const PRIMAL_SIMPLEX: i32 = 4;

/// One way to place a batch.
pub(super) struct Column {
    /// By region and metric.
    pub(super) loads: Vec<f64>,
    pub(super) unplaced: f64,
}

pub(super) struct Program {
    /// `None` after HiGHS has failed.
    model: Option<Model>,
    /// By region and metric, each with the load that counts as 1 in it. Then come `unplaced` and `reserve`.
    rows: Vec<(Row, f64)>,
    batches: Vec<Row>,
}

pub(super) struct Solution {
    pub(super) value: f64,
    /// For one unit of each of the program's `rows`.
    pub(super) prices: Vec<f64>,
}

impl Program {
    pub(super) fn new(
        problem: &Problem,
        division: &RegionPrices,
        usable: &NodeSet,
        (objective, ceilings): (Objective, &Values),
        batches: usize,
    ) -> Self {
        let metrics = problem.metrics.len();
        let mut members = vec![Vec::new(); division.loads.len() / metrics];
        usable.ones().for_each(|node| members[usize::from(division.regions[node])].push(&problem.nodes[node]));
        let replicas: f64 = problem.partitions.iter().map(|partition| f64::from(partition.wanted)).sum();
        let range = match objective {
            Objective::Unplaced => replicas,
            Objective::Reserve => 1000.0 * problem.nodes.len() as f64,
            Objective::Nodes => problem.nodes.len() as f64,
            _ => 1000.0,
        };
        let mut program = ColProblem::default();
        let mut rows: Vec<(Row, f64)> = division.loads.iter().map(|_| (program.add_row(..=0.0), 1.0)).collect();
        // Each objective is a column that its row holds above the true value.
        let [unplaced, reserve, nodes] = [(); 3].map(|()| program.add_row(..=0.0));
        let mut peaks = Vec::new();
        for (region, members) in members.iter().enumerate() {
            let mut open = vec![(nodes, members.len() as f64)];
            for metric in 0..metrics {
                let (balance, unit) = &mut rows[region * metrics + metric];
                let Some(capacities) = members.iter().map(|node| node.capacities[metric]).collect::<Option<Vec<_>>>()
                else {
                    program.add_column(0.0, 0.0.., [(*balance, -1.0)]);
                    continue;
                };
                let sum = |of: &dyn Fn(&Capacity) -> u64| capacities.iter().map(|each| of(each) as f64).sum::<f64>();
                *unit = sum(&|each| each.declared.max(1)).max(1.0);
                let limit = sum(&|each| each.limit_within(ceilings).0) / *unit;
                let normal = sum(&|each| each.limit_within(ceilings).0.min(each.normal)) / *unit;
                let [room, normal_room, peak] = [(); 3].map(|()| program.add_row(..=0.0));
                program.add_column(0.0, 0.0.., [(*balance, -1.0), (room, 1.0), (normal_room, 1.0), (peak, 1.0)]);
                program.add_column(0.0, 0.0.., [(normal_room, -1.0), (reserve, 1000.0 * members.len() as f64)]);
                open.extend([(room, -limit.min(HIGHEST_LIMIT)), (normal_room, -normal)]);
                peaks.push((peak, -0.001));
                program.add_column(INFEASIBILITY_COST * range, 0.0.., [(*balance, -1.0)]);
            }
            program.add_column(0.0, 0.0..=1.0, open);
        }
        let counted = [unplaced, reserve, nodes].map(|row| vec![(row, -1.0)]).into_iter().chain([peaks]);
        for (each, column) in
            [Objective::Unplaced, Objective::Reserve, Objective::Nodes, Objective::Peak].into_iter().zip(counted)
        {
            let most = if ceilings[each] == u64::MAX { f64::INFINITY } else { ceilings[each] as f64 };
            program.add_column(f64::from(each == objective), 0.0..=most, column);
        }
        for row in [unplaced, reserve, nodes] {
            program.add_column(INFEASIBILITY_COST * range, 0.0.., [(row, -1.0)]);
        }
        rows.extend([(unplaced, 1.0), (reserve, 1.0)]);
        let batches = (0..batches).map(|_| program.add_row(1.0..=1.0)).collect();
        let mut model = program.try_optimise(Sense::Minimise).ok();
        if let Some(model) = &mut model {
            model.set_option("threads", 1);
            model.set_option("presolve", "off");
            // New columns leave the basis feasible, which suits the primal simplex.
            model.set_option("simplex_strategy", PRIMAL_SIMPLEX);
            model.set_option("simplex_iteration_limit", MOST_PIVOTS);
        }
        Self { model, rows, batches }
    }

    pub(super) fn add(&mut self, batch: usize, placement: &Column) {
        let amounts = placement.loads.iter().chain([&placement.unplaced]).zip(&self.rows);
        let entries = amounts.filter(|&(&amount, _)| amount > 0.0).map(|(amount, &(row, unit))| (row, amount / unit));
        let column = entries.chain([(self.batches[batch], 1.0)]);
        self.model.take_if(|model| model.try_add_column(0.0, 0.0.., column).is_err());
    }

    /// Returns the solution and the work that it took.
    pub(super) fn solve(&mut self) -> Option<(Solution, u64)> {
        let solved =
            self.model.take()?.try_solve().ok().filter(|solved| solved.status() == HighsModelStatus::Optimal)?;
        let solution = solved.get_solution();
        let prices = solution.dual_rows().iter().zip(&self.rows).map(|(dual, (_, unit))| (-dual / unit).max(0.0));
        let found = Solution { value: solved.objective_value(), prices: prices.collect() };
        let [once, per_pivot, per_entry] = SOLVING_WORK;
        let work =
            once + solved.simplex_iteration_count() as u64 * (per_pivot + per_entry * solution.columns().len() as u64);
        self.model = Some(solved.into());
        Some((found, work))
    }
}

/// Writes a solution's prices as whole numbers.
pub(super) fn to_whole(prices: &[f64], whole: &mut RegionPrices) {
    let scale = (1u64 << (REGION_PRICE_BITS - 1)) as f64 / prices.iter().copied().fold(1e-30, f64::max);
    let places = whole.loads.iter_mut().chain([&mut whole.unplaced, &mut whole.reserve]);
    places.zip(prices).for_each(|(place, price)| *place = (price * scale) as u64);
}
