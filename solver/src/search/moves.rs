//! The moves of the search. An allowed move keeps each partition legal on its own.

use quorate_models::{CouplingId, LoadId, NodeId, PartitionId, Placement, Quota, Replica, Tree};

use super::state::State;
use crate::dense::WIDE;
use crate::dense::slots::{NOWHERE, SlotId};
use crate::parameters::work;
use crate::rules::interface::Nodes;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Move {
    /// A replica goes to a node, and keeps its role.
    Shift(SlotId, NodeId),
    /// Two replicas of different partitions change places.
    Exchange(SlotId, SlotId),
    /// Two replicas of one partition each go to a node, as the domain rules may allow neither alone.
    ShiftBoth([(SlotId, NodeId); 2]),
    /// A secondary becomes the primary.
    Promote(SlotId),
    /// A whole partition is placed again, as it may take several shifts at once to keep its domain rules.
    Reassign(PartitionId),
    /// A whole partition is placed again, on the nodes that would repair a coupling.
    ReassignNear(PartitionId, CouplingId),
}

impl<'a> State<'a> {
    pub(crate) fn allows(&mut self, step: Move) -> bool {
        match step {
            Move::Shift(id, node) => self.may_shift(id, node),
            Move::Exchange(first, second) => {
                self.slots[first].partition != self.slots[second].partition
                    && self.may_shift(first, self.slots[second].node)
                    && self.may_shift(second, self.slots[first].node)
            }
            Move::ShiftBoth(shifts) => {
                let partition = self.slots[shifts[0].0].partition;
                let after = |id: SlotId| {
                    let shift = shifts.iter().find(|shift| shift.0 == id);
                    Replica { node: shift.map_or(self.slots[id].node, |shift| shift.1), ..self.replica(id) }
                };
                let replicas: Placement = self.placed(partition).map(after).collect();
                self.is_legal(partition, &replicas)
            }
            Move::Promote(id) => self.may_promote(id),
            Move::Reassign(_) | Move::ReassignNear(..) => true,
        }
    }

    /// Whether `node` may hold the replica, domain rules and quotas aside.
    pub(crate) fn may_hold(&self, id: SlotId, node: NodeId) -> bool {
        let (problem, slot) = (self.dense.problem, &self.slots[id]);
        let service = problem.service_of(slot.partition);
        let pool = &problem.pools[service.pool];
        let is_home = node == slot.home;
        let is_taken = || {
            let siblings = &self.slots[self.slots_of(slot.partition)];
            if siblings.len() > WIDE {
                return self.view().slot_on(slot.partition, node).is_some()
                    || (!is_home && self.dense.runs_on(slot.partition, node));
            }
            siblings.iter().any(|other| other.node == node || (other.home == node && !is_home))
        };
        self.open[node.index()]
            && (if is_home { &pool.stay } else { &pool.arrive })[node.index()]
            && (!slot.primary || problem.may_lead_on(slot.partition, node))
            && (service.multiple_per_node || !is_taken())
    }

    /// Whether a placed replica may go to `node` while the rest of its partition stays.
    pub(crate) fn may_shift(&mut self, id: SlotId, node: NodeId) -> bool {
        let slot = self.slots[id];
        self.work += work::SHIFT_TEST;
        if !slot.movable || node == slot.node || !self.may_hold(id, node) {
            return false;
        }
        if self.full_quotas(slot.partition, Some(slot.node)).any(|quota| quota.limits(node)) {
            return false;
        }
        self.domain_limits_at(slot.partition, self.counts[slot.partition]);
        let (dense, limits) = (self.dense, self.cached_domain_limits(slot.partition));
        let (from, to) = (dense.path(slot.node), dense.path(node));
        let keeps_limits = limits.levels.iter().all(|&level| {
            let (from, to) = (from[level], to[level]);
            if from == to {
                return true;
            }
            let (mut in_source, mut in_target) = (0, 0);
            for other in self.slots[self.slots_of(slot.partition)].iter().filter(|other| other.node != NOWHERE) {
                let domain = dense.path(other.node)[level];
                in_source += u32::from(domain == from);
                in_target += u32::from(domain == to);
            }
            let range = |domain| limits.range(dense.problem, dense.levels[level], domain);
            in_target < range(to).high && in_source > range(from).low
        });
        keeps_limits && (!limits.is_loose || self.is_legal_after_shift(id, node))
    }

    #[cold]
    fn is_legal_after_shift(&self, id: SlotId, node: NodeId) -> bool {
        let partition = self.slots[id].partition;
        let shifted = |slot: SlotId| Replica {
            node: if slot == id { node } else { self.slots[slot].node },
            ..self.replica(slot)
        };
        let replicas: Placement = self.placed(partition).map(shifted).collect();
        Tree::BOTH.into_iter().all(|tree| self.dense.problem.keeps_domain_rule(partition, tree, &replicas))
    }

