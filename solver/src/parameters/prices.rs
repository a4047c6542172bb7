//! The linear programs that only suggest prices.

/// HiGHS stops after this many pivots. Prices that are not optimal still give a true bound.
pub(crate) const MOST_PIVOTS: i32 = 20_000;
