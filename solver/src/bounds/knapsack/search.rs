//! Branch and bound over one knapsack, for a fixed number of dimensions.

use super::{Answer, Goal, Knapsack, Step};
use crate::parameters::knapsack::{
    LEAST_BRANCHING_COST, LEAST_FRACTIONALITY, LIKELY_VALUE, OVERTIME, PIVOTS_PER_DIMENSION, PIVOTS_PER_ITEM,
    PRIORITY_FACTOR, RATIO_PERTURBATION, RAY_OVERSHOOT, RESERVED_DEPTH, SIMPLEX_TOLERANCE, iteration_work, pass_work,
};

/// An option, less the key of its group.
#[derive(Clone, Copy)]
struct Item<const M: usize> {
    weight: [f64; M],
    cost: f64,
    reduced: f64,
    option: u32,
    key: u32,
    group: u32,
    /// Out of the problem, but kept while it is basic.
    banned: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Variable {
    Slack(usize),
    Item(usize),
}

/// A subproblem. Its items are the top of the search's stack, from `first` on.
#[derive(Clone, Copy)]
struct Branch<const M: usize> {
    first: usize,
    /// The cost of the keys, and the room that they leave.
    cost: f64,
    room: [f64; M],
    multipliers: [f64; M],
    basis: [Variable; M],
    inverse: [[f64; M]; M],
    bound: f64,
}

pub(super) struct Search<'a, const M: usize> {
    items: Vec<Item<M>>,
    /// The groups before this one are branched on first.
    priority_groups: u32,
    /// Each group's first key, then each change of key on the way to the current branch.
    keys: Vec<(u32, u32)>,
    best_keys: Option<Vec<(u32, u32)>>,
    best: f64,
    /// The least bound of any branch that was pruned.
    least_pruned: f64,
    goal: Goal,
    /// Bounds the rounding error of one multiplier's terms, and that of the costs.
    error: (f64, f64),
    work: u64,
    /// What each dimension was multiplied by.
    scales: [f64; M],
    steps: Option<&'a mut Vec<Step>>,
}

fn dot<const M: usize>(a: &[f64; M], b: &[f64; M]) -> f64 {
    let mut sums = [0.0; 2];
    for (a, b) in a.as_chunks::<2>().0.iter().zip(b.as_chunks::<2>().0) {
        sums = [sums[0] + a[0] * b[0], sums[1] + a[1] * b[1]];
    }
    sums[0] + sums[1]
}

impl<'a, const M: usize> Search<'a, M> {
    /// `binding` has each dimension that can overflow, with the most by which it can.
    pub(super) fn run(
        knapsack: &Knapsack,
        binding: &[(usize, f64)],
        goal: Goal,
        steps: Option<&'a mut Vec<Step>>,
    ) -> Answer {
        let mut root = Branch {
            first: 0,
            cost: 0.0,
            room: [0.0; M],
            multipliers: [0.0; M],
            basis: std::array::from_fn(Variable::Slack),
            inverse: std::array::from_fn(|row| std::array::from_fn(|column| f64::from(row == column))),
            bound: f64::NEG_INFINITY,
        };
        let (mut items, mut keys, mut total_cost) =
            (Vec::with_capacity(RESERVED_DEPTH * knapsack.costs.len()), Vec::new(), 0.0);
        for (group, options) in (0..).zip(knapsack.groups()) {
            let key = options
                .clone()
                .min_by(|&a, &b| knapsack.costs[a].total_cmp(&knapsack.costs[b]))
                .expect("no group is empty");
            // Relief from the heaviest option counts only up to the excess; this tightens the relaxation.
            let heaviest: [f64; M] = std::array::from_fn(|lane| {
                binding.get(lane).map_or(0.0, |&(dimension, _)| {
                    options.clone().map(|option| knapsack.weight(option, dimension)).fold(0.0, f64::max)
                })
            });
            let weight = |option: usize| -> [f64; M] {
                std::array::from_fn(|lane| {
                    binding.get(lane).map_or(0.0, |&(dimension, excess)| {
                        (knapsack.weight(option, dimension) - heaviest[lane]).max(-excess)
                    })
                })
            };
            let own = weight(key);
            root.cost += knapsack.costs[key];
            (0..M).for_each(|lane| root.room[lane] -= own[lane]);
            keys.push((group, key as u32));
            for option in options.clone().filter(|&option| option != key) {
                let (cost, weight) = (knapsack.costs[option] - knapsack.costs[key], weight(option));
                let weight = std::array::from_fn(|lane| weight[lane] - own[lane]);
                // A record must account for every option, even one that is plainly no use.
                if steps.is_some() || weight.iter().any(|&amount| amount < 0.0) {
                    total_cost += cost;
                    items.push(Item {
                        weight,
                        cost,
                        reduced: cost,
                        option: option as u32,
                        key: key as u32,
                        group,
                        banned: false,
                    });
                }
            }
        }
        let mut scales = [0.0; M];
        for (lane, &(_, excess)) in binding.iter().enumerate() {
            // A power of two scales exactly.
            let largest = items.iter().map(|item| item.weight[lane].abs()).fold(1.0, f64::max);
            let scale = 1.0 / (largest as u64).next_power_of_two() as f64;
            scales[lane] = scale;
            root.room[lane] = (root.room[lane] - excess) * scale;
            items.iter_mut().for_each(|item| item.weight[lane] *= scale);
        }
        let terms = (items.len() + M) as f64;
        let error = (1e-15 * terms * terms, 1e-15 * terms * (total_cost + root.cost.abs()));
        let work = pass_work(knapsack.weights.len());
        let mut search = Self {
            priority_groups: knapsack.priority_groups as u32,
            items,
            keys,
            best_keys: None,
            best: goal.below,
            least_pruned: f64::INFINITY,
            goal,
            error,
            work,
            scales,
            steps,
        };
        search.explore(root);
        let selection = search.best_keys.map(|keys| {
            let mut selection = vec![0; knapsack.starts.len() - 1];
            keys.into_iter().for_each(|(group, option)| selection[group as usize] = option as usize);
            selection
        });
        Answer { bound: search.best.min(search.least_pruned), selection, work: search.work }
    }

