//! The search's handling of rules that couple partitions.

use std::ops::Range;

/// A violation of one replica first weighs as much as an overload of this many typical loads.
pub(crate) const FIRST_WEIGHT_IN_LOADS: f64 = 4.0;
/// A violation that breakout search cannot reduce has its weight multiplied by this.
pub(crate) const WEIGHT_GROWTH: f64 = 1.5;
/// One step of breakout search tries this many random repairs of a violation.
pub(crate) const REPAIRS_PER_STEP: usize = 8;
/// One in this many placements of a whole partition may be a little worse, which gets the search off a plateau.
pub(crate) const SIDEWAYS_ODDS: u8 = 8;
/// Such a placement may be worse by this share of the coupling's weight.
pub(crate) const SIDEWAYS_TOLERANCE: f64 = 0.2;

/// The kind of a random repair is drawn with a die of this many sides. Most sides shift to a node that the rule names.
pub(crate) const REPAIR_DIE: u8 = 8;
/// These sides promote the replica, if that can repair the rule.
pub(crate) const PROMOTION_SIDES: Range<u8> = 0..2;
/// This side shifts the replica to a random node.
pub(crate) const RANDOM_NODE_SIDE: u8 = 2;
/// Where a rule names no nodes, a repair draws up to this many to find one to which nothing objects.
pub(crate) const DRAWS_PER_REPAIR: usize = 8;

/// One in this many repairs of an affinity moves the parent, and the others move the child.
pub(crate) const PARENT_CULPRIT_ODDS: u8 = 3;
/// A group's load above a capacity counts as one replica, plus this many times the share of the load that is above.
pub(crate) const GROUP_OVERLOAD_SLOPE: f64 = 4.0;
/// A repair empties the smallest host of a group, after each size is multiplied by a random number in this range.
pub(crate) const HOST_SIZE_NOISE: Range<u32> = 16..64;

/// A repair of `near` may choose among this many more nodes in each domain than the partition needs there.
pub(crate) const SPARE_NODES_PER_DOMAIN: usize = 2;
/// A repair of `span` may choose among this many more domains than the partition has replicas.
pub(crate) const SPARE_DOMAINS: usize = 4;
/// A violation of `transient` is counted in this many steps for each typical load.
pub(crate) const STEPS_PER_ARRIVAL: f64 = 16.0;
