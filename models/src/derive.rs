//! What solvers need to derive one problem from another, beyond its open fields.

use std::sync::Arc;

use crate::{LoadId, Problem};

impl Problem {
    /// The same cluster, groups and table of loads, with nothing to place.
    pub fn without_services(&self) -> Self {
        Self {
            description: Arc::clone(&self.description),
            padded: None,
            warnings: Vec::new(),
            metrics: self.metrics.clone(),
            nodes: self.nodes.clone(),
            trees: self.trees.clone(),
            pools: Vec::new(),
            services: Vec::new(),
            partitions: Vec::new(),
            groups: self.groups.clone(),
            balance: Vec::new(),
            loads: self.loads.clone(),
            ..*self
        }
    }

    /// Adds a load that is 0 in every metric.
    pub fn add_zero_load(&mut self) -> LoadId {
        self.loads.extend(std::iter::repeat_n(0, self.metrics.len()));
        LoadId::new(self.load_count() - 1)
    }
}
