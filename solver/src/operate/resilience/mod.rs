//! What a layout survives: the loss of each node and each domain, and a fault during an upgrade.

pub(super) mod lack;
mod margin;
mod quorum;
mod room;
#[cfg(test)]
mod tests;
mod totals;
mod vicinity;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use quorate_models::{DomainId, Layout, MetricId, NodeId, PartitionId, Problem, Tree};

/// How much to find out, and with what means.
#[derive(Clone, Debug)]
pub struct ResilienceOptions {
    /// How long the call may take; `None` leaves out whether the rest can take the load.
    pub time_limit: Option<Duration>,
    /// How many threads to use; `None` is one for each core.
    pub threads: Option<NonZeroUsize>,
    /// Set this from any thread to leave the open questions unknown.
    pub stop: Arc<AtomicBool>,
}

impl Default for ResilienceOptions {
    fn default() -> Self {
        Self { time_limit: Some(Duration::from_secs(55)), threads: None, stop: Arc::default() }
    }
}

/// What fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// One node.
    Node(NodeId),
    /// One domain of a tree.
    Domain(Tree, DomainId),
    /// A fault domain, while an upgrade domain is down for its upgrade.
    FaultDuringUpgrade {
        /// The fault domain.
        fault: DomainId,
        /// The upgrade domain.
        upgrade: DomainId,
    },
}

impl Loss {
    /// Whether one node or domain fails, and not two.
    pub fn is_single(self) -> bool {
        !matches!(self, Self::FaultDuringUpgrade { .. })
    }

    /// What fails, in the user's names.
    pub fn describe(self, problem: &Problem) -> String {
        let name = |tree: Tree, domain: DomainId| &problem.trees[tree].domains[domain].name;
        match self {
            Self::Node(node) => problem.nodes[node].name.to_string(),
            Self::Domain(tree, domain) => name(tree, domain).to_string(),
            Self::FaultDuringUpgrade { fault, upgrade } => {
                format!("{} while {} upgrades", name(Tree::Fault, fault), name(Tree::Upgrade, upgrade))
            }
        }
    }
}

/// Whether the nodes that are left can take the load, with any moves that it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Room {
    /// A layout that the checker accepts leaves no more replicas unplaced than before the loss.
    Yes,
    /// It is proved that none does.
    No(Lack),
    /// Time ran out, or the question was not asked.
    Unknown,
}

/// Why the nodes that are left cannot take the load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    /// This partition has fewer nodes left than its target.
    Nodes(PartitionId),
    /// Some services need more of a metric than the nodes that they may use have.
    Capacity {
        /// The metric.
        metric: MetricId,
        /// The least that they need.
        needed: u64,
        /// The sum of those nodes' total limits.
        available: u64,
        /// How many nodes those are.
        nodes: usize,
        /// The domain that they are in, if its rule forces the load there.
        domain: Option<(Tree, DomainId)>,
    },
    /// The solver proved it.
    Layout,
}

impl Lack {
    /// A phrase for a person.
    pub fn describe(self, problem: &Problem) -> String {
        match self {
            Self::Nodes(id) => format!("too few nodes are left for {}", problem.partition_name(id)),
            Self::Capacity { metric, needed, available, nodes, domain } => {
                let (metric, plural) = (&problem.metrics[metric].name, if nodes == 1 { "" } else { "s" });
                let place = domain.map(|(tree, at)| format!(" in {}", problem.trees[tree].domains[at].name));
                let place = place.unwrap_or_default();
                format!("{needed} of {metric} is needed, and {available} is left on {nodes} node{plural}{place}")
            }
            Self::Layout => "no legal layout places every replica".into(),
        }
    }
}

/// The seed nodes after a loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seeds {
    /// Those that still run.
    pub left: usize,
    /// All of them, running or not.
    pub total: usize,
}

impl Seeds {
    /// Whether the cluster stays up.
    pub fn keep_majority(self) -> bool {
        2 * self.left > self.total
    }
}

/// One loss and what follows from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scenario {
    /// What fails.
    pub loss: Loss,
    /// The running nodes that go with it.
    pub nodes: Vec<NodeId>,
    /// Whether it is a domain that only wraps the others, such as the one data centre of a cluster with racks.
    pub is_whole_cluster: bool,
    /// Stateful partitions that lose a replica and keep no majority.
    pub lose_quorum: Vec<PartitionId>,
    /// Partitions that lose a replica and keep fewer than their minimum, or none at all.
    pub below_minimum: Vec<PartitionId>,
    /// The seed nodes, if the cluster names any.
    pub seeds: Option<Seeds>,
    /// Whether the rest can take the load.
    pub room: Room,
}

impl Scenario {
    /// Whether a partition or the seed nodes lose their quorum.
    pub fn costs_quorum(&self) -> bool {
        !self.lose_quorum.is_empty() || self.seeds.is_some_and(|seeds| !seeds.keep_majority())
    }
}

/// The result of [`resilience`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resilience {
    /// Nodes first, then fault domains from the top, upgrade domains, and faults during an upgrade.
    pub scenarios: Vec<Scenario>,
    /// The faults during an upgrade that were left out because there are too many.
    pub pairs_left_out: usize,
}

impl Resilience {
    /// The losses of a single node or domain that cost a quorum.
    pub fn single_points_of_failure(&self) -> impl Iterator<Item = &Scenario> {
        self.scenarios.iter().filter(|each| each.loss.is_single() && !each.is_whole_cluster && each.costs_quorum())
    }
}

/// Tries each loss on `layout`.
pub fn resilience(problem: &Problem, layout: &Layout, options: &ResilienceOptions) -> Resilience {
    let (started, mut found) = (Instant::now(), quorum::survey(problem, layout));
    if let Some(time_limit) = options.time_limit {
        room::assess(problem, layout, &mut found.scenarios, time_limit.saturating_sub(started.elapsed()), options);
    }
    found
}