    /// Whether nothing with this bound is worth finding. If so, the bound is noted.
    fn prunes(&mut self, bound: f64) -> bool {
        let is_left = bound >= self.best - self.goal.tolerance;
        if is_left {
            self.least_pruned = self.least_pruned.min(bound);
        }
        is_left
    }

    fn explore(&mut self, mut branch: Branch<M>) {
        let (first, keys) = (branch.first, self.keys.len());
        while let Some(values) = self.relax(&mut branch) {
            self.round(&branch);
            if self.prunes(branch.bound) {
                break;
            }
            if self.work > self.goal.effort {
                self.least_pruned = self.least_pruned.min(branch.bound);
                break;
            }
            let Some((chosen, value)) = self.prune_items(&mut branch, &values) else { break };
            self.record(&branch, Some((self.items[chosen].option, value >= LIKELY_VALUE)));
            let mut child = self.copy(&branch);
            let twin = chosen - branch.first + child.first;
            let keys = self.keys.len();
            if value >= LIKELY_VALUE {
                self.take(&mut child, twin);
                self.explore(child);
                self.keys.truncate(keys);
                self.items[chosen].banned = true;
            } else {
                self.items[twin].banned = true;
                self.explore(child);
                self.take(&mut branch, chosen);
            }
        }
        self.record(&branch, None);
        self.items.truncate(first);
        self.keys.truncate(keys);
    }

    fn record(&mut self, branch: &Branch<M>, split: Option<(u32, bool)>) {
        if let Some(steps) = &mut self.steps {
            let multipliers = branch.multipliers.iter().zip(&self.scales).map(|(multiplier, scale)| multiplier * scale);
            steps.push(Step { multipliers: multipliers.collect(), split });
        }
    }

    fn copy(&mut self, branch: &Branch<M>) -> Branch<M> {
        let first = self.items.len();
        self.items.extend_from_within(branch.first..);
        let shifted = |variable| {
            if let Variable::Item(index) = variable { Variable::Item(index - branch.first + first) } else { variable }
        };
        Branch { first, basis: branch.basis.map(shifted), ..*branch }
    }

    /// Fixes the item at `index` as its group's choice.
    fn take(&mut self, branch: &mut Branch<M>, index: usize) {
        let group = self.rekey(branch, index);
        self.items[group].iter_mut().for_each(|item| item.banned = true);
    }

    /// Makes the item at `index` its group's key, and the old key an item in its place. Returns the group's items.
    fn rekey(&mut self, branch: &mut Branch<M>, index: usize) -> std::ops::Range<usize> {
        let new = self.items[index];
        let is_sibling = |item: &&Item<M>| item.group == new.group;
        let start = index - self.items[branch.first..index].iter().rev().take_while(is_sibling).count();
        let group = start..index + self.items[index..].iter().take_while(is_sibling).count();
        if let Some(position) = branch.basis.iter().position(|&variable| variable == Variable::Item(index)) {
            let mut row = [0.0; M];
            for (variable, other) in branch.basis.iter().zip(&branch.inverse) {
                if matches!(variable, Variable::Item(basic) if group.contains(basic)) {
                    (0..M).for_each(|lane| row[lane] -= other[lane]);
                }
            }
            branch.inverse[position] = row;
        }
        self.items[index] = Item { weight: [0.0; M], cost: 0.0, option: new.key, ..new };
        for item in &mut self.items[group.clone()] {
            (0..M).for_each(|lane| item.weight[lane] -= new.weight[lane]);
            (item.cost, item.key) = (item.cost - new.cost, new.option);
        }
        (0..M).for_each(|lane| branch.room[lane] -= new.weight[lane]);
        branch.cost += new.cost;
        self.keys.push((new.group, new.option));
        group
    }

