//! A layout under search, with its overloads and its cost kept up to date.
//!
//! The search keeps each partition legal on its own. Capacities and couplings are soft: each violation has a weight,
//! and the search minimises the *penalised cost*, which is the weighted move cost plus the weighted violations.

use std::ops::Range;
use std::sync::Arc;

use quorate_models::{Layout, NodeId, NodeSet, NodeState, PartitionId, Placement, Replica};

use super::band_tracker::BandTracker;
use super::index_set::IndexSet;
use super::side_constraints::SideConstraints;
use crate::dense::domain_limits::{DomainLimitCache, DomainLimits};
use crate::dense::limits::{Limits, UNLIMITED};
use crate::dense::move_weights::MoveWeights;
use crate::dense::slots::{NOWHERE, Slot, SlotId, SlotView};
use crate::dense::{DenseProblem, Lanes};
use crate::parameters::breakout::FIXED_OVERLOAD_CHARGE;
use crate::parameters::placement::MOVE_TIE_BREAK;
use crate::{SharedState, rules};

#[derive(Clone)]
pub(crate) struct State<'a> {
    pub(crate) shared: &'a SharedState<'a>,
    pub(crate) dense: &'a DenseProblem<'a>,

    pub(crate) slots: Vec<Slot>,
    /// The first slot of each partition, and then the number of slots.
    pub(super) starts: Vec<u32>,
    /// How many replicas of each partition are placed.
    pub(crate) counts: Vec<u32>,
    /// The slots on each node.
    pub(crate) residents: Vec<Vec<u32>>,
    /// For each node, the [changed](Slot::is_changed) replicas that are on it, have left it, or took the primary from it.
    pub(crate) changes_at: Vec<Vec<u32>>,
    /// For each changed replica, its index in that list on its present node, and on the node that it relieved.
    pub(super) change_positions: Vec<[u32; 2]>,
    pub(super) journal: Journal,

    /// The nodes that may hold replicas.
    pub(crate) open: NodeSet,
    /// The soft limits, which a move may pass at a penalty.
    pub(super) limits: Limits,
    /// Limits that no move may pass.
    pub(crate) hard_limits: Option<Limits>,
    /// By node and dimension, the load less the soft limit.
    pub(crate) excess: Vec<Lanes>,
    /// By node and dimension, the penalty for one unit of overload.
    pub(crate) weights: Vec<Lanes>,
    /// What is added to each overload before it is weighted, in typical loads.
    pub(crate) fixed_charge: f64,
    pub(crate) weight_update: WeightUpdate,
    /// The weighted overload of each node.
    pub(crate) penalties: Vec<f64>,
    pub(crate) overloaded: IndexSet,
    pub(crate) side_constraints: SideConstraints,
    /// Each node's standing in its bands, if `imbalance` is minimised. It is no part of the penalised cost.
    pub(crate) bands: Option<BandTracker<'a>>,

    /// The [weighted sum](crate::dense::move_weights) of the objectives on moves.
    pub(crate) cost: f64,
    pub(crate) move_weights: &'a MoveWeights,
    /// How many running replicas are on another node, and the most that annealing may end with.
    pub(super) moves: u64,
    pub(crate) most_moves: u64,
    /// The weight of `cost` in the penalised cost.
    pub(crate) objective_weight: f64,

    domain_limits: DomainLimitCache,
    /// For each partition, the domain limits that were last asked for.
    last_domain_limits: Vec<Option<Arc<DomainLimits>>>,
    /// Scratch space for greedy placement: a zero for each domain of each tree.
    pub(super) domain_counts: [Vec<u32>; 2],
    /// About how many replicas in a row greedy placement has found no room for.
    pub(super) failed_scans: u32,
    pub(crate) rng: fastrand::Rng,
    /// The [work](crate::parameters::work) that has been done so far.
    pub(crate) work: u64,
}

/// How breakout search raises the weight of an overload that no move relieves.
#[derive(Clone, Copy)]
pub(crate) enum WeightUpdate {
    /// By this factor. Weights then follow what room is worth on each node, which keeps the move cost low.
    Multiplicative(f64),
    /// By this increment for a typical load. Weights then stay comparable between nodes, which finds the last free room.
    Additive(f64),
}