    /// The quotas of `partition` that have no room for one more replica, even once one has `left` its node.
    #[inline]
    pub(super) fn full_quotas(&self, partition: PartitionId, left: Option<NodeId>) -> impl Iterator<Item = &'a Quota> {
        let problem = self.dense.problem;
        problem.quotas_of(partition).iter().filter(move |quota| {
            left.is_none_or(|node| !quota.limits(node))
                && quota.held(self.view().nodes_of(partition)) >= problem.quota_limit(partition, quota)
        })
    }

    pub(crate) fn may_promote(&self, id: SlotId) -> bool {
        let slot = &self.slots[id];
        let may_take =
            |id, primary| self.dense.problem.may_take_role(slot.partition, Replica { primary, ..self.replica(id) });
        slot.stateful
            && !slot.primary
            && slot.node != NOWHERE
            && may_take(id, true)
            && self.primary_of(slot.partition).is_some_and(|primary| may_take(primary, false))
    }

    /// Whether one more replica of `partition` with `load` would violate a coupling on `node`.
    #[inline]
    pub(crate) fn coupling_objects(&self, partition: PartitionId, load: LoadId, node: NodeId) -> bool {
        self.is_coupled(partition) && self.side_constraints.trackers.objects(self.view(), partition, load, node)
    }

    #[inline]
    pub(super) fn is_coupled(&self, partition: PartitionId) -> bool {
        self.slots[self.slots_of(partition)].first().is_some_and(|slot| slot.coupled)
    }

    /// The nodes to which a replica of `partition` should go to repair a coupling, if its rule names any.
    pub(super) fn repair_nodes(&self, id: CouplingId, partition: PartitionId) -> Option<Nodes> {
        self.side_constraints.trackers.repair_nodes(self.view(), id, partition, self.work as u32)
    }

    /// Makes an allowed move, and returns the change in penalised cost. Coupled replicas go along where they may.
    pub(crate) fn perform(&mut self, step: Move) -> f64 {
        match step {
            Move::Shift(id, node) => {
                let slot = self.slots[id];
                self.put(id, node, slot.primary)
                    + if slot.moves_alone { 0.0 } else { self.shift_followers(slot.partition, slot.node, node) }
            }
            Move::Exchange(first, second) => {
                let (from, to) = (self.slots[first].node, self.slots[second].node);
                let change = self.perform(Move::Shift(first, to));
                // The second replica may be in the way of a follower of the first, or may have been one.
                let is_allowed = self.slots[first].moves_alone || self.may_shift(second, from);
                change + if is_allowed { self.perform(Move::Shift(second, from)) } else { 0.0 }
            }
            Move::ShiftBoth(shifts) => shifts.into_iter().map(|(id, node)| self.perform(Move::Shift(id, node))).sum(),
            Move::Promote(id) => self.promote(id) + if self.slots[id].coupled { self.promote_aligned(id) } else { 0.0 },
            Move::Reassign(partition) => self.place_by_flow(partition, self.counts[partition], None).unwrap_or(0.0),
            Move::ReassignNear(partition, coupling) => {
                let nodes = self.repair_nodes(coupling, partition);
                self.place_by_flow(partition, self.counts[partition], nodes.as_deref()).unwrap_or(0.0)
            }
        }
    }

    /// The change in penalised cost that an allowed move would make, found by making it and taking it back.
    pub(crate) fn evaluate(&mut self, step: Move) -> f64 {
        let mark = self.mark();
        let change = self.perform(step);
        self.undo(mark);
        change
    }

    fn promote(&mut self, id: SlotId) -> f64 {
        let primary = self.primary_of(self.slots[id].partition).expect("`may_promote` found one");
        self.put(primary, self.slots[primary].node, false) + self.put(id, self.slots[id].node, true)
    }

    /// After a replica of `partition` has shifted, shifts the replicas that its couplings want beside it.
    fn shift_followers(&mut self, partition: PartitionId, from: NodeId, to: NodeId) -> f64 {
        let mut change = 0.0;
        for follower in self.side_constraints.trackers.followers(self.view(), partition, to) {
            if let Some(id) = self.view().slot_on(follower, from).filter(|&id| self.may_shift(id, to)) {
                change += self.put(id, to, self.slots[id].primary);
            }
        }
        change
    }

    /// After a promotion, promotes the replicas on the same node whose role its couplings align with it.
    fn promote_aligned(&mut self, primary: SlotId) -> f64 {
        let (partition, node) = (self.slots[primary].partition, self.slots[primary].node);
        let mut change = 0.0;
        for member in self.side_constraints.trackers.aligned(partition) {
            if let Some(id) = self.view().slot_on(member, node).filter(|&id| self.may_promote(id)) {
                change += self.promote(id);
            }
        }
        change
    }
}
