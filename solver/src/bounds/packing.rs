//! The `nodes` objective as vector packing, for clusters whose nodes hold only a few replicas each.
//!
//! Give each replica a worth. No node holds more worth than its best knapsack, so the nodes in use
//! must be enough for their knapsacks to add up to the worth of all replicas. That holds for any
//! worths; a linear program over the packings seen so far suggests good ones, and fixing its
//! packings one by one gives layouts. Domain rules are left out, which only relaxes the bound.

use highs::{Col, ColProblem, HighsModelStatus, Model, Row, Sense};
use quorate_models::{Layout, LoadId, NodeId, Objective, PartitionId, Placement, Replica, Spread, Values};
use rustc_hash::FxHashMap;

use super::knapsack::{Goal, Knapsack};
use crate::Technique;
use crate::bounds::covering::fewest_to_cover;
use crate::context::Context;
use crate::dense::limits::Limits;

const MOST_REPLICAS: usize = 600;
/// With more on a node, replicas pack like a fluid and counting does as well.
const MOST_PER_NODE: usize = 10;
const MOST_KINDS: usize = 16;
const SLIGHT: f64 = 1e-6;
/// For the knapsack that gives the bound, and for those that only add packings.
const PROVING_EFFORT: u64 = 1_000_000;
const ADDING_EFFORT: u64 = 20_000;

/// Replicas of one partition with one role and load.
struct Item {
    partition: PartitionId,
    load: LoadId,
    primary: bool,
    count: u32,
    row: Row,
}

/// Nodes that are interchangeable here.
struct Kind {
    nodes: Vec<NodeId>,
    row: Row,
}

struct Column {
    kind: usize,
    items: Vec<usize>,
    column: Col,
    fixed: u32,
}

