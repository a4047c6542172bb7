//! One number for each objective: a layout's values, or ceilings on them.

use super::cost_model::{CostModel, LoadCost};
use super::move_cost::Cost;
use crate::{Layout, NodeLoads, Objective, PartitionId, Placement, Problem};

/// The value of every objective; index it with an [`Objective`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Values([u64; Objective::ALL.len()]);

impl std::ops::Index<Objective> for Values {
    type Output = u64;

    #[inline]
    fn index(&self, objective: Objective) -> &u64 {
        &self.0[objective as usize]
    }
}

impl std::ops::IndexMut<Objective> for Values {
    #[inline]
    fn index_mut(&mut self, objective: Objective) -> &mut u64 {
        &mut self.0[objective as usize]
    }
}

impl Values {
    /// No ceiling on any objective.
    pub const UNLIMITED: Self = Self([u64::MAX; _]);

    /// Measures `layout`, whose node loads are `loads` and whose violations come to `breach`.
    pub fn measure(problem: &Problem, layout: &Layout, loads: &NodeLoads, breach: u64) -> Self {
        let placements = || problem.partition_ids().zip(&layout.placements);
        let is_changed = |&(id, replicas): &(PartitionId, &Placement)| {
            let own = &problem.partitions[id];
            replicas.iter().any(|&replica| own.moves(replica) || own.swaps(replica))
        };
        let changed: Vec<_> = placements().filter(is_changed).collect();
        Self(Objective::ALL.map(|objective| match objective.cost_model() {
            CostModel::Unplaced => {
                let missing = |(id, replicas): (PartitionId, &Placement)| {
                    u64::from(problem.partitions[id].wanted).saturating_sub(replicas.len() as u64)
                };
                placements().map(missing).sum()
            }
            CostModel::Moves(rates) => changed.iter().map(|&(id, replicas)| rates.cost(problem, id, replicas)).sum(),
            CostModel::Load(cost) => measure_load(problem, loads, cost),
            CostModel::Breach => breach,
            CostModel::Nodes => loads.replicas.iter().filter(|&&replicas| replicas > 0).count() as u64,
            CostModel::Bands => problem.imbalance(layout, loads),
            CostModel::Sum => problem.cost.as_ref().map_or(0, |cost| cost.measure(problem, layout, loads)),
        }))
    }

    /// Measures today's layout.
    pub fn today(problem: &Problem) -> Self {
        crate::check(problem, &Layout::today(problem)).values
    }

    /// The values in `order`, ready to be compared.
    pub fn ranked(&self, order: &[Objective]) -> Vec<u64> {
        order.iter().map(|&objective| self[objective]).collect()
    }

    /// These values, but with `value` for `objective`.
    #[must_use]
    pub fn with(mut self, objective: Objective, value: u64) -> Self {
        self[objective] = value;
        self
    }

    /// The ceiling on `objective`, if there is one. `u64::MAX` stands for none.
    #[inline]
    pub fn ceiling(&self, objective: Objective) -> Option<u64> {
        Some(self[objective]).filter(|&ceiling| ceiling < u64::MAX)
    }

    /// Each objective that has a ceiling, with that ceiling.
    pub fn limited(self) -> impl Iterator<Item = (Objective, u64)> {
        Objective::ALL.into_iter().filter_map(move |objective| Some((objective, self.ceiling(objective)?)))
    }

    /// Whether no value is above its ceiling.
    pub fn is_within(&self, ceilings: &Self) -> bool {
        self.0.iter().zip(&ceilings.0).all(|(value, ceiling)| value <= ceiling)
    }
}

fn measure_load(problem: &Problem, loads: &NodeLoads, cost: LoadCost) -> u64 {
    let pairs = problem.node_ids().flat_map(|node| problem.nodes[node].capacities.iter().zip(loads.on(node)));
    let costs = pairs.filter_map(|(capacity, &load)| Some(cost.of(capacity.as_ref()?, load)));
    costs.fold(0, |value, part| cost.total.of(value, part))
}

/// The ceilings that every legal layout is within: those of the problem's settings, and the `budget` on `move-cost`.
pub fn open_ceilings(problem: &Problem, budget: Option<Cost>) -> Values {
    problem.ceilings.with(Objective::MoveCost, budget.map_or(u64::MAX, |budget| budget.0))
}
