//! The one cost model: an objective is a cost on each replica's place, or a cost on what each node holds.
//!
//! The checker, the linear model, the search and the bounds know objectives only in these terms.

use smallvec::SmallVec;

use crate::{Capacity, MovePrice, PartitionId, Problem, Replica, Running};

/// All that makes an objective.
pub(super) struct Definition {
    pub(super) name: &'static str,
    /// Whether people read its whole units as tenths.
    pub(super) is_in_tenths: bool,
    pub(super) cost_model: CostModel,
}

/// How an objective's value follows from a layout.
#[derive(Clone, Copy, Debug)]
pub enum CostModel {
    /// Each replica that has no place costs 1.
    Unplaced,
    /// Each running replica costs something away from its place or its role.
    Moves(MoveRates),
    /// Each node's load of each metric has a convex, piecewise linear cost.
    Load(LoadCost),
    /// Each node that holds anything costs 1.
    Nodes,
    /// Each violation costs its [points](crate::Violation::points).
    Breach,
    /// Each node's amount in each [`BalanceTerm`](crate::BalanceTerm) has a convex cost outside a [`Band`](crate::Band).
    Bands,
    /// The problem's own [`CostFunction`](crate::CostFunction): weighted costs on each replica's place and on each node.
    Sum,
}

/// What each kind of change costs.
#[derive(Clone, Copy, Debug)]
pub struct MoveRates {
    /// For a replica with this price that changes node.
    pub per_move: fn(MovePrice) -> u64,
    /// On top of that, for one that changes cluster.
    pub per_crossing: fn(&Problem) -> u64,
    /// For a partition whose running primary gives up the role.
    pub per_swap: fn(&Problem) -> u64,
}

impl MoveRates {
    /// What the changes among the `replicas` of partition `id` cost.
    #[inline]
    pub fn cost(&self, problem: &Problem, id: PartitionId, replicas: &[Replica]) -> u64 {
        let (partition, mut cost) = (&problem.partitions[id], 0);
        for &replica in replicas {
            if let Some(home) = partition.home_of(replica).filter(|&home| home != replica.node) {
                let crosses = problem.nodes[home].cluster != problem.nodes[replica.node].cluster;
                cost += (self.per_move)(partition.price(replica.origin));
                cost += u64::from(crosses) * (self.per_crossing)(problem);
            }
            cost += if partition.swaps(replica) { (self.per_swap)(problem) } else { 0 };
        }
        cost
    }

    /// The least that the moves of partition `id` cost within its clusters, if it makes at least so many `moves`.
    ///
    /// Its [evictions](Problem::evictions) are the cheapest replicas that may not stay, and the rest the cheapest left.
    pub fn least_cost(&self, problem: &Problem, id: PartitionId, moves: u32) -> u64 {
        let (own, evictions) = (&problem.partitions[id], problem.evictions(id) as usize);
        if moves == 0 && evictions == 0 {
            return 0;
        }
        let movable = own.running.iter().filter(|running| problem.may_move(id, running));
        let rate = |running: &Running| (problem.may_stay(id, running.node), (self.per_move)(running.price));
        let mut rates: SmallVec<[_; 8]> = movable.map(rate).collect();
        rates.sort_unstable();
        let evictions = evictions.min(rates.len());
        rates[evictions..].sort_unstable_by_key(|&(_, rate)| rate);
        rates.iter().take(evictions.max(moves as usize)).map(|&(_, rate)| rate).sum()
    }
}

/// Load above a free amount costs 1 for each thousandth of the capacity, rounded up. Without a capacity it is free.
#[derive(Clone, Copy, Debug)]
pub struct LoadCost {
    /// The load that costs nothing.
    pub free: fn(&Capacity) -> u64,
    /// How the costs of all nodes and metrics make one value.
    pub total: Total,
}

/// How costs combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Total {
    /// They add up, so a ceiling is a row that joins the nodes.
    Sum,
    /// The highest counts, so a ceiling is a limit on each load.
    Highest,
}

impl Total {
    /// The value of two parts together.
    #[inline]
    pub fn of(self, first: u64, second: u64) -> u64 {
        match self {
            Self::Sum => first.saturating_add(second),
            Self::Highest => first.max(second),
        }
    }
}

impl LoadCost {
    /// What `load` costs.
    #[inline]
    pub fn of(&self, capacity: &Capacity, load: u64) -> u64 {
        capacity.utilisation(load.saturating_sub((self.free)(capacity)))
    }

    /// The highest load that costs at most `cost`.
    #[inline]
    pub fn most_load(&self, capacity: &Capacity, cost: u64) -> u64 {
        (self.free)(capacity).saturating_add(capacity.load_at(cost))
    }
}

impl Capacity {
    /// `load` in thousandths of the capacity, rounded up.
    #[inline]
    pub fn utilisation(&self, load: u64) -> u64 {
        scaled_up(load, 1000, self.declared.max(1))
    }

    /// The highest load whose [`Capacity::utilisation`] is at most `thousandths`.
    #[inline]
    pub fn load_at(&self, thousandths: u64) -> u64 {
        scaled_down(thousandths, self.declared.max(1), 1000)
    }
}

/// ⌈amount · factor / divisor⌉, saturating.
#[inline]
fn scaled_up(amount: u64, factor: u64, divisor: u64) -> u64 {
    u64::try_from((u128::from(amount) * u128::from(factor)).div_ceil(divisor.into())).unwrap_or(u64::MAX)
}

/// ⌊amount · factor / divisor⌋, saturating.
#[inline]
fn scaled_down(amount: u64, factor: u64, divisor: u64) -> u64 {
    u64::try_from(u128::from(amount) * u128::from(factor) / u128::from(divisor)).unwrap_or(u64::MAX)
}