    /// Runs the dual simplex. Returns the basic variables' values, or `None` if the branch is pruned.
    fn relax(&mut self, branch: &mut Branch<M>) -> Option<[f64; M]> {
        let mut pivots = PIVOTS_PER_ITEM * (self.items.len() - branch.first) + PIVOTS_PER_DIMENSION * M;
        loop {
            let values = branch.inverse.map(|row| dot(&row, &branch.room));
            let may_pivot = pivots > 0 && self.work < self.goal.effort.saturating_add(OVERTIME);
            let leaving = self.most_infeasible(branch, &values).filter(|_| may_pivot);
            if let Some((position, None)) = leaving {
                let Variable::Item(index) = branch.basis[position] else { unreachable!("only a group overflows") };
                self.rekey(branch, index);
                pivots -= 1;
                continue;
            }
            let direction = leaving
                .map_or([0.0; M], |(position, sign)| branch.inverse[position].map(|entry| entry * sign.unwrap_or(1.0)));
            let (bound, entering) = self.scan(branch, &direction);
            branch.bound = bound;
            if self.prunes(bound) {
                return None;
            }
            match (leaving, entering) {
                (Some((position, _)), Some((variable, step))) => {
                    self.pivot(branch, position, variable, &direction, step)
                }
                (Some(_), None) if self.overflows(branch, &direction) => return None,
                _ => return Some(values),
            }
            pivots -= 1;
        }
    }

    /// The basic variable to drive out, with the sign of its row; no sign if its group holds more than 1.
    fn most_infeasible(&self, branch: &Branch<M>, values: &[f64; M]) -> Option<(usize, Option<f64>)> {
        let (mut worst, mut leaving) = (SIMPLEX_TOLERANCE, None);
        for (position, (&variable, &value)) in branch.basis.iter().zip(values).enumerate() {
            let mut weigh = |amount: f64, sign| {
                if amount > worst {
                    (worst, leaving) = (amount, Some((position, sign)));
                }
            };
            weigh(-value, Some(1.0));
            let Variable::Item(index) = variable else { continue };
            if self.items[index].banned {
                weigh(value, Some(-1.0));
            } else {
                let is_sibling = |other: &Variable| matches!(*other, Variable::Item(other) if self.items[other].group == self.items[index].group);
                weigh(
                    branch
                        .basis
                        .iter()
                        .zip(values)
                        .filter(|(other, _)| is_sibling(other))
                        .map(|(_, value)| value)
                        .sum::<f64>()
                        - 1.0,
                    None,
                );
            }
        }
        leaving
    }

    /// Evaluates the Lagrangian, and finds the variable whose reduced cost first reaches zero along `direction`.
    fn scan(&mut self, branch: &Branch<M>, direction: &[f64; M]) -> (f64, Option<(Variable, f64)>) {
        let mut bound = branch.cost - dot(&branch.multipliers, &branch.room);
        // With loads of very different sizes, rounding can give a basic variable some speed.
        let is_free = |variable| !branch.basis.contains(&variable);
        // The least ratio, as a fraction.
        let (mut entering, mut gap, mut speed) = (None, 1.0, 0.0);
        for (index, item) in self.items.iter_mut().enumerate().skip(branch.first).filter(|(_, item)| !item.banned) {
            item.reduced = item.cost + dot(&branch.multipliers, &item.weight);
            bound += item.reduced.min(0.0);
            let (own_gap, own_speed) = (item.reduced.max(0.0) + RATIO_PERTURBATION, -dot(direction, &item.weight));
            if own_gap * speed < gap * own_speed && own_speed > SIMPLEX_TOLERANCE && is_free(Variable::Item(index)) {
                (entering, gap, speed) = (Some(Variable::Item(index)), own_gap, own_speed);
            }
        }
        for (lane, (&multiplier, &slope)) in branch.multipliers.iter().zip(direction).enumerate() {
            if -slope > SIMPLEX_TOLERANCE && multiplier * speed < gap * -slope && is_free(Variable::Slack(lane)) {
                (entering, gap, speed) = (Some(Variable::Slack(lane)), multiplier, -slope);
            }
        }
        self.work += iteration_work(self.items.len() - branch.first, M);
        let margin = self.error.0 * branch.multipliers.iter().sum::<f64>() + self.error.1;
        // Multipliers that have overflowed give no number, and so no bound.
        ((bound - margin).max(f64::NEG_INFINITY), entering.map(|variable| (variable, gap / speed)))
    }

