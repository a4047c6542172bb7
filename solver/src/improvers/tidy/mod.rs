//! Takes back every move and swap that a finished layout can do without, and spends its free choices on headroom.

mod headroom;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use quorate_models::{NodeId, NodeLoads, NodeSet, Objective, PartitionId, Values};
use smallvec::SmallVec;

use headroom::Amounts;

use crate::dense::slots::{NOWHERE, Slot, SlotId};
use crate::dense::{DenseProblem, WIDE};
use crate::objectives::{Loads, change_cost, local_value, preserving_limits};
use crate::parameters::tidying::{CLOCK_INTERVAL, MOST_UNTANGLED, OVERTIME, SLOW_TO_TIDY};
use crate::search::state::State;
use crate::{SharedState, Technique};

pub(crate) fn tidy(shared: &SharedState) {
    let Some(best) = shared.best() else { return };
    let problem = shared.problem;
    let is_as_today = |id: PartitionId| {
        let partition = &problem.partitions[id];
        best.layout.placements[id].iter().all(|&replica| {
            partition.home_of(replica) == Some(replica.node) && replica.primary == (replica.origin == partition.primary)
        })
    };
    let changed: Vec<PartitionId> = problem.partition_ids().filter(|&id| !is_as_today(id)).collect();
    if changed.is_empty() || (problem.partitions.len() > SLOW_TO_TIDY && shared.options.stop.load(Relaxed)) {
        return;
    }
    let dense = DenseProblem::new(problem, &shared.order);
    let mut state = State::new(shared, &dense);
    state.adopt(&best.layout);
    let (ceilings, order) = (shared.open_ceilings(), &shared.order);
    state.set_limits(&preserving_limits(&dense, &ceilings, &best.report.loads));
    let budget = shared.options.max_move_cost.map_or(u64::MAX, |budget| budget.0);
    let mut tidier = Tidier {
        state,
        order,
        values: best.report.values,
        decisive: order.iter().copied().find(|&each| each != Objective::Unplaced && best.report.values[each] > 0),
        touched: problem.nodes_where(|_| false),
        ended: None,
        spare: budget - best.report.values[Objective::MoveCost],
    };
    let has_simplified = tidier.take_back(&changed, problem.nodes_where(|_| true));
    let loads = has_simplified.then(|| NodeLoads::new(problem, &tidier.state.layout()));
    tidier.make_headroom(Amounts::new(problem, loads.as_ref().unwrap_or(&best.report.loads)));
    let touched = std::mem::replace(&mut tidier.touched, problem.nodes_where(|_| false));
    if has_simplified || !touched.is_clear() {
        tidier.take_back(&changed, touched);
        shared.offer(tidier.state.layout(), Technique::Tidying);
    }
}

struct Tidier<'a> {
    state: State<'a>,
    order: &'a [Objective],
    /// The values before tidying.
    values: Values,
    /// The first objective that taking back a move could lower. Nothing makes up for a rise in it.
    decisive: Option<Objective>,
    /// What is left of the budget.
    spare: u64,
    /// The nodes that this pass has changed.
    touched: NodeSet,
    /// When it was first seen that the run should have ended.
    ended: Option<Instant>,
}

