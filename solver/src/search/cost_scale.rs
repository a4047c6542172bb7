//! The size of a problem's costs, from which the search derives its weights and temperatures.

use quorate_models::{Partition, Problem};

use crate::parameters::placement::{CHEAP_MOVE_QUANTILE, DEFAULT_MOVE_COST};

/// Two costs that are typical of a problem, in tenths.
#[derive(Clone, Copy)]
pub(crate) struct CostScale {
    /// The cheapest move or swap that costs anything and can shift load.
    pub(crate) least: f64,
    /// A move that is cheaper than most, and not free.
    pub(crate) cheap_move: f64,
}

impl CostScale {
    /// The scale of an objective that counts moves.
    pub(crate) const OF_COUNTS: Self = Self { least: 1.0, cheap_move: 1.0 };

    pub(crate) fn new(problem: &Problem) -> Self {
        let least_positive = |own: &Partition| own.prices().map(|price| price.cost.0).filter(|&cost| cost > 0).min();
        let mut costs: Vec<u64> = problem.partitions.iter().filter_map(least_positive).collect();
        costs.sort_unstable();
        let cheap_move = costs.get(costs.len() / CHEAP_MOVE_QUANTILE).copied().unwrap_or(DEFAULT_MOVE_COST);
        let swap_shifts_load = |own: &Partition| own.primary.is_some() && own.fresh.primary != own.fresh.secondary;
        let swap =
            Some(problem.swap_cost.0).filter(|&cost| cost > 0 && problem.partitions.iter().any(swap_shifts_load));
        let least = costs.first().copied().into_iter().chain(swap).min();
        Self { least: least.unwrap_or(cheap_move) as f64, cheap_move: cheap_move as f64 }
    }
}
