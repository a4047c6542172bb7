//! Breakout search, and the search for the best move of an overloaded node.

/// Even the least overload counts as this share of a typical load, so that it is worth removing.
pub(crate) const FIXED_OVERLOAD_CHARGE: f64 = 0.1;