/// Earlier nodes and roles of replicas, from which `journal.rs` takes changes back.
#[derive(Clone, Default)]
pub(super) struct Journal {
    /// Each replica that has changed since the last commit, as it was then.
    pub(super) saved: Vec<(SlotId, NodeId, bool)>,
    /// Each change of the present trial, as the replica was before it.
    pub(super) trail: Vec<(SlotId, NodeId, bool)>,
}

impl<'a> State<'a> {
    /// A state with nothing placed and no limits.
    pub(crate) fn new(shared: &'a SharedState<'a>, dense: &'a DenseProblem<'a>) -> Self {
        let (problem, nodes) = (dense.problem, dense.problem.nodes.len());
        let (mut slots, mut starts) = (Vec::new(), vec![0]);
        for id in problem.partition_ids() {
            slots.extend(empty_slots(dense, id));
            starts.push(slots.len() as u32);
        }
        Self {
            shared,
            dense,
            change_positions: vec![[0; 2]; slots.len()],
            slots,
            starts,
            counts: vec![0; problem.partitions.len()],
            residents: vec![Vec::new(); nodes],
            changes_at: vec![Vec::new(); nodes],
            journal: Journal::default(),
            open: problem.nodes_where(|node| node.state != NodeState::Down),
            limits: Limits::none(dense),
            hard_limits: None,
            excess: vec![[-UNLIMITED; 4]; nodes * dense.width],
            weights: vec![[1.0; 4]; nodes * dense.width],
            fixed_charge: FIXED_OVERLOAD_CHARGE,
            weight_update: WeightUpdate::Additive(1.0),
            penalties: vec![0.0; nodes],
            overloaded: IndexSet::new(nodes),
            side_constraints: SideConstraints::new(problem),
            bands: dense.footprints.as_ref().map(|footprints| BandTracker::new(problem, footprints)),
            cost: 0.0,
            move_weights: &dense.move_weights,
            moves: 0,
            most_moves: u64::MAX,
            objective_weight: 1.0,
            domain_limits: DomainLimitCache::default(),
            last_domain_limits: vec![None; problem.partitions.len()],
            domain_counts: problem.trees.each_ref().map(|tree| vec![0; tree.domains.len()]),
            failed_scans: 0,
            rng: fastrand::Rng::with_seed(shared.options.seed),
            work: 0,
        }
    }

