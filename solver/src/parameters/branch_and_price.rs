//! Branch and price over node patterns.
//!
//! A *round* is one iteration of column generation. *Effort* is counted work, in units of about ten nanoseconds.
//! A row's *violation* is in replicas, or in typical loads for a zone's row.

// The tree.

/// After this many rounds the root is split, even if its prices still move.
pub(crate) const ROOT_ROUNDS: u32 = 300;
/// After this many rounds any other branch is split, even if its prices still move.
pub(crate) const BRANCH_ROUNDS: u32 = 30;
/// New rows set the count of rounds back to at most one part in this many of its limit, so that prices can adapt.
pub(crate) const NEW_ROWS_ROUND_DIVISOR: u32 = 2;
/// A branch that cannot be split is given up, with the bound that it has, after this many further rounds.
pub(crate) const EXTRA_ROUNDS: u32 = 100;
/// The root has converged when its bound is within this share of its gap of the master's value.
pub(crate) const ROOT_PRECISION: f64 = 0.015;
/// Any other branch has converged when its bound is within this share of its gap of the master's value.
pub(crate) const BRANCH_PRECISION: f64 = 0.3;
/// The test for convergence counts the gap as at most this share of the bound, since the incumbent may be poor.
pub(crate) const WIDEST_CONVERGENCE_GAP: f64 = 0.2;
/// No branch has converged while the master violates a row by this much.
pub(crate) const CONVERGED_VIOLATION: f64 = 0.25;
/// A plunge ends once its bound is this share of the gap above the least open bound.
pub(crate) const PLUNGE_MARGIN: f64 = 0.3;
/// One plunge in this many goes on to a leaf whatever its bound, to find layouts.
pub(crate) const PLUNGES_PER_DIVE: u32 = 20;
/// The prices of the open branches may take this many bytes. Beyond that no branch is split.
pub(crate) const FRONTIER_BYTES: usize = 1 << 28;
/// The branches that are kept for a certificate may take this many bytes.
pub(crate) const CERTIFICATE_BYTES: usize = 1 << 28;

// Rounding, and the rows that it asks for.

/// Rounding the master's solution into layouts may take this share of the work of column generation.
pub(crate) const ROUNDING_SHARE: f64 = 0.2;
/// Until the root converges, routed partitions may add this many arrivals to the knapsacks of all nodes together.
pub(crate) const FIRST_ARRIVALS: usize = 8_000;
/// Each time a branch converges, at least this many more partitions may be routed.
pub(crate) const ROUTES_PER_BRANCH: usize = 8;
/// When rounding finds no room for more partitions than this, a whole zone is taken to be short and zones get rows.
pub(crate) const MOST_UNPLACED_WITHOUT_ZONES: usize = 50;
/// A leaf that is still open after this many rounds has all the partitions that it changes routed.
pub(crate) const LEAF_ROUNDS: u32 = 10;
/// A partition with more replicas than this gets no row for each node or domain, as each row reads all replicas.
pub(crate) const MOST_WITH_ROWS: u32 = 2_048;
/// Each pass of rounding fixes one in this many of the blocks that are still free.
pub(crate) const FREE_BLOCKS_PER_FIXED: usize = 5;
/// Each pass fixes at least one in this many of all blocks, which limits the number of passes.
pub(crate) const MOST_ROUNDING_PASSES: usize = 64;
/// After each pass of rounding, the free blocks get this many sweeps to adapt.
pub(crate) const SWEEPS_PER_ROUNDING_PASS: usize = 4;
/// A pattern with more than this weight counts as whole, and is fixed first.
pub(crate) const WHOLE_WEIGHT: f64 = 0.999;
/// Rounding lowers any other weight by a random share of up to this, so that its results vary.
pub(crate) const ROUNDING_NOISE: f64 = 0.3;

// Column generation.

