//! How the portfolio shares work among threads, objectives and techniques. Work is in units of about ten nanoseconds.

use crate::pace::Pace;

/// The most replicas that all searching threads together hold, unless one alone holds more.
pub(crate) const SEARCHED_REPLICAS: usize = 1_000_000;
/// A searching thread lends at most one part in this many of its time to the pricing of branch and price.
pub(crate) const LENDING_PARTS: u32 = 2;
/// An objective gets this many times the search of the open one after it.
pub(crate) const PRECEDENCE: f64 = 4.0;
/// Every turn counts as at least this much work, so that the clock moves even where nothing can be done.
pub(crate) const TURN_WORK: u64 = 100;
/// With more threads, the proving thread takes the search of all to be this many times its own.
pub(crate) const OWN_SEARCH_FACTOR: u64 = 2;
/// On top of that, it takes the others to search one part in this many of what it proves.
pub(crate) const OTHER_SEARCH_PARTS: u64 = 2;

/// The technique that runs whenever no other is due.
pub(crate) const WITHOUT_REST: Pace = Pace { after_gain: 0.0, after_failure: 0.0, backoff: 0.0 };
/// A technique that shares the work evenly with the others.
pub(crate) const EVEN: Pace = Pace { after_gain: 1.0, after_failure: 1.0, backoff: 0.0 };
pub(crate) const ROUNDING: Pace = Pace { after_gain: 0.2, after_failure: 1.5, backoff: 0.0 };
/// Each restart takes twice as long as the last, so its rests are reckoned for the next one.
pub(crate) const RESTART: Pace = Pace { after_gain: 0.5, after_failure: 4.0, backoff: 4.0 };
/// The first choice of nodes by their cost gains most, and later ones seldom do.
pub(crate) const RESELECTION: Pace = Pace { after_gain: 1.0, after_failure: 1.0, backoff: 0.5 };
/// The descents on a priced objective.
pub(crate) const PRICED_DESCENT: Pace = Pace { after_gain: 0.5, after_failure: 1.0, backoff: 0.25 };
/// An exact neighbourhood seldom gains, and then often gains again.
pub(crate) const NEIGHBOURHOODS: Pace = Pace { after_gain: 0.25, after_failure: 1.0, backoff: 0.5 };
/// A tree for a later objective, while an earlier one is still open.
pub(crate) const BACKGROUND_TREE: Pace = Pace { after_gain: 0.5, after_failure: 0.5, backoff: 0.0 };
pub(crate) const PACKING: Pace = Pace { after_gain: 0.0, after_failure: 0.1, backoff: 0.0 };

/// What counting one stage counts as, for each replica.
pub(crate) const COUNTING_WORK: u64 = 20;
/// A tree for a later objective is begun only while such trees have had less than one part in this many of the search.
pub(crate) const BACKGROUND_PARTS: u64 = 2;
/// Under a ceiling on `imbalance` or `nodes`, trees are given up after this much work that has not raised a bound.
pub(crate) const PATIENCE_IF_BLIND: u64 = 10_000_000;
/// A tree at one trial limit gets this much work, and `PROBE_WORK_PER_REPLICA` for each replica.
pub(crate) const PROBE_WORK: u64 = 2_000_000;
pub(crate) const PROBE_WORK_PER_REPLICA: u64 = 400;
/// Or it gets one part in this many of what all earlier trials had, if that is more.
pub(crate) const PROBE_PARTS: u64 = 2;

/// HiGHS gets a model of n variables once n² times this much other work has failed to close the gap.
pub(crate) const HIGHS_PATIENCE: u64 = 5;
/// It waits at least for this much, which is less than starting it takes, as other bounds are in whole numbers.
pub(crate) const HIGHS_HEAD_START: u64 = 300_000;
/// It gets no model with more variables than this.
pub(crate) const HIGHS_VARIABLES: usize = 200_000;
/// It may take this many nodes at first, and `HIGHS_GROWTH` times as many after each run that decides nothing.
pub(crate) const HIGHS_NODES: u32 = 200;
pub(crate) const HIGHS_GROWTH: u32 = 4;
/// What such a run counts as, for each node and variable.
pub(crate) const HIGHS_WORK: u64 = 20;
