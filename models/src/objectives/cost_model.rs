//! The one cost model: an objective is a cost on each replica's place, or a cost on what each node holds.
//!
//! The checker, the linear model, the search and the bounds know objectives only in these terms.

use crate::{Capacity, Partition, PartitionId, Problem, Replica};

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
}

/// What each kind of change costs.
#[derive(Clone, Copy, Debug)]
pub struct MoveRates {
    /// For a replica of this partition that changes node.
    pub per_move: fn(&Partition) -> u64,
    /// On top of that, for one that changes cluster.
    pub per_crossing: fn(&Problem) -> u64,
    /// For a partition whose running primary gives up the role.
    pub per_swap: fn(&Problem) -> u64,
}

/// How some replicas of one partition differ from today.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// Running replicas on another node.
    pub moves: u64,
    /// Those of them that are in another cluster.
    pub crossings: u64,
    /// Replicas that take the role from a running primary.
    pub swaps: u64,
}

impl Changes {
    /// The changes among the `replicas` of partition `id`.
    #[inline]
    pub fn of(problem: &Problem, id: PartitionId, replicas: &[Replica]) -> Self {
        let (partition, mut changes) = (&problem.partitions[id], Self::default());
        for &replica in replicas {
            if let Some(home) = partition.home_of(replica).filter(|&home| home != replica.node) {
                changes.moves += 1;
                changes.crossings += u64::from(problem.nodes[home].cluster != problem.nodes[replica.node].cluster);
            }
            changes.swaps += u64::from(partition.swaps(replica));
        }
        changes
    }
}

impl MoveRates {
    /// What `changes` to partition `id` cost.
    #[inline]
    pub fn cost(&self, problem: &Problem, id: PartitionId, changes: Changes) -> u64 {
        changes.moves * (self.per_move)(&problem.partitions[id])
            + changes.crossings * (self.per_crossing)(problem)
            + changes.swaps * (self.per_swap)(problem)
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