pub(crate) struct Packer<'a> {
    context: &'a Context<'a>,
    pub(crate) ceilings: Values,
    limits: Limits,
    /// Sorted by partition.
    items: Vec<Item>,
    kinds: Vec<Kind>,
    columns: Vec<Column>,
    /// `None` after HiGHS has failed.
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
        let mut items = Vec::new();
        for partition in problem.partition_ids() {
            for ((load, primary), count) in loads(context, partition) {
                items.push(Item { partition, load, primary, count, row: program.add_row(f64::from(count)..) });
            }
        }
        let mut alike: FxHashMap<_, Vec<NodeId>> = FxHashMap::default();
        for node in problem.node_ids() {
            let pools: Vec<bool> =
                problem.pools.iter().map(|pool| pool.stay[node.index()] || pool.arrive[node.index()]).collect();
            let limits: Vec<u64> = limits.of(node).as_flattened().iter().map(|limit| limit.to_bits()).collect();
            alike.entry((pools, limits)).or_default().push(node);
        }
        let kinds: Vec<Kind> =
            alike.into_values().map(|nodes| Kind { row: program.add_row(..=nodes.len() as f64), nodes }).collect();
        // These keep the program feasible until real packings do.
        items.iter().for_each(|item| program.add_column(problem.nodes.len() as f64, 0.0.., [(item.row, 1.0)]));
        let mut program = program.try_optimise(Sense::Minimise).ok().filter(|_| kinds.len() <= MOST_KINDS)?;
        program.set_option("threads", 1);
        program.set_option("presolve", "off");
        let rng = fastrand::Rng::with_seed(context.shared.options.seed);
        Some(Self {
            context,
            ceilings: *ceilings,
            limits,
            items,
            kinds,
            columns: Vec::new(),
            program: Some(program),
            dives: 0,
            rng,
            work: 0,
        })
    }

    /// Whether more steps may help. Layouts from packings seldom keep domain rules, so with those only the bound is sought.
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
            if value > to_beat - 1.0 + 1e-3 || !self.is_useful() {
                break;
            }
            let noise = if self.dives == 1 { 0.0 } else { 0.6 };
            let open =
                amounts.iter().zip(&self.columns).map(|(amount, column)| amount - f64::from(column.fixed)).zip(0..);
            let open: Vec<(f64, usize)> = open.filter(|&(share, _)| share > SLIGHT).collect();
            if open.iter().all(|(share, _)| (share - share.round()).abs() < SLIGHT) {
                self.layout(&amounts)
                    .into_iter()
                    .for_each(|layout| _ = self.context.shared.offer(layout, Technique::Packing));
                break;
            }
            let fractional = open.into_iter().filter(|(share, _)| (share - share.round()).abs() >= SLIGHT);
            let keen = fractional.map(|(share, index)| (share.fract() * (1.0 - noise * self.rng.f64()), index));
            let (_, index) = keen.max_by(|a, b| a.0.total_cmp(&b.0)).expect("some share is fractional");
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
        while !self.context.shared.is_over() {
            let solved = self.program.take()?.try_solve().ok()?;
            let (status, value, solution) = (solved.status(), solved.objective_value(), solved.get_solution());
            self.work += 20_000 + 20 * solved.simplex_iteration_count() as u64 * self.items.len() as u64;
            self.program = Some(solved.into());
            if status != HighsModelStatus::Optimal {
                return None;
            }
            let (worths, rents) = solution.dual_rows().split_at(self.items.len());
            let worths: Vec<f64> = worths.iter().map(|worth| worth.max(0.0)).collect();
            let known = self.columns.len();
            let most: Vec<f64> =
                (0..self.kinds.len()).map(|kind| self.price(kind, &worths, 1.0 - rents[kind])).collect();
            let need = self.items.iter().zip(&worths).map(|(item, worth)| f64::from(item.count) * worth).sum();
            let bound = fewest_to_cover(most.into_iter().zip(self.kinds.iter().map(|kind| kind.nodes.len())), need);
            self.context.post(Technique::Packing, Objective::Nodes, &self.ceilings, bound);
            if self.columns.len() == known {
                return Some((value, solution.columns()[self.items.len()..].to_vec()));
            }
        }
        None
    }

    /// Adds disjoint packings of a kind that are worth more than `cost`. Returns the most that any can be worth.
    fn price(&mut self, kind: usize, worths: &[f64], cost: f64) -> f64 {
        let (dense, node) = (self.context.dense, self.kinds[kind].nodes[0]);
        let is_usable = |item: &Item| {
            dense.problem.may_stay(item.partition, node) || dense.problem.pool_of(item.partition).arrive[node.index()]
        };
        let mut wanted: Vec<usize> =
            (0..self.items.len()).filter(|&index| worths[index] > 0.0 && is_usable(&self.items[index])).collect();
        let (mut knapsack, mut most) = (Knapsack::default(), None);
        loop {
            let mut options = Vec::new();
            knapsack.reset(
                &self.limits.of(node).as_flattened()
                    [..dense.dimensions.iter().filter(|dimension| dimension.sign > 0.0).count()],
            );
            for siblings in wanted.chunk_by(|&a, &b| self.items[a].partition == self.items[b].partition) {
                for option in siblings.iter().copied().map(Some).chain([None]) {
                    let (worth, load) =
                        option.map_or((0.0, dense.no_load), |index| (worths[index], self.items[index].load));
                    knapsack.add_option(-worth, dense.load(load).as_flattened());
                    options.push(option);
                }
                knapsack.close_group();
            }
            let effort = if most.is_none() { PROVING_EFFORT } else { ADDING_EFFORT };
            let answer = knapsack.solve(Goal { below: -cost - 10.0 * SLIGHT, tolerance: SLIGHT, effort });
            self.work += answer.work;
            let most = *most.get_or_insert(-answer.bound);
            let (Some(selection), Some(program)) = (answer.selection, self.program.as_mut()) else { return most };
            let items: Vec<usize> = selection.into_iter().filter_map(|option| options[option]).collect();
            let rows = items.iter().map(|&index| self.items[index].row).chain([self.kinds[kind].row]);
            let column = program.add_col(1.0, 0.0.., rows.map(|row| (row, 1.0)));
            wanted.retain(|index| !items.contains(index));
            self.columns.push(Column { kind, items, column, fixed: 0 });
        }
    }

    /// The layout with these whole `amounts` of the packings, if they hold every replica.
    fn layout(&self, amounts: &[f64]) -> Option<Layout> {
        let problem = self.context.dense.problem;
        let mut placements = vec![Placement::new(); problem.partitions.len()];
        let mut missing: Vec<u32> = self.items.iter().map(|item| item.count).collect();
        let mut free: Vec<_> = self.kinds.iter().map(|kind| kind.nodes.iter()).collect();
        for column in self
            .columns
            .iter()
            .zip(amounts)
            .flat_map(|(column, amount)| std::iter::repeat_n(column, amount.round() as usize))
        {
            let &node = free[column.kind].next()?;
            for &index in column
                .items
                .iter()
                .filter(|&&index| missing[index].checked_sub(1).map(|left| missing[index] = left).is_some())
            {
                placements[self.items[index].partition].push(Replica {
                    node,
                    origin: None,
                    primary: self.items[index].primary,
                });
            }
        }
        for (partition, replicas) in problem.partitions.iter().zip(&mut placements) {
            let home = |replica: &Replica| partition.running.iter().position(|running| running.node == replica.node);
            replicas.iter_mut().for_each(|replica| replica.origin = home(replica).map(|origin| origin as u32));
            let movers: Vec<u32> = (0..partition.running.len() as u32)
                .filter(|&origin| replicas.iter().all(|replica| replica.origin != Some(origin)))
                .collect();
            replicas.sort_by_key(|replica| !replica.primary);
            replicas
                .iter_mut()
                .filter(|replica| replica.origin.is_none())
                .zip(movers)
                .for_each(|(replica, origin)| replica.origin = Some(origin));
        }
        missing.iter().all(|&left| left == 0).then_some(Layout { placements })
    }
}

/// The loads and roles that `partition` certainly places, with their numbers.
///
/// Where its replicas differ, who leads or survives is open. Then only a load that all reach in either role is certain.
fn loads(context: &Context, id: PartitionId) -> Vec<((LoadId, bool), u32)> {
    let (problem, count) = (context.dense.problem, context.presolve.partition_bounds[id].count);
    let (partition, stateful) = (&problem.partitions[id], problem.service_of(id).stateful);
    let all: Vec<_> = partition
        .running
        .iter()
        .map(|running| running.loads)
        .chain((count > partition.kept).then_some(partition.fresh))
        .collect();
    let Some(&first) = all.first().filter(|_| count > 0) else { return Vec::new() };
    if all.iter().all(|&loads| loads == first) {
        let roles =
            [((first.primary, true), u32::from(stateful)), ((first.secondary, false), count - u32::from(stateful))];
        return roles.into_iter().filter(|&(_, count)| count > 0).collect();
    }
    if !stateful && partition.running.len() == partition.kept as usize {
        let mut loads: Vec<LoadId> = partition.running.iter().map(|running| running.loads.secondary).collect();
        loads.resize(count as usize, partition.fresh.secondary);
        loads.sort_unstable();
        return loads.chunk_by(LoadId::eq).map(|run| ((run[0], false), run.len() as u32)).collect();
    }
    let candidates = || all.iter().flat_map(|loads| [loads.secondary, loads.primary]);
    let is_least = |&load: &LoadId| {
        candidates().all(|other| problem.load(load).iter().zip(problem.load(other)).all(|(own, other)| own <= other))
    };
    vec![((candidates().find(is_least).unwrap_or(context.dense.no_load), false), count)]
}
