//! A branch of the tree. Branches are ordered so that a heap yields the least bound first.

use std::cmp::Ordering;
use std::sync::Arc;

use super::generation::DualBound;
use super::pseudo_costs::Split;
use super::variable::Fixing;

#[derive(Clone, Default)]
pub(super) struct Branch {
    pub(super) fixings: Vec<Fixing>,
    /// The best bound found in this branch or above it. A parent's bound holds for its children too.
    pub(super) dual: DualBound,
    /// The parent's multipliers, from which the master restarts if this branch has to wait in the heap.
    pub(super) estimates: Option<Arc<[f32]>>,
    /// The split that made this branch, until its pseudo-cost has been learnt.
    pub(super) split: Option<Split>,
}

impl Branch {
    pub(super) fn child(&self, split: Split, estimates: &Arc<[f32]>) -> Self {
        let fixings = self.fixings.iter().copied().chain([split.fixing]).collect();
        Self { fixings, dual: self.dual.clone(), estimates: Some(Arc::clone(estimates)), split: Some(split) }
    }
}

impl Ord for Branch {
    fn cmp(&self, other: &Self) -> Ordering {
        other.dual.value.cmp(&self.dual.value)
    }
}

impl PartialOrd for Branch {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Branch {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Branch {}
