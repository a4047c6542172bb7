//! The pricing kernel: pick one option from each group, within several capacities, at least cost.
//!
//! It is branch and bound on a dual simplex. The simplex only steers. Each pruning rests on the Lagrangian at the
//! current multipliers, which is a lower bound whatever they are, and `exact` evaluates it in whole numbers.

mod branch;
mod certify;
mod exact;
mod fixed;
mod presolve;
mod search;
mod simplex;
#[cfg(test)]
mod tests;

pub(crate) use certify::prove_knapsack;
pub(crate) use fixed::Fixed;
use search::Search;

use crate::parameters::knapsack::MOST_DIMENSIONS;

#[derive(Default)]
pub(crate) struct Knapsack {
    room: Vec<f64>,
    costs: Vec<Fixed>,
    /// The weight of each option in each dimension.
    weights: Vec<f64>,
    /// Where each group's options start, and where the last ends.
    starts: Vec<usize>,
    /// The groups before this one are branched on first.
    priority_groups: usize,
}

/// What is asked of a search. It steers the search, and no value here can make the bound false.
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
    pub(crate) bound: Fixed,
    /// The chosen option of each group, if a selection below the goal was found.
    pub(crate) selection: Option<Vec<usize>>,
    pub(crate) work: u64,
}

/// One branch of a search.
struct Step {
    /// The multiplier for one unit of each dimension that can overflow, and then zeros.
    multipliers: Vec<f64>,
    /// The option that it is split on, and whether the branch with that option comes first.
    split: Option<(u32, bool)>,
}

impl Knapsack {
    /// Starts a new knapsack with this `room`, which has a whole number for each dimension.
    pub(crate) fn reset(&mut self, room: &[f64]) {
        self.room.clear();
        self.room.extend(room);
        self.costs.clear();
        self.weights.clear();
        self.starts.clear();
        self.starts.push(0);
    }

    /// Adds an option to the open group. Its weights are whole numbers, within 2^32 of 0 and of each other.
    pub(crate) fn add_option(&mut self, cost: Fixed, weight: &[f64]) {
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
    fn record(&self, goal: Goal) -> Vec<Step> {
        let mut steps = Vec::new();
        self.search(goal, Some(&mut steps));
        steps
    }

    fn search(&self, goal: Goal, steps: Option<&mut Vec<Step>>) -> Answer {
        if self.groups().any(|group| group.is_empty()) {
            return Answer { bound: Fixed::INFINITY, selection: None, work: 1 };
        }
        let binding = self.binding_dimensions();
        match binding.len() {
            0..=2 => Search::<2>::run(self, &binding, goal, steps),
            3..=4 => Search::<4>::run(self, &binding, goal, steps),
            5..=8 => Search::<8>::run(self, &binding, goal, steps),
            9..=12 => Search::<12>::run(self, &binding, goal, steps),
            _ => Search::<MOST_DIMENSIONS>::run(self, &binding, goal, steps),
        }
    }
}
