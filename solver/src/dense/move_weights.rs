//! The one cost that the search minimises: a weighted sum of the objectives on moves.
//!
//! `move-cost` has the weight 1, even where it is not minimised, as it breaks ties. An objective on moves that comes
//! before it outweighs it, and one that comes after it does not count.

use quorate_models::{MoveRates, Objective, Partition, Problem, Values};

use crate::parameters::searcher::PRECEDENCE_IN_MOVES;

pub(crate) struct MoveWeights(Vec<(Objective, MoveRates, f64)>);

impl MoveWeights {
    pub(super) fn new(problem: &Problem, order: &[Objective]) -> Self {
        let earlier = order.iter().copied().take_while(|&objective| objective != Objective::MoveCost);
        let (mut weights, mut weight) = (Vec::new(), 1.0);
        for objective in [Objective::MoveCost].into_iter().chain(Vec::from_iter(earlier).into_iter().rev()) {
            let Some(rates) = objective.move_rates() else { continue };
            weights.push((objective, rates, weight));
            weight *= PRECEDENCE_IN_MOVES * problem.partitions.iter().map(rates.per_move).fold(1, u64::max) as f64;
        }
        Self(weights)
    }

    /// What moving one replica of `partition` costs within its cluster.
    pub(crate) fn per_move(&self, partition: &Partition) -> f64 {
        self.0.iter().map(|(_, rates, weight)| weight * (rates.per_move)(partition) as f64).sum()
    }

    /// Whether the cost is `move-cost` and nothing else.
    pub(crate) fn is_plain(&self) -> bool {
        self.0.len() == 1
    }

    /// The most that a layout within `ceilings` costs.
    pub(crate) fn most_cost(&self, ceilings: &Values) -> f64 {
        let most = |objective| ceilings.ceiling(objective).map_or(f64::INFINITY, |ceiling| ceiling as f64);
        self.0.iter().map(|&(objective, _, weight)| weight * most(objective)).sum()
    }
}
