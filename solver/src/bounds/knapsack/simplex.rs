//! The dual simplex on one branch. Its basis has one row for each dimension.
//!
//! It only steers: each iteration evaluates the Lagrangian afresh, which is a bound whatever the multipliers are.

use std::ops::Range;

use super::branch::{Branch, Item, Variable, dot};
use super::exact::Units;
use crate::parameters::knapsack::{
    PIVOTS_PER_DIMENSION, PIVOTS_PER_ITEM, RATIO_PERTURBATION, SIMPLEX_TOLERANCE, iteration_work,
};

pub(super) struct Simplex<const M: usize> {
    /// The items of each branch on the way to the current one, whose own are on top.
    pub(super) items: Vec<Item<M>>,
    /// Each group with its first key, then each change of key on the way to the current branch.
    pub(super) keys: Vec<(u32, u32)>,
    pub(super) units: Units<M>,
    /// Whether bounds are confirmed in whole numbers. A recorded search leaves that to the verifier.
    pub(super) confirms: bool,
    pub(super) work: u64,
    /// After this much work, no more pivots are made.
    pub(super) most_work: u64,
}

/// How the simplex ended on a branch.
pub(super) enum Relaxed<const M: usize> {
    /// The branch's bound has reached the cutoff.
    CutOff,
    /// The dimensions, weighted by `ray`, overflow by at least `overflow` in every selection.
    Infeasible { ray: [f64; M], overflow: f64 },
    /// The branch stays open, with these values of its basic variables.
    Open([f64; M]),
}

/// What is wrong with the basic variable at some position.
#[derive(Clone, Copy)]
enum Violation {
    /// It must leave the basis, and its row of the inverse times this sign is the direction of the multipliers.
    Bound(f64),
    /// The items of its group add up to more than 1.
    Group,
}

impl<const M: usize> Simplex<M> {
    /// Pivots until the bound of `branch` reaches `cutoff` or can rise no further.
    pub(super) fn relax(&mut self, branch: &mut Branch<M>, cutoff: f64) -> Relaxed<M> {
        let mut pivots_left = PIVOTS_PER_ITEM * (self.items.len() - branch.first) + PIVOTS_PER_DIMENSION * M;
        loop {
            let values = branch.inverse.map(|row| dot(&row, &branch.room));
            let may_pivot = pivots_left > 0 && self.work < self.most_work;
            pivots_left = pivots_left.saturating_sub(1);
            let (leaving, direction) = match self.most_infeasible(branch, &values).filter(|_| may_pivot) {
                Some((position, Violation::Group)) => {
                    let Variable::Item(index) = branch.basis[position] else { unreachable!("a slack has no group") };
                    self.change_key(branch, index);
                    continue;
                }
                Some((position, Violation::Bound(sign))) => {
                    (Some(position), branch.inverse[position].map(|entry| entry * sign))
                }
                None => (None, [0.0; M]),
            };
            let step = leaving.zip(self.scan(branch, &direction));
            if self.confirms && (branch.bound >= cutoff || step.is_none()) {
                self.units.confirm(branch, &mut self.items[branch.first..]);
            }
            if branch.bound >= cutoff {
                return Relaxed::CutOff;
            }
            if let Some((position, (entering, length))) = step {
                self.pivot(branch, position, entering, &direction, length);
                continue;
            }
            let ray = direction.map(|entry| entry.max(0.0));
            let overflow = leaving.and_then(|_| self.units.overflow(branch, &self.items[branch.first..], &ray));
            return overflow.map_or(Relaxed::Open(values), |overflow| Relaxed::Infeasible { ray, overflow });
        }
    }

    /// The position of the basic variable that is furthest from feasible, if any is.
    fn most_infeasible(&self, branch: &Branch<M>, values: &[f64; M]) -> Option<(usize, Violation)> {
        let (mut worst, mut leaving) = (SIMPLEX_TOLERANCE, None);
        for (position, (&variable, &value)) in branch.basis.iter().zip(values).enumerate() {
            let mut consider = |amount: f64, violation| {
                if amount > worst {
                    (worst, leaving) = (amount, Some((position, violation)));
                }
            };
            consider(-value, Violation::Bound(1.0));
            let Variable::Item(index) = variable else { continue };
            if self.items[index].is_excluded {
                consider(value, Violation::Bound(-1.0));
            } else {
                let group = self.items[index].group;
                let is_sibling = |other| matches!(other, Variable::Item(other) if self.items[other].group == group);
                let siblings = branch.basis.iter().zip(values).filter(|&(&other, _)| is_sibling(other));
                consider(siblings.map(|(_, value)| value).sum::<f64>() - 1.0, Violation::Group);
            }
        }
        leaving
    }

    /// Sets the bound and the reduced costs, and makes the ratio test along `direction` in the same pass.
    /// Returns the entering variable and the length of the step.
    fn scan(&mut self, branch: &mut Branch<M>, direction: &[f64; M]) -> Option<(Variable, f64)> {
        let mut bound = branch.cost - dot(&branch.multipliers, &branch.room);
        // With loads of very different sizes, rounding can make a basic variable look like a candidate.
        let is_nonbasic = |variable| !branch.basis.contains(&variable);
        // The least ratio is `gap / slope`. Keeping it as a fraction spares a division for each item.
        let (mut entering, mut gap, mut slope) = (None, 1.0, 0.0);
        for (index, item) in self.items.iter_mut().enumerate().skip(branch.first).filter(|(_, item)| !item.is_excluded)
        {
            item.reduced_cost = item.cost + dot(&branch.multipliers, &item.weight);
            bound += item.reduced_cost.min(0.0);
            let (own_gap, own_slope) = (item.reduced_cost.max(0.0) + RATIO_PERTURBATION, -dot(direction, &item.weight));
            if own_gap * slope < gap * own_slope && own_slope > SIMPLEX_TOLERANCE && is_nonbasic(Variable::Item(index))
            {
                (entering, gap, slope) = (Some(Variable::Item(index)), own_gap, own_slope);
            }
        }
        for (lane, (&multiplier, &rise)) in branch.multipliers.iter().zip(direction).enumerate() {
            if -rise > SIMPLEX_TOLERANCE && multiplier * slope < gap * -rise && is_nonbasic(Variable::Slack(lane)) {
                (entering, gap, slope) = (Some(Variable::Slack(lane)), multiplier, -rise);
            }
        }
        self.work += iteration_work(self.items.len() - branch.first, M);
        branch.bound = bound;
        entering.map(|variable| (variable, gap / slope))
    }

    fn pivot(&self, branch: &mut Branch<M>, position: usize, entering: Variable, direction: &[f64; M], step: f64) {
        (0..M).for_each(|lane| branch.multipliers[lane] = (branch.multipliers[lane] + step * direction[lane]).max(0.0));
        self.units.round_multipliers(branch);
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

    /// Makes the item at `index` its group's key, and the old key an item in its place. Returns the group's items.
    pub(super) fn change_key(&mut self, branch: &mut Branch<M>, index: usize) -> Range<usize> {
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
}
