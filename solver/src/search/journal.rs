//! Changes that can be taken back: those of a short trial step by step, or all since the last commit at once.

use quorate_models::{Layout, NodeId, PartitionId, Replica};
use smallvec::{SmallVec, smallvec};

use super::state::State;
use crate::dense::slots::{NOWHERE, SlotId};

impl State<'_> {
    /// Puts a replica on `node` in a role, and returns the change in penalised cost.
    pub(crate) fn put(&mut self, id: SlotId, node: NodeId, primary: bool) -> f64 {
        let old = self.slots[id];
        if (old.node, old.primary) == (node, primary) {
            return 0.0;
        }
        self.journal.trail.push((id, old.node, old.primary));
        if !std::mem::replace(&mut self.slots[id].saved, true) {
            self.journal.saved.push((id, old.node, old.primary));
        }
        self.relocate(id, node, primary)
    }

    /// Takes a replica off its node and keeps its role, ready for [`State::place_greedily`].
    pub(crate) fn unplace(&mut self, id: SlotId) {
        self.put(id, NOWHERE, self.slots[id].primary);
    }

    /// Gives `partition` exactly `replicas`, and returns the change in penalised cost.
    pub(crate) fn assign(&mut self, partition: PartitionId, replicas: &[Replica]) -> f64 {
        let slots = self.slots_of(partition);
        let mut places: SmallVec<[_; 8]> = smallvec![(NOWHERE, false); slots.len()];
        let mut new_indices = self.dense.problem.partitions[partition].running.len()..;
        for replica in replicas {
            let index = replica.origin.map(|origin| origin as usize).or_else(|| new_indices.next());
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

    /// Takes from `layout` each placement that is legal on its own and as large as the present one, and commits.
    pub(crate) fn take_legal_parts(&mut self, layout: &Layout) {
        for (id, replicas) in self.dense.problem.partition_ids().zip(&layout.placements) {
            let is_open = replicas.iter().all(|replica| self.open[replica.node.index()]);
            if replicas.len() == self.counts[id] as usize && is_open && self.is_legal(id, replicas) {
                self.assign(id, replicas);
            }
        }
        self.commit();
    }

    /// Starts a trial, which `undo(0)` takes back. Trials do not nest.
    pub(crate) fn begin(&mut self) {
        self.journal.trail.clear();
    }

    /// The present point of the trial, to which [`State::undo`] can return.
    pub(crate) fn mark(&self) -> usize {
        self.journal.trail.len()
    }

    /// Takes back the trial's changes since `mark`.
    pub(crate) fn undo(&mut self, mark: usize) {
        let batch = self.open_batch(self.journal.trail.len().saturating_sub(mark));
        while self.journal.trail.len() > mark {
            let (id, node, primary) = self.journal.trail.pop().expect("the trail is longer than the mark");
            self.relocate(id, node, primary);
        }
        self.close_batch(batch);
    }

    /// The replicas that the trial has changed since `mark`.
    pub(crate) fn changed_since(&self, mark: usize) -> impl DoubleEndedIterator<Item = SlotId> + '_ {
        self.journal.trail[mark..].iter().map(|&(id, ..)| id)
    }

    /// The nodes that the trial has touched since `mark`.
    pub(crate) fn nodes_since(&self, mark: usize) -> impl Iterator<Item = NodeId> + '_ {
        self.journal.trail[mark..].iter().flat_map(|&(id, before, _)| [before, self.slots[id].node])
    }

    /// Makes this the layout that [`State::roll_back`] returns to.
    pub(crate) fn commit(&mut self) {
        self.journal.saved.drain(..).for_each(|(id, ..)| self.slots[id].saved = false);
        self.journal.trail.clear();
    }

    /// Returns to the layout of the last commit.
    pub(crate) fn roll_back(&mut self) {
        let batch = self.open_batch(self.journal.saved.len());
        for index in 0..self.journal.saved.len() {
            let (id, node, primary) = self.journal.saved[index];
            self.relocate(id, node, primary);
        }
        self.close_batch(batch);
        self.commit();
    }
}
