//! A layout under change, with its overloads and its cost kept up to date.
//!
//! The search keeps each partition legal on its own. Capacities and the ties between partitions
//! are soft: each breach has a weight, and the *energy* is the cost plus the weighted breaches.

use std::sync::Arc;

use quorate_models::{Layout, LoadId, NodeId, NodeSet, NodeState, PartitionId, Placement, Replica, Target};

use super::index_set::IndexSet;
use super::journal::Journal;
use super::side_constraints::SideConstraints;
use crate::SharedState;
use crate::dense::domain_limits::{DomainLimitCache, DomainLimits};
use crate::dense::limits::{Limits, UNLIMITED};
use crate::dense::slots::{NOWHERE, Slot, SlotId};
use crate::dense::{DenseProblem, Lanes};
use crate::parameters::breakout::FIXED_OVERLOAD_CHARGE;

/// Added to each move, so that of two equal layouts the one with fewer moves is the cheaper.
const TIE_BREAK: f64 = 1.0 / (1 << 20) as f64;

#[derive(Clone)]
pub(crate) struct State<'a> {
    pub(crate) shared: &'a SharedState<'a>,
    pub(crate) dense: &'a DenseProblem<'a>,
    pub(crate) slots: Vec<Slot>,
    starts: Vec<u32>,
    pub(crate) counts: Vec<u32>,
    shapes: DomainLimitCache,
    shape_of: Vec<Option<Arc<DomainLimits>>>,
    pub(crate) residents: Vec<Vec<u32>>,
    /// For each node, the deviating replicas that are on it, left it, or took the role from it.
    pub(crate) changes_at: Vec<Vec<u32>>,
    /// For each deviating replica, its place in that list on its own node, and on the node that it relieves.
    change_positions: Vec<[u32; 2]>,
    /// The nodes that may hold replicas.
    pub(crate) open: NodeSet,
    limits: Limits,
    /// Limits that no move may pass, while the others are only goals.
    pub(crate) hard_limits: Option<Limits>,
    /// Load less limit.
    pub(crate) excess: Vec<Lanes>,
    pub(crate) weights: Vec<Lanes>,
    /// What even the least overload counts as, in typical loads.
    pub(crate) fixed_charge: f64,
    pub(crate) penalties: Vec<f64>,
    pub(crate) overloaded: IndexSet,
    pub(crate) side_constraints: SideConstraints,
    /// Move cost in tenths, with a surcharge for very high moves.
    pub(crate) cost: f64,
    /// How much the cost counts in the energy.
    pub(crate) objective_weight: f64,
    pub(crate) weight_update: WeightUpdate,
    /// A zero for each domain, for placing to count with.
    pub(crate) domain_counts: [Vec<u32>; 2],
    /// About how many replicas in a row have found no room anywhere.
    pub(crate) failed_scans: u32,
    pub(crate) journal: Journal,
    pub(crate) rng: fastrand::Rng,
    /// Effort so far, in units of about ten nanoseconds. Budgets count this, so runs repeat.
    pub(crate) work: u64,
}

impl<'a> State<'a> {
    /// A state with nothing placed and no limits.
    pub(crate) fn new(shared: &'a SharedState<'a>, dense: &'a DenseProblem<'a>) -> Self {
        let problem = dense.problem;
        let side_constraints = SideConstraints::new(problem);
        let (mut slots, mut starts) = (Vec::new(), vec![0]);
        for (id, partition) in problem.partition_ids().zip(&problem.partitions) {
            let service = problem.service_of(id);
            let room = if service.multiple_per_node { usize::MAX } else { problem.nodes.len() };
            let new = room.min(partition.wanted as usize).saturating_sub(partition.kept as usize);
            for index in 0..(partition.running.len() + new) as u32 {
                let home = partition.running.get(index as usize).map_or(NOWHERE, |running| running.node);
                slots.push(Slot {
                    partition: id,
                    node: NOWHERE,
                    home,
                    primary: false,
                    loads: partition.loads(Some(index)),
                    move_cost: if home == NOWHERE { 0.0 } else { dense.move_weights.per_move(partition) + TIE_BREAK },
                    swaps: partition.primary.is_some_and(|primary| primary != index),
                    movable: service.target != Target::EveryNode && (home == NOWHERE || problem.may_move(id, home)),
                    stateful: service.stateful,
                    coupled: side_constraints.binds(problem, id),
                    saved: false,
                    position: 0,
                });
            }
            starts.push(slots.len() as u32);
        }
        let nodes = problem.nodes.len();
        Self {
            shared,
            dense,
            change_positions: vec![[0; 2]; slots.len()],
            slots,
            starts,
            counts: vec![0; problem.partitions.len()],
            shapes: DomainLimitCache::default(),
            shape_of: vec![None; problem.partitions.len()],
            residents: vec![Vec::new(); nodes],
            changes_at: vec![Vec::new(); nodes],
            open: problem.nodes_where(|node| node.state != NodeState::Down),
            limits: Limits::none(dense),
            hard_limits: None,
            excess: vec![[-UNLIMITED; 4]; nodes * dense.width],
            weights: vec![[1.0; 4]; nodes * dense.width],
            fixed_charge: FIXED_OVERLOAD_CHARGE,
            penalties: vec![0.0; nodes],
            overloaded: IndexSet::new(nodes),
            side_constraints,
            cost: 0.0,
            objective_weight: 1.0,
            weight_update: WeightUpdate::Additive(1.0),
            domain_counts: problem.trees.each_ref().map(|tree| vec![0; tree.domains.len()]),
            failed_scans: 0,
            journal: Journal::default(),
            rng: fastrand::Rng::with_seed(shared.options.seed),
            work: 0,
        }
    }

