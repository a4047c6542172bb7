//! The baseline schedulers in `heuristics/`. The quick guesses of resilience and of explanations use their placement too.

// Every baseline.

/// The share of the time limit in which steps may start. The rest is left for the step in hand.
pub(crate) const TIME_SHARE: f64 = 0.9;
/// The attempts at a placement that should be easy: of a partition alone, of a child, or back at home.
pub(crate) const QUICK_ATTEMPTS: u32 = 4;

// Placing one partition.

/// The attempts at each number of replicas, unless a request asks for another number.
pub(crate) const ATTEMPTS: u32 = 24;
/// The chance that the last attempt lifts a replica without need. It rises to this from 0.
pub(crate) const MOST_UNREST: f32 = 0.7;
/// The chance that an attempt after the first passes over a node that would do.
pub(crate) const SKIP_CHANCE: f32 = 0.25;
/// With fewer replicas than this, random placement starts each search for a node at a random one.
pub(crate) const FEW_REPLICAS: usize = 16;

// Domain quotas.

/// The most quotas that are remembered.
pub(crate) const MOST_KNOWN: usize = 256;

// The layout under change.

/// On a node with more replicas than this, the search for one that leaves resumes where the last one ended.
pub(crate) const CROWD: usize = 4_096;
/// A node with no capacity for a metric counts as full at this many times the mean load.
pub(crate) const MEAN_LOADS_PER_NODE: f64 = 2.0;

// The greedy pass.

/// Where more partitions than this lack room, a quick guess gives up, as the solver makes room sooner.
pub(crate) const MOST_FORCED: usize = 32;
/// The attempts at each partition in a quick guess.
pub(crate) const GUESS_ATTEMPTS: u32 = 8;
/// The nodes with room that a quick guess compares for each replica.
pub(crate) const GUESS_CHOICES: usize = 3;
/// The nodes that it compares for a replica that fits nowhere.
pub(crate) const FORCED_CHOICES: usize = 8;
/// The attempts at a partition that is broken or lacks replicas.
pub(crate) const PATIENT_ATTEMPTS: u32 = 48;
/// The attempts at a broken partition once capacity is ignored.
pub(crate) const LAST_ATTEMPTS: u32 = 512;
/// The attempts to place a partition only on nodes that are in use.
pub(crate) const PACKING_ATTEMPTS: u32 = 2;
/// The attempts to take a partition off a node that is overloaded or is to be emptied.
pub(crate) const LEAVING_ATTEMPTS: u32 = 12;
/// How often each replica is offered to another node to even out the load.
pub(crate) const SWEEPS: usize = 4;
/// The attempts at each such move.
pub(crate) const EVENING_ATTEMPTS: u32 = 6;
/// The first step by which the ceiling on utilisation is lowered, in thousandths.
pub(crate) const FIRST_PEAK_STEP: u64 = 64;
/// A very high move cost counts this many times when reliefs are ranked.
pub(crate) const VERY_HIGH_FACTOR: u64 = 1000;
/// Added to the cost of each relief, in tenths, so that free ones are still ranked by their gain.
pub(crate) const COST_OFFSET: f64 = 0.5;

// The annealer's schedule.

/// The fewest steps in a round. With more partitions than this, a round has one step for each.
pub(crate) const ROUND: usize = 1000;
/// Each chain's first temperature, in cheapest moves, and its cooling factor.
pub(crate) const CHAINS: [(f64, f64); 4] = [(1.0, 0.8), (10.0, 0.95), (5.0, 0.98), (10.0, 0.98)];
/// Below this temperature, in cheapest moves, a chain cools no further.
pub(crate) const FROZEN_BELOW: f64 = 0.01;
/// A chain that cools no further ends after this many rounds without a new best.
pub(crate) const FROZEN_ROUNDS: u32 = 10;
/// The steps between two looks at the clock.
pub(crate) const STEPS_PER_CLOCK: usize = 8;

// The annealer's steps.

/// The chance that a move is a swap, which is Service Fabric's own share.
pub(crate) const SWAP_CHANCE: f32 = 0.3;
/// Swaps are this many times as likely when the goal is not `move-cost`.
pub(crate) const BALANCING_SWAP_FACTOR: f32 = 2.0;
/// The chance that a step starts on a node that is over a limit, if there is one.
pub(crate) const STRAINED_CHANCE: f32 = 0.4;
/// The chance that a step starts on such a node or revises an earlier change, when the goal is `move-cost`.
pub(crate) const TARGETED_CHANCE_FOR_COST: f32 = 0.9;
/// The same chance under any other goal.
pub(crate) const TARGETED_CHANCE: f32 = 0.45;
/// The attempts to give a partition a replica that it lacks.
pub(crate) const FILL_ATTEMPTS: u32 = 2;
/// The chance that a revision takes a replica home, and not to yet another node.
pub(crate) const UNDO_CHANCE: f32 = 0.6;
/// The chance that another replica leaves a node which such a return overloads.
pub(crate) const MAKE_ROOM_CHANCE: f32 = 0.8;
/// The chance that a primary hands over its role, and does not move.
pub(crate) const DEMOTE_CHANCE: f32 = 0.4;
/// The chance that a plain move may overload its new node.
pub(crate) const OVERLOAD_CHANCE: f32 = 0.2;
/// The chance that a move may take the replica's siblings along.
pub(crate) const WIDE_MOVE_CHANCE: f32 = 0.1;
/// The attempts at such a move.
pub(crate) const WIDE_MOVE_ATTEMPTS: u32 = 6;
/// The chance that a move keeps to nodes in use, when the goal is `nodes`.
pub(crate) const OCCUPIED_CHANCE: f32 = 0.98;
/// The most replicas that are tried for moving off a node to make room for a missing one.
pub(crate) const MOST_EVICTIONS: usize = 8;
