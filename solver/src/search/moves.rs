//! The steps that keep each partition legal on its own.

use quorate_models::{NodeId, PartitionId, Replica};

use super::state::State;
use crate::dense::WIDE;
use crate::dense::slots::{NOWHERE, SlotId};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Move {
    /// A replica goes to a node, in its role.
    Shift(SlotId, NodeId),
    /// Two replicas of different partitions change places.
    Exchange(SlotId, SlotId),
    /// A secondary takes the role from the primary.
    Promote(SlotId),
    /// A whole partition is placed again, as it may take several moves at once to keep its domain rules.
    Reassign(PartitionId),
    /// A whole partition is placed again, beside the others of a tie.
    ReassignNear(PartitionId, usize),
}

impl State<'_> {
    pub(crate) fn placed(&self, partition: PartitionId) -> impl Iterator<Item = SlotId> + '_ {
        self.slots_of(partition).filter(|&id| self.slots[id].node != NOWHERE)
    }

    pub(crate) fn slot_on(&self, partition: PartitionId, node: NodeId) -> Option<SlotId> {
        let slots = self.slots_of(partition);
        if slots.len() > WIDE.max(self.residents[node].len()) {
            return self.residents[node].iter().map(|&id| id as SlotId).filter(|id| slots.contains(id)).min();
        }
        slots.into_iter().find(|&id| self.slots[id].node == node)
    }

    pub(crate) fn primary_of(&self, partition: PartitionId) -> Option<SlotId> {
        self.placed(partition).find(|&id| self.slots[id].primary)
    }

    pub(crate) fn allows(&mut self, step: Move) -> bool {
        match step {
            Move::Shift(id, node) => self.may_shift(id, node),
            Move::Exchange(first, second) => {
                self.slots[first].partition != self.slots[second].partition
                    && self.may_shift(first, self.slots[second].node)
                    && self.may_shift(second, self.slots[first].node)
            }
            Move::Promote(id) => self.may_promote(id),
            Move::Reassign(_) | Move::ReassignNear(..) => true,
        }
    }

    /// Whether `node` may hold the replica, domain rules aside.
    pub(crate) fn may_hold(&self, id: SlotId, node: NodeId) -> bool {
        let (problem, slot) = (self.dense.problem, &self.slots[id]);
        let service = problem.service_of(slot.partition);
        let pool = &problem.pools[service.pool];
        let is_home = node == slot.home;
        let is_taken = || {
            let fellows = &self.slots[self.slots_of(slot.partition)];
            if fellows.len() > WIDE {
                return self.slot_on(slot.partition, node).is_some()
                    || (!is_home && self.dense.runs_on(slot.partition, node));
            }
            fellows.iter().any(|other| other.node == node || (other.home == node && !is_home))
        };
        self.open[node.index()]
            && (if is_home { &pool.stay } else { &pool.arrive })[node.index()]
            && (!slot.primary || pool.primary[node.index()])
            && (service.multiple_per_node || !is_taken())
    }

    pub(crate) fn may_shift(&mut self, id: SlotId, node: NodeId) -> bool {
        let slot = self.slots[id];
        self.work += 2;
        if !slot.movable || node == slot.node || !self.may_hold(id, node) {
            return false;
        }
        self.domain_limits_at(slot.partition, self.counts[slot.partition]);
        let (dense, shape) = (self.dense, self.cached_domain_limits(slot.partition));
        let (from, to) = (dense.path(slot.node), dense.path(node));
        shape.levels.iter().all(|&level| {
            let (from, to) = (from[level], to[level]);
            if from == to {
                return true;
            }
            let (mut left, mut joined) = (0, 0);
            for other in self.slots[self.slots_of(slot.partition)].iter().filter(|other| other.node != NOWHERE) {
                let domain = dense.path(other.node)[level];
                left += u32::from(domain == from);
                joined += u32::from(domain == to);
            }
            let range = |domain| shape.range(dense.problem, dense.levels[level], domain);
            joined < range(to).high && left > range(from).low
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

    /// Makes an allowed move, and returns the change in energy. Affinity partners go along where they may.
    pub(crate) fn perform(&mut self, step: Move) -> f64 {
        match step {
            Move::Shift(id, node) => {
                let slot = self.slots[id];
                self.put(id, node, slot.primary)
                    + if slot.coupled { self.bring_family(slot.partition, slot.node, node) } else { 0.0 }
            }
            Move::Exchange(first, second) => {
                let (from, to) = (self.slots[first].node, self.slots[second].node);
                let change = self.perform(Move::Shift(first, to));
                let is_possible = !self.slots[first].coupled || self.may_shift(second, from);
                change + if is_possible { self.perform(Move::Shift(second, from)) } else { 0.0 }
            }
            Move::Promote(id) => self.promote(id) + if self.slots[id].coupled { self.align_family(id) } else { 0.0 },
            Move::Reassign(partition) => self.place_by_flow(partition, self.counts[partition], None).unwrap_or(0.0),
            Move::ReassignNear(partition, tie) => {
                let company = self.company(tie, partition);
                self.place_by_flow(partition, self.counts[partition], Some(&company)).unwrap_or(0.0)
            }
        }
    }

    fn promote(&mut self, id: SlotId) -> f64 {
        let primary = self.primary_of(self.slots[id].partition).expect("`may_promote` found one");
        self.put(primary, self.slots[primary].node, false) + self.put(id, self.slots[id].node, true)
    }

    /// After a replica of `partition` has moved, takes its family along, unless it went to join its parent.
    fn bring_family(&mut self, partition: PartitionId, from: NodeId, to: NodeId) -> f64 {
        let family = self.family(partition);
        let mut change = 0.0;
        if family.first().is_some_and(|&(parent, _)| parent == partition || self.slot_on(parent, to).is_none()) {
            for (member, _) in family {
                if let Some(id) = self.slot_on(member, from).filter(|&id| member != partition && self.may_shift(id, to))
                {
                    change += self.put(id, to, self.slots[id].primary);
                }
            }
        }
        change
    }

    fn align_family(&mut self, primary: SlotId) -> f64 {
        let (partition, node) = (self.slots[primary].partition, self.slots[primary].node);
        let family = self.family(partition);
        let mut change = 0.0;
        for &(member, _) in family.iter().filter(|&&(_, aligned)| aligned && family.contains(&(partition, true))) {
            if let Some(id) = self.slot_on(member, node).filter(|&id| self.may_promote(id)) {
                change += self.promote(id);
            }
        }
        change
    }

    /// The change in energy that an allowed move would make.
    pub(crate) fn evaluate(&mut self, step: Move) -> f64 {
        let mark = self.mark();
        let change = self.perform(step);
        self.undo(mark);
        change
    }
}
