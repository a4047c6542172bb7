//! Quadratic-penalty descent. Loads, overloads and room are given in typical loads.

/// Descent pays from this many replicas on a node. With fewer, how they fit matters more than how much they weigh.
pub(crate) const MANY_REPLICAS_PER_NODE: usize = 8;
/// Room beyond this much is all alike, which keeps single precision accurate.
pub(crate) const AMPLE_ROOM: f64 = 1e4;
/// Each round keeps this share of each multiplier.
pub(crate) const MULTIPLIER_KEPT: f64 = 0.8;
/// Each round adds this share of each overload to its multiplier.
pub(crate) const MULTIPLIER_STEP: f64 = 0.5;

/// At first, a cheap move weighs as much as a penalty of this many times the mean overload.
pub(crate) const FIRST_OBJECTIVE_WEIGHT: f64 = 8.0;
/// For that, the mean overload counts as at least this.
pub(crate) const LEAST_MEAN_OVERLOAD: f64 = 0.5;
/// Each round multiplies the weight of the move cost by this.
pub(crate) const OBJECTIVE_WEIGHT_DECAY: f64 = 0.7;
/// Once the descent has stalled, each round multiplies the weight of the move cost by this.
pub(crate) const STALLED_WEIGHT_DECAY: f64 = 0.3;
/// Where each node has this many exchanges of moved replicas to choose from, a move of mean cost always weighs at least
/// a penalty of `LEAST_MEAN_MOVE`. Breakout search then fits what is left for less.
pub(crate) const MANY_FREE_EXCHANGES: usize = 50_000;
pub(crate) const LEAST_MEAN_MOVE: f64 = 0.7;

/// A round makes progress if it brings the overload below this share of the least so far.
pub(crate) const PROGRESS: f64 = 0.9;
/// The descent has stalled after this many rounds in a row without progress. After more, it looks at more replicas.
pub(crate) const ROUNDS_TO_STALL: u32 = 2;
/// The descent ends after this many rounds in a row without progress.
pub(crate) const ROUNDS_TO_END: u32 = 6;
/// A stalled descent ends at once if each node has this overload on average, and a cheap move weighs less than this.
pub(crate) const HOPELESS_OVERLOAD: f64 = 0.25;

/// Breakout search takes over with weights that match the slope of the penalty at an overload of half of this.
pub(crate) const HANDOVER_SLOPE: f64 = 0.5;
/// No weight that it takes over is above this, so that it has room to grow.
pub(crate) const MOST_HANDOVER_WEIGHT: f64 = 1e18;
/// Each of its local minima then adds this share of that weight.
pub(crate) const HANDOVER_INCREMENT: f64 = 0.1;

/// In each round, a node with a penalty is paired with at least this many others, and stops after so many in vain.
pub(crate) const MIN_PAIRS_PER_NODE: usize = 3;
/// It is paired with this many more for each typical load of overload.
pub(crate) const PAIRS_PER_OVERLOAD: f64 = 2.0;
/// In each round, a node is paired with at most this many others.
pub(crate) const MAX_PAIRS_PER_NODE: usize = 32;
/// A round reads the clock once in this many nodes.
pub(crate) const NODES_PER_CLOCK: usize = 32;
/// This share of the partners is the far end of an earlier move.
pub(crate) const LINKED_PARTNER_SHARE: f64 = 0.25;
/// Any other partner is the best of this many random nodes.
pub(crate) const PARTNER_DRAWS: usize = 16;
/// One in this many partners is drawn from the node's own cell, as tight domain rules allow no other.
pub(crate) const OWN_CELL_ODDS: u8 = 4;
/// In choosing a partner, its room counts only up to this, as one pairing could not use more.
pub(crate) const USABLE_ROOM: f32 = 2.0;

/// Up to this many replicas of a node are ranked in each round.
pub(crate) const RANKED_REPLICAS: usize = 128;
/// At first, a pairing looks at this many replicas of each node, and at as many that have moved to the partner.
pub(crate) const FIRST_BREADTH: usize = 16;
/// Each further round without progress multiplies that by this numerator over this denominator.
pub(crate) const BREADTH_GROWTH: (usize, usize) = (3, 2);
/// A pairing never looks at more than this many replicas of each node, beside those that have moved.
pub(crate) const MOST_BREADTH: usize = 64;
/// A pairing goes on while a move gains at least this share of what its first move gained.
pub(crate) const LEAST_GAIN_SHARE: f32 = 0.5;
/// A gain counts only above this share of the penalty, which is what single precision can tell.
pub(crate) const RELATIVE_ROUNDING: f32 = 2e-6;
/// A gain counts only above this, however small the penalty.
pub(crate) const ABSOLUTE_ROUNDING: f32 = 1e-9;
