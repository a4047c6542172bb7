//! What the rules `near` and `span` share: a partition's replicas by the domains of a [`Grouping`].

use std::collections::BTreeMap;

use quorate_models::{Grouping, NodeId};
use rustc_hash::FxHashMap;

use crate::formulation::choices::{Choices, total};
use crate::formulation::model::Sum;

/// How many replicas `own` places in each domain where it can place any.
pub(super) fn by_domain(own: &Choices, grouping: &Grouping) -> BTreeMap<u32, Sum> {
    let mut counts = BTreeMap::<u32, Sum>::new();
    own.by_node().for_each(|(node, here)| *counts.entry(grouping.domain_of(node)).or_default() += total(here));
    counts
}

/// Up to `most` nodes of `domain`, from a start that `salt` varies.
pub(super) fn some_nodes(grouping: &Grouping, domain: u32, most: usize, salt: u32) -> impl Iterator<Item = NodeId> {
    let nodes = &grouping.domains[domain as usize];
    nodes.iter().copied().cycle().skip(salt as usize % nodes.len()).take(most.min(nodes.len()))
}

/// The replicas in each domain, for many partitions that the caller numbers.
#[derive(Clone, Default)]
pub(super) struct DomainCounts(FxHashMap<(u32, u32), u32>);

impl DomainCounts {
    #[inline]
    pub(super) fn get(&self, owner: u32, domain: u32) -> u32 {
        self.0.get(&(owner, domain)).copied().unwrap_or(0)
    }

    /// Counts a replica in or out, and returns whether it is the first to enter or the last to leave.
    #[inline]
    pub(super) fn record(&mut self, owner: u32, domain: u32, enters: bool) -> bool {
        let count = self.0.entry((owner, domain)).or_insert(0);
        *count = if enters { *count + 1 } else { *count - 1 };
        let count = *count;
        if count == 0 {
            self.0.remove(&(owner, domain));
        }
        count == u32::from(enters)
    }
}
