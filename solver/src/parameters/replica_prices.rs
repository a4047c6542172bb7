//! Prices on replicas, for the objective `cost`. A replica's *size* is the most that it could add to the cost.

/// It runs only where replicas × nodes × hinges and metrics is at most this.
pub(crate) const MOST_CELLS: usize = 4_000_000;
/// A replica's price starts at this share of its size.
pub(crate) const FIRST_PRICE: f64 = 0.5;
/// A replica that no node takes gains this share of its size in each round.
pub(crate) const STIFFNESS: f64 = 0.2;
/// A round makes this many passes over the nodes, each of which shifts weight between two of its patterns.
pub(crate) const PASSES: usize = 10;
/// A pattern is forgotten after this many rounds without weight.
pub(crate) const MOST_IDLE_ROUNDS: u32 = 30;

/// Each node is priced by local search, and once in this many rounds also by a tree of `PRICING_BRANCHES`.
pub(crate) const ROUNDS_PER_TREE: usize = 20;
pub(crate) const PRICING_BRANCHES: usize = 20;
/// After each of these rounds the prices are turned into a bound, with trees of so many branches.
pub(crate) const APPRAISALS: [(usize, usize); 6] =
    [(30, 20), (70, 100), (120, 300), (180, 600), (260, 1_200), (360, 2_400)];
/// The trees of all nodes together have at most this many branches, which keeps a certificate small.
pub(crate) const MOST_BRANCHES: usize = 240_000;
/// It gives up once the patterns' own cost is within this share of the known bound, from `FEWEST_ROUNDS` on.
pub(crate) const LEAST_PROMISE: f64 = 1e-4;
pub(crate) const FEWEST_ROUNDS: usize = 70;

/// Passing a limit by a share of all candidates' load costs this many times that share of their sizes.
pub(crate) const LIMIT_WEIGHT: f64 = 1e4;
/// The simplex makes at most this many pivots on one branch.
pub(crate) const MOST_PIVOTS: usize = 60;
/// The simplex takes a pivot or a fraction below this for 0.
pub(crate) const TOLERANCE: f64 = 1e-7;
/// A pattern counts as better only if it gains this much, in tenths.
pub(crate) const LEAST_GAIN: f64 = 0.01;
/// One unit of work pays for this many amounts that are read.
pub(crate) const AMOUNTS_PER_WORK: u64 = 20;
