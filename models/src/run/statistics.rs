//! What each technique did in a run.

use std::collections::BTreeMap;
use std::time::Duration;

use super::technique::Technique;

/// The techniques that took part in a run, each with its tally.
pub type Statistics = BTreeMap<Technique, Tally>;

/// What one technique did, over all threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How many turns it had.
    pub steps: u64,
    /// Its counted work, in units of about ten nanoseconds. With one thread this repeats from run to run.
    pub work: u64,
    /// The time that its turns took.
    pub time: Duration,
    /// How many of its layouts were better than the best so far.
    pub layouts: u64,
    /// How many of its bounds were higher than the best so far.
    pub bounds: u64,
}
