//! The descents that put a price on an objective. Loads are in typical loads, and work in units of about ten nanoseconds.

/// Priced admission, which chooses the replicas that stay out.
pub(crate) mod admission {
    use std::ops::{Range, RangeInclusive};

    /// With fewer replicas waiting than this, it is better to try them one by one.
    pub(crate) const LEAST_WAITING: u64 = 8;
    /// A waiting replica tries this many nodes in each round.
    pub(crate) const TRIALS: usize = 6;
    /// What judging one replica on one node counts as.
    pub(crate) const TRIAL_WORK: u64 = 4;
    /// The fewest and the most rounds between one layout and the next.
    pub(crate) const ROUNDS: RangeInclusive<u32> = 5..=24;
    /// The room that is aimed for on each full node at first. Each of the first layouts halves it.
    pub(crate) const FIRST_MARGIN: f64 = 0.2;
    /// Later layouts halve it a random number of times from this range.
    pub(crate) const LATER_HALVINGS: Range<u32> = 2..7;
    /// The rounds end once the overloads are below this share of that room.
    pub(crate) const CONVERGED: f64 = 0.15;
    /// The price of staying out, as a multiple of the penalty of a waiting replica on a node that is just full.
    /// A higher one chooses better and converges later.
    pub(crate) const FIRST_PRICE: f32 = 4.0;
    /// That price doubles with each of this many layouts after the first.
    pub(crate) const DOUBLINGS: u32 = 3;
    /// Moves cost this many times their usual weight, since leaving a replica out should get the first chance.
    pub(crate) const MOVE_WEIGHT: f32 = 4.0;
    /// Removing the last overloads gets one part in this many of the base effort, and so does the head start of tightening.
    pub(crate) const EFFORT_PARTS: u64 = 4;
}

/// Soft-capacity descent, which lets load pass a soft limit where that costs least.
pub(crate) mod soft_capacity {
    /// The rounds between one layout and the next.
    pub(crate) const ROUNDS: usize = 8;
    /// The most partners of one node in a round.
    pub(crate) const PAIRS: usize = 8;
    /// The multipliers take this many layouts to converge, so those come without a rest.
    pub(crate) const WARM_UP: u32 = 6;
    /// The mean cap on a multiplier. Far above the size of a replica, the penalty is nearly linear for that replica.
    pub(crate) const USUAL_CAP: f64 = 12.0;
    /// The room that is aimed for below the hard limits.
    pub(crate) const MARGIN: f64 = 0.1;
    /// The penalty that a cheap move is worth at first. Each round multiplies that by `OBJECTIVE_WEIGHT_DECAY`.
    pub(crate) const FIRST_OBJECTIVE_WEIGHT: f64 = 16.0;
    pub(crate) const OBJECTIVE_WEIGHT_DECAY: f64 = 0.8;
    /// The share of an overload that a round adds to its multiplier. With more, the multipliers swing.
    pub(crate) const STEP_SIZE: f64 = 0.3;
    /// Removing what passes the hard limits gets one part in this many of the base effort.
    pub(crate) const EFFORT_PARTS: u64 = 8;
}
