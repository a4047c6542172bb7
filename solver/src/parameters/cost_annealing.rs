//! Annealing of the objective `cost`. A replica's *size* is the most that it could add to the cost.

/// The first run takes this much work for each replica, and each later one `GROWTH` times as much as the last.
pub(crate) const FIRST_WORK_PER_REPLICA: u64 = 1_000;
pub(crate) const GROWTH: u64 = 4;
/// Where a time limit was chosen and less than this many times the next run is left of it, that run takes it all.
pub(crate) const STRETCH: f64 = 10.0;
/// A run that the clock paces ends after this share of the time that was left.
pub(crate) const TIME_SHARE: f64 = 0.99;

/// A run starts at this many times the mean size, or at `HEAT_PER_GAP` times the gap for each node if that is less.
pub(crate) const HEAT: f64 = 0.37;
pub(crate) const HEAT_PER_GAP: f64 = 4.0;
/// The temperature falls by this factor until `QUENCH`, a share of the run, and then down to `LAST_HEAT` in tenths.
pub(crate) const COOLING: f64 = 0.02;
pub(crate) const QUENCH: f64 = 0.92;
pub(crate) const LAST_HEAT: f64 = 5.0;

/// Weights and temperature change after this many draws for each node.
pub(crate) const DRAWS_PER_NODE: usize = 16;
/// Each replica that is drawn gets up to this many proposals.
pub(crate) const PROPOSALS_PER_DRAW: u64 = 8;
/// One proposal counts as this much work, and one unit more for each `WORK_LANES` vectors of a node.
pub(crate) const PROPOSAL_WORK: u64 = 2;
pub(crate) const WORK_LANES: u64 = 3;

/// An overload weighs at least this, where 1 makes a typical load in every dimension weigh the mean size.
pub(crate) const LEAST_WEIGHT: f32 = 0.9;
pub(crate) const MOST_WEIGHT: f32 = 1e8;
/// An overload's weight is multiplied by these while it lasts and once it has gone.
pub(crate) const WEIGHT_GROWTH: f32 = 1.3;
pub(crate) const WEIGHT_DECAY: f32 = 0.987;
/// From this share of a run on, weights grow by `CLOSING_GROWTH` and never fall, so that it ends on a legal layout.
pub(crate) const CLOSING: f64 = 0.9;
pub(crate) const CLOSING_GROWTH: f32 = 1.45;
/// What is added to each overload before it is weighted, in typical loads.
pub(crate) const FIXED_CHARGE: f32 = 0.18;

/// A replica is drawn in proportion to this power of its size, from an urn with this many entries for each.
pub(crate) const SIZE_POWER: f64 = 0.34;
pub(crate) const URN_ENTRIES: f64 = 4.0;
/// The percentage of draws that take a replica from an overloaded node.
pub(crate) const FOCUS_PERCENT: u32 = 25;
/// The percentage of proposals for a moved replica that aim at its home.
pub(crate) const HOME_PERCENT: u32 = 28;
/// The percentages of draws for each kind of proposal. The rest exchange the replica with a random one.
pub(crate) const SHIFT_PERCENT: u32 = 12;
pub(crate) const CHAIN_PERCENT: u32 = 5;
pub(crate) const TWO_FOR_ONE_PERCENT: u32 = 6;
pub(crate) const SIBLING_PERCENT: u32 = 5;
pub(crate) const PEER_PERCENT: u32 = 23;
/// A replica's peers are within this many places of it in the order of size.
pub(crate) const PEER_RANGE: usize = 48;
/// The second replica of a chain goes to the best of this many nodes.
pub(crate) const CHAIN_NODES: usize = 8;
/// The Metropolis thresholds come from a table of this many, which spares a logarithm for each proposal.
pub(crate) const THRESHOLDS: usize = 4096;
pub(crate) const TOLL: f32 = 0.0;
pub(crate) const FIXED_TOLL: f32 = 0.0;
pub(crate) const TOLL_END: f32 = 0.8;
