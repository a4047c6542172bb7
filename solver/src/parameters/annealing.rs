//! Annealing a few nodes at a time.
//!
//! Temperatures and weights are given as multiples of the *reference cost*: that of a random change near the nodes.

use std::ops::Range;

use super::breakout::Breadth;

/// An episode is up to 2 to this power times as long as the shortest.
pub(crate) const MOST_DOUBLINGS: u32 = 6;
/// The shortest episodes work on up to this many nodes.
pub(crate) const MOST_NODES: f64 = 8.0;
/// The shortest episodes take this many steps for each node.
pub(crate) const STEPS_PER_NODE: f64 = 500.0;
/// An episode that ends infeasible may take one over this of its steps more.
pub(crate) const OVERTIME_DIVISOR: usize = 4;
/// The search reads the clock once in this many usual steps.
pub(crate) const STEPS_PER_CLOCK: u64 = 1024;

/// Choosing the nodes of an episode takes this many draws for each.
pub(crate) const DRAWS_PER_NODE: usize = 4;
/// One in this many draws takes a random node, and the others the far end of a move.
pub(crate) const RANDOM_NODE_ODDS: u8 = 4;
/// Nodes that become overloaded join an episode until it has this many times its first number.
pub(crate) const MOST_GROWTH: usize = 2;

/// Finding the reference cost takes up to this many draws.
pub(crate) const REFERENCE_DRAWS: usize = 8;
/// As a reference cost, a swap counts this many times.
pub(crate) const REFERENCE_SWAPS: f64 = 3.0;
/// Temperatures are about this share of the cost that they should overcome.
pub(crate) const HEAT: f64 = 0.2;
/// The first temperature is multiplied by this plus a random number below 1.
pub(crate) const LEAST_HEAT_FACTOR: f64 = 0.3;
/// The last temperature suits this share of the reference cost, or the cheapest change if that is more.
pub(crate) const FINAL_COST_SHARE: f64 = 0.02;

/// An overload of one typical load first weighs up to this many reference costs.
pub(crate) const MOST_FIRST_WEIGHT: f64 = 3.0;
/// The first weight is drawn on a logarithmic scale, down to this share of its most.
pub(crate) const FIRST_WEIGHT_RANGE: f64 = 0.2;
/// Weights adapt once in this many steps for each node of the episode.
pub(crate) const STEPS_PER_ADAPTATION: usize = 10;
/// Each adaptation multiplies the weight of a violated limit or coupling by this.
pub(crate) const WEIGHT_GROWTH: f64 = 1.09;
/// In overtime, each adaptation multiplies the weight of a violated limit or coupling by this.
pub(crate) const OVERTIME_WEIGHT_GROWTH: f64 = 2.0;
/// Each adaptation multiplies the weight of a limit that holds by this.
pub(crate) const WEIGHT_DECAY: f64 = 0.97;
/// No weight decays below this share of the first.
pub(crate) const LEAST_WEIGHT_SHARE: f64 = 0.3;

/// This many in a hundred steps repair a violated coupling, if there is one.
pub(crate) const COUPLING_REPAIR_PERCENT: u8 = 30;
/// Up to this many in a hundred steps, those included, repair a violation. The rest of them relieve an overloaded node.
pub(crate) const REPAIR_PERCENT: u8 = 35;
/// Of the other steps, these percentiles take back or redirect a change.
pub(crate) const REVISION_ROLLS: Range<u8> = 0..50;
/// Of the other steps, these percentiles promote a replica. The rest shift one.
pub(crate) const PROMOTION_ROLLS: Range<u8> = 50..75;
/// Of the revisions of a move, these percentiles send the replica home if it may go.
pub(crate) const RETURN_ROLLS: Range<u8> = 0..50;
/// If it may not, these percentiles place its whole partition again.
pub(crate) const REASSIGN_ROLLS: Range<u8> = 0..3;
/// Of the revisions of a move, these percentiles promote a replica of its partition. The rest seek another node.
pub(crate) const SIBLING_PROMOTION_ROLLS: Range<u8> = 50..60;
/// One in this many revisions of a swap promotes a random replica, and the others today's primary.
pub(crate) const RANDOM_PRIMARY_ODDS: u8 = 3;
/// One in this many searches for another node also tries exchanges.
pub(crate) const EXCHANGE_ODDS: u8 = 8;

/// A random shift takes the best of this many destinations.
pub(crate) const RANDOM_SHIFT: Breadth = Breadth { residents: 1, candidates: 1, destinations: 12, partners: 0 };
/// Redirecting a move looks this widely, with the partners only when it tries exchanges.
pub(crate) const REDIRECTION: Breadth = Breadth { residents: 1, candidates: 1, destinations: 6, partners: 16 };
/// Relieving an overloaded node looks this widely.
pub(crate) const RELIEF: Breadth = Breadth { residents: 16, candidates: 2, destinations: 12, partners: 0 };
/// Each link of an ejection chain looks this widely.
pub(crate) const EJECTION: Breadth = Breadth { residents: 64, candidates: 2, destinations: 16, partners: 0 };
/// Up to this many ejections follow one random move.
pub(crate) const CHAIN_LENGTH: usize = 3;
