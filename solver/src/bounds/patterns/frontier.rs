//! The branches that are still open, the one with the least bound first.

use std::cmp::Ordering;
use std::sync::Arc;

use super::branching::Split;
use super::decision::Decision;
use super::generation::Witness;

#[derive(Clone, Default)]
pub(super) struct Branch {
    pub(super) decisions: Vec<Decision>,
    /// Its own best, or one inherited: a bound holds under further decisions too.
    pub(super) witness: Witness,
    /// The prices to start from, if it has to wait for its turn.
    pub(super) centres: Option<Arc<[f32]>>,
    /// The last decision, until its gain is known.
    pub(super) split: Option<Split>,
}

impl Branch {
    pub(super) fn child(&self, split: Split, centres: &Arc<[f32]>) -> Self {
        let decisions = self.decisions.iter().copied().chain([split.decision]).collect();
        Self { decisions, witness: self.witness.clone(), centres: Some(Arc::clone(centres)), split: Some(split) }
    }
}

impl Ord for Branch {
    fn cmp(&self, other: &Self) -> Ordering {
        other.witness.bound.total_cmp(&self.witness.bound)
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
