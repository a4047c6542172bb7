//! Takes back every move and swap that a finished layout can do without.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use quorate_models::{Capacity, NodeId, NodeSet, Objective, PartitionId, Replica};
use smallvec::SmallVec;

use crate::SharedState;
use crate::dense::limits::Limits;
use crate::dense::slots::{NOWHERE, Slot, SlotId};
use crate::dense::{DenseProblem, WIDE};
use crate::search::state::State;

const LARGE_CLUSTER: usize = 200;
/// Of one partition's moves, as each pair of them is tried.
const MOST_UNTANGLED: usize = 8;
/// With more partitions than this, tidying would keep an interrupted run waiting.
const SLOW_TO_TIDY: usize = 100_000;
/// How long tidying may go on once the run is told to stop, or its whole time limit has passed.
const OVERTIME: Duration = Duration::from_millis(250);

pub(crate) fn tidy(shared: &SharedState) {
    let Some(best) = shared.best() else { return };
    let problem = shared.problem;
    let is_changed = |id: &PartitionId| {
        let partition = &problem.partitions[*id];
        best.layout.placements[*id].iter().any(|&replica| partition.moves(replica) || partition.swaps(replica))
    };
    let changed: Vec<PartitionId> = problem.partition_ids().filter(is_changed).collect();
    if changed.is_empty() || (problem.partitions.len() > SLOW_TO_TIDY && shared.options.stop.load(Relaxed)) {
        return;
    }
    let dense = DenseProblem::new(problem, &shared.order);
    let mut state = State::new(shared, &dense);
    state.adopt(&best.layout);
    // Judging a change by `imbalance` reads all nodes of a type, so on large clusters limits stand in for that.
    let (mut ceilings, mut order) = (shared.open_ceilings(), shared.order.clone());
    if problem.nodes.len() > LARGE_CLUSTER && order.contains(&Objective::Imbalance) {
        order.retain(|&objective| objective != Objective::Imbalance);
        ceilings[Objective::Imbalance] = best.report.values[Objective::Imbalance];
    }
    state.set_limits(&Limits::preserving(&dense, &ceilings, &best.report.loads));
    let budget = shared.options.max_move_cost.map_or(u64::MAX, |budget| budget.0);
    let mut tidier = Tidier {
        state,
        order: &order,
        peak: best.report.values[Objective::Peak],
        decisive: order.iter().copied().find(|&each| each != Objective::Unplaced && best.report.values[each] > 0),
        stirred: problem.nodes_where(|_| false),
        ended: None,
        spare: budget - best.report.values[Objective::MoveCost],
    };
    let (mut passes, mut stirred) = (0, problem.nodes_where(|_| true));
    // Only `imbalance` and ties look beyond a partition's own nodes.
    let (is_local, mask) = (!order.contains(&Objective::Imbalance), dense.clock_mask(64));
    while !stirred.is_clear() {
        for (turn, &partition) in (0..).zip(&changed) {
            if turn & mask == 0 && tidier.is_out_of_time() {
                break;
            }
            let is_stirred =
                |slot: &Slot| slot.coupled || [slot.node, slot.home].iter().any(|node| stirred.contains(node.index()));
            if !is_local || tidier.state.slots[tidier.state.slots_of(partition)].iter().any(is_stirred) {
                tidier.simplify(partition, passes == 0);
            }
        }
        stirred = std::mem::replace(&mut tidier.stirred, problem.nodes_where(|_| false));
        passes += 1;
    }
    if passes > 1 {
        shared.offer(tidier.state.layout(), crate::Technique::Tidying);
    }
}

struct Tidier<'a> {
    state: State<'a>,
    order: &'a [Objective],
    peak: u64,
    /// The first objective that taking back a move could lower. Nothing makes up for a rise in it.
    decisive: Option<Objective>,
    /// What is left of the budget.
    spare: u64,
    /// The nodes that this pass has changed.
    stirred: NodeSet,
    /// When it was first seen that the run should have ended.
    ended: Option<Instant>,
}

impl Tidier<'_> {
    fn is_out_of_time(&mut self) -> bool {
        self.state.shared.is_overdue() && self.ended.get_or_insert_with(Instant::now).elapsed() > OVERTIME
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
        let reserve_rise = |node: NodeId, sign: f64| -> i64 {
            let rise = |(lane, capacity, load): (usize, Capacity, u64)| {
                let changed = load as f64 + sign * state.dense.load(slot.load()).as_flattened()[lane];
                capacity.reserve(changed as u64) as i64 - capacity.reserve(load) as i64
            };
            self.capacities(node).map(rise).sum()
        };
        let is_worse = match self.decisive {
            Some(Objective::Nodes) => state.residents[slot.home].is_empty() && state.residents[slot.node].len() > 1,
            Some(Objective::Reserve) => {
                !slot.coupled && reserve_rise(slot.home, 1.0) + reserve_rise(slot.node, -1.0) > 0
            }
            _ => false,
        };
        !is_worse && (slot.coupled || state.penalty_delta(slot.home, slot.load(), state.dense.no_load) <= 0.0)
    }

    /// Each capacity of `node`, with its lane and its load.
    fn capacities(&self, node: NodeId) -> impl Iterator<Item = (usize, Capacity, u64)> {
        let state = &self.state;
        let upper = state.dense.dimensions.iter().enumerate().filter(|(_, dimension)| dimension.sign > 0.0);
        upper.filter_map(move |(lane, dimension)| {
            Some((
                lane,
                state.dense.problem.nodes[node].capacities[dimension.metric]?,
                state.load_on(node, lane) as u64,
            ))
        })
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
            self.stirred.extend(nodes.iter().map(|node| node.index()));
        }
        is_kept
    }

    /// The part of each objective that `partition` and `nodes` decide, in order, and that of the move cost.
    fn measure(&self, partition: PartitionId, nodes: &[NodeId]) -> (SmallVec<[u64; 8]>, u64) {
        let (state, problem) = (&self.state, self.state.dense.problem);
        let own = &problem.partitions[partition];
        let loads = || nodes.iter().flat_map(|&node| self.capacities(node));
        let replicas = state.placement(partition);
        let cost = replicas.iter().map(|&replica| problem.replica_cost(partition, replica).0).sum();
        let part = |objective: &Objective| match objective {
            Objective::Unplaced => 0,
            Objective::Reserve => loads().map(|(_, capacity, load)| capacity.reserve(load)).sum(),
            Objective::VeryHighMoves => {
                replicas.iter().filter(|&&replica: &&Replica| own.very_high && own.moves(replica)).count() as u64
            }
            Objective::MoveCost => cost,
            Objective::Peak => loads().map(|(_, capacity, load)| capacity.utilisation(load)).fold(self.peak, u64::max),
            Objective::Nodes => nodes.iter().filter(|&&node| !state.residents[node].is_empty()).count() as u64,
            Objective::Imbalance => (problem.balance.iter())
                .filter(|term| nodes.iter().any(|node| term.nodes.binary_search(node).is_ok()))
                .map(|term| {
                    let lane = state.dense.dimensions.iter().position(|dimension| dimension.metric == term.metric);
                    let index = lane.expect("balanced metrics are dimensions, upper limits first");
                    let (lowest, highest) = term.extremes(|node| state.load_on(node, index) as u64);
                    term.value(lowest, highest)
                })
                .sum(),
        };
        (self.order.iter().map(part).collect(), cost)
    }
}
