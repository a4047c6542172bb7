//! A validated problem: dense ids, node sets and whole numbers.

use std::ops::{Deref, Range};
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use crate::couplings::Couplings;
use crate::description::Text;
use crate::{
    Affinity, Allowance, BalanceTerm, Capacity, Cost, CostFunction, Description, DomainId, DomainTree, Finding, Group,
    GroupId, Leniency, LoadId, MetricId, MovePrice, Name, NodeId, NodeState, PartitionId, PoolId, Quota, Replica,
    ServiceId, Spread, SpreadRule, Target, Tree, Values,
};

/// A set of nodes, by index.
pub type NodeSet = FixedBitSet;

/// Everything that decides which layouts are legal and what they are worth.
///
/// Make one with [`Problem::new`], and read its [parts](ProblemParts) as if they were its fields. It never changes: a
/// relaxed or restricted problem comes from a [`Subproblem`](crate::Subproblem), and keeps the original's `description`.
#[derive(Clone, Debug)]
pub struct Problem {
    pub(crate) parts: ProblemParts,
    pub(crate) couplings: Couplings,
}

impl Deref for Problem {
    type Target = ProblemParts;

    #[inline]
    fn deref(&self) -> &ProblemParts {
        &self.parts
    }
}

/// The lists and settings of a [`Problem`].
#[derive(Clone, Debug)]
pub struct ProblemParts {
    /// What the problem was made from, without the spaces around its names.
    pub description: Arc<Description>,
    /// The description as it was given, if it had such spaces. A stored plan or certificate may hold its digest.
    pub padded: Option<Arc<Description>>,
    /// What is doubtful in the description, though not wrong. [`Problem::doubts`] adds the near misses.
    pub warnings: Vec<Finding>,
    /// Every metric that has a load, a capacity or a setting.
    pub metrics: Vec<Metric>,
    /// The nodes.
    pub nodes: Vec<Node>,
    /// The fault and upgrade domain trees.
    pub trees: [DomainTree; 2],
    /// The distinct node sets of the services.
    pub pools: Vec<Pool>,
    /// The services.
    pub services: Vec<Service>,
    /// The partitions of all services.
    pub partitions: Vec<Partition>,
    /// Application groups that limit or reserve anything, and shared packages.
    pub groups: Vec<Group>,
    /// The terms of the `imbalance` objective.
    pub balance: Vec<BalanceTerm>,
    /// The terms of the `cost` objective, if the description states any.
    pub cost: Option<CostFunction>,
    /// The cost of taking the role from a running primary.
    pub swap_cost: Cost,
    /// The extra cost of a move between clusters.
    pub cluster_move_cost: Cost,
    /// Which rules are tolerated, and which are soft.
    pub leniency: Leniency,
    /// The ceilings on `moves` and `peak` that the settings state. [`open_ceilings`](crate::open_ceilings) adds the budget.
    pub ceilings: Values,
    /// One row of `metrics.len()` amounts for each [`LoadId`].
    pub(crate) loads: Vec<u32>,
}

/// One metric.
#[derive(Clone, Debug)]
pub struct Metric {
    /// Its name.
    pub name: Name,
}

/// One node.
#[derive(Clone, Debug)]
pub struct Node {
    /// Its name.
    pub name: Name,
    /// Whether it runs and takes replicas.
    pub state: NodeState,
    /// Its leaf in each tree.
    pub domains: [DomainId; 2],
    /// Its limits by metric; `None` is unlimited.
    pub capacities: Vec<Option<Capacity>>,
    /// The top-level fault domain that stands for its cluster, or the root if it names none.
    pub cluster: DomainId,
    /// False if it names a cluster that the multi-cluster configuration leaves out.
    pub joined: bool,
    /// Whether no stateful service is eligible on it.
    pub stateless_only: bool,
}

impl Node {
    /// Whether it drains, or its cluster is not joined.
    pub fn is_leaving(&self) -> bool {
        self.state == NodeState::Draining || !self.joined
    }
}

