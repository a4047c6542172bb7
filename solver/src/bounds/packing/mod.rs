//! The `nodes` objective as vector packing, for clusters whose nodes hold only a few replicas each.
//!
//! Give each replica a price. No node holds a higher sum of prices than its best knapsack, so the nodes in use must be
//! enough for their knapsacks to add up to the prices of all replicas (Farley's bound). That holds for any prices,
//! and is evaluated in whole numbers.
//! Column generation on the Gilmore-Gomory program suggests good ones, and diving on its columns gives layouts.
//! Domain rules are left out, which only relaxes the bound.

mod items;
mod layout;

use std::cmp::Reverse;
use std::iter::repeat_n;

use highs::{Col, ColProblem, HighsModelStatus, Model, Row, Sense};
use quorate_models::{Layout, NodeId, Objective, PartitionId, Spread, Values};
use rustc_hash::FxHashMap;

use items::Item;

use super::knapsack::{Fixed, Goal, Knapsack};
use crate::Technique;
use crate::context::Context;
use crate::dense::limits::Limits;
use crate::parameters::knapsack::COST_BITS;
use crate::parameters::packing::{
    ADDING_EFFORT, CUTOFF_TOLERANCE, DIVE_NOISE, INTEGRALITY_TOLERANCE, LEAST_GAIN, MOST_NODE_CLASSES, MOST_PER_NODE,
    MOST_REPLICAS, PRICING_TOLERANCE, PROVING_EFFORT, WORK_PER_ITERATION_AND_ROW, WORK_PER_SOLVE,
};

/// Nodes with the same limits and pools, which are interchangeable once domain rules are left out.
struct NodeClass {
    nodes: Vec<NodeId>,
    /// It limits the columns of this class to the number of its nodes.
    row: Row,
}

/// One packing of a node of some class.
struct Column {
    class: usize,
    items: Vec<usize>,
    column: Col,
    /// The least amount of it that the current dive allows.
    fixed: u32,
}

pub(crate) struct Packer<'a> {
    context: &'a Context<'a>,
    pub(crate) ceilings: Values,
    limits: Limits,
    items: Vec<Item>,
    /// The row of each item, which asks for all its replicas.
    item_rows: Vec<Row>,
    classes: Vec<NodeClass>,
    columns: Vec<Column>,
    /// The restricted master. It is `None` after HiGHS has failed.
    program: Option<Model>,
    dives: u32,
    rng: fastrand::Rng,
    pub(crate) work: u64,
}

impl<'a> Packer<'a> {
    /// Returns `None` where packing does not suit the problem. `nodes` is a known layout's value.
    pub(crate) fn new(context: &'a Context<'a>, ceilings: &Values, nodes: u64) -> Option<Self> {
        let (dense, problem) = (context.dense, context.dense.problem);
        let replicas = context.start.slots.len();
        let is_small = replicas <= MOST_REPLICAS.min(MOST_PER_NODE * nodes as usize) && !dense.dimensions.is_empty();
        if !is_small || context.slack(ceilings) > 0 || problem.services.iter().any(|service| service.multiple_per_node)
        {
            return None;
        }
        let limits = Limits::implied(dense, ceilings);
        let mut program = ColProblem::default();
        let items = items::items(context);
        let item_rows: Vec<Row> = items.iter().map(|item| program.add_row(f64::from(item.count)..)).collect();
        let mut alike: FxHashMap<_, Vec<NodeId>> = FxHashMap::default();
        for node in problem.node_ids() {
            let pools: Vec<bool> =
                problem.pools.iter().map(|pool| pool.stay[node.index()] || pool.arrive[node.index()]).collect();
            let limits: Vec<u64> = limits.of(node).as_flattened().iter().map(|limit| limit.to_bits()).collect();
            alike.entry((pools, limits)).or_default().push(node);
        }
        let classes: Vec<NodeClass> =
            alike.into_values().map(|nodes| NodeClass { row: program.add_row(..=nodes.len() as f64), nodes }).collect();
        // Artificial columns keep the program feasible until real packings do.
        item_rows.iter().for_each(|&row| program.add_column(problem.nodes.len() as f64, 0.0.., [(row, 1.0)]));
        let mut program = program.try_optimise(Sense::Minimise).ok().filter(|_| classes.len() <= MOST_NODE_CLASSES)?;
        program.set_option("threads", 1);
        program.set_option("presolve", "off");
        let rng = fastrand::Rng::with_seed(context.shared.options.seed);
        Some(Self {
            context,
            ceilings: *ceilings,
            limits,
            items,
            item_rows,
            classes,
            columns: Vec::new(),
            program: Some(program),
            dives: 0,
            rng,
            work: 0,
        })
    }

