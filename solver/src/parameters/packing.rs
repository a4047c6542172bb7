//! Vector packing. Effort and work are in units of about ten nanoseconds.

/// Packing is tried on up to this many replicas. Its linear program has up to one row for each.
pub(crate) const MOST_REPLICAS: usize = 600;
/// With more replicas than this on a node, they pack like a fluid and counting gives as good a bound.
pub(crate) const MOST_PER_NODE: usize = 10;
/// Packing is tried on up to this many classes of node, since each takes a knapsack in every iteration.
pub(crate) const MOST_NODE_CLASSES: usize = 16;
/// A column's amount within this of a whole number counts as whole.
pub(crate) const INTEGRALITY_TOLERANCE: f64 = 1e-6;
/// A knapsack may leave this share of a node unproved.
pub(crate) const PRICING_TOLERANCE: f64 = 1e-6;
/// A packing becomes a column only if it gains this share of a node, which is well above HiGHS's tolerances.
pub(crate) const LEAST_GAIN: f64 = 1e-5;
/// A dive ends once the linear program is this share of a node above the value that would beat the incumbent.
pub(crate) const CUTOFF_TOLERANCE: f64 = 1e-3;
/// Each dive after the first lowers each column's fraction by a random share of up to this, so that dives differ.
pub(crate) const DIVE_NOISE: f64 = 0.6;
/// The knapsack that gives the bound for a class of nodes gets this effort.
pub(crate) const PROVING_EFFORT: u64 = 1_000_000;
/// Each further knapsack, which only adds a column, gets this effort.
pub(crate) const ADDING_EFFORT: u64 = 20_000;
/// One call of HiGHS counts as this much work, before its iterations.
pub(crate) const WORK_PER_SOLVE: u64 = 20_000;
/// One simplex iteration counts as this much work for each row.
pub(crate) const WORK_PER_ITERATION_AND_ROW: u64 = 20;
