//! Annealing of a cost function. A replica's *size* is the most that it could add to the cost.

use super::portfolio::WITHOUT_REST;
use crate::pace::Pace;

/// How long the runs are.
#[derive(Clone, Copy)]
pub(crate) struct Runs {
    pub(crate) pace: Pace,
    /// The first run takes this much work for each replica, and each later one `growth` times as much as the last.
    pub(crate) first_work_per_replica: u64,
    pub(crate) growth: u64,
    /// Where a time limit was chosen and less than this many times the last run is left of it, the next takes it all.
    pub(crate) stretch: f64,
}

pub(crate) const RUNS_ON_COST: Runs =
    Runs { pace: WITHOUT_REST, first_work_per_replica: 1_000, growth: 4, stretch: 40.0 };
pub(crate) const RUNS_ON_MOVES: Runs = Runs {
    pace: Pace { after_gain: 0.25, after_failure: 1.0, backoff: 1.0 },
    first_work_per_replica: 40_000,
    growth: 2,
    stretch: 0.0,
};
/// A run that the clock paces ends after this share of the time that was left.
pub(crate) const TIME_SHARE: f64 = 0.99;

/// An objective on moves is annealed above this relative gap, with up to this many replicas, and once the other
/// techniques have had this much work for each.
pub(crate) const LEAST_GAP_ON_MOVES: f64 = 0.02;
pub(crate) const MOST_REPLICAS_ON_MOVES: u64 = 4_000;
pub(crate) const HEAD_START_PER_REPLICA: u64 = 10_000;

/// The weight of an overload, where 1 makes a typical load in every dimension weigh the mean size.
#[derive(Clone, Copy)]
pub(crate) struct Weighting {
    pub(crate) least: f32,
    /// After each sweep it is multiplied by `growth` while the overload lasts, and by `decay` once it has gone.
    pub(crate) growth: f32,
    pub(crate) decay: f32,
}

/// The settings that suit one kind of cost function.
pub(crate) struct Style {
    /// A run starts at `heat` times the mean size, and has cooled by the factor `cooling` at [`QUENCH`].
    pub(crate) heat: f64,
    pub(crate) cooling: f64,
    /// The weighting goes from `first` at [`SETTLING`] to `last` at the end, so that the run ends on a legal layout.
    pub(crate) first: Weighting,
    pub(crate) last: Weighting,
    /// What is added to each overload before it is weighted, in typical loads.
    pub(crate) fixed_charge: f32,
    /// Weights and temperature change after this many draws for each node, which make a *sweep*.
    pub(crate) draws_per_node: usize,
    /// A replica is drawn in proportion to this power of its size.
    pub(crate) size_power: f64,
    /// The percentages of draws that take a replica from an overloaded node, and one that has moved.
    pub(crate) focus_percent: usize,
    pub(crate) moved_percent: usize,
    /// The percentage of draws among a node's residents that prefer one that has moved.
    pub(crate) moved_resident_percent: usize,
    /// The percentage of proposals for a moved replica that aim at its home.
    pub(crate) home_percent: usize,
    /// The percentages of draws for each kind of proposal. The rest exchange the replica with a random one.
    pub(crate) shift_percent: usize,
    pub(crate) chain_percent: usize,
    pub(crate) two_for_one_percent: usize,
    pub(crate) sibling_percent: usize,
    pub(crate) peer_percent: usize,
}

/// For a cost that lies mostly on the nodes' loads, where most replicas may move.
pub(crate) const WITH_HINGES: Style = Style {
    heat: 0.18,
    cooling: 0.014,
    first: Weighting { least: 0.65, growth: 1.53, decay: 0.934 },
    last: Weighting { least: 3.7, growth: 1.1, decay: 1.002 },
    fixed_charge: 0.115,
    draws_per_node: 32,
    size_power: 0.57,
    focus_percent: 54,
    moved_percent: 10,
    moved_resident_percent: 11,
    home_percent: 36,
    shift_percent: 6,
    chain_percent: 3,
    two_for_one_percent: 2,
    sibling_percent: 5,
    peer_percent: 25,
};

/// For a cost on moves alone, where most replicas stay at home.
pub(crate) const ONLY_MOVES: Style = Style {
    heat: 0.045,
    cooling: 0.07,
    first: Weighting { least: 0.26, growth: 1.06, decay: 0.995 },
    last: Weighting { least: 0.5, growth: 1.12, decay: 1.002 },
    fixed_charge: 0.15,
    draws_per_node: 20,
    size_power: 0.22,
    focus_percent: 50,
    moved_percent: 75,
    moved_resident_percent: 44,
    home_percent: 50,
    shift_percent: 13,
    chain_percent: 7,
    two_for_one_percent: 6,
    sibling_percent: 16,
    peer_percent: 9,
};

/// A run starts no hotter than this many times the gap for each node.
pub(crate) const HEAT_PER_GAP: f64 = 4.0;
/// From this share of a run on, the temperature falls fast, to `LAST_HEAT` in tenths.
pub(crate) const QUENCH: f64 = 0.96;
pub(crate) const LAST_HEAT: f64 = 0.3;
/// From this share of a run on, the weighting changes.
pub(crate) const SETTLING: f64 = 0.2;
pub(crate) const MOST_WEIGHT: f32 = 1e8;
/// A typical transient load pays this many times the temperature for being away from home.
pub(crate) const TOLL: f32 = 3.7;

/// Each replica that is drawn gets up to this many proposals.
pub(crate) const PROPOSALS_PER_DRAW: u64 = 8;
/// One proposal counts as this much work, and one unit more for each `WORK_LANES` vectors of a node.
pub(crate) const PROPOSAL_WORK: u64 = 2;
pub(crate) const WORK_LANES: u64 = 3;
/// The urn has this many entries for each replica.
pub(crate) const URN_ENTRIES: f64 = 4.0;
/// A replica's peers are within this many places of it in the order of size.
pub(crate) const PEER_RANGE: usize = 48;
/// The second replica of a chain goes to the best of this many nodes.
pub(crate) const CHAIN_NODES: usize = 8;
/// The Metropolis thresholds come from a table of this many, which spares a logarithm for each proposal.
pub(crate) const THRESHOLDS: usize = 4096;
