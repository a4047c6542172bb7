//! Prices on regions of like nodes. Work is in units of about ten nanoseconds.

/// The nodes are divided into at most this many regions.
pub(crate) const MOST_REGIONS: usize = 48;
/// Regions times metrics stay below this, which is about the size of the linear program.
pub(crate) const MOST_PRICES: usize = 200;
/// A pool with less than one partition in this many is not worth more regions.
pub(crate) const LEAST_POOL_SHARE: usize = 200;
/// The partitions are priced in at most this many batches, each with a column of its own in every round.
pub(crate) const MOST_BATCHES: usize = 48;
/// Column generation ends after this many rounds.
pub(crate) const MOST_ROUNDS: u32 = 200;
/// It also ends once the program's value is within this share, and this absolute amount, of the bound.
pub(crate) const RELATIVE_GAP: f64 = 2e-4;
pub(crate) const ABSOLUTE_GAP: f64 = 1e-6;
/// The share of the best prices so far in the next ones, which damps their swings.
pub(crate) const SMOOTHING: f64 = 0.6;
/// Smoothed prices may find nothing new, so one round in this many goes without.
pub(crate) const UNSMOOTHED_INTERVAL: u32 = 3;
/// What passing a limit by all of it costs in the program, as a multiple of the objective's range. It keeps that feasible.
pub(crate) const INFEASIBILITY_COST: f64 = 100.0;
/// A limit counts as at most this many capacities, which keeps the program well scaled.
pub(crate) const HIGHEST_LIMIT: f64 = 1e6;

/// What pricing one partition counts as, apart from its regions.
pub(crate) const PRICING_WORK: usize = 20;
/// What solving the program counts as: once, for each pivot, and for each pivot and column.
pub(crate) const SOLVING_WORK: [u64; 3] = [50_000, 1_000, 3];

/// The search may meet the bound from counting, so it first gets this much work.
pub(crate) const HEAD_START: u64 = 2_000_000;
/// Where counting has shown room to be short, each replica takes this much off that.
pub(crate) const HASTE_IF_SHORT: u64 = 200;
/// Otherwise each replica adds this much, as most problems have room for all and the search soon shows it.
pub(crate) const WAIT_WITH_LAYOUT: u64 = 100;
pub(crate) const WAIT_WITHOUT_LAYOUT: u64 = 1_000;
/// Under new ceilings an objective is priced again once all work is this many times that on regions.
pub(crate) const REPEAT_FACTOR: u64 = 8;
