//! Taking changes back: a short trial step by step, or everything since the last commit at once.

use quorate_models::NodeId;

use super::state::State;
use crate::dense::slots::SlotId;

type Record = (SlotId, NodeId, bool);

#[derive(Clone, Default)]
pub(crate) struct Journal {
    /// Each replica's place at the last commit, if it has changed since.
    saved: Vec<Record>,
    trail: Vec<Record>,
}

impl State<'_> {
    /// Puts a replica on `node` in a role, and returns the change in energy.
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

    /// Starts a trial, which [`State::undo`] takes back. Trials do not nest.
    pub(crate) fn begin(&mut self) {
        self.journal.trail.clear();
    }

    /// A point within a trial.
    pub(crate) fn mark(&self) -> usize {
        self.journal.trail.len()
    }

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
