//! Breakout search, and the search for the best move off an overloaded node.
//!
//! A *weight* is the penalty for an overload of one typical load. Most are given in cheap moves.

/// How widely to look for a move off a node.
#[derive(Clone, Copy)]
pub(crate) struct Breadth {
    /// How many replicas of the node are looked at.
    pub(crate) residents: usize,
    /// For how many of the most promising of those a destination is sought.
    pub(crate) candidates: usize,
    /// How many random destinations are tried for each.
    pub(crate) destinations: usize,
    /// How many replicas of each destination may come back in exchange.
    pub(crate) partners: usize,
}

/// Even the least overload counts as this share of a typical load, so that it is worth removing.
pub(crate) const FIXED_OVERLOAD_CHARGE: f64 = 0.1;
/// A move improves if it changes the penalised cost by less than this, which is beyond rounding.
pub(crate) const IMPROVES: f64 = -1e-9;
/// No weight grows beyond this, so that penalties stay finite.
pub(crate) const MOST_WEIGHT: f64 = 1e30;
/// No increment of a weight grows beyond this.
pub(crate) const MOST_INCREMENT: f64 = 1e20;
/// The search reads the clock once in this many usual steps.
pub(crate) const STEPS_PER_CLOCK: u64 = 64;
/// The search goes on while each budget of work leaves at most this many tenths of the violations.
pub(crate) const TENTHS_LEFT_WHILE_GAINING: usize = 7;
/// It counts the violations before each budget, and again after one part in this many of it.
pub(crate) const SPREADING_PARTS: u64 = 4;

/// While the move cost counts, weights start at this many cheap moves.
pub(crate) const FIRST_WEIGHT: f64 = 0.5;
/// While the move cost counts, a local minimum adds this share of the first weight.
pub(crate) const INCREMENT_WITH_COST: f64 = 0.3;
/// While the move cost does not count, a local minimum adds this share of the first weight.
pub(crate) const INCREMENT_WITHOUT_COST: f64 = 0.1;
/// While it counts, the increment grows e-fold after one local minimum for each node, or for each so many pairs of moved
/// replicas if that is more.
pub(crate) const FREE_EXCHANGES_PER_NODE: f64 = 4_000.0;
/// In the quickest repair, weights start at this many cheap moves. Each step of patience halves that.
pub(crate) const FIRST_REPAIR_WEIGHT: f64 = 0.3;
/// In any repair, weights start at no less than this many cheap moves.
pub(crate) const LEAST_REPAIR_WEIGHT: f64 = 0.01;
/// In the quickest repair, a local minimum raises a weight by this share of itself.
pub(crate) const REPAIR_GROWTH: f64 = 0.3;
/// Each step of patience divides that share by 2 to this power.
pub(crate) const REPAIR_GROWTH_POWER: f64 = 0.7;
/// A repair that has failed tries again with weights of this many cheap moves.
pub(crate) const RETRY_WEIGHT: f64 = 3.0;
/// That second try gets this many times the work of the first.
pub(crate) const RETRY_EFFORT: u64 = 2;

/// Each step first looks this widely for a shift or a promotion.
pub(crate) const SHIFT_SEARCH: Breadth = Breadth { residents: 256, candidates: 4, destinations: 24, partners: 0 };
/// While the move cost does not count, a node with at most this many replicas skips that and looks only for exchanges.
pub(crate) const FEW_RESIDENTS: usize = 8;
/// Each step looks at this many random nodes for an exchange of two replicas that have both moved already.
pub(crate) const FREE_EXCHANGE_NODES: usize = 32;
/// Each of those has most room among one draw for every `NODES_PER_ROOM_DRAW` nodes, up to `MOST_ROOM_DRAWS` draws.
pub(crate) const NODES_PER_ROOM_DRAW: usize = 32;
pub(crate) const MOST_ROOM_DRAWS: usize = 8;
/// On each node, up to this many replicas are tried for such an exchange.
pub(crate) const FREE_EXCHANGE_REPLICAS: usize = 16;
/// With multiplicative weights, one in this many steps that find no shift looks for an exchange.
pub(crate) const EXCHANGE_ODDS_MULTIPLICATIVE: u8 = 16;
/// With additive weights, one in this many steps that find no shift looks for an exchange.
pub(crate) const EXCHANGE_ODDS_ADDITIVE: u8 = 2;
/// A step looks this widely for an exchange, or at more destinations if the node holds few replicas.
pub(crate) const EXCHANGE_SEARCH: Breadth = Breadth { residents: 8, candidates: 8, destinations: 8, partners: 32 };
/// The destinations for an exchange, times the replicas of the node, come to about this.
pub(crate) const EXCHANGE_BUDGET: usize = 400;
/// The destinations for an exchange are at most this many times the nodes of the cluster.
pub(crate) const EXCHANGE_DRAWS_PER_NODE: usize = 2;
/// One in this many steps that find no move places a whole partition again.
pub(crate) const REASSIGN_ODDS: u8 = 4;

/// In ranking the replicas of a node, each gain is raised by a random share below this.
pub(crate) const RANKING_NOISE: f64 = 0.5;
/// One in this many destinations is drawn from the replica's own cell, as tight domain rules allow no other.
pub(crate) const OWN_CELL_PERIOD: usize = 4;