    /// Whether more steps may help. Packings seldom keep domain rules, so with those only the bound is sought.
    pub(crate) fn is_useful(&self) -> bool {
        let problem = self.context.dense.problem;
        let is_free =
            |id: PartitionId| problem.partitions[id].wanted == 1 || problem.service_of(id).spread == [Spread::Free; 2];
        self.program.is_some() && (self.dives == 0 || problem.partition_ids().all(is_free))
    }

    /// Proves the bound, and fixes packings until it has a layout or cannot beat the incumbent.
    pub(crate) fn step(&mut self) {
        self.dives += 1;
        while let Some((value, amounts)) = self.relax() {
            let to_beat =
                self.context.shared.best().map_or(f64::MAX, |best| best.report.values[Objective::Nodes] as f64);
            if value > to_beat - 1.0 + CUTOFF_TOLERANCE || !self.is_useful() {
                break;
            }
            let noise = if self.dives == 1 { 0.0 } else { DIVE_NOISE };
            let open =
                amounts.iter().zip(&self.columns).map(|(amount, column)| amount - f64::from(column.fixed)).zip(0..);
            let open: Vec<(f64, usize)> = open.filter(|&(share, _)| share > INTEGRALITY_TOLERANCE).collect();
            if open.iter().all(|(share, _)| (share - share.round()).abs() < INTEGRALITY_TOLERANCE) {
                self.layout(&amounts)
                    .into_iter()
                    .for_each(|layout| _ = self.context.shared.offer(layout, Technique::Packing));
                break;
            }
            let fractional =
                open.into_iter().filter(|(share, _)| (share - share.round()).abs() >= INTEGRALITY_TOLERANCE);
            let scored = fractional.map(|(share, index)| (share.fract() * (1.0 - noise * self.rng.f64()), index));
            let (_, index) = scored.max_by(|a, b| a.0.total_cmp(&b.0)).expect("some share is fractional");
            self.fix(index, amounts[index].ceil() as u32);
        }
        (0..self.columns.len()).for_each(|index| self.fix(index, 0));
    }

    fn fix(&mut self, index: usize, amount: u32) {
        let column = &mut self.columns[index];
        if let Some(program) = self.program.as_mut().filter(|_| std::mem::replace(&mut column.fixed, amount) != amount)
        {
            program.change_column_bounds(column.column, f64::from(amount)..);
        }
    }

    /// Solves the program, adding packings until none helps. Returns its value and the amount of each packing.
    fn relax(&mut self) -> Option<(f64, Vec<f64>)> {
        let shared = self.context.shared;
        // The search often meets the bound from counting in the meantime, and then this thread has other work.
        while !shared.is_over() && shared.stage().is_some_and(|stage| stage.objective == Objective::Nodes) {
            let solved = self.program.take()?.try_solve().ok()?;
            let (status, value, solution) = (solved.status(), solved.objective_value(), solved.get_solution());
            self.work += WORK_PER_SOLVE
                + WORK_PER_ITERATION_AND_ROW * solved.simplex_iteration_count() as u64 * self.items.len() as u64;
            self.program = Some(solved.into());
            if status != HighsModelStatus::Optimal {
                return None;
            }
            let (prices, class_duals) = solution.dual_rows().split_at(self.items.len());
            let prices: Vec<Fixed> = prices.iter().map(|&price| round_price(price)).collect();
            let known = self.columns.len();
            let mut capacities = Vec::new();
            for (class, dual) in class_duals.iter().enumerate() {
                let most = self.price(class, &prices, 1.0 - dual);
                capacities.push((most, self.classes[class].nodes.len()));
            }
            let need =
                self.items.iter().zip(&prices).map(|(item, price)| Fixed(i128::from(item.count) * price.0)).sum();
            self.context.post(Technique::Packing, Objective::Nodes, &self.ceilings, fewest_nodes(capacities, need));
            if self.columns.len() == known {
                return Some((value, solution.columns()[self.items.len()..].to_vec()));
            }
        }
        None
    }