impl Tidier<'_> {
    fn is_out_of_time(&mut self) -> bool {
        self.state.shared.is_overdue() && self.ended.get_or_insert_with(Instant::now).elapsed() > OVERTIME
    }

    /// Simplifies the `changed` partitions on the `touched` nodes, and then on those that this touches in turn.
    /// Returns whether anything changed.
    fn take_back(&mut self, changed: &[PartitionId], mut touched: NodeSet) -> bool {
        let (mut passes, mask) = (0, self.state.dense.clock_mask(CLOCK_INTERVAL));
        while !touched.is_clear() {
            for (turn, &partition) in (0..).zip(changed) {
                if turn & mask == 0 && self.is_out_of_time() {
                    break;
                }
                let is_touched = |slot: &Slot| {
                    slot.coupled || [slot.node, slot.home].iter().any(|node| touched.contains(node.index()))
                };
                if self.state.slots[self.state.slots_of(partition)].iter().any(is_touched) {
                    self.simplify(partition, passes == 0);
                }
            }
            std::mem::swap(&mut touched, &mut self.touched);
            self.touched.clear();
            passes += 1;
        }
        passes > 1
    }

    /// Takes back or shortens the changes of `partition` that allow it.
    fn simplify(&mut self, partition: PartitionId, untangles: bool) {
        let slots = self.state.slots_of(partition);
        let today = self.state.dense.problem.partitions[partition].primary.map(|origin| slots.start + origin as usize);
        let mut simplified = false;
        if let (Some(former), Some(present)) = (today, self.state.primary_of(partition))
            && former != present
            && self.state.slots[former].node != NOWHERE
        {
            let place = |id: SlotId| (id, self.state.slots[id].node, id == former);
            simplified |= self.try_change(partition, &[place(present), place(former)]);
        }
        for id in slots.clone() {
            let slot = self.state.slots[id];
            if slot.has_moved() && self.state.may_hold(id, slot.home) && self.may_go_home(id) {
                // Checking a wide partition is slow, and its domain limits refuse most of these sooner.
                if slots.len() > WIDE && (self.is_out_of_time() || !self.state.may_shift(id, slot.home)) {
                    continue;
                }
                simplified |= self.try_change(partition, &[(id, slot.home, slot.primary)]);
            }
        }
        let is_tried = |&id: &SlotId| (untangles || simplified) && self.state.slots[id].has_moved();
        let movers: SmallVec<[SlotId; MOST_UNTANGLED]> = slots.filter(is_tried).take(MOST_UNTANGLED).collect();
        for (index, &first) in movers.iter().enumerate() {
            movers[..index].iter().for_each(|&second| _ = self.untangle(partition, first, second));
        }
    }

    /// A quick test that most moves fail, as they are needed.
    fn may_go_home(&self, id: SlotId) -> bool {
        let (state, slot) = (&self.state, &self.state.slots[id]);
        let nodes = [slot.node, slot.home];
        let is_worse = self.decisive.filter(|_| !slot.coupled).is_some_and(|objective| {
            let whole = self.values[objective];
            local_value(state.dense, objective, &GoneHome(state, slot), &nodes, whole)
                > local_value(state.dense, objective, state, &nodes, whole)
                    + change_cost(state.dense.problem, objective, slot.partition, &[state.replica(id)])
        });
        !is_worse && (slot.coupled || state.penalty_delta(slot.home, slot.load(), state.dense.no_load) <= 0.0)
    }

    /// Lets two replicas trade destinations if that keeps them nearer home. Replicas that cross each other's
    /// fault domains can only be moved through a step that crowds one of those.
    fn untangle(&mut self, partition: PartitionId, first: SlotId, second: SlotId) -> bool {
        let (dense, [a, b]) = (self.state.dense, [first, second].map(|id| self.state.slots[id]));
        let shared = |home, node| dense.path(home).iter().zip(dense.path(node)).filter(|(from, to)| from == to).count();
        shared(a.home, b.node) + shared(b.home, a.node) > shared(a.home, a.node) + shared(b.home, b.node)
            && a.has_moved()
            && b.has_moved()
            && self.try_change(partition, &[(first, b.node, a.primary), (second, a.node, b.primary)])
    }

    /// Gives replicas these nodes and roles, and keeps that if it is legal and no objective is the worse.
    fn try_change(&mut self, partition: PartitionId, places: &[(SlotId, NodeId, bool)]) -> bool {
        let state = &mut self.state;
        let mut nodes: SmallVec<[NodeId; 4]> =
            places.iter().flat_map(|&(id, node, _)| [node, state.slots[id].node]).collect();
        nodes.sort_unstable();
        nodes.dedup();
        let apply = |state: &mut State| {
            state.begin();
            places.iter().for_each(|&(id, node, primary)| _ = state.put(id, node, primary));
        };
        apply(state);
        let is_legal = state.is_feasible() && state.is_legal(partition, &state.placement(partition));
        let after = is_legal.then(|| self.measure(partition, &nodes));
        self.state.undo(0);
        let is_kept = after.is_some_and(|(after, cost)| {
            let (before, old_cost) = self.measure(partition, &nodes);
            after <= before && cost <= old_cost.saturating_add(self.spare)
        });
        if is_kept {
            apply(&mut self.state);
            self.touched.extend(nodes.iter().map(|node| node.index()));
        }
        is_kept
    }

    /// The part of each objective that `partition` and `nodes` decide, in order, and that of the move cost.
    fn measure(&self, partition: PartitionId, nodes: &[NodeId]) -> (SmallVec<[u64; 8]>, u64) {
        let (state, problem) = (&self.state, self.state.dense.problem);
        let replicas = state.placement(partition);
        let cost = |objective: Objective| change_cost(problem, objective, partition, &replicas);
        let part = |&objective: &Objective| {
            cost(objective) + local_value(state.dense, objective, state, nodes, self.values[objective])
        };
        (self.order.iter().map(part).collect(), cost(Objective::MoveCost))
    }
}

impl Loads for State<'_> {
    fn load(&self, node: NodeId, dimension: usize) -> u64 {
        self.load_on(node, dimension) as u64
    }

    fn is_used(&self, node: NodeId) -> bool {
        !self.residents[node].is_empty()
    }

    fn imbalance(&self) -> u64 {
        self.bands.as_ref().map_or(0, |bands| bands.value())
    }
}

/// A state as it would be with one moved replica back on today's node. It tells only of those two nodes.
struct GoneHome<'a>(&'a State<'a>, &'a Slot);

impl Loads for GoneHome<'_> {
    fn load(&self, node: NodeId, dimension: usize) -> u64 {
        let Self(state, slot) = self;
        let amount = state.dense.load(slot.load()).as_flattened()[dimension];
        (state.load_on(node, dimension) + if node == slot.home { amount } else { -amount }) as u64
    }

    fn is_used(&self, node: NodeId) -> bool {
        node == self.1.home || self.0.residents[node].len() > 1
    }

    fn imbalance(&self) -> u64 {
        self.0.bands.as_ref().map_or(0, |bands| bands.value_after_shift(self.1, self.1.home))
    }
}
