//! The pricing kernel: pick one option from each group, within several capacities, at least cost.
//!
//! It is branch and bound on a dual simplex whose basis has one row for each dimension. Each group
//! has a *key* option, and the other options are stored as differences from it.
//!
//! The simplex only steers. Every pruning evaluates the Lagrangian at the current multipliers
//! afresh, less a margin for rounding, and that is a lower bound for any multipliers at all.

mod certify;
mod search;

pub(crate) use certify::prove_knapsack;
use search::Search;

use crate::parameters::knapsack::MOST_DIMENSIONS;

#[derive(Default)]
pub(crate) struct Knapsack {
    room: Vec<f64>,
    costs: Vec<f64>,
    weights: Vec<f64>,
    /// Where each group's options start, and where the last ends.
    starts: Vec<usize>,
    priority_groups: usize,
}

/// What is asked of a search.
#[derive(Clone, Copy)]
pub(crate) struct Goal {
    /// Only a selection that costs less than this is of interest.
    pub(crate) below: f64,
    /// A branch that can gain no more than this is pruned.
    pub(crate) tolerance: f64,
    /// After this much counted work the search stops branching, and returns the bound that it has.
    pub(crate) effort: u64,
}

pub(crate) struct Answer {
    /// No selection costs less.
    pub(crate) bound: f64,
    /// The chosen option of each group, if a selection below the goal was found.
    pub(crate) selection: Option<Vec<usize>>,
    pub(crate) work: u64,
}

/// One branch of a search.
pub(crate) struct Step {
    /// For one unit of each dimension that can overflow, and then zeros.
    pub(crate) multipliers: Vec<f64>,
    /// The option that it is split on, and whether the branch with that option comes first.
    pub(crate) split: Option<(u32, bool)>,
}

impl Knapsack {
    pub(crate) fn reset(&mut self, room: &[f64]) {
        self.room.clear();
        self.room.extend(room);
        self.costs.clear();
        self.weights.clear();
        self.starts.clear();
        self.starts.push(0);
    }

    /// Adds an option to the open group. Weights are whole numbers.
    pub(crate) fn add_option(&mut self, cost: f64, weight: &[f64]) {
        self.costs.push(cost);
        self.weights.extend(&weight[..self.room.len()]);
    }

    pub(crate) fn close_group(&mut self) {
        self.starts.push(self.costs.len());
    }

    /// Makes the search branch on the groups so far first. Once it is known who leaves a node, few arrivals still fit.
    pub(crate) fn prioritise_groups(&mut self) {
        self.priority_groups = self.starts.len() - 1;
    }

    fn groups(&self) -> impl Iterator<Item = std::ops::Range<usize>> + '_ {
        self.starts.windows(2).map(|pair| pair[0]..pair[1])
    }

    fn weight(&self, option: usize, dimension: usize) -> f64 {
        self.weights[option * self.room.len() + dimension]
    }

    pub(crate) fn solve(&self, goal: Goal) -> Answer {
        self.search(goal, None)
    }

    /// Searches like [`Knapsack::solve`], and returns each branch that it looked at, depth first.
    pub(crate) fn record(&self, goal: Goal) -> Vec<Step> {
        let mut steps = Vec::new();
        self.search(goal, Some(&mut steps));
        steps
    }

    fn search(&self, goal: Goal, steps: Option<&mut Vec<Step>>) -> Answer {
        if self.groups().any(|group| group.is_empty()) {
            return Answer { bound: f64::INFINITY, selection: None, work: 1 };
        }
        let heaviest = |group: std::ops::Range<usize>, dimension| {
            group.map(|option| self.weight(option, dimension)).fold(0.0, f64::max)
        };
        let mut binding: Vec<(usize, f64)> = (0..self.room.len())
            .map(|dimension| {
                (dimension, self.groups().map(|group| heaviest(group, dimension)).sum::<f64>() - self.room[dimension])
            })
            .filter(|&(_, excess)| excess > 0.0)
            .collect();
        binding.truncate(MOST_DIMENSIONS);
        match binding.len() {
            0..=2 => Search::<2>::run(self, &binding, goal, steps),
            3..=4 => Search::<4>::run(self, &binding, goal, steps),
            5..=8 => Search::<8>::run(self, &binding, goal, steps),
            9..=12 => Search::<12>::run(self, &binding, goal, steps),
            _ => Search::<MOST_DIMENSIONS>::run(self, &binding, goal, steps),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_enumeration() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..3000 {
            let (dimensions, spread) = (rng.usize(1..=13), [4, 30, 1 << 32][rng.usize(..3)]);
            let option = |rng: &mut fastrand::Rng| {
                (
                    f64::from(rng.i32(-4..12)) / 4.0,
                    (0..dimensions).map(|_| rng.u64(..spread) as f64).collect::<Vec<_>>(),
                )
            };
            let groups: Vec<Vec<_>> =
                (0..rng.usize(1..8)).map(|_| (0..rng.usize(1..=3)).map(|_| option(&mut rng)).collect()).collect();
            let room: Vec<f64> = (0..dimensions)
                .map(|_| (spread as f64 * groups.len() as f64 * (0.35 + 0.4 * rng.f64())).floor())
                .collect();
            let mut knapsack = Knapsack::default();
            knapsack.reset(&room);
            let mut selections = vec![(0.0, room.clone())];
            for group in &groups {
                group.iter().for_each(|(cost, weight)| knapsack.add_option(*cost, weight));
                knapsack.close_group();
                let extend = |(total, left): &(f64, Vec<f64>)| -> Vec<(f64, Vec<f64>)> {
                    group
                        .iter()
                        .map(|(cost, weight)| (total + cost, left.iter().zip(weight).map(|(a, b)| a - b).collect()))
                        .collect()
                };
                selections = selections
                    .iter()
                    .flat_map(extend)
                    .filter(|(_, left)| left.iter().all(|&left| left >= 0.0))
                    .collect();
            }
            let optimum = selections.iter().map(|(cost, _)| *cost).fold(f64::INFINITY, f64::min);
            let answer = knapsack.solve(Goal { below: f64::INFINITY, tolerance: 0.0, effort: u64::MAX });
            assert_eq!(answer.bound, optimum);
            assert_eq!(
                answer
                    .selection
                    .map_or(f64::INFINITY, |chosen| chosen.iter().map(|&option| knapsack.costs[option]).sum()),
                optimum
            );
            assert!(knapsack.solve(Goal { below: f64::INFINITY, tolerance: 0.3, effort: 20 }).bound <= optimum);
        }
    }
}
