//! Balancing: descent and annealing in which distance from the bands and the cost of moves are traded.
//!
//! Temperatures are given as multiples of the *reference cost*: that of a random move near the nodes of an episode.

use std::ops::Range;

/// The search for a node's best move looks at this many replicas of each node, and pairs it with `PARTNERS` nodes.
pub(crate) const RESIDENTS: usize = 24;
pub(crate) const PARTNERS: usize = 3;
/// Finding a partner, or a node for a replica, takes up to this many draws.
pub(crate) const PARTNER_DRAWS: usize = 6;
/// Of those draws, these percentiles take the far end of a move, and these a node outside a band. The rest take any.
pub(crate) const LINKED_ROLLS: Range<u8> = 0..30;
pub(crate) const OUTSIDE_ROLLS: Range<u8> = 30..60;
/// Up to this many moves follow the first of a chain. Each but the last must make up `LINK_SHARE` of what is lacking.
pub(crate) const CHAIN_LENGTH: usize = 3;
pub(crate) const LINK_SHARE: f64 = 0.15;

/// Without a budget, a descent adds this many typical amounts to each distance.
pub(crate) const DESCENT_CHARGE: f64 = 0.05;
/// Each round multiplies the price of moves by this, or by `IDLE_PRICE_DECAY` if it gained nothing.
pub(crate) const PRICE_DECAY: f64 = 0.85;
pub(crate) const IDLE_PRICE_DECAY: f64 = 0.5;
/// A round leaves a node after this many chains that did not pay.
pub(crate) const MISSES: u32 = 4;
/// A chain must gain this share of its node's penalty, or the price of `LEAST_GAIN_IN_MOVES` usual moves if that is less.
pub(crate) const LEAST_GAIN_SHARE: f64 = 0.02;
pub(crate) const LEAST_GAIN_IN_MOVES: f64 = 0.1;
/// It must also gain this much, which is more than rounding errors.
pub(crate) const LEAST_GAIN: f64 = 1e-6;
/// Once the dearest move is priced below `NEGLIGIBLE_PENALTY`, a descent ends after `ROUNDS_TO_END` rounds in a row
/// that each leave more than `PROGRESS` of the value.
pub(crate) const NEGLIGIBLE_PENALTY: f64 = 1.0;
pub(crate) const ROUNDS_TO_END: u32 = 3;
pub(crate) const PROGRESS: f64 = 0.99;
/// A rounded layout's overloads get this many rounds before breakout search takes over.
pub(crate) const OVERLOAD_ROUNDS: u32 = 8;
/// Without a budget, the descent from a rounded layout starts at this share of the price that its moves have paid.
pub(crate) const ROUNDING_PRICE: f64 = 0.3;

/// One turn of annealing gets this much work, or `SLICE_PER_PAIR` for each pair of replicas in a tiny problem.
pub(crate) const SLICE: u64 = 5_000_000;
pub(crate) const SLICE_PER_PAIR: u64 = 100;
/// An episode is up to 2 to this power times as long as the shortest.
pub(crate) const MOST_DOUBLINGS: u32 = 6;
/// The shortest episodes work on up to this many nodes, and take up to `STEPS_PER_NODE` steps for each.
pub(crate) const MOST_NODES: f64 = 8.0;
pub(crate) const STEPS_PER_NODE: f64 = 200.0;
/// They take one step a node for each `WORK_PER_STEP` that has been done for each node, and at least `LEAST_STEPS_PER_NODE`.
pub(crate) const WORK_PER_STEP: f64 = 30_000.0;
pub(crate) const LEAST_STEPS_PER_NODE: f64 = 20.0;
/// An episode that ends behind its goal may take one over this of its steps more.
pub(crate) const OVERTIME_DIVISOR: usize = 4;
/// The search reads the clock once in this many usual steps.
pub(crate) const STEPS_PER_CLOCK: u64 = 64;
/// Finding the reference cost takes up to this many draws. Its replica's size counts as at least `LEAST_SIZE`.
pub(crate) const REFERENCE_DRAWS: usize = 8;
pub(crate) const LEAST_SIZE: f64 = 0.1;
/// Temperatures are about this share of the cost that they should overcome.
pub(crate) const HEAT: f64 = 0.2;
/// The first temperature is multiplied by this plus a random number below 1.
pub(crate) const LEAST_HEAT_FACTOR: f64 = 0.3;
/// The last temperature suits the cheapest change, but is at least this share of the first.
pub(crate) const LAST_HEAT_SHARE: f64 = 0.02;

/// This many in a hundred steps at a node outside a band seek its best move.
pub(crate) const RELIEF_PERCENT: u8 = 35;
/// This many in a hundred of the other steps take a replica that has changed, and the rest any replica.
pub(crate) const REVISION_PERCENT: u8 = 60;
/// Of those steps, these percentiles promote, these move two siblings, and these send a replica home. The rest shift it.
pub(crate) const PROMOTION_ROLLS: Range<u8> = 0..30;
pub(crate) const PAIR_ROLLS: Range<u8> = 50..70;
pub(crate) const RETURN_ROLLS: Range<u8> = 65..100;
/// Finding a second move for a sibling takes up to this many draws.
pub(crate) const PAIR_DRAWS: usize = 16;
/// A shift takes the best of this many nodes, but `BLIND_PERCENT` in a hundred take one whether it has room or not.
pub(crate) const DESTINATIONS: usize = 8;
pub(crate) const BLIND_PERCENT: u8 = 20;

/// Where the budget does not bind, annealing adds this many typical amounts to each distance.
pub(crate) const CHARGE: f64 = 0.4;
/// A distance of the reference replica's size first weighs up to this many reference costs.
pub(crate) const MOST_FIRST_WEIGHT: f64 = 8.0;
/// That weight is drawn on a logarithmic scale, down to this share of its most.
pub(crate) const FIRST_WEIGHT_RANGE: f64 = 0.2;
/// Weights adapt once in this many steps for each node of the episode.
pub(crate) const STEPS_PER_ADAPTATION: usize = 3;
/// Each adaptation multiplies the weight of an amount outside its band by this, or in overtime by the second.
pub(crate) const WEIGHT_GROWTH: f64 = 1.15;
pub(crate) const OVERTIME_WEIGHT_GROWTH: f64 = 2.0;
/// It multiplies each other weight by this. All stay from `LEAST_WEIGHT` to `MOST_WEIGHT`.
pub(crate) const WEIGHT_DECAY: f64 = 0.97;
pub(crate) const LEAST_WEIGHT: f64 = 0.5;
pub(crate) const MOST_WEIGHT: f64 = 1e5;

/// A budget binds once this share of it is spent.
pub(crate) const BINDING_SHARE: f64 = 0.8;
/// The price then grows e-fold for each such share of the budget, or `STIFFNESS_IN_MOVES` cheap moves if that is more.
pub(crate) const STIFFNESS: f64 = 0.05;
pub(crate) const STIFFNESS_IN_MOVES: f64 = 4.0;
/// It grows or falls at most this many times e-fold.
pub(crate) const MOST_EXPONENT: f64 = 4.0;
/// After each episode the usual price goes this part of the way to the present one, but stays above `LEAST_PRICE`.
pub(crate) const PRICE_STEP: f64 = 0.1;
pub(crate) const LEAST_PRICE: f64 = 1e-12;
/// That steers the cost to this many cheap moves below the budget.
pub(crate) const BUDGET_MARGIN: f64 = 0.5;
