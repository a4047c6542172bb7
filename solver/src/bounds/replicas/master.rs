//! Finds good prices by the method of multipliers, over each node's mix of the patterns that are known.
//!
//! A replica's price rises while the mixes hold less than all of it. Each round shifts weight between patterns at those
//! prices, and then asks each node for a better pattern.

use quorate_models::{Layout, Replica};
use quorate_proof::{Item, MOST_PRICE, NodeKnapsack, ReplicaPrices, Scope, list_items};

use super::knapsack::{Knapsack, Pattern};
use super::tree::Tree;
use crate::parameters::replica_prices as tuning;

pub(super) struct Master {
    nodes: Vec<(Knapsack, Vec<Column>)>,
    items: Vec<Item>,
    /// By item: its price before it is held to what it may be, the share of it that no mix has, and their ratio.
    prices: Vec<f64>,
    lacking: Vec<f64>,
    stiffness: Vec<f64>,
    pub(super) rounds: usize,
}

struct Column {
    pattern: Pattern,
    /// Without the prices.
    cost: f64,
    weight: f64,
    idle_rounds: u32,
}

impl Master {
    /// Starts from the patterns of `layout`, which is within `scope`.
    pub(super) fn new(scope: &Scope, layout: &Layout) -> Option<Self> {
        let (problem, function, items) = (scope.problem, scope.problem.cost.as_ref()?, list_items(scope));
        let (mut homes, mut sizes, fixed) = (Vec::new(), Vec::new(), function.fixed_size());
        for own in items.chunk_by(|a, b| a.partition == b.partition) {
            let (partition, mut replicas) =
                (&problem.partitions[own[0].partition], layout.placements[own[0].partition].clone());
            for item in own {
                let position = replicas.iter().position(|replica| replica.origin == item.origin);
                homes.push(position.map(|position| replicas.swap_remove(position)).map(|Replica { node, .. }| node));
                let load = problem.load(partition.loads(item.origin).secondary);
                sizes.push(function.load_size(load) + function.per_move(partition.price(item.origin)) as f64 + fixed);
            }
        }
        let node = |node| {
            let knapsack = Knapsack::new(NodeKnapsack::new(scope, &items, node)?, &sizes);
            let held =
                knapsack.exact.candidates.iter().enumerate().filter(|&(_, &it)| homes[it as usize] == Some(node));
            let column = Column { weight: 1.0, ..Column::new(&knapsack, held.map(|(at, _)| at).collect()) };
            let empty = Column::new(&knapsack, Pattern::new());
            Some((knapsack, vec![column, empty]))
        };
        Some(Self {
            nodes: problem.node_ids().map(node).collect::<Option<_>>()?,
            prices: sizes.iter().map(|size| tuning::FIRST_PRICE * size).collect(),
            lacking: homes.iter().map(|home| f64::from(home.is_none())).collect(),
            stiffness: sizes.iter().map(|size| tuning::STIFFNESS * size).collect(),
            items,
            rounds: 0,
        })
    }

    pub(super) fn work(&self) -> u64 {
        self.nodes.iter().map(|(knapsack, _)| knapsack.reads.get()).sum::<u64>() / tuning::AMOUNTS_PER_WORK
    }

    /// What the mixes cost. Once they hold every replica, no prices show more.
    pub(super) fn value(&self) -> f64 {
        self.nodes.iter().flat_map(|(_, columns)| columns).map(|column| column.weight * column.cost).sum()
    }

    /// One round. With trees of so many `branches`, it returns evidence for a bound.
    pub(super) fn step(&mut self, branches: Option<usize>, is_over: &dyn Fn() -> bool) -> Option<ReplicaPrices> {
        self.rounds += 1;
        for (item, own) in self.items.iter().enumerate() {
            self.prices[item] = admissible(own, self.prices[item]) + self.stiffness[item] * self.lacking[item];
        }
        for _ in 0..tuning::PASSES {
            (0..self.nodes.len()).for_each(|node| self.shift_weight(node));
        }
        let whole = |(item, &price)| admissible(item, price).round();
        let (prices, mut trees) = (Vec::from_iter(self.items.iter().zip(&self.prices).map(whole)), Vec::new());
        for (node, (knapsack, columns)) in self.nodes.iter_mut().enumerate() {
            knapsack.reprice(&prices);
            let is_due = (self.rounds + node).is_multiple_of(tuning::ROUNDS_PER_TREE);
            let tree = generate(knapsack, columns, branches.or(is_due.then_some(tuning::PRICING_BRANCHES)), is_over);
            trees.extend(branches.and(tree).map(|tree| tree.to_forks()));
        }
        branches.map(|_| ReplicaPrices { replicas: prices.into_iter().map(|it| it as i64).collect(), nodes: trees })
    }

