//! What a run keeps of its proofs, so that a certificate need not find them again.

pub(crate) mod draft;

use std::sync::{Arc, OnceLock};

use draft::Draft;

use crate::bound::Bound;

/// Where a run leaves its proof for a [`Certifier`](crate::Certifier).
#[derive(Clone, Default)]
pub struct Records {
    pub(crate) tree: Arc<OnceLock<Draft>>,
    pub(crate) bounds: Arc<OnceLock<Vec<Bound>>>,
}

impl Records {
    pub(crate) fn keep(&self, draft: Draft) {
        self.tree.get_or_init(|| draft);
    }

    pub(crate) fn without_tree(&self) -> Self {
        Self { tree: Arc::default(), bounds: Arc::clone(&self.bounds) }
    }

    pub(crate) fn keep_bounds(&self, bounds: Vec<Bound>) {
        self.bounds.get_or_init(|| bounds);
    }
}
