//! Depth-first branch and bound over one knapsack, with reduced-cost fixing.

use super::branch::{Branch, Item, Variable};
use super::fixed::Fixed;
use super::presolve::{Binding, Root};
use super::simplex::{Relaxed, Simplex};
use super::{Answer, Goal, Knapsack, Step};
use crate::parameters::knapsack::{
    LEAST_BRANCHING_COST, LEAST_FRACTIONALITY, LIKELY_VALUE, OVERTIME, PRIORITY_FACTOR, RAY_OVERSHOOT, pass_work,
};

/// Costs and bounds here leave out the cost of the root's keys.
pub(super) struct Search<'a, const M: usize> {
    simplex: Simplex<M>,
    /// The groups before this one are branched on first.
    priority_groups: u32,
    /// The cost of the best selection so far, or the goal while there is none.
    best: f64,
    best_keys: Option<Vec<(u32, u32)>>,
    /// The least bound of anything that was pruned, or left for lack of effort.
    least_pruned: f64,
    goal: Goal,
    steps: Option<&'a mut Vec<Step>>,
}

impl<'a, const M: usize> Search<'a, M> {
    /// With `steps`, it records each branch there.
    pub(super) fn run(
        knapsack: &Knapsack,
        binding: &[Binding],
        goal: Goal,
        steps: Option<&'a mut Vec<Step>>,
    ) -> Answer {
        // A record must account for every option, even a dominated one.
        let Root { branch, items, keys, cost_of_keys, units } = knapsack.root(binding, goal.tolerance, steps.is_some());
        let (work, most_work) = (pass_work(knapsack.weights.len()), goal.effort.saturating_add(OVERTIME));
        let mut search = Self {
            simplex: Simplex { items, keys, units, confirms: steps.is_none(), work, most_work },
            priority_groups: knapsack.priority_groups as u32,
            best: goal.below - cost_of_keys.to_f64(),
            best_keys: None,
            least_pruned: f64::INFINITY,
            goal,
            steps,
        };
        search.explore(branch);
        let selection = search.best_keys.map(|keys| {
            let mut selection = vec![0; knapsack.starts.len() - 1];
            keys.into_iter().for_each(|(group, option)| selection[group as usize] = option as usize);
            selection
        });
        let bound = match search.best.min(search.least_pruned) {
            f64::INFINITY => Fixed::INFINITY,
            bound => cost_of_keys + search.simplex.units.round_bound(bound),
        };
        Answer { bound, selection, work: search.simplex.work }
    }

    /// Whatever has this bound or more is pruned. Any cutoff is sound, since pruned bounds count in the result.
    fn cutoff(&self) -> f64 {
        self.best - self.goal.tolerance
    }

    /// Searches the likelier child of `branch` by recursion, and goes on with the other in place.
    fn explore(&mut self, mut branch: Branch<M>) {
        let (first, keys) = (branch.first, self.simplex.keys.len());
        while let Some(values) = self.bound(&mut branch) {
            let Some((chosen, value)) = self.fix_and_choose(&mut branch, &values) else { break };
            self.record(&branch, Some((self.simplex.items[chosen].option, value >= LIKELY_VALUE)));
            let mut child = self.copy(&branch);
            let chosen_in_child = chosen - branch.first + child.first;
            if value >= LIKELY_VALUE {
                let keys = self.simplex.keys.len();
                self.take(&mut child, chosen_in_child);
                self.explore(child);
                self.simplex.keys.truncate(keys);
                self.simplex.items[chosen].is_excluded = true;
            } else {
                self.simplex.items[chosen_in_child].is_excluded = true;
                self.explore(child);
                self.take(&mut branch, chosen);
            }
        }
        self.record(&branch, None);
        self.simplex.items.truncate(first);
        self.simplex.keys.truncate(keys);
    }

    /// Bounds `branch` and looks for a selection in it. If it is to be split, returns its basic variables' values.
    fn bound(&mut self, branch: &mut Branch<M>) -> Option<[f64; M]> {
        match self.simplex.relax(branch, self.cutoff()) {
            Relaxed::CutOff => {}
            Relaxed::Infeasible { ray, overflow } => {
                // A record has no rays, so the multipliers follow this one until their bound passes the goal.
                if self.steps.is_some() {
                    let step = RAY_OVERSHOOT * (self.best - branch.bound) / overflow;
                    (0..M).for_each(|lane| branch.multipliers[lane] += step * ray[lane]);
                }
                return None;
            }
            Relaxed::Open(values) => {
                self.try_keys(branch);
                if branch.bound < self.cutoff() && self.simplex.work <= self.goal.effort {
                    return Some(values);
                }
            }
        }
        self.least_pruned = self.least_pruned.min(branch.bound);
        None
    }

