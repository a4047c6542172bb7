//! Tightening: aiming at a better value, and making the layout fit.

use std::ops::RangeInclusive;

use crate::Technique;

/// How tightening treats one kind of cost.
#[derive(Clone, Copy)]
pub(crate) struct Style {
    /// Whose finds its layouts count as.
    pub(crate) technique: Technique,
    /// The effort of an attempt, as a multiple of the base effort.
    pub(crate) effort: f64,
    /// The most effort for each unit by which the value is to fall.
    pub(crate) most_effort_per_unit: u64,
    /// Whether an aim that was missed may still have been neared, so that what there is should be offered.
    pub(crate) gains_from_a_miss: bool,
    /// Whether the limits depend on the value alone, so that an attempt can go on where a failed one ended.
    pub(crate) can_resume: bool,
    /// Whether it packs the nodes full. The bound is then further off the more metrics there are, and with few replicas
    /// on a node the cost of moves only gets in the way.
    pub(crate) packs: bool,
    /// Whether moves are part of the value, so that they count as they would within a budget.
    pub(crate) prices_moves: bool,
}

pub(crate) const SUMMED_LOAD: Style = Style {
    technique: Technique::Tightening,
    prices_moves: false,
    effort: 1.0,
    most_effort_per_unit: u64::MAX,
    gains_from_a_miss: false,
    can_resume: false,
    packs: false,
};
pub(crate) const HIGHEST_LOAD: Style = Style { gains_from_a_miss: true, can_resume: true, ..SUMMED_LOAD };
pub(crate) const UNPLACED: Style = Style { effort: 0.125, most_effort_per_unit: 20_000, ..SUMMED_LOAD };
pub(crate) const NODES: Style = Style { effort: 4.0, packs: true, ..SUMMED_LOAD };
pub(crate) const PRICED_NODES: Style =
    Style { technique: Technique::Consolidation, prices_moves: true, packs: true, ..SUMMED_LOAD };

/// Until the first miss, each step leaves over the gap halved a number of times that rises through this range.
pub(crate) const GALLOP: RangeInclusive<u32> = 3..=4;
/// After a miss, restoring the incumbent's limits gets one part in this many of the base effort.
pub(crate) const RETREAT_PARTS: u64 = 16;
/// Where moves are part of the value, a layout that fits is annealed for one part in this many of the effort.
pub(crate) const POLISHING_PARTS: u64 = 8;
/// A turn of consolidation goes on after a failure until it has had this much work, or in a tiny problem `WORK_PER_PAIR`
/// for each pair of replicas.
pub(crate) const CONSOLIDATION_WORK: u64 = 5_000_000;
pub(crate) const WORK_PER_PAIR: u64 = 100;
/// A search that persists counts its violations after each part in this many of the effort.
pub(crate) const PERSISTENCE_PARTS: u64 = 8;
/// One attempt in this many starts from the incumbent, even where it could go on from a failed one.
pub(crate) const RESUMPTIONS: u32 = 8;
/// Within a budget cheaper moves are what counts, so a descent is this many times as slow.
pub(crate) const BUDGET_SLOWNESS: u32 = 2;

/// The choice of open nodes pays this power of how nearly each requirement uses up its supply.
pub(crate) const STEEPNESS: i32 = 24;
/// On top of that, it pays this for each whole requirement that the supply falls short by.
pub(crate) const SHORTFALL_PENALTY: f64 = 1e6;
/// A requirement counts as met if its supply falls short by less than this share, which is more than rounding errors.
pub(crate) const SUPPLY_TOLERANCE: f64 = 1e-9;
/// Where moves have a ceiling or a price, the caution of the choice lies in this range.
pub(crate) const CAUTION: RangeInclusive<f64> = 0.02..=5.0;
/// A supply counts as at least this share of its requirement, so that the power stays finite.
pub(crate) const LEAST_SUPPLY: f64 = 0.05;
/// The most kinds of node times the kinds that one choice compares. With many kinds it compares only some.
pub(crate) const COMPARED_KINDS: usize = 4_000_000;
/// After a failure, each node's worth and each kind's price is off by up to this share, at random.
pub(crate) const CLOSING_NOISE: f64 = 0.5;
/// Where moves count, a choice first leaves room for this many times each load, as an exact fit is seldom found.
pub(crate) const THRIFTY_MARGIN: f64 = 1.02;
/// There the share by which worths and prices are off is at most this.
pub(crate) const THRIFTY_NOISE: f64 = 0.05;
/// The first reselections of the open nodes have these doubts, from 0 to 1.
pub(crate) const FIRST_DOUBTS: [f64; 2] = [0.5, 0.25];
/// Their descent has this slowness, which doubles after every second one.
pub(crate) const RESELECTION_SLOWNESS: u32 = 2;
/// While the number of nodes may still fall, it waits for this many times the base effort.
pub(crate) const RESELECTION_WAIT: u64 = 4;
/// What a replica's size counts for beside its move cost, and the size that even a weightless one has.
pub(crate) const SIZE_TIE_BREAK: f64 = 1e-3;
/// In the order of evacuation, couplings count in groups of this many, so that a few make no difference.
pub(crate) const MANY_COUPLINGS: usize = 8;
/// A partition that cannot be placed greedily on the open nodes gets this many flows, each on another sample of them.
pub(crate) const EVACUATION_FLOWS: usize = 3;
