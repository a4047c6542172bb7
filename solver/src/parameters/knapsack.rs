//! The knapsack kernel. Weights are scaled so that the largest in each dimension is about 1.

/// The kernel keeps this many dimensions. It ignores any more, which only relaxes the problem.
pub(crate) const MOST_DIMENSIONS: usize = 32;
/// Costs are rounded down to multiples of 2 to the minus this. Finer costs would leave fewer bits for the multipliers.
pub(crate) const COST_BITS: u32 = 24;
/// Rounding the multipliers may change a reduced cost by this share of the search's tolerance. Else 128 bits are used.
pub(crate) const ROUNDING_SHARE: f64 = 1.0 / 64.0;
/// Debug builds test each sum in doubles against 128 bits, in branches of up to this many items.
pub(crate) const MOST_AUDITED_ITEMS: usize = 24;
/// The simplex takes an infeasibility or a pivot element below this for zero.
pub(crate) const SIMPLEX_TOLERANCE: f64 = 1e-9;
/// The ratio test adds this to each reduced cost, so that the largest pivot element wins a tie at zero.
pub(crate) const RATIO_PERTURBATION: f64 = 1e-11;
/// One branch may take this many pivots for each of its items. The limit ends any cycling.
pub(crate) const PIVOTS_PER_ITEM: usize = 2;
/// One branch may take this many further pivots for each dimension.
pub(crate) const PIVOTS_PER_DIMENSION: usize = 4;
/// The simplex may pass the effort by this much work to finish a branch. With thousands of items it could take minutes.
pub(crate) const OVERTIME: u64 = 10_000_000;
/// The search first takes an item whose value in the relaxation is at least this, and first leaves out any other.
pub(crate) const LIKELY_VALUE: f64 = 0.3;
/// Branching scores an item of a priority group this many times as high.
pub(crate) const PRIORITY_FACTOR: f64 = 100.0;
/// Branching adds this to each item's cost, so that size decides among items that cost nothing.
pub(crate) const LEAST_BRANCHING_COST: f64 = 1e-3;
/// Branching adds this to each basic item's distance from a whole value, so that size decides among whole ones.
pub(crate) const LEAST_FRACTIONALITY: f64 = 0.02;
/// The stack of items starts with room for this many copies of the root's.
pub(crate) const RESERVED_DEPTH: usize = 4;
/// A recorded branch that is infeasible follows its ray this many times as far as needed, to survive rounding.
pub(crate) const RAY_OVERSHOOT: f64 = 2.0;
/// Rounding a certificate's multipliers may lose this much of a bound, in the verifier's units of cost.
pub(crate) const CERTIFICATE_LOSS: f64 = 2.0;
/// It may also lose this share of the costs' greatest common divisor.
pub(crate) const RELATIVE_CERTIFICATE_LOSS: f64 = 1e-6;
/// The search that is recorded for a certificate gets this many times the effort of the one that found the bound.
pub(crate) const RECORDING_EFFORT_FACTOR: u64 = 2;

/// The counted work of a pass that reads `entries` weights or items once.
pub(crate) const fn pass_work(entries: usize) -> u64 {
    entries as u64 / 2
}

/// The counted work of one simplex iteration, fitted to timings.
pub(crate) const fn iteration_work(items: usize, dimensions: usize) -> u64 {
    (items * (dimensions + 4) / 24 + dimensions * dimensions / 4 + 4) as u64
}
