//! Best-first branch and bound on one node's knapsack. Wherever it stops, its leaves prove a bound.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use quorate_proof::{Fork, MULTIPLIER_BITS};

use super::knapsack::{Knapsack, Pattern};
use super::simplex::Branch;
use crate::parameters::replica_prices::{LEAST_GAIN, TOLERANCE};

pub(super) struct Tree {
    /// Each branch, with the candidate that it is split on and its first child. The second follows that.
    branches: Vec<(Branch, Option<(usize, usize)>)>,
    /// The cheapest pattern that was met.
    pub(super) pattern: Pattern,
}

impl Tree {
    /// Splits the leaf with the lowest bound until that meets the cost of a pattern, such as the `known` one, or until
    /// there are `most` branches.
    pub(super) fn grow(knapsack: &Knapsack, known: &[usize], most: usize, is_over: &dyn Fn() -> bool) -> Self {
        let mut root = Branch::root(knapsack);
        root.relax(knapsack);
        let (known, mut best) = (knapsack.value(known), (f64::INFINITY, Pattern::new()));
        let (mut open, mut branches) = (BinaryHeap::from([(Reverse(root.bound as i64), 0)]), vec![(root, None)]);
        while let Some((_, index)) = open.pop() {
            let (branch, value) = (branches[index].0.clone(), knapsack.value(&branches[index].0.taken));
            if value < best.0 {
                best = (value, branch.taken.clone());
            }
            let is_done = branch.bound >= known.min(best.0) - LEAST_GAIN || branches.len() >= most || is_over();
            let Some(candidate) = choose_split(knapsack, &branch).filter(|_| !is_done) else { break };
            branches[index].1 = Some((candidate, branches.len()));
            for (mut child, is_taken) in [(branch.clone(), false), (branch, true)] {
                child.decided[candidate] = Some(is_taken);
                if is_taken {
                    exclude_misfits(knapsack, &mut child.decided);
                }
                child.relax(knapsack);
                open.push((Reverse(child.bound as i64), branches.len()));
                branches.push((child, None));
            }
        }
        Self { branches, pattern: best.1 }
    }

    /// The tree as the verifier reads it.
    pub(super) fn to_forks(&self) -> Vec<Fork> {
        let (mut forks, mut open) = (Vec::new(), vec![0]);
        while let Some(index) = open.pop() {
            let (branch, split) = &self.branches[index];
            let whole =
                branch.multipliers.iter().map(|multiplier| (multiplier * f64::from(1 << MULTIPLIER_BITS)) as u64);
            forks.push(match *split {
                Some((candidate, _)) => Fork::Split(candidate as u32),
                None => Fork::Leaf((0..).zip(whole).filter(|&(_, multiplier)| multiplier > 0).collect()),
            });
            open.extend(split.iter().flat_map(|&(_, first)| [first + 1, first]));
        }
        forks
    }
}

/// A large candidate that is far from whole. Small ones hardly change the bound.
fn choose_split(knapsack: &Knapsack, branch: &Branch) -> Option<usize> {
    let distances = branch.fractional.iter().map(|&(candidate, value)| (candidate, value.min(1.0 - value)));
    let open = distances.filter(|&(candidate, distance)| distance > TOLERANCE && branch.decided[candidate].is_none());
    let scores = open.map(|(candidate, distance)| (knapsack.sizes[candidate] * distance.sqrt(), candidate));
    scores.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

/// Rules out the candidates that no longer fit a limit, as the verifier does.
fn exclude_misfits(knapsack: &Knapsack, decided: &mut [Option<bool>]) {
    let excess = knapsack.excess((0..decided.len()).filter(|&candidate| decided[candidate] == Some(true)));
    let rows = knapsack.rows.iter().zip(excess).zip(&knapsack.exact.rows);
    for ((amounts, excess), _) in rows.filter(|(_, row)| row.weight.is_none()) {
        for (own, amount) in decided.iter_mut().zip(amounts) {
            *own = if own.is_none() & (amount + excess > 0.0) { Some(false) } else { *own };
        }
    }
}