/// Where a service's replicas may be.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pool {
    /// Up, joined nodes that take its kind, satisfy its constraint and are not blocked. They make domains live.
    pub eligible: NodeSet,
    /// Nodes where a running replica may remain: eligible ones with the tags to run, paused ones, and tolerated ones.
    pub stay: NodeSet,
    /// Nodes that may take a replica: eligible ones with the tags to run and to place.
    pub arrive: NodeSet,
    /// Nodes where a preferred primary domain lets the primary be; all, if there is none.
    pub primary: NodeSet,
    /// In each tree, the domains that hold an eligible node.
    pub live: [FixedBitSet; 2],
}

/// The rules that the partitions of one service share.
#[derive(Clone, Debug)]
pub struct Service {
    /// Its name.
    pub name: Name,
    /// Whether each partition has a primary.
    pub stateful: bool,
    /// Replicas in each partition.
    pub target: Target,
    /// A partition with any replica has at least this many.
    pub minimum: u32,
    /// Where its replicas may be.
    pub pool: PoolId,
    /// Its rule in each tree.
    pub spread: [Spread; 2],
    /// What its description asks for in each tree, from which `spread` follows on these nodes.
    pub spread_rules: [SpreadRule; 2],
    /// The ends of its quotas.
    pub quotas: Box<[Quota]>,
    /// Whether a new partition gets all of its replicas or none.
    pub all_or_nothing: bool,
    /// Whether the `one-per-node` and `arrival` rules are lifted.
    pub multiple_per_node: bool,
    /// Whether a second replica is a duplicate activation.
    pub single_instance: bool,
    /// The partition that each of its partitions follows. [`Problem::couplings_of`] has every rule that joins partitions.
    pub affinity: Option<Affinity>,
    /// Its application group and its package.
    pub groups: SmallVec<[GroupId; 2]>,
    /// The indices of its partitions.
    pub partitions: Range<usize>,
}

/// One partition.
#[derive(Clone, Debug)]
pub struct Partition {
    /// Its service.
    pub service: ServiceId,
    /// Its id within the service.
    pub id: Text,
    /// How many replicas it should have, and the most that it may. This is its target, but never
    /// fewer than paused nodes hold; for `target: -1`, its usable nodes, but at least 1.
    pub wanted: u32,
    /// How many of its running replicas survive.
    pub kept: u32,
    /// What it takes to move a replica that states no cost of its own, such as a new one once it is built.
    pub fresh_price: MovePrice,
    /// The load of a new replica.
    pub fresh: RoleLoads,
    /// Its replicas on nodes that are not down, in the order of the description.
    pub running: SmallVec<[Running; 3]>,
    /// The index in `running` of today's primary.
    pub primary: Option<u32>,
    /// What it may go on breaking, if anything.
    pub allowance: Option<Arc<Allowance>>,
}

/// A replica on a node that is not down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Running {
    /// Where it is today.
    pub node: NodeId,
    /// The load that travels with it.
    pub loads: RoleLoads,
    /// What it takes to move it.
    pub price: MovePrice,
    /// Whether it is pinned to a node that is not leaving.
    pub pinned: bool,
}

/// A replica's load in each role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RoleLoads {
    /// As a secondary or an instance.
    pub secondary: LoadId,
    /// As the primary.
    pub primary: LoadId,
}

impl RoleLoads {
    /// The load in the given role.
    #[inline]
    pub fn of(self, primary: bool) -> LoadId {
        if primary { self.primary } else { self.secondary }
    }
}

impl Problem {
    /// What it was made from. That is copied only if something else shares it.
    pub fn into_description(self) -> Description {
        Arc::unwrap_or_clone(self.parts.description)
    }

    /// The amounts of `load`, by metric.
    #[inline]
    pub fn load(&self, load: LoadId) -> &[u32] {
        &self.loads[load.index() * self.metrics.len()..][..self.metrics.len()]
    }

    /// How many distinct loads there are.
    pub fn load_count(&self) -> usize {
        self.loads.len().checked_div(self.metrics.len()).unwrap_or(1)
    }

