//! Relocates one replica, and updates all that depends on where it is. Every change to a state comes through here.

use quorate_models::{MetricId, NodeId};

use super::state::{State, view};
use crate::dense::WIDE;
use crate::dense::slots::{NOWHERE, Slot, SlotId};
use crate::parameters::work;

/// Many changes in a row. Measuring a coupling may read all its replicas, so that waits until the batch is closed.
#[must_use]
pub(crate) struct Batch {
    is_outermost: bool,
}

impl State<'_> {
    /// Gives a replica a node and a role without the journal's knowledge, and returns the change in penalised cost.
    pub(super) fn relocate(&mut self, id: SlotId, node: NodeId, primary: bool) -> f64 {
        self.work += work::RELOCATION;
        let cost = self.cost;
        let mut change = self.account(id, false);
        (self.slots[id].node, self.slots[id].primary) = (node, primary);
        change += self.account(id, true);
        if self.slots[id].coupled {
            let partition = self.slots[id].partition;
            match &mut self.side_constraints.stale {
                Some(stale) => stale.push(partition),
                None => change += self.side_constraints.measure(view!(self), &[partition], &mut self.work),
            }
        }
        change + self.objective_weight * (self.cost - cost)
    }

    /// Opens a batch, if so many `changes` are worth one.
    pub(crate) fn open_batch(&mut self, changes: usize) -> Batch {
        let is_outermost = changes > WIDE && self.side_constraints.stale.is_none();
        if is_outermost {
            self.side_constraints.stale = Some(Vec::new());
        }
        Batch { is_outermost }
    }

    /// Returns the change in penalised cost that the batch has put off.
    pub(crate) fn close_batch(&mut self, batch: Batch) -> f64 {
        let Some(mut partitions) = self.side_constraints.stale.take_if(|_| batch.is_outermost) else { return 0.0 };
        partitions.sort_unstable();
        partitions.dedup();
        self.side_constraints.measure(view!(self), &partitions, &mut self.work)
    }

    /// Adds a replica to the cost and to its node, or takes it out. Returns the change in the node's penalty.
    fn account(&mut self, id: SlotId, enters: bool) -> f64 {
        let slot = self.slots[id];
        if slot.node == NOWHERE {
            return 0.0;
        }
        let sign = if enters { 1.0 } else { -1.0 };
        self.cost += sign * self.cost_of(&slot);
        self.list_resident(id, enters);
        if slot.is_changed() {
            self.list_change(id, enters);
            self.moves = self.moves.wrapping_add_signed(i64::from(slot.has_moved()) * if enters { 1 } else { -1 });
        }
        let (lanes, load) = (self.lanes(slot.node), self.dense.load(slot.load()));
        for (excess, amount) in self.excess[lanes].as_flattened_mut().iter_mut().zip(load.as_flattened()) {
            *excess += sign * amount;
        }
        if let Some(bands) = &mut self.bands {
            bands.book(&slot, sign);
            self.work += work::BAND_BOOKING;
        }
        if slot.coupled {
            self.tell_trackers(&slot, enters);
        }
        self.refresh(slot.node)
    }

    /// Tells the rules that a replica has entered or left its node, and adds what they charge to the node's load.
    fn tell_trackers(&mut self, slot: &Slot, enters: bool) {
        let lanes = self.lanes(slot.node);
        let (excess, dimensions) = (self.excess[lanes].as_flattened_mut(), &self.dense.dimensions);
        let bands = &mut self.bands;
        let charge = |metric: MetricId, amount: f64| {
            for (excess, &dimension) in excess.iter_mut().zip(dimensions) {
                *excess += if dimension == metric { amount } else { 0.0 };
            }
            bands.iter_mut().for_each(|bands| bands.add(slot.node, metric.index(), amount));
        };
        self.side_constraints.trackers.record(view!(self), slot, enters, charge);
    }

    #[inline]
    fn list_resident(&mut self, id: SlotId, enters: bool) {
        let Slot { partition, node, position, .. } = self.slots[id];
        let residents = &mut self.residents[node];
        if enters {
            self.slots[id].position = residents.len() as u32;
            residents.push(id as u32);
            self.counts[partition] += 1;
        } else {
            residents.swap_remove(position as usize);
            if let Some(&other) = residents.get(position as usize) {
                self.slots[other as usize].position = position;
            }
            self.counts[partition] -= 1;
        }
    }

    /// A change is listed at the replica's node and at the node that it relieved: its home, or that of today's primary.
    fn list_change(&mut self, id: SlotId, enters: bool) {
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
            let position = std::mem::replace(&mut self.change_positions[id][side], u32::MAX);
            list.swap_remove(position as usize);
            if let Some(&other) = list.get(position as usize) {
                let positions = &mut self.change_positions[other as usize];
                let is_on_node = self.slots[other as usize].node == node && positions[0] as usize == list.len();
                positions[usize::from(!is_on_node)] = position;
            }
        }
    }
}
