//! Prices on each node's loads. Weights and prices are in units of a typical move.

/// One typical replica changes the prices of its cells by this share of what is usual there.
pub(crate) const STIFFNESS: f64 = 0.2;
/// What is usual counts as at least this, for a typical replica.
pub(crate) const LEAST_USUAL: f64 = 0.2;
/// After its first `FULL_ROUNDS`, a round seeks new placements for one part in this many of the partitions.
pub(crate) const PRICED_PARTS: usize = 2;
pub(crate) const FULL_ROUNDS: u32 = 2;
/// It then sweeps the mixes this often, and advances the multipliers once in `SWEEPS_PER_UPDATE` sweeps.
pub(crate) const SWEEPS: u32 = 12;
pub(crate) const SWEEPS_PER_UPDATE: u32 = 3;
/// A placement is forgotten after this many sweeps without a share.
pub(crate) const MOST_IDLE: u32 = 30;
/// A mix changes only for a greater gain than this.
pub(crate) const LEAST_GAIN: f64 = 1e-7;
/// Rounding takes no placement with a smaller share than this.
pub(crate) const LEAST_SHARE: f64 = 0.02;

/// A second budget starts with this weight.
pub(crate) const FIRST_BUDGET_WEIGHT: f64 = 0.1;
/// No typical replica weighs more than this in any objective, nor `WEIGHT_RANGE` times less than that.
pub(crate) const MOST_WEIGHT: f64 = 1e3;
pub(crate) const WEIGHT_RANGE: f64 = 1e7;
/// The limit on a round's change in the logarithm of a weight lies from `LEAST_PUSH` to `MOST_PUSH`.
pub(crate) const LEAST_PUSH: f64 = 0.002;
pub(crate) const MOST_PUSH: f64 = 1.0;
/// It is the last change times `PUSH_GROWTH` if this one goes the same way, and times `PUSH_DECAY` if not.
pub(crate) const PUSH_GROWTH: f64 = 1.3;
pub(crate) const PUSH_DECAY: f64 = 0.5;
/// As whole numbers, a replica's prices come to about this at most.
pub(crate) const WHOLE_RANGE: f64 = (1u64 << 52) as f64;

/// The prices are turned into a bound once in this many rounds.
pub(crate) const ROUNDS_PER_APPRAISAL: u32 = 3;
/// A stage ends after this many bounds in a row that each gain less than the share `LEAST_PROGRESS`.
pub(crate) const MOST_STALLS: u32 = 8;
pub(crate) const LEAST_PROGRESS: f64 = 2e-4;
/// It ends after one such if the bound is within this share of the program, and no weight changes by `SETTLED_PUSH`.
pub(crate) const RELATIVE_GAP: f64 = 1e-3;
pub(crate) const SETTLED_PUSH: f64 = 0.02;
/// The first layout is rounded after this many rounds.
pub(crate) const ROUNDS_TO_LAYOUT: u32 = 4;
/// An objective is priced again, under new ceilings, once all work comes to this many times that on these prices.
pub(crate) const REPEAT_FACTOR: u64 = 2;

/// The clock is read once in this many partitions.
pub(crate) const PARTITIONS_PER_CLOCK: usize = 64;
/// What updating one cell, adding one placement and pricing one count as.
pub(crate) const CELL_WORK: u64 = 2;
pub(crate) const COLUMN_WORK: u64 = 100;
pub(crate) const PRICE_WORK: u64 = 4;
