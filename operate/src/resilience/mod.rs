//! What a layout survives: the loss of each node and each domain, and a fault during an upgrade.

pub(crate) mod induced;
pub(super) mod lack;
mod margin;
pub(crate) mod output;
pub(crate) mod quorum;
mod removal;
pub(crate) mod room;
#[cfg(test)]
mod tests;
mod totals;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use quorate_models::{DomainId, Layout, MetricId, NodeId, PartitionId, Problem, Seeds, Tree, counted};

use quorate_solver::SolveError;
use quorate_solver::engine::Deadline;
pub use removal::Removal;

/// The share of the time limit that is left for the losses in hand, and for the output.
const WINDING_UP: f64 = 0.1;

/// How much to find out, and with what means.
#[derive(Clone, Debug)]
pub struct ResilienceOptions {
    /// Nodes to take out at once, with their replicas.
    pub down: Vec<NodeId>,
    /// Nodes to take out once their replicas have moved.
    pub drain: Vec<NodeId>,
    /// Whether to leave out the room after each loss, which takes nearly all of the time.
    pub quorum_only: bool,
    /// How long the call may take.
    pub time_limit: Duration,
    /// How many threads to use; `None` is one for each core.
    pub threads: Option<NonZeroUsize>,
    /// Set this from any thread to leave the open questions unknown.
    pub stop: Arc<AtomicBool>,
}

impl Default for ResilienceOptions {
    fn default() -> Self {
        let (down, drain, stop) = Default::default();
        Self { down, drain, quorum_only: false, time_limit: Duration::from_secs(55), threads: None, stop }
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

    /// What fails, with the kind of each domain, for a sentence.
    pub fn title(self, problem: &Problem) -> String {
        match self {
            Self::Node(node) => format!("node {}", problem.nodes[node].name),
            Self::Domain(tree, domain) => problem.domain_title(tree, domain),
            Self::FaultDuringUpgrade { fault, upgrade } => {
                let [fault, upgrade] =
                    [(Tree::Fault, fault), (Tree::Upgrade, upgrade)].map(|(tree, at)| problem.domain_title(tree, at));
                format!("{fault} while {upgrade} upgrades")
            }
        }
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
                let (metric, nodes) = (&problem.metrics[metric].name, counted(nodes, "node"));
                let place = domain.map(|(tree, at)| format!(" in {}", problem.domain_title(tree, at)));
                let place = place.unwrap_or_default();
                format!("{needed} of {metric} is needed, and {available} is left on {nodes}{place}")
            }
            Self::Layout => "no legal layout places every replica".into(),
        }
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
    /// What follows from it.
    pub harm: Harm,
}

/// What follows from losing some nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Harm {
    /// Stateful partitions that lose a replica and keep no majority.
    pub lose_quorum: Vec<PartitionId>,
    /// Partitions that lose a replica and keep fewer than their minimum, or none at all.
    pub below_minimum: Vec<PartitionId>,
    /// The seed nodes, if the cluster names any.
    pub seeds: Option<Seeds>,
    /// Whether the rest can take the load.
    pub room: Room,
}

impl Harm {
    /// Whether the seed nodes lose their majority.
    pub fn loses_seeds(&self) -> bool {
        self.seeds.is_some_and(|seeds| !seeds.keep_majority())
    }

    /// Whether a partition or the seed nodes lose their quorum.
    pub fn costs_quorum(&self) -> bool {
        !self.lose_quorum.is_empty() || self.loses_seeds()
    }

    /// Whether it is proved that the rest cannot take the load.
    pub fn lacks_room(&self) -> bool {
        matches!(self.room, Room::No(_))
    }
}

/// The result of [`resilience`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resilience {
    /// Whether a quorum or the seeds' majority is lost before anything else fails.
    pub is_in_outage: bool,
    /// The partitions without any replica, of which no loss tells anything.
    pub unplaced: Vec<PartitionId>,
    /// Whether the layout has no replica at all.
    pub is_empty: bool,
    /// The nodes that were to be taken out, if any. The scenarios are then those of the cluster that is left, once its
    /// replicas are placed anew; there are none if that was not possible.
    pub removal: Option<Removal>,
    /// Nodes first, then fault domains from the top, upgrade domains, and faults during an upgrade.
    pub scenarios: Vec<Scenario>,
    /// The faults during an upgrade that were left out because there are too many.
    pub pairs_left_out: usize,
    /// Whether the room after each loss was left out on purpose.
    pub quorum_only: bool,
    /// The nodes that the layout empties, if any. They count as room, though a plan may mean to give them back.
    pub emptied: Option<Emptied>,
}

/// Nodes that hold a replica today and none in the layout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Emptied {
    /// The nodes.
    pub nodes: Vec<NodeId>,
    /// The single losses whose room is proved to lie on them.
    pub needed_after: usize,
    /// The single losses that have room, and of which time did not tell whether they need these nodes.
    pub unknown_after: usize,
}

impl Resilience {
    /// The losses of a single node or domain, except a domain that only wraps the others.
    pub fn single_losses(&self) -> impl Iterator<Item = &Scenario> + Clone {
        self.scenarios.iter().filter(|each| each.loss.is_single() && !each.is_whole_cluster)
    }

    /// The single losses that cost a quorum, or that leave too little room.
    pub fn single_points_of_failure(&self) -> impl Iterator<Item = &Scenario> {
        self.single_losses().filter(|each| each.harm.costs_quorum() || each.harm.lacks_room())
    }

    /// Whether all is well; `None` if time ran out before that was known.
    pub fn is_safe(&self) -> Option<bool> {
        let fails = self.is_in_outage
            || self.is_empty
            || !self.unplaced.is_empty()
            || self.removal.as_ref().is_some_and(Removal::is_harmful)
            || self.single_points_of_failure().next().is_some();
        let is_open = self.removal.as_ref().is_some_and(|removal| removal.harm.room == Room::Unknown)
            || (!self.quorum_only && self.single_losses().any(|each| each.harm.room == Room::Unknown));
        (fails || !is_open).then_some(!fails)
    }
}

/// Takes out the nodes that `options` names, if any, and then tries each loss on `layout`.
pub fn resilience(problem: &Problem, layout: &Layout, options: &ResilienceOptions) -> Result<Resilience, SolveError> {
    // After a loss, what counts is whether there is room at all. The ceilings are terms for planned changes.
    let problem = &*problem.without_ceilings();
    let deadline = Deadline::of(&room::solver_options(options)).share(1.0 - WINDING_UP);
    let mut found = Resilience {
        is_in_outage: problem.outage().is_grave(),
        unplaced: problem.partition_ids().filter(|&id| layout.placements[id].is_empty()).collect(),
        is_empty: layout.placements.iter().all(|placement| placement.is_empty()),
        removal: None,
        scenarios: Vec::new(),
        pairs_left_out: 0,
        quorum_only: options.quorum_only,
        emptied: None,
    };
    let mut try_losses = |problem: &Problem, layout: &Layout| {
        (found.scenarios, found.pairs_left_out) = quorum::survey(problem, layout);
        if !options.quorum_only {
            room::assess(problem, layout, &mut found.scenarios, &deadline, options);
        }
    };
    if options.down.is_empty() && options.drain.is_empty() {
        try_losses(problem, layout);
        found.emptied = removal::try_without_emptied(problem, layout, &found, options, &deadline);
    } else {
        let (removal, rest) = removal::take_out(problem, layout, options, &deadline);
        rest.iter().for_each(|rest| try_losses(rest, &Layout::today(rest)));
        found.removal = Some(removal);
    }
    deadline.check().map(|()| found)
}
