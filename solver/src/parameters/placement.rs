//! Placing one partition, greedily or by flow, and admitting new replicas.

/// With more replicas than this, a partition is *wide*: reading them all for each of them would take too long.
pub(crate) const WIDE: usize = 64;
/// A pool with less than one in this many nodes is sampled from its own list, as most draws among all would miss it.
pub(crate) const SPARSE_POOL_RATIO: usize = 4;
/// Nodes are pooled in at most this many zones. It may not exceed 32, as a set of zones is one word.
pub(crate) const MOST_ZONES: usize = 16;

/// Each move costs this much more, in tenths, so that of two equal layouts the one with fewer moves is the cheaper.
pub(crate) const MOVE_TIE_BREAK: f64 = 1.0 / (1 << 20) as f64;
/// A *cheap move* costs what the partition does at one over this of the way from the cheapest to the dearest.
pub(crate) const CHEAP_MOVE_QUANTILE: usize = 8;
/// If all moves are free, a cheap move is taken to cost this many tenths.
pub(crate) const DEFAULT_MOVE_COST: u64 = 10;

/// Greedy placement takes the emptiest of this many nodes with room.
pub(crate) const GREEDY_CHOICES: usize = 4;
/// After this many replicas in a row have found no room, the cluster counts as full.
pub(crate) const FAILED_SCANS_WHEN_FULL: u32 = 16;
/// In a full cluster, greedy placement looks at only this many allowed nodes for each replica.
pub(crate) const NODES_SCANNED_WHEN_FULL: usize = 32;
/// This many nodes to which a coupling objects count as one of those.
pub(crate) const OBJECTIONS_PER_SCAN: usize = 16;
/// A scan that finds room multiplies the count of failed scans by this numerator over this denominator.
pub(crate) const FAILED_SCANS_KEPT: (u32, u32) = (3, 4);
/// Nodes with room for more than this many typical loads are all equally empty.
pub(crate) const AMPLE_ROOM: f64 = 1e6;

/// A flow sends up to this many replicas one path at a time, and more by blocking flows.
pub(crate) const FEW_REPLICAS: u32 = 16;
/// The search's flow samples nodes from this many cells, and from [`CELLS_PER_REPLICA`] more for each replica.
pub(crate) const SAMPLED_CELLS: usize = 48;
/// The search's flow samples this many more cells for each replica.
pub(crate) const CELLS_PER_REPLICA: usize = 4;
/// From each cell, a flow takes the roomiest of this many more nodes than it could use.
pub(crate) const SPARE_NODES_PER_CELL: usize = 2;
/// Costs in a flow are whole numbers, and this many make one unit of penalised cost.
pub(crate) const FLOW_COST_SCALE: f64 = 256.0;
/// Each cost in the search's flow gains a random amount below this many of those, which breaks ties.
pub(crate) const FLOW_COST_NOISE: f64 = 2.0;
/// Each penalty in the search's flow is multiplied by this plus a random number below 1.
pub(crate) const LEAST_PENALTY_FACTOR: f64 = 0.5;
/// Staying at home gains this much penalised cost, even while the move cost does not count.
pub(crate) const STAY_BONUS: f64 = 0.01;
/// A node that a coupling does not want costs the flow this much penalised cost, and [`UNWANTED_NODE_MOVES`] moves.
pub(crate) const UNWANTED_NODE_COST: f64 = 1e6;
/// A node that a coupling does not want costs the flow this many moves, beside [`UNWANTED_NODE_COST`].
pub(crate) const UNWANTED_NODE_MOVES: f64 = 4.0;
/// Where the flow's choice breaks a quota, the search for a cheaper one than its first looks at this many seats.
pub(crate) const SEATING_EFFORT: u64 = 5_000;
/// A swap costs this much more penalised cost, so that today's primary wins a tie.
pub(crate) const SWAP_TIE_BREAK: f64 = 1e-9;
/// When the flow leaves no replica where the primary may be, presolve forces up to this many such nodes in turn.
pub(crate) const FORCED_PRIMARY_NODES: usize = 64;

/// Before an admission, the bulkiest of this many random new replicas may be left out to make room.
pub(crate) const EVICTION_SAMPLE: usize = 8;
/// The noise in the order of admission is a random number below 1 to this power, so it is mostly small.
pub(crate) const ADMISSION_NOISE_POWER: i32 = 3;
/// Admitting what fits ends after this many partitions in a row have not fitted.
pub(crate) const MOST_ADMISSION_MISSES: u32 = 200;
/// Growing or shrinking a partition tries up to this many replica counts.
pub(crate) const COUNTS_TRIED: usize = 6;
/// In measuring scarcity, a node's room counts up to this many typical loads.
pub(crate) const MOST_COUNTED_ROOM: f64 = 1e3;
/// In measuring scarcity, even a full node counts as having room for this many typical loads.
pub(crate) const LEAST_COUNTED_ROOM: f64 = 0.5;
/// Leaving replicas out to remove overloads gives up after this many tries for each overloaded node.
pub(crate) const EVICTIONS_PER_OVERLOAD: usize = 4;
/// After each such try, breakout search gets this much work.
pub(crate) const WORK_PER_EVICTION: u64 = 2_000;
