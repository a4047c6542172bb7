//! What solvers need to derive one problem from another, beyond its open fields.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::description::Partitions;
use crate::{Description, LoadId, NodeState, PartitionId, Pool, PoolId, Problem, Service, ServiceId};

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
            couplings: Default::default(),
            ..*self
        }
    }

    /// The services' pools and domain rules while the draining nodes are still up. Its partitions mean nothing.
    pub fn rules_before_draining(&self) -> Cow<'_, Self> {
        if self.description.nodes.iter().all(|node| node.state != NodeState::Draining) {
            return Cow::Borrowed(self);
        }
        let mut description = Description::clone(&self.description);
        description.services.iter_mut().for_each(|service| service.partitions = Partitions::Count(1));
        let draining = description.nodes.iter_mut().filter(|node| node.state == NodeState::Draining);
        draining.for_each(|node| node.state = NodeState::Up);
        Self::new(description).map_or(Cow::Borrowed(self), Cow::Owned)
    }

    /// The same problem, with other `pools` for some partitions. Each gets a service of its own, so the rest keep theirs.
    pub fn with_pools(&self, pools: &BTreeMap<PartitionId, Pool>) -> Self {
        let mut derived = self.clone();
        derived.services.clear();
        for service in &self.services {
            let whole = service.partitions.clone();
            let singled = pools.range(PartitionId::new(whole.start)..PartitionId::new(whole.end));
            let mut cuts = vec![whole.start];
            cuts.extend(singled.flat_map(|(id, _)| [id.index(), id.index() + 1]).chain([whole.end]));
            for partitions in cuts.windows(2).map(|cut| cut[0]..cut[1]).filter(|range| !range.is_empty()) {
                let own = pools.get(&PartitionId::new(partitions.start));
                let pool = own.map_or(service.pool, |_| PoolId::new(derived.pools.len()));
                derived.pools.extend(own.cloned());
                let position = ServiceId::new(derived.services.len());
                derived.partitions[partitions.clone()].iter_mut().for_each(|partition| partition.service = position);
                derived.services.push(Service { pool, partitions, ..service.clone() });
            }
        }
        derived
    }

    /// Adds a load that is 0 in every metric.
    pub fn add_zero_load(&mut self) -> LoadId {
        self.loads.extend(std::iter::repeat_n(0, self.metrics.len()));
        LoadId::new(self.load_count() - 1)
    }
}
