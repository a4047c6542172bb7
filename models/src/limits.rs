//! Size limits. They keep every sum within 64 bits and refuse absurd input before it is expanded.

/// The newest version of the problem and plan files.
pub const VERSION: u32 = 1;
/// The most nodes.
pub const MAX_NODES: usize = 100_000;
/// The most partitions, over all services.
pub const MAX_PARTITIONS: u64 = 4_000_000;
/// The most replicas, running or wanted, over all partitions.
pub const MAX_REPLICAS: u64 = 16_000_000;
/// The highest `target`.
pub const MAX_TARGET: u32 = 100_000;
/// The most entries of `avoid`, over all services.
pub const MAX_AVOID_RULES: u64 = 1_000_000;
/// The most replicas, running or wanted, of the two services of an `avoid` rule, summed over the rules.
pub const MAX_AVOID_REPLICAS: u64 = 64_000_000;
/// The most counts that `spread` keeps: one for each such service and node, and two if the service is stateful.
pub const MAX_SPREAD_COUNTS: usize = 1 << 22;
/// The most `quotas` of one service. Their ends have a bit each in one word.
pub const MAX_QUOTAS: usize = 32;
/// The most pairs of partitions under `near` rules.
pub const MAX_NEAR_PAIRS: usize = 4_000_000;
/// The most entries in one service's `span`.
pub const MAX_SPANS: usize = 8;
/// The most rows of a table of distances.
pub const MAX_DISTANCE_VALUES: usize = 5_000;
/// The highest `cost` that any layout may be able to reach. In tenths it is below 2^53.
pub const MAX_TOTAL_COST: f64 = 9e14;
/// The most metrics.
pub const MAX_METRICS: usize = 1_000;
/// The most distinct loads, or nodes, times the number of metrics.
pub const MAX_CELLS: usize = 1 << 26;
/// The most levels in a fault domain path.
pub const MAX_DOMAIN_DEPTH: usize = 32;
/// The highest load or capacity, as in Service Fabric.
pub const MAX_AMOUNT: u64 = u32::MAX as u64;
/// The highest cost of one move or swap.
pub const MAX_COST: f64 = 1e9;
/// The highest overbooking and balancing threshold.
pub const MAX_FACTOR: f64 = 1e6;
/// The most budgets on one curve of `tradeoff`.
pub const MAX_BUDGETS: usize = 100;
