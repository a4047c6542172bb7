//! What all improvers share, and the search for a first layout. Work is in units of about ten nanoseconds.

/// A first attempt to remove all violations gets this much work, and `EFFORT_PER_REPLICA` for each replica.
pub(crate) const BASE_EFFORT: u64 = 20_000;
pub(crate) const EFFORT_PER_REPLICA: u64 = 400;
/// What checking a layout counts as, for each replica.
pub(crate) const CHECKING_WORK: u64 = 10;
/// What copying a layout counts as, for each replica.
pub(crate) const COPYING_WORK: u64 = 2;
/// Annealing seldom wins back more than this factor of the cost, so a descent that passes the budget by more gives up.
pub(crate) const OVERSPENDING: f64 = 1.2;
/// On a small budget, it may pass that by this many cheap moves.
pub(crate) const OVERSPENT_MOVES: f64 = 4.0;
/// After a descent, breakout search gets this much work for each violation that is left, and for `SPARE_VIOLATIONS` more.
pub(crate) const EFFORT_PER_VIOLATION: u64 = 100_000;
pub(crate) const SPARE_VIOLATIONS: u64 = 20;
/// The search's cost has a tiny charge for each move, which stays below this in all.
pub(crate) const COST_TOLERANCE: f64 = 0.5;

/// An annealing episode is centred on the first of this many random nodes that has a change which could be avoided.
pub(crate) const CENTRE_TRIALS: usize = 64;
/// Annealing starts with an overload of one typical load costing this share of a cheap move.
pub(crate) const ANNEALING_WEIGHT: f64 = 0.5;
/// Annealing hands in its gains after this much work for each replica, since checking a layout takes time.
pub(crate) const PUBLISHING_INTERVAL: u64 = 200;

/// An attempt at a first layout counts as at least this much work, or the proving side would wait for ever.
pub(crate) const ATTEMPT_WORK: u64 = 1_000;
/// The effort of those attempts doubles at most this often.
pub(crate) const MOST_DOUBLINGS: u32 = 20;

/// A restart is worth its while if the gap is this share of the cost, and at least `RESTART_GAP_MOVES` cheap moves.
pub(crate) const RESTART_GAP: f64 = 0.08;
pub(crate) const RESTART_GAP_MOVES: f64 = 20.0;
/// A restart is promising if it ends within this factor of the incumbent's cost.
pub(crate) const PROMISING_RESTART: f64 = 1.1;
/// A promising one is annealed for one part in this many of the work that it took.
pub(crate) const RESTART_ANNEALING_PARTS: u64 = 4;
/// The first waits for one part in this many of the base effort.
pub(crate) const RESTART_HEAD_START_PARTS: u64 = 2;
/// The slowness of restarts doubles at most this often.
pub(crate) const MOST_RESTART_DOUBLINGS: u32 = 12;

/// One unit of an objective on moves outweighs this many of the dearest moves under the objective after it.
pub(crate) const PRECEDENCE_IN_MOVES: f64 = 64.0;