    /// The service of `partition`.
    #[inline]
    pub fn service_of(&self, partition: PartitionId) -> &Service {
        &self.services[self.partitions[partition].service]
    }

    /// The pool of `partition`.
    #[inline]
    pub fn pool_of(&self, partition: PartitionId) -> &Pool {
        &self.pools[self.service_of(partition).pool]
    }

    /// The domains of each tree that hold one of `nodes`.
    pub fn domains_holding(&self, nodes: &NodeSet) -> [FixedBitSet; 2] {
        Tree::BOTH.map(|tree| {
            let domains = &self.trees[tree].domains;
            let mut live = FixedBitSet::with_capacity(domains.len());
            for node in nodes.ones() {
                let mut domain = self.nodes[node].domains[tree];
                while !live.put(domain.index()) && domain != DomainTree::ROOT {
                    domain = domains[domain].parent;
                }
            }
            live
        })
    }

    /// The nodes that pass `test`.
    pub fn nodes_where(&self, test: impl Fn(&Node) -> bool) -> NodeSet {
        let mut set = NodeSet::with_capacity(self.nodes.len());
        set.extend((0..self.nodes.len()).filter(|&node| test(&self.nodes[node])));
        set
    }

    /// Every node's id.
    #[inline]
    pub fn node_ids(&self) -> impl ExactSizeIterator<Item = NodeId> + Clone + use<> {
        (0..self.nodes.len()).map(NodeId::new)
    }

    /// Every metric's id.
    #[inline]
    pub fn metric_ids(&self) -> impl ExactSizeIterator<Item = MetricId> + Clone + use<> {
        (0..self.metrics.len()).map(MetricId::new)
    }

    /// Every partition's id.
    #[inline]
    pub fn partition_ids(&self) -> impl ExactSizeIterator<Item = PartitionId> + Clone + use<> {
        (0..self.partitions.len()).map(PartitionId::new)
    }

    /// A domain in the user's words, such as `upgrade domain 2`. Its name alone may be a bare number.
    pub fn domain_title(&self, tree: Tree, domain: DomainId) -> String {
        format!("{} {}", tree.kind(), self.trees[tree].domains[domain].name)
    }

    /// `partition` in the user's words: its service, and its id if the service has several.
    pub fn partition_name(&self, partition: PartitionId) -> String {
        match self.service_of(partition) {
            service if service.partitions.len() == 1 => service.name.to_string(),
            service => format!("{} partition {}", service.name, self.partitions[partition].id),
        }
    }
}

impl Partition {
    /// The loads of the running replica at `origin`, or of a new one.
    #[inline]
    pub fn loads(&self, origin: Option<u32>) -> RoleLoads {
        origin.and_then(|index| self.running.get(index as usize)).map_or(self.fresh, |running| running.loads)
    }

    /// What it takes to move the running replica at `origin`, or a new one once it is built.
    #[inline]
    pub fn price(&self, origin: Option<u32>) -> MovePrice {
        origin.and_then(|index| self.running.get(index as usize)).map_or(self.fresh_price, |running| running.price)
    }

    /// The price of a new replica and of each running one.
    pub fn prices(&self) -> impl Iterator<Item = MovePrice> + Clone {
        self.running.iter().map(|running| running.price).chain([self.fresh_price])
    }

    /// The least that a move of one of its replicas costs within a cluster.
    pub fn cheapest_move(&self) -> Cost {
        self.running.iter().map(|running| running.price.cost).min().unwrap_or(self.fresh_price.cost)
    }

    /// Changes the price of every replica.
    pub fn reprice(&mut self, change: impl Fn(MovePrice) -> MovePrice) {
        self.fresh_price = change(self.fresh_price);
        self.running.iter_mut().for_each(|running| running.price = change(running.price));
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

    /// Whether any of its replicas is pinned.
    #[inline]
    pub fn has_pins(&self) -> bool {
        self.running.iter().any(|running| running.pinned)
    }

    /// Whether a replica runs on `node` today.
    #[inline]
    pub fn runs_on(&self, node: NodeId) -> bool {
        self.running.iter().any(|running| running.node == node)
    }
}
