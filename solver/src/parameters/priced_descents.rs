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

/// Barrier descent, which lowers the load above soft limits one move at a time.
pub(crate) mod barrier {
    use crate::parameters::breakout::Breadth;

    /// How widely a step looks for a shift.
    pub(crate) const SHIFTS: Breadth = Breadth { residents: 64, candidates: 4, destinations: 16, partners: 0 };
    /// One step in `EXCHANGE_ODDS` looks this widely for an exchange instead.
    pub(crate) const EXCHANGES: Breadth = Breadth { residents: 6, candidates: 6, destinations: 6, partners: 24 };
    pub(crate) const EXCHANGE_ODDS: u8 = 4;
    /// Where neither gains, replicas that have moved already may trade places with those on this many nodes.
    pub(crate) const FREE_EXCHANGE_NODES: usize = 8;
    /// A smaller change in the penalised cost than this is rounding.
    pub(crate) const LEAST_GAIN: f64 = 1e-9;
    /// What a step counts as, apart from the moves that it weighs.
    pub(crate) const STEP_WORK: u64 = 10;
    /// At first, one unit of the objective is worth this share of a cheap move.
    pub(crate) const FIRST_PRICE: f64 = 0.2;
    /// Each descent multiplies that by this, up to `MOST_GROWTHS` times.
    pub(crate) const PRICE_GROWTH: f64 = 3.0;
    pub(crate) const MOST_GROWTHS: u32 = 12;
    /// Only after this many descents does one also take worse moves, as the cheap gains are spent by then.
    pub(crate) const COLD_DESCENTS: u32 = 6;
    /// The highest temperature, as a share of what a typical replica weighs.
    pub(crate) const HEAT: f64 = 0.03;
    /// A descent gets one part in this many of the base effort, and as much again after each `DESCENTS_PER_EFFORT`.
    pub(crate) const EFFORT_PARTS: u64 = 2;
    pub(crate) const DESCENTS_PER_EFFORT: u32 = 8;
}