/// One round in this many proves a bound. The others only look for patterns, which is cheaper and converges sooner.
pub(crate) const ROUNDS_PER_PROOF: u32 = 3;
/// The master updates its multipliers this many times in each round.
pub(crate) const UPDATES_PER_ROUND: usize = 3;
/// A proving round draws the master's prices this share of the way to the best prices so far (Wentges smoothing).
pub(crate) const SMOOTHING: f64 = 0.3;
/// The knapsacks of a proving round may together leave this share of the gap unproved.
pub(crate) const PRICING_TOLERANCE: f64 = 0.02;
/// That tolerance counts the gap as at most this share of the bound, since the incumbent may be poor.
pub(crate) const WIDEST_PRICING_GAP: f64 = 0.1;
/// One knapsack may always leave this much of the objective's unit unproved.
pub(crate) const LEAST_TOLERANCE: f64 = 1e-4;
/// A knapsack whose costs are multiples of the gcd may leave this share of it unproved, as its bound is rounded up.
pub(crate) const WHOLE_TOLERANCE: f64 = 0.999;
/// A knapsack of up to four dimensions gets this effort at first. The effort grows with the square of the dimensions.
pub(crate) const FIRST_EFFORT: u64 = 20_000;
/// Further dimensions multiply the first effort by no more than this.
pub(crate) const MOST_FIRST_EFFORT_FACTOR: u64 = 16;
/// No knapsack's effort grows beyond this, which is about a third of a second.
pub(crate) const MOST_EFFORT: u64 = 30_000_000;
/// Prices count as stable while the master violates no row by this much.
/// Knapsacks that run out then get twice the effort.
pub(crate) const STABLE_VIOLATION: f64 = 0.08;
/// While prices are not stable, knapsacks that run out get one part in this many more effort.
pub(crate) const EFFORT_GROWTH_DIVISOR: u64 = 8;
/// A block that has no pattern yet gets this many times the effort, since the master needs one.
pub(crate) const FIRST_PATTERN_EFFORT_FACTOR: u64 = 4;
/// An exploring round prices the blocks in this many batches, and the master reacts after each.
pub(crate) const EXPLORING_BATCHES: usize = 4;
/// The blocks of a batch get this many sweeps of their own, to give their new patterns weight.
pub(crate) const SWEEPS_PER_BATCH: usize = 2;
/// An exploring knapsack ignores gains below this share of the cheapest action's cost.
pub(crate) const EXPLORING_TOLERANCE: f64 = 0.05;
/// An exploring knapsack gets one part in this many of a proving knapsack's effort.
pub(crate) const EXPLORING_EFFORT_DIVISOR: u64 = 6;
/// An exploring knapsack gets no more effort than this.
pub(crate) const MOST_EXPLORING_EFFORT: u64 = 60_000;
/// With several threads, the blocks are priced in at least this many tasks.
pub(crate) const PRICING_TASKS: usize = 32;
/// Setting up one option of a knapsack counts as this much work.
pub(crate) const WORK_PER_OPTION: usize = 2;

// The master.

/// Minimising the augmented Lagrangian takes at most this many sweeps after the first.
pub(crate) const MOST_SWEEPS: usize = 8;
/// It stops sooner once a sweep could gain only this share of what the first could.
pub(crate) const SWEEP_PRECISION: f64 = 0.1;
/// A difference in reduced cost, or a sum of weights, below this is rounding noise.
pub(crate) const NOISE: f64 = 1e-9;
/// A row's price is moving steadily if its last two steps, each in units of violation, multiply to more than this.
pub(crate) const STEADY_STEPS: f64 = 0.01;
/// The penalty parameter of a row whose price moves steadily is multiplied by this.
pub(crate) const PENALTY_GROWTH: f64 = 1.4;
/// That of any other row is multiplied by this, down to its least value.
pub(crate) const PENALTY_DECAY: f64 = 0.7;
/// A penalty parameter is at least this share of the geometric mean of the cheapest action and a cheap move.
pub(crate) const LEAST_PENALTY: f64 = 0.3;
/// That of a row about primaries is at least this share of the mean price of such rows.
pub(crate) const PRIMARY_ROW_PENALTY: f64 = 0.25;
/// That of any other partition's row is at least this share of the mean price of such rows.
pub(crate) const OTHER_ROW_PENALTY: f64 = 0.6;
/// That of a zone's row is at least this share of a cheap move, divided by the mean number of nodes in a zone.
pub(crate) const ZONE_ROW_PENALTY: f64 = 0.1;
/// A pattern that the current branch admits is dropped after this many rounds without weight.
pub(crate) const ACTIVE_PATTERN_ROUNDS: u32 = 30;
/// A pattern that the current branch rules out is dropped after this many rounds without weight.
pub(crate) const INACTIVE_PATTERN_ROUNDS: u32 = 300;
/// Pricing this many coefficients of a known pattern counts as one unit of work.
pub(crate) const COEFFICIENTS_PER_WORK: u64 = 8;
/// Working out one coefficient anew counts as this much work.
pub(crate) const WORK_PER_NEW_COEFFICIENT: u64 = 4;

// The choice of a branching variable.

/// A variable within this of 0 or 1 counts as whole.
pub(crate) const INTEGRALITY_TOLERANCE: f64 = 0.02;
/// A change from today's layout that has more than this weight is tried before its opposite.
pub(crate) const LIKELY_CHANGE: f64 = 0.4;
/// A pseudo-cost is learnt as if the variable had moved at least this far, so that small moves do not inflate it.
pub(crate) const LEAST_DISTANCE: f64 = 0.1;
/// The product rule adds this to each side's expected gain, so that a side with none does not hide the other.
pub(crate) const LEAST_GAIN: f64 = 1e-6;
/// Before any gain is seen, a role matters this share as much as a departure of the same load.
pub(crate) const ROLE_PRIORITY: f64 = 0.5;
/// Before any gain is seen, an arrival matters this share as much as a departure of the same load.
pub(crate) const ARRIVAL_PRIORITY: f64 = 0.1;
/// Every variable matters at least as much as this share of a typical load.
pub(crate) const LEAST_PRIORITY: f64 = 1e-3;

// The audit.

/// Debug builds test each row against the incumbent, in problems of up to this many partitions.
#[cfg(debug_assertions)]
pub(crate) const MOST_AUDITED_PARTITIONS: usize = 200;
/// That test reads the master's coefficients, which have single precision, and so allows this relative error.
#[cfg(debug_assertions)]
pub(crate) const AUDIT_TOLERANCE: f64 = 1e-4;
