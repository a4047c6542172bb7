//! What a certificate holds. Numbers are indices into the problem's lists, or whole-number prices.
//!
//! The verifier trusts none of it: evidence only says which sums to work out.

use quorate_models::Objective;
use serde::{Deserialize, Serialize};

/// Evidence for the bounds of one plan, or for its claim that there is no legal layout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// What single partitions cannot do. Every proof may rely on these.
    pub spreads: Vec<DomainPrices>,
    /// At most one proof for each objective.
    pub proofs: Vec<Proof>,
}

/// Prices on a partition's domain limits, at the highest count of replicas that is not yet ruled out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DomainPrices {
    /// The partition.
    pub partition: u32,
    /// Domains of each tree, with a price: above 0 on the most replicas there, below 0 on the fewest.
    pub prices: [Vec<(u32, i32)>; 2],
}

/// Shows that no legal layout, as good as the plan on each earlier objective, is below `bound`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    /// The objective's name.
    pub objective: String,
    /// In the objective's whole units. With none, there is no such layout at all.
    pub bound: Option<u64>,
    /// Why no such layout is below the bound.
    pub argument: Argument,
    /// The solver's word on why this is less than it claims.
    pub shortfall: Option<Shortfall>,
}

/// Why evidence falls short of a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shortfall {
    /// The whole proof did not fit the time or the file.
    Shortened,
    /// The proof was a search that leaves no evidence, and no other was found.
    Unrecorded,
}

/// A reason why no legal layout is within some ceilings on the objectives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Argument {
    /// What each partition must leave unplaced or move, even with the cluster to itself, is too much.
    Alone,
    /// Some replica is too large for every node that it may use.
    Misfit,
    /// The nodes cannot meet these needs.
    Counting(Vec<Need>),
    /// At these prices, the replicas pay more than the nodes are worth.
    Regions(RegionPrices),
    /// At these prices on each node's loads, the partitions pay more than the bands and the budget allow.
    Loads(LoadPrices),
    /// At these prices on the replicas, the nodes together pay too much `cost`.
    Replicas(ReplicaPrices),
    /// The moves cost too much.
    Prices(PriceTree),
    /// The problem's clauses contradict each other.
    Clauses(Vec<Lemma>),
}

/// What must land on a set of nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Need {
    /// The nodes.
    pub nodes: Vec<u32>,
    /// The metric whose load is meant; with none, the nodes that one partition takes up.
    pub metric: Option<u32>,
    /// In place of a metric, an objective on moves: the nodes in use must spare enough moves to keep its ceiling.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stays: Option<String>,
    /// Its weight in the sum of all needs.
    pub weight: u64,
    /// Whether it counts only the replicas that every layout in question has. Domain limits then
    /// count even where other replicas may stay unplaced.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub certain: bool,
}

/// A division of the nodes into regions, with prices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegionPrices {
    /// The region of each node, below 64.
    pub regions: Vec<u8>,
    /// The level of the fault tree whose limits count; 0 for none.
    pub depth: u32,
    /// The price of one unit of load, for each region and metric.
    pub loads: Vec<u64>,
    /// The price of a replica that stays unplaced.
    pub unplaced: u64,
    /// The price of one unit of `reserve`.
    pub reserve: u64,
}

/// Weights on objectives, and prices on the rows of each term of `imbalance` on each node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadPrices {
    /// The objectives by name, each with its weight.
    pub weights: Vec<(String, u64)>,
    /// Cells by number, each with the price of each [`LoadRow`](super::LoadRow).
    pub cells: Vec<(u32, [u64; 4])>,
}

/// A price for each replica, and for each node a tree that bounds what its cheapest set of them costs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplicaPrices {
    /// In tenths, in the order of [`list_items`](super::list_items).
    pub replicas: Vec<i64>,
    /// Each tree in preorder: a split is followed by its subtree without the candidate, then by that with it.
    pub nodes: Vec<Vec<Fork>>,
}

/// A branch of one node's tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Fork {
    /// It is split on this candidate of the [`NodeKnapsack`](super::NodeKnapsack).
    Split(u32),
    /// It is bounded by a multiplier for each of these rows, which are in order.
    Leaf(Vec<(u32, u64)>),
}

