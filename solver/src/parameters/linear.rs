//! The linear model, HiGHS and varisat. The numbers on which stored certificates rest are in `linear/` itself.

use std::time::Duration;

/// With more terms than this, HiGHS would need more than about 1 GiB.
pub(crate) const MOST_TERMS_FOR_HIGHS: usize = 2_000_000;
/// With more terms than this, varisat would need more than about 1 GiB for their clauses.
pub(crate) const MOST_TERMS_FOR_VARISAT: usize = 300_000;
/// With more terms than this, writing the model out would need more than about 1 GiB.
pub(crate) const MOST_TERMS_FOR_EXPORT: usize = 5_000_000;
/// With more clauses than this, varisat has no room to search within 1 GiB.
pub(crate) const MOST_CLAUSES_TO_SOLVE: usize = 3_000_000;

/// A solver's thread gets this many bytes of stack, as both solvers recurse deeply on large models.
pub(crate) const STACK_SIZE: usize = 64 << 20;
/// Whoever waits for a solver reads the clock this often.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// An abandoned thread is awaited this long. Without a process of its own HiGHS may not notice for a long time, and
/// then it ends alone at its time limit.
pub(crate) const JOIN_TIMEOUT: Duration = if cfg!(unix) { Duration::MAX } else { Duration::from_secs(1) };

/// HiGHS's own time limit comes this much after ours, so that nothing it says after being cut short is heard.
pub(crate) const HIGHS_TIME_MARGIN: Duration = Duration::from_millis(100);
/// Up to this many columns HiGHS runs in our process: every step is short, and a fork would cost more than the run.
#[cfg(unix)]
pub(crate) const MOST_COLUMNS_WITHOUT_FORK: usize = 500;
/// Up to this many columns HiGHS skips feasibility jump, whose fixed effort would be most of the run.
pub(crate) const MOST_COLUMNS_WITHOUT_JUMP: usize = 1_000;
/// Finding the auxiliary variables of a warm start may take this many nodes of branch and bound.
pub(crate) const NODES_TO_COMPLETE_START: i32 = 100;
/// Where an objective's weights are too large for floating point, each run of HiGHS divides the gap by this.
pub(crate) const GAP_STEPS: i128 = 1 << 10;
/// A guess at the optima of the early stages is dropped if it has no layout after one over this of the time left.
pub(crate) const GUESS_TIME_DIVISOR: u32 = 2;

/// A question to varisat that is only a short cut may write this many bytes of proof. Unlike time, that repeats.
pub(crate) const SHORT_CUT_EFFORT: usize = 1 << 25;
/// A proof begins with the formula, which should cost no effort, so each clause is allowed this many bytes more.
pub(crate) const PROOF_BYTES_PER_CLAUSE: usize = 16;
/// An unsatisfiable core is sought only up to this many variables; beyond them it takes too long to be of use.
pub(crate) const MOST_VARIABLES_FOR_CORE: usize = 1_000;
/// A proof is sought only up to this many clauses. varisat and its checker take about 400 bytes for each.
pub(crate) const MOST_CLAUSES_TO_REFUTE: usize = 1_000_000;
/// A proof is given up once it has this many literals and hints.
pub(crate) const MOST_PROOF_NUMBERS: usize = 12_000_000;
/// Each lemma counts as this many of those, for the memory that it takes besides.
pub(crate) const NUMBERS_PER_LEMMA: usize = 24;

/// Making and writing one term of an exported model takes about this long, which the search before it leaves free.
pub(crate) const EXPORT_TIME_PER_TERM: Duration = Duration::from_nanos(400);
/// As clauses, a term takes this many times as long.
pub(crate) const CNF_EXPORT_SLOWDOWN: u32 = 10;
