//! What one partition may do. The checker, the encodings and the search all ask these questions.

use smallvec::SmallVec;

use crate::{
    Cost, CountRange, DomainId, LoadId, NodeId, NodeSet, NodeState, Partition, PartitionId, Problem, Replica,
    RoleLoads, Target, Tree,
};

impl Partition {
    /// The loads of the running replica at `origin`, or of a new one.
    #[inline]
    pub fn loads(&self, origin: Option<u32>) -> RoleLoads {
        origin.and_then(|index| self.running.get(index as usize)).map_or(self.fresh, |running| running.loads)
    }

    /// The loads of a new replica and of the running ones, each once.
    pub fn distinct_loads(&self) -> SmallVec<[RoleLoads; 4]> {
        let others = self.running.iter().map(|running| running.loads).filter(|&loads| loads != self.fresh);
        let mut loads: SmallVec<[RoleLoads; 4]> = others.chain([self.fresh]).collect();
        loads.sort_unstable_by_key(|loads| (loads.secondary, loads.primary));
        loads.dedup();
        loads
    }

    /// The load that `replica` puts on its node.
    #[inline]
    pub fn load_of(&self, replica: Replica) -> LoadId {
        self.loads(replica.origin).of(replica.primary)
    }

    /// Where `replica` runs today, unless it is new.
    #[inline]
    pub fn home_of(&self, replica: Replica) -> Option<NodeId> {
        Some(self.running.get(replica.origin? as usize)?.node)
    }

    /// Whether `replica` is a running one on another node.
    #[inline]
    pub fn moves(&self, replica: Replica) -> bool {
        self.home_of(replica).is_some_and(|home| home != replica.node)
    }

    /// Whether `replica` takes the role from a running primary.
    #[inline]
    pub fn swaps(&self, replica: Replica) -> bool {
        replica.primary && self.primary.is_some() && replica.origin != self.primary
    }

    /// Whether a replica runs on `node` today.
    #[inline]
    pub fn runs_on(&self, node: NodeId) -> bool {
        self.running.iter().any(|running| running.node == node)
    }
}

impl Problem {
    /// Whether a replica of `partition` that runs on `node` may remain there.
    #[inline]
    pub fn may_stay(&self, partition: PartitionId, node: NodeId) -> bool {
        self.pool_of(partition).stay[node.index()]
    }

    /// Whether a replica of `partition` that runs on `node` can neither move nor be dropped.
    #[inline]
    pub fn must_stay(&self, partition: PartitionId, node: NodeId) -> bool {
        self.nodes[node].state == NodeState::Paused
            || (self.service_of(partition).target == Target::EveryNode && self.may_stay(partition, node))
    }

    /// Whether a replica of `partition` that runs on `node` may go to another node.
    #[inline]
    pub fn may_move(&self, partition: PartitionId, node: NodeId) -> bool {
        self.nodes[node].state != NodeState::Paused && self.service_of(partition).target != Target::EveryNode
    }

    /// Whether `node` may take a new or moving replica of `partition`.
    #[inline]
    pub fn may_arrive(&self, partition: PartitionId, node: NodeId) -> bool {
        self.pool_of(partition).arrive[node.index()]
            && (self.service_of(partition).multiple_per_node || !self.partitions[partition].runs_on(node))
    }

    /// Every node that passes [`Problem::may_arrive`]. Asking that of each takes far longer for a wide partition.
    pub fn arrivals(&self, partition: PartitionId) -> NodeSet {
        let mut nodes = self.pool_of(partition).arrive.clone();
        if !self.service_of(partition).multiple_per_node {
            self.partitions[partition].running.iter().for_each(|running| nodes.remove(running.node.index()));
        }
        nodes
    }

    /// Whether `replica` may have its role on its node, whatever the other replicas do.
    #[inline]
    pub fn may_take_role(&self, partition: PartitionId, replica: Replica) -> bool {
        let own = &self.partitions[partition];
        let paused = self.nodes[replica.node].state == NodeState::Paused;
        if paused && own.primary.is_some() {
            return replica.primary == (replica.origin == own.primary);
        }
        !replica.primary
            || (self.service_of(partition).stateful
                && (replica.origin.is_some() || own.running.is_empty())
                && (paused || self.pool_of(partition).primary[replica.node.index()]))
    }

    /// The fewest replicas that `partition` may have if it has any.
    #[inline]
    pub fn least_count(&self, partition: PartitionId) -> u32 {
        let (own, service) = (&self.partitions[partition], self.service_of(partition));
        if service.all_or_nothing && own.running.is_empty() {
            return own.wanted;
        }
        own.kept.max(service.minimum).max(1)
    }

    /// Every number of replicas that `partition` may have, highest first. Domain rules may exclude some.
    pub fn counts(&self, partition: PartitionId) -> impl Iterator<Item = u32> + use<> {
        self.counts_up_to(partition, u32::MAX)
    }

    /// The [`Problem::counts`] that are at most `most`. A target may be far above what the nodes can hold.
    pub fn counts_up_to(&self, partition: PartitionId, most: u32) -> impl Iterator<Item = u32> + use<> {
        let own = &self.partitions[partition];
        (self.least_count(partition)..=own.wanted.min(most)).rev().chain((own.kept == 0).then_some(0))
    }

    /// The counts allowed in each domain of `tree` when `partition` has `count` replicas.
    pub fn domain_limits(&self, partition: PartitionId, tree: Tree, count: u32) -> Vec<CountRange> {
        let (spread, pinned) = (self.service_of(partition).spread[tree], self.pinned_leaves(partition, tree));
        self.trees[tree].limits(spread, &self.pool_of(partition).live[tree], count, &pinned)
    }

    /// The leaf in `tree` of each replica of `partition` that is on a paused node.
    pub fn pinned_leaves(&self, partition: PartitionId, tree: Tree) -> Vec<DomainId> {
        let nodes = self.partitions[partition].running.iter().map(|running| &self.nodes[running.node]);
        nodes.filter(|node| node.state == NodeState::Paused).map(|node| node.domains[tree]).collect()
    }

    /// The cost of taking a replica of `partition` from one node to another; nothing if they are the same.
    #[inline]
    pub fn move_cost(&self, partition: PartitionId, from: NodeId, to: NodeId) -> Cost {
        if from == to {
            return Cost(0);
        }
        let crosses = self.nodes[from].cluster != self.nodes[to].cluster;
        Cost(self.partitions[partition].move_cost.0 + if crosses { self.cluster_move_cost.0 } else { 0 })
    }

    /// What `replica` adds to `move-cost`: its move, and the swap if it takes over as primary.
    #[inline]
    pub fn replica_cost(&self, partition: PartitionId, replica: Replica) -> Cost {
        let own = &self.partitions[partition];
        let moving = own.home_of(replica).map_or(0, |home| self.move_cost(partition, home, replica.node).0);
        Cost(moving + if own.swaps(replica) { self.swap_cost.0 } else { 0 })
    }
}
