//! The size of the costs of a problem, from which the search derives its weights and temperatures.

/// The scale of a problem's costs, in tenths.
#[derive(Clone, Copy)]
pub(crate) struct CostScale {
    /// The cheapest move or swap that costs anything.
    pub(crate) least: f64,
    /// A move that is cheaper than most.
    pub(crate) cheap_move: f64,
}

impl CostScale {
    pub(crate) fn new(problem: &quorate_models::Problem) -> Self {
        let mut costs: Vec<u64> =
            problem.partitions.iter().map(|partition| partition.move_cost.0).filter(|&cost| cost > 0).collect();
        costs.sort_unstable();
        let cheap_move = costs.get(costs.len() / 8).copied().unwrap_or(10);
        let swaps = problem
            .partitions
            .iter()
            .any(|partition| partition.primary.is_some() && partition.fresh.primary != partition.fresh.secondary);
        let least =
            costs.first().copied().into_iter().chain(Some(problem.swap_cost.0).filter(|&cost| swaps && cost > 0)).min();
        Self { least: least.unwrap_or(cheap_move) as f64, cheap_move: cheap_move as f64 }
    }
}
