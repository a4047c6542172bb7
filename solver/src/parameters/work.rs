//! What the steps of the local search count as, in units of about ten nanoseconds.
//!
//! Budgets are counted in these units and not in time, so that a run on one thread repeats.

/// Taking a replica off one node and putting it on another counts as this.
pub(crate) const RELOCATION: u64 = 8;
/// Measuring the violation of one coupling counts as this.
pub(crate) const VIOLATION: u64 = 10;
/// Testing whether a replica may shift to a node counts as this.
pub(crate) const SHIFT_TEST: u64 = 2;
/// Checking a placement against its partition's rules counts as this for each replica.
pub(crate) const CHECK_PER_REPLICA: u64 = 10;

/// One step of breakout search or annealing counts as this, beside the moves that it looks at.
pub(crate) const STEP: u64 = 10;
/// Estimating the gain from taking one resident off a node counts as this.
pub(crate) const RESIDENT_ESTIMATE: u64 = 2;
/// Estimating the gain from one promotion counts as this.
pub(crate) const PROMOTION_ESTIMATE: u64 = 2;
/// Estimating what one replica changes in the bands of one node counts as this.
pub(crate) const BAND_ESTIMATE: u64 = 1;
/// Booking one replica in the bands of one node counts as this.
pub(crate) const BAND_BOOKING: u64 = 4;

/// Scoring one allowed node in greedy placement counts as this.
pub(crate) const GREEDY_SCORE: u64 = 3;
/// Sampling the nodes of one cell for a flow counts as this.
pub(crate) const CELL_SAMPLE: u64 = 8;
/// Building a flow network counts as this for each candidate.
pub(crate) const FLOW_PER_CANDIDATE: u64 = 8;
/// Each augmenting path counts as this for each candidate.
pub(crate) const PATH_PER_CANDIDATE: u64 = 2;

/// The quadratic penalty of one node, or its change for one replica, counts as this.
pub(crate) const QUADRATIC_PENALTY: u64 = 4;
/// Looking for the best change of role in quadratic-penalty descent counts as this.
pub(crate) const ROLE_SEARCH: u64 = 12;
/// Listing one replica as a candidate for an exchange counts as this.
pub(crate) const EXCHANGE_CANDIDATE: u64 = 3;
/// One unit pays for evaluating this many exchanges in four dimensions.
pub(crate) const EXCHANGES_PER_UNIT: u64 = 4;