/// A branch-and-price tree, with Lagrangian prices for each leaf.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PriceTree {
    /// Whether it bounds `very-high-moves` instead of `move-cost`.
    pub very_high: bool,
    /// Whether it bounds `moves` instead of either.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub moves: bool,
    /// The zone of each node. The load in a zone is at most the sum of its nodes' limits.
    pub zones: Vec<u8>,
    /// The linking rows that have prices, each with its partition.
    pub rows: Vec<(u32, Row)>,
    /// The tree in preorder: each split is followed by its subtree for yes, then by that for no.
    pub branches: Vec<Branch>,
}

impl PriceTree {
    /// An empty tree that bounds `objective`, which is a cost on moves.
    pub fn on(objective: Objective) -> Self {
        Self {
            very_high: objective == Objective::VeryHighMoves,
            moves: objective == Objective::Moves,
            ..Self::default()
        }
    }

    /// What it bounds.
    pub fn objective(&self) -> Objective {
        match (self.moves, self.very_high) {
            (true, _) => Objective::Moves,
            (_, true) => Objective::VeryHighMoves,
            _ => Objective::MoveCost,
        }
    }
}

/// A linking row: a limit on a count of replicas across nodes, mostly of one partition. The verifier works out the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Row {
    /// A running replica is the primary.
    FewestPrimaries,
    /// At most one replica is the primary.
    MostPrimaries,
    /// At least the surplus replicas are dropped.
    FewestDrops,
    /// At most the surplus replicas are dropped.
    MostDrops,
    /// The partition makes at least the moves that it cannot avoid.
    FewestMoves,
    /// It makes at most the very high moves that the ceiling on `very-high-moves` leaves to it.
    MostMoves,
    /// Flow balance for the replicas like this running or new one, as primary or not: those that leave or are
    /// missing must arrive somewhere.
    Arrivals(Option<u32>, bool),
    /// The most replicas in a domain of the fault tree (0) or the upgrade tree (1).
    Inside(u8, u32),
    /// The most replicas outside it.
    Outside(u8, u32),
    /// On this node, where it and its affinity parent run, it stays only if the parent does.
    Follows(u32),
    /// It leads there only if the parent does (true), or the parent only if it does (false).
    Aligned(u32, bool),
    /// This group's partitions make at least the moves that it takes to stay within its maximum of nodes.
    GroupMoves(u32),
    /// The most replicas on the nodes of the partition's quota with this index, where each end counts as one.
    Quota(u32),
}

/// A node of the branching tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Branch {
    /// The search branches on this variable, and its two subtrees follow.
    #[serde(rename = "ask")]
    Split(BranchVariable),
    /// A leaf, with the prices that bound it.
    Case(Case),
}

/// A branching variable: a yes or no about one partition on one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BranchVariable {
    /// The partition.
    pub partition: u32,
    /// The node.
    pub node: u32,
    /// What the variable stands for.
    pub test: Test,
}

/// What a branching variable stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Test {
    /// Whether this running replica stays.
    Stays(u32),
    /// Whether it ends as the primary.
    Leads(u32),
    /// Whether it is dropped.
    Drops(u32),
    /// Whether a replica arrives that is of the class in this [`Row::Arrivals`].
    Arrives(u32),
}

/// The prices of one leaf of the tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Case {
    /// The price of each of the first rows, in units of 2^-16. The other rows take no part.
    pub prices: Vec<u64>,
    /// The price of one unit of load for each zone and metric, in units of 2^-40.
    pub zone_prices: Vec<u64>,
    /// For each node, the proof of its knapsack's optimum that [`Knapsack::least`](super::Knapsack::least) reads.
    pub knapsacks: Vec<Vec<u64>>,
}

/// A clause that follows from the formula and the lemmas before it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lemma {
    /// Its literals, as in DIMACS.
    pub clause: Vec<i32>,
    /// As in LRAT: the clauses that become unit in turn once its negation is assumed, and then the one in conflict.
    pub hints: Vec<u32>,
}