    /// Whether the dimensions, weighted by `direction`, overflow however the items are chosen.
    /// If so, the multipliers go far enough that way to show it.
    fn overflows(&self, branch: &mut Branch<M>, direction: &[f64; M]) -> bool {
        let ray = direction.map(|entry| entry.max(0.0));
        let relief: f64 = self.items[branch.first..]
            .iter()
            .filter(|item| !item.banned)
            .map(|item| dot(&ray, &item.weight).min(0.0))
            .sum();
        let overflow = relief - dot(&ray, &branch.room);
        let is_overfull = overflow > self.error.0 * ray.iter().sum::<f64>();
        if is_overfull && self.steps.is_some() {
            let step = RAY_OVERSHOOT * (self.best - branch.bound) / overflow;
            (0..M).for_each(|lane| branch.multipliers[lane] += step * ray[lane]);
        }
        is_overfull
    }

    fn pivot(&self, branch: &mut Branch<M>, position: usize, entering: Variable, direction: &[f64; M], step: f64) {
        (0..M).for_each(|lane| branch.multipliers[lane] = (branch.multipliers[lane] + step * direction[lane]).max(0.0));
        let column = branch.inverse.map(|row| match entering {
            Variable::Slack(lane) => row[lane],
            Variable::Item(index) => dot(&row, &self.items[index].weight),
        });
        let pivot_row = branch.inverse[position].map(|entry| entry / column[position]);
        for (row, factor) in branch.inverse.iter_mut().zip(column) {
            (0..M).for_each(|lane| row[lane] -= factor * pivot_row[lane]);
        }
        (branch.inverse[position], branch.basis[position]) = (pivot_row, entering);
    }

    /// Tries the keys alone, and the keys with any one item.
    fn round(&mut self, branch: &Branch<M>) {
        let fits = |weight: &[f64; M]| weight.iter().zip(&branch.room).all(|(amount, room)| amount <= room);
        let mut found = (branch.cost < self.best && fits(&[0.0; M])).then_some((branch.cost, None));
        for item in self.items[branch.first..].iter().filter(|item| !item.banned) {
            if branch.cost + item.cost < found.map_or(self.best, |(cost, _)| cost) && fits(&item.weight) {
                found = Some((branch.cost + item.cost, Some((item.group, item.option))));
            }
        }
        if let Some((cost, extra)) = found {
            (self.best, self.best_keys) = (cost, Some(self.keys.iter().copied().chain(extra).collect()));
        }
    }

    /// Drops the items that cannot be part of a better selection, and picks one to branch on, with its value.
    fn prune_items(&mut self, branch: &mut Branch<M>, values: &[f64; M]) -> Option<(usize, f64)> {
        let (mut kept, mut chosen, mut best_score) = (branch.first, None, f64::NEG_INFINITY);
        let mut basis = branch.basis;
        let mut basics: [(usize, usize); M] = std::array::from_fn(|position| match branch.basis[position] {
            Variable::Item(index) => (index, position),
            Variable::Slack(_) => (usize::MAX, position),
        });
        basics.sort_unstable();
        let mut basics = basics.iter().peekable();
        let mut most_room = branch.room;
        for item in
            self.items[branch.first..].iter().filter(|item| !item.banned && branch.bound + item.reduced < self.best)
        {
            (0..M).for_each(|lane| most_room[lane] -= item.weight[lane].min(0.0));
        }
        let is_too_large = |item: &Item<M>| item.weight.iter().zip(&most_room).any(|(amount, room)| amount > room);
        for index in branch.first..self.items.len() {
            let item = self.items[index];
            let position = basics.next_if(|&&(basic, _)| basic == index).map(|&(_, position)| position);
            if position.is_none() && (item.banned || self.prunes(branch.bound + item.reduced) || is_too_large(&item)) {
                continue;
            }
            let value = position.map_or(0.0, |position| values[position]);
            let size: f64 = item.weight.iter().map(|amount| amount.abs()).sum();
            let priority = size
                * (item.cost.abs() + LEAST_BRANCHING_COST)
                * if item.group < self.priority_groups { PRIORITY_FACTOR } else { 1.0 };
            let score = position.map_or(-1.0, |_| priority * (value.min(1.0 - value) + LEAST_FRACTIONALITY).max(0.0));
            if !item.banned && score > best_score {
                (chosen, best_score) = (Some((kept, value)), score);
            }
            position.into_iter().for_each(|position| basis[position] = Variable::Item(kept));
            self.items[kept] = item;
            kept += 1;
        }
        self.work += pass_work(self.items.len() - branch.first);
        self.items.truncate(kept);
        branch.basis = basis;
        chosen
    }
}