    pub(crate) fn slots_of(&self, partition: PartitionId) -> std::ops::Range<SlotId> {
        self.starts[partition] as usize..self.starts[partition.index() + 1] as usize
    }

    pub(crate) fn replica(&self, id: SlotId) -> Replica {
        let slot = &self.slots[id];
        let origin = (slot.home != NOWHERE).then(|| id as u32 - self.starts[slot.partition]);
        Replica { node: slot.node, origin, primary: slot.primary }
    }

    pub(crate) fn placement(&self, partition: PartitionId) -> Placement {
        self.slots_of(partition).filter(|&id| self.slots[id].node != NOWHERE).map(|id| self.replica(id)).collect()
    }

    pub(crate) fn layout(&self) -> Layout {
        Layout { placements: self.dense.problem.partition_ids().map(|partition| self.placement(partition)).collect() }
    }

    pub(crate) fn is_feasible(&self) -> bool {
        self.overloaded.is_empty() && self.side_constraints.violated.is_empty()
    }

    /// The domain limits of `partition` when it has `count` replicas.
    pub(crate) fn domain_limits_at(&mut self, partition: PartitionId, count: u32) -> &Arc<DomainLimits> {
        let cached = &mut self.shape_of[partition];
        if cached.as_ref().is_some_and(|shape| shape.count != count) {
            *cached = None;
        }
        cached.get_or_insert_with(|| self.shapes.get(self.dense, partition, count))
    }

    pub(crate) fn cached_domain_limits(&self, partition: PartitionId) -> &DomainLimits {
        self.shape_of[partition].as_ref().expect("`domain_limits_at` comes first")
    }

    /// The load on `node` in one dimension.
    pub(crate) fn load_on(&self, node: NodeId, dimension: usize) -> f64 {
        self.excess[self.lanes(node)].as_flattened()[dimension] + self.limits.of(node).as_flattened()[dimension]
    }

    pub(crate) fn lanes(&self, node: NodeId) -> std::ops::Range<usize> {
        node.index() * self.dense.width..(node.index() + 1) * self.dense.width
    }

    pub(crate) fn set_limits(&mut self, limits: &Limits) {
        for node in self.dense.problem.node_ids() {
            let lanes = self.lanes(node);
            let changes = self.limits.of(node).as_flattened().iter().zip(limits.of(node).as_flattened());
            for (excess, (old, new)) in self.excess[lanes].as_flattened_mut().iter_mut().zip(changes) {
                *excess += old - new;
            }
            self.refresh(node);
        }
        self.limits.clone_from(limits);
        self.work += self.excess.len() as u64;
    }

    /// The penalty of `node` if it gained one load and lost another.
    #[inline(always)]
    pub(crate) fn penalty_with(&self, node: NodeId, gained: LoadId, lost: LoadId) -> f64 {
        let (first, width) = (self.lanes(node).start, self.dense.width);
        let (gained, lost) = (self.dense.load(gained), self.dense.load(lost));
        let mut sums = [0.0; 4];
        for chunk in 0..width {
            let (excess, weight, unit) =
                (self.excess[first + chunk], self.weights[first + chunk], self.dense.units[chunk]);
            let (gained, lost) = (gained[chunk], lost[chunk]);
            for lane in 0..4 {
                let over = excess[lane] + gained[lane] - lost[lane];
                let penalty = weight[lane] * (over + self.fixed_charge * unit[lane]);
                // A mask, as a branch here is mispredicted half the time.
                sums[lane] += f64::from_bits(penalty.to_bits() & u64::from(over > 0.0).wrapping_neg());
            }
        }
        (sums[0] + sums[2]) + (sums[1] + sums[3])
    }

    /// How the penalty of `node` changes if it gains one load and loses another.
    #[inline]
    pub(crate) fn penalty_delta(&self, node: NodeId, gained: LoadId, lost: LoadId) -> f64 {
        self.penalty_with(node, gained, lost) - self.penalties[node]
    }

    /// Recomputes the penalty of `node`, and returns its change.
    pub(crate) fn refresh(&mut self, node: NodeId) -> f64 {
        let penalty = self.penalty_with(node, self.dense.no_load, self.dense.no_load);
        self.overloaded.set(node.index(), penalty > 0.0);
        penalty - std::mem::replace(&mut self.penalties[node], penalty)
    }