    fn record(&mut self, branch: &Branch<M>, split: Option<(u32, bool)>) {
        if let Some(steps) = &mut self.steps {
            let pairs = branch.multipliers.iter().zip(&self.simplex.units.loads);
            steps.push(Step { multipliers: pairs.map(|(multiplier, load)| multiplier / load).collect(), split });
        }
    }

    /// A copy of `branch`, with its items on top of the stack.
    fn copy(&mut self, branch: &Branch<M>) -> Branch<M> {
        let first = self.simplex.items.len();
        self.simplex.items.extend_from_within(branch.first..);
        let shifted = |variable| {
            if let Variable::Item(index) = variable { Variable::Item(index - branch.first + first) } else { variable }
        };
        Branch { first, basis: branch.basis.map(shifted), ..*branch }
    }

    /// Fixes the item at `index` as its group's choice.
    fn take(&mut self, branch: &mut Branch<M>, index: usize) {
        let group = self.simplex.change_key(branch, index);
        self.simplex.items[group].iter_mut().for_each(|item| item.is_excluded = true);
    }

    /// Tries the keys alone, and the keys with any one item, as a better selection.
    fn try_keys(&mut self, branch: &Branch<M>) {
        let fits = |weight: &[f64; M]| weight.iter().zip(&branch.room).all(|(amount, room)| amount <= room);
        let mut found = (branch.cost < self.best && fits(&[0.0; M])).then_some((branch.cost, None));
        for item in self.simplex.items[branch.first..].iter().filter(|item| !item.is_excluded) {
            if branch.cost + item.cost < found.map_or(self.best, |(cost, _)| cost) && fits(&item.weight) {
                found = Some((branch.cost + item.cost, Some((item.group, item.option))));
            }
        }
        if let Some((cost, extra)) = found {
            (self.best, self.best_keys) = (cost, Some(self.simplex.keys.iter().copied().chain(extra).collect()));
        }
    }

    /// The room that is left if each item that may be in a better selection gives its relief and takes no room.
    fn most_room(&self, branch: &Branch<M>) -> [f64; M] {
        let is_useful = |item: &&Item<M>| !item.is_excluded && branch.bound + item.reduced_cost < self.best;
        let mut room = branch.room;
        for item in self.simplex.items[branch.first..].iter().filter(is_useful) {
            (0..M).for_each(|lane| room[lane] -= item.weight[lane].min(0.0));
        }
        room
    }

    /// Drops the nonbasic items that are too dear or too large, and returns the index and value of one to branch on.
    fn fix_and_choose(&mut self, branch: &mut Branch<M>, values: &[f64; M]) -> Option<(usize, f64)> {
        let (mut kept, mut chosen, mut best_score) = (branch.first, None, f64::NEG_INFINITY);
        let mut basics: [(usize, usize); M] = std::array::from_fn(|position| match branch.basis[position] {
            Variable::Item(index) => (index, position),
            Variable::Slack(_) => (usize::MAX, position),
        });
        basics.sort_unstable();
        let mut basics = basics.iter().peekable();
        let (most_room, cutoff) = (self.most_room(branch), self.cutoff());
        let is_too_large = |item: &Item<M>| item.weight.iter().zip(&most_room).any(|(amount, room)| amount > room);
        for index in branch.first..self.simplex.items.len() {
            let item = self.simplex.items[index];
            let position = basics.next_if(|&&(basic, _)| basic == index).map(|&(_, position)| position);
            let bound_with_item = branch.bound + item.reduced_cost;
            match position {
                Some(position) => branch.basis[position] = Variable::Item(kept),
                None if item.is_excluded => continue,
                None if bound_with_item >= cutoff => {
                    self.least_pruned = self.least_pruned.min(bound_with_item);
                    continue;
                }
                None if is_too_large(&item) => continue,
                None => {}
            }
            let value = position.map(|position| values[position]);
            let score = value.map_or(-1.0, |value| self.branching_score(&item, value));
            if !item.is_excluded && score > best_score {
                (chosen, best_score) = (Some((kept, value.unwrap_or(0.0))), score);
            }
            self.simplex.items[kept] = item;
            kept += 1;
        }
        self.simplex.work += pass_work(self.simplex.items.len() - branch.first);
        self.simplex.items.truncate(kept);
        chosen
    }

    /// Large, costly and fractional items score highest. The score is never below 0, nor NaN.
    fn branching_score(&self, item: &Item<M>, value: f64) -> f64 {
        let size: f64 = item.weight.iter().map(|amount| amount.abs()).sum();
        let priority = if item.group < self.priority_groups { PRIORITY_FACTOR } else { 1.0 };
        let fractionality = value.min(1.0 - value) + LEAST_FRACTIONALITY;
        (size * (item.cost.abs() + LEAST_BRANCHING_COST) * priority * fractionality).max(0.0)
    }
}