    #[inline]
    pub(crate) fn view(&self) -> SlotView<'_> {
        view!(self)
    }

    #[inline]
    pub(crate) fn slots_of(&self, partition: PartitionId) -> Range<SlotId> {
        self.view().slots_of(partition)
    }

    /// The slots of `partition` that are on a node.
    #[inline]
    pub(crate) fn placed(&self, partition: PartitionId) -> impl Iterator<Item = SlotId> + '_ {
        self.view().placed(partition)
    }

    #[inline]
    pub(crate) fn primary_of(&self, partition: PartitionId) -> Option<SlotId> {
        self.view().primary_of(partition)
    }

    pub(crate) fn replica(&self, id: SlotId) -> Replica {
        let slot = &self.slots[id];
        let origin = (slot.home != NOWHERE).then(|| id as u32 - self.starts[slot.partition]);
        Replica { node: slot.node, origin, primary: slot.primary }
    }

    pub(crate) fn placement(&self, partition: PartitionId) -> Placement {
        self.placed(partition).map(|id| self.replica(id)).collect()
    }

    pub(crate) fn layout(&self) -> Layout {
        Layout { placements: self.dense.problem.partition_ids().map(|partition| self.placement(partition)).collect() }
    }

    /// Whether no node is overloaded and every coupling holds.
    pub(crate) fn is_feasible(&self) -> bool {
        self.overloaded.is_empty() && self.side_constraints.violated.is_empty()
    }

    /// The domain limits of `partition` when it has `count` replicas.
    pub(crate) fn domain_limits_at(&mut self, partition: PartitionId, count: u32) -> &Arc<DomainLimits> {
        let last = &mut self.last_domain_limits[partition];
        if last.as_ref().is_some_and(|limits| limits.count != count) {
            *last = None;
        }
        last.get_or_insert_with(|| self.domain_limits.get(self.dense, partition, count))
    }

    /// What [`State::domain_limits_at`] last returned for `partition`, without a mutable borrow.
    pub(crate) fn cached_domain_limits(&self, partition: PartitionId) -> &DomainLimits {
        self.last_domain_limits[partition].as_ref().expect("`domain_limits_at` comes first")
    }

    /// What `slot` adds to the cost on `node`, its role aside.
    #[inline]
    pub(crate) fn move_cost(&self, slot: &Slot, node: NodeId) -> f64 {
        let problem = self.dense.problem;
        if node == slot.home || node == NOWHERE {
            return 0.0;
        }
        let may_cross = self.move_weights.per_crossing > 0.0 && slot.home != NOWHERE;
        let crosses = may_cross && problem.nodes[slot.home].cluster != problem.nodes[node].cluster;
        slot.move_cost + if crosses { self.move_weights.per_crossing } else { 0.0 }
    }

    /// What `slot` adds to the cost as the primary.
    pub(crate) fn swap_cost(&self, slot: &Slot) -> f64 {
        if slot.swaps { self.move_weights.per_swap } else { 0.0 }
    }

    /// Measures the cost by other `weights` from now on.
    pub(crate) fn set_move_weights(&mut self, weights: &'a MoveWeights) {
        if std::ptr::eq(self.move_weights, weights) {
            return;
        }
        self.move_weights = weights;
        for (partition, &start) in self.dense.problem.partitions.iter().zip(&self.starts) {
            for (slot, running) in self.slots[start as usize..].iter_mut().zip(&partition.running) {
                slot.move_cost = weights.per_move(running.price) + MOVE_TIE_BREAK;
            }
        }
        self.cost = self.slots.iter().filter(|slot| slot.node != NOWHERE).map(|slot| self.cost_of(slot)).sum();
        self.work += self.slots.len() as u64;
    }

    /// What `slot`, which is on a node, adds to the cost.
    #[inline]
    pub(super) fn cost_of(&self, slot: &Slot) -> f64 {
        self.move_cost(slot, slot.node) + if slot.primary { self.swap_cost(slot) } else { 0.0 }
    }
}

/// Like [`State::view`], but leaves the state's other fields free to be changed.
macro_rules! view {
    ($state:ident) => {
        $crate::dense::slots::SlotView {
            problem: $state.dense.problem,
            slots: &$state.slots,
            starts: &$state.starts,
            counts: &$state.counts,
            residents: &$state.residents,
        }
    };
}
pub(super) use view;

/// An unplaced slot for each running replica of a partition, and for each new one that it could have.
fn empty_slots(dense: &DenseProblem, id: PartitionId) -> impl Iterator<Item = Slot> {
    let problem = dense.problem;
    let (partition, service) = (&problem.partitions[id], problem.service_of(id));
    let most = if service.multiple_per_node { usize::MAX } else { problem.nodes.len() };
    let new = most.min(partition.wanted as usize).saturating_sub(partition.kept as usize);
    let coupled = !problem.couplings_of(id).is_empty();
    let moves_alone = rules::rules_of(problem, id).all(|rule| rule.is_node_local(problem));
    (0..(partition.running.len() + new) as u32).map(move |index| {
        let home = partition.running.get(index as usize).map_or(NOWHERE, |running| running.node);
        let move_cost = dense.move_weights.per_move(partition.price(Some(index)));
        Slot {
            partition: id,
            node: NOWHERE,
            home,
            primary: false,
            loads: partition.loads(Some(index)),
            footprint: dense.footprints.as_ref().map_or(0, |footprints| footprints.of(id, index)),
            move_cost: if home == NOWHERE { 0.0 } else { move_cost + MOVE_TIE_BREAK },
            swaps: partition.primary.is_some_and(|primary| primary != index),
            movable: problem.is_movable(id, Some(index)),
            stateful: service.stateful,
            coupled,
            moves_alone,
            saved: false,
            position: 0,
        }
    })
}