    /// What `slot` costs on `node`, its role aside.
    #[inline]
    pub(crate) fn move_cost(&self, slot: &Slot, node: NodeId) -> f64 {
        let problem = self.dense.problem;
        if node == slot.home || node == NOWHERE {
            return 0.0;
        }
        let may_cross = problem.cluster_move_cost.0 > 0 && slot.home != NOWHERE;
        let crosses = may_cross && problem.nodes[slot.home].cluster != problem.nodes[node].cluster;
        slot.move_cost + if crosses { problem.cluster_move_cost.0 as f64 } else { 0.0 }
    }

    /// What `slot` costs as the primary.
    pub(crate) fn swap_cost(&self, slot: &Slot) -> f64 {
        if slot.swaps { self.dense.problem.swap_cost.0 as f64 } else { 0.0 }
    }

    pub(crate) fn relocate(&mut self, id: SlotId, node: NodeId, primary: bool) -> f64 {
        self.work += 8;
        let cost = self.cost;
        let mut change = self.account(id, false);
        (self.slots[id].node, self.slots[id].primary) = (node, primary);
        change += self.account(id, true);
        if self.slots[id].coupled {
            change += self.reassess_ties(self.slots[id].partition);
        }
        change + self.objective_weight * (self.cost - cost)
    }

    /// Enters a replica in the books of its node, or takes it out. Returns the change in penalty.
    fn account(&mut self, id: SlotId, enters: bool) -> f64 {
        let slot = self.slots[id];
        if slot.node == NOWHERE {
            return 0.0;
        }
        let sign = if enters { 1.0 } else { -1.0 };
        self.cost += sign * (self.move_cost(&slot, slot.node) + if slot.primary { self.swap_cost(&slot) } else { 0.0 });
        let residents = &mut self.residents[slot.node];
        if enters {
            self.slots[id].position = residents.len() as u32;
            residents.push(id as u32);
            self.counts[slot.partition] += 1;
        } else {
            residents.swap_remove(slot.position as usize);
            if let Some(&other) = residents.get(slot.position as usize) {
                self.slots[other as usize].position = slot.position;
            }
            self.counts[slot.partition] -= 1;
        }
        if slot.deviates() {
            self.list_deviant(id, enters);
        }
        let lanes = self.lanes(slot.node);
        for (excess, amount) in
            self.excess[lanes].as_flattened_mut().iter_mut().zip(self.dense.load(slot.load()).as_flattened())
        {
            *excess += sign * amount;
        }
        if slot.coupled {
            self.account_groups(&slot, enters);
        }
        self.refresh(slot.node)
    }

    fn list_deviant(&mut self, id: SlotId, enters: bool) {
        let slot = self.slots[id];
        let partition = &self.dense.problem.partitions[slot.partition];
        let relieved = match partition.primary {
            Some(primary) if slot.node == slot.home => partition.running[primary as usize].node,
            _ => slot.home,
        };
        for (side, node) in [slot.node, relieved].into_iter().enumerate().filter(|&(_, node)| node != NOWHERE) {
            let list = &mut self.changes_at[node];
            if enters {
                self.change_positions[id][side] = list.len() as u32;
                list.push(id as u32);
                continue;
            }
            let place = std::mem::replace(&mut self.change_positions[id][side], u32::MAX);
            list.swap_remove(place as usize);
            if let Some(&other) = list.get(place as usize) {
                let places = &mut self.change_positions[other as usize];
                let is_on_node = self.slots[other as usize].node == node && places[0] as usize == list.len();
                places[usize::from(!is_on_node)] = place;
            }
        }
    }

    /// Gives `partition` exactly `replicas`, and returns the change in energy.
    pub(crate) fn assign(&mut self, partition: PartitionId, replicas: &[Replica]) -> f64 {
        let slots = self.slots_of(partition);
        let mut places: smallvec::SmallVec<[_; 8]> = smallvec::smallvec![(NOWHERE, false); slots.len()];
        let mut fresh = self.dense.problem.partitions[partition].running.len()..;
        for replica in replicas {
            let index = replica.origin.map(|origin| origin as usize).or_else(|| fresh.next());
            places[index.expect("the range has no end")] = (replica.node, replica.primary);
        }
        let batch = self.open_batch(slots.len());
        slots.zip(places).map(|(id, (node, primary))| self.put(id, node, primary)).sum::<f64>()
            + self.close_batch(batch)
    }

    /// Takes over a legal `layout`, and commits.
    pub(crate) fn adopt(&mut self, layout: &Layout) {
        let batch = self.open_batch(self.slots.len());
        for (partition, replicas) in self.dense.problem.partition_ids().zip(&layout.placements) {
            self.assign(partition, replicas);
        }
        self.close_batch(batch);
        self.work += self.slots.len() as u64;
        self.commit();
    }
}

/// How a breach that no move relieves gains weight.
#[derive(Clone, Copy)]
pub(crate) enum WeightUpdate {
    /// By this factor. Weights follow what room is worth at each node, which keeps the cost low while there is some room.
    Multiplicative(f64),
    /// By this price for a typical load, which itself grows. Weights stay comparable, which finds the last bit of room.
    Additive(f64),
}