    /// Adds disjoint packings of a class whose prices add up to more than `cost`. Returns a bound on that sum.
    fn price(&mut self, class: usize, prices: &[Fixed], cost: f64) -> Fixed {
        let (dense, node) = (self.context.dense, self.classes[class].nodes[0]);
        let is_usable = |item: &Item| {
            dense.problem.may_stay(item.partition, node) || dense.problem.pool_of(item.partition).arrive[node.index()]
        };
        let mut wanted: Vec<usize> = (0..self.items.len())
            .filter(|&index| prices[index] > Fixed::ZERO && is_usable(&self.items[index]))
            .collect();
        let (mut knapsack, mut most) = (Knapsack::default(), None);
        loop {
            let mut options = Vec::new();
            knapsack.reset(&self.limits.of(node).as_flattened()[..dense.dimensions.len()]);
            for siblings in wanted.chunk_by(|&a, &b| self.items[a].partition == self.items[b].partition) {
                for option in siblings.iter().copied().map(Some).chain([None]) {
                    let (price, load) =
                        option.map_or((Fixed::ZERO, dense.no_load), |index| (prices[index], self.items[index].load));
                    knapsack.add_option(Fixed::ZERO - price, dense.load(load).as_flattened());
                    options.push(option);
                }
                knapsack.close_group();
            }
            let effort = if most.is_none() { PROVING_EFFORT } else { ADDING_EFFORT };
            let answer = knapsack.solve(Goal { below: -cost - LEAST_GAIN, tolerance: PRICING_TOLERANCE, effort });
            self.work += answer.work;
            let most = *most.get_or_insert(Fixed::ZERO - answer.bound.min(Fixed::ZERO));
            let (Some(selection), Some(program)) = (answer.selection, self.program.as_mut()) else { return most };
            let items: Vec<usize> = selection.into_iter().filter_map(|option| options[option]).collect();
            let rows = items.iter().map(|&index| self.item_rows[index]).chain([self.classes[class].row]);
            let column = program.add_col(1.0, 0.0.., rows.map(|row| (row, 1.0)));
            wanted.retain(|index| !items.contains(index));
            self.columns.push(Column { class, items, column, fixed: 0 });
        }
    }

    /// The layout with these whole `amounts` of the columns, if they hold every replica.
    fn layout(&self, amounts: &[f64]) -> Option<Layout> {
        let mut free: Vec<_> = self.classes.iter().map(|class| class.nodes.iter()).collect();
        let used =
            self.columns.iter().zip(amounts).flat_map(|(column, amount)| repeat_n(column, amount.round() as usize));
        let packings: Option<Vec<_>> =
            used.map(|column| Some((*free[column.class].next()?, &column.items[..]))).collect();
        layout::assemble(self.context.dense.problem, &self.items, &packings?)
    }
}

/// Rounds a price down to the kernel's unit of cost, so that the kernel loses nothing more. The result is below 2^40.
fn round_price(price: f64) -> Fixed {
    Fixed::new((price * f64::from(1 << COST_BITS)) as u64, COST_BITS)
}

/// The fewest nodes whose capacities add up to `need`, or all of them. Each capacity comes with its number of nodes.
///
/// With fewer than 2^24 replicas and 2^17 nodes, the sums are within 2^121 units of [`Fixed`].
fn fewest_nodes(mut capacities: Vec<(Fixed, usize)>, need: Fixed) -> u64 {
    capacities.sort_unstable_by_key(|&(capacity, _)| Reverse(capacity));
    let each = capacities.into_iter().flat_map(|(capacity, nodes)| repeat_n(capacity, nodes));
    let covered_before = each.scan(Fixed::ZERO, |sum, capacity| Some(std::mem::replace(sum, *sum + capacity)));
    covered_before.take_while(|&covered| covered < need).count() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_bit_of_a_need_takes_another_node() {
        let (small, large) = (round_price(0.3), round_price(1e9));
        let fewest = |need| fewest_nodes(vec![(small, 5), (large, 2)], need);
        assert_eq!(fewest(Fixed::ZERO), 0);
        assert_eq!(fewest(large + large + small), 3);
        assert_eq!(fewest(large + large + small + Fixed(1)), 4);
    }
}