    /// Shifts weight from the dearest pattern in the mix of `node` to its cheapest, as far as that pays.
    fn shift_weight(&mut self, node: usize) {
        let (knapsack, columns) = &mut self.nodes[node];
        let item = |&candidate: &usize| knapsack.exact.candidates[candidate] as usize;
        let price = |item: usize| admissible(&self.items[item], self.prices[item]);
        let value = |column: &Column| column.cost - column.pattern.iter().map(item).map(price).sum::<f64>();
        let values = Vec::from_iter(columns.iter().map(value));
        knapsack.count_reads(4 * columns.iter().map(|column| 1 + column.pattern.len()).sum::<usize>());
        let by_value = |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]);
        let (best, worst) =
            ((0..values.len()).min_by(by_value), (0..values.len()).filter(|&at| columns[at].weight > 0.0));
        let Some((best, worst)) = best.zip(worst.max_by(by_value)).filter(|(best, worst)| best != worst) else {
            return;
        };
        let only_in = |own: usize, other: usize| {
            let other = &columns[other].pattern;
            columns[own].pattern.iter().filter(move |candidate| other.binary_search(candidate).is_err()).map(item)
        };
        let curvature: f64 = only_in(best, worst).chain(only_in(worst, best)).map(|item| self.stiffness[item]).sum();
        let shift = ((values[worst] - values[best]) / curvature).min(columns[worst].weight);
        for (column, change) in [(best, shift), (worst, -shift)] {
            columns[column].weight += change;
            for item in columns[column].pattern.iter().map(item) {
                self.lacking[item] -= change;
                self.prices[item] -= change * self.stiffness[item];
            }
        }
    }
}

/// The price nearest to `price` that the verifier allows `item`.
#[inline]
fn admissible(item: &Item, price: f64) -> f64 {
    price.clamp(-MOST_PRICE as f64, if item.is_certain { MOST_PRICE as f64 } else { 0.0 })
}

/// Adds a better pattern to `columns` if one is found, by local search and by a tree of so many `branches`.
fn generate(
    knapsack: &Knapsack,
    columns: &mut Vec<Column>,
    branches: Option<usize>,
    is_over: &dyn Fn() -> bool,
) -> Option<Tree> {
    columns.iter_mut().for_each(|own| own.idle_rounds = if own.weight > 0.0 { 0 } else { own.idle_rounds + 1 });
    columns.retain(|column| column.idle_rounds < tuning::MOST_IDLE_ROUNDS || column.pattern.is_empty());
    let value = |column: &Column| column.cost - column.rebate(knapsack);
    let known = columns.iter().min_by(|a, b| value(a).total_cmp(&value(b)))?;
    let (least, near) = (value(known), knapsack.improve(known.pattern.clone()));
    let tree = branches.map(|most| Tree::grow(knapsack, &near, most, is_over));
    let far = tree.as_ref().map(|tree| knapsack.improve(tree.pattern.clone())).filter(|far| *far != near);
    let found = far.into_iter().chain([near]).map(|pattern| Column::new(knapsack, pattern));
    columns.extend(found.filter(|column| value(column) < least - tuning::LEAST_GAIN));
    tree
}

impl Column {
    fn new(knapsack: &Knapsack, pattern: Pattern) -> Self {
        let fixed = if pattern.is_empty() { 0.0 } else { knapsack.exact.fixed as f64 };
        let column = Self { cost: knapsack.value(&pattern) + fixed, pattern, weight: 0.0, idle_rounds: 0 };
        Self { cost: column.cost + column.rebate(knapsack), ..column }
    }

    /// The present prices of its replicas.
    fn rebate(&self, knapsack: &Knapsack) -> f64 {
        self.pattern.iter().map(|&it| knapsack.exact.costs[it] as f64 - knapsack.costs[it]).sum()
    }
}
