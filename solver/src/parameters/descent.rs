//! Quadratic-penalty descent.

/// Each round multiplies the weight of the move cost by this.
pub(crate) const OBJECTIVE_WEIGHT_DECAY: f64 = 0.7;
/// In each round, a node with a penalty is paired with at least this many others.
pub(crate) const MIN_PAIRS_PER_NODE: usize = 3;
