//! A broken rule, as data and in the user's own names.

use std::fmt;

use crate::{Cost, DomainId, GroupId, MetricId, NodeId, NodeState, PartitionId, Problem, Tree};

macro_rules! rules {
    ($($(#[$doc:meta])* $rule:ident = $name:literal,)*) => {
        /// A rule of legal layouts.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule {
            $($(#[$doc])* $rule,)*
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$(Self::$rule,)*];

            /// Its name in files and messages.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$rule => $name,)*
                }
            }
        }
    };
}

rules! {
    /// Every replica is on a node that its service may use.
    Eligibility = "eligibility",
    /// A node holds at most one replica of a partition.
    OnePerNode = "one-per-node",
    /// No replica arrives on a node where its partition runs today.
    Arrival = "arrival",
    /// A partition has at most its target.
    Size = "size",
    /// No running replica is dropped, except the surplus.
    Survival = "survival",
    /// A stateful partition with replicas has one primary: a running replica, if it has any.
    Primary = "primary",
    /// The service's rule holds in the fault domain tree.
    FaultDomain = "fault-domain",
    /// The service's rule holds in the upgrade domain tree.
    UpgradeDomain = "upgrade-domain",
    /// No node's load passes its total limit.
    Capacity = "capacity",
    /// The move cost is within the budget.
    Budget = "budget",
    /// A partition with replicas has at least its minimum.
    Minimum = "minimum",
    /// A new partition gets all of its replicas or none.
    AllOrNothing = "all-or-nothing",
    /// The primary is in a preferred domain.
    PreferredPrimary = "preferred-primary",
    /// A child's replicas follow its parent's.
    Affinity = "affinity",
    /// A paused node keeps its replicas and their roles.
    Paused = "paused",
    /// With `target: -1`, instances never move, and those on eligible nodes stay.
    EveryNode = "every-node",
    /// An application uses at most its maximum of nodes.
    MaximumNodes = "maximum-nodes",
    /// An application's load is within its capacity, on each node and in all.
    ApplicationCapacity = "application-capacity",
    /// A single-instance service has one activation.
    SingleInstance = "single-instance",
    /// No replica is on a cluster that is not joined.
    NotJoined = "not-joined",
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One breach of a rule, with whatever it concerns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each field is named for its type")]
pub struct Violation {
    pub rule: Rule,
    pub partition: Option<PartitionId>,
    pub node: Option<NodeId>,
    pub metric: Option<MetricId>,
    pub group: Option<GroupId>,
    /// A domain of the tree that `rule` names.
    pub domain: Option<DomainId>,
    /// What was counted, and the limit that it breaks.
    pub amounts: Option<(u64, u64)>,
}

#[allow(missing_docs, reason = "each method sets the field of its name")]
impl Violation {
    pub fn new(rule: Rule) -> Self {
        Self { rule, partition: None, node: None, metric: None, group: None, domain: None, amounts: None }
    }

    pub fn partition(self, partition: PartitionId) -> Self {
        Self { partition: Some(partition), ..self }
    }

    pub fn node(self, node: NodeId) -> Self {
        Self { node: Some(node), ..self }
    }

    pub fn metric(self, metric: MetricId) -> Self {
        Self { metric: Some(metric), ..self }
    }

    pub fn group(self, group: GroupId) -> Self {
        Self { group: Some(group), ..self }
    }

    pub fn amounts(self, found: u64, limit: u64) -> Self {
        Self { amounts: Some((found, limit)), ..self }
    }
}

impl Violation {
    /// The name of the domain that it concerns.
    pub fn domain_name<'a>(&self, problem: &'a Problem) -> Option<&'a str> {
        let tree = if self.rule == Rule::FaultDomain { Tree::Fault } else { Tree::Upgrade };
        Some(&problem.trees[tree].domains[self.domain?].name)
    }

    /// One sentence for a person.
    pub fn describe(&self, problem: &Problem) -> String {
        let partition = self.partition.map_or_else(String::new, |id| problem.partition_name(id));
        let node = self.node.map_or("", |id| &problem.nodes[id].name);
        let metric = self.metric.map_or("", |id| &problem.metrics[id].name);
        let group = self.group.map_or("", |id| &problem.groups[id].name);
        let domain = self.domain_name(problem).unwrap_or_default();
        let (found, limit) = self.amounts.unwrap_or_default();
        let counted = self.amounts.is_some();
        match self.rule {
            Rule::Eligibility => {
                let why = match self.node.map(|id| problem.nodes[id].state) {
                    Some(NodeState::Draining) => "is draining",
                    Some(NodeState::Down) => "is down",
                    Some(NodeState::Paused) => "is paused",
                    _ if self.node.zip(self.partition).is_some_and(|(node, id)| {
                        problem.nodes[node].stateless_only && problem.service_of(id).stateful
                    }) =>
                    {
                        "takes only stateless services"
                    }
                    _ => "the service may not use",
                };
                format!("{partition} has a replica on {node}, which {why}")
            }
            Rule::OnePerNode => format!("{partition} has {found} replicas on {node}"),
            Rule::Arrival => format!("a replica of {partition} arrives on {node}, where the partition runs today"),
            Rule::Size => format!("{partition} has {found} replicas; its target is {limit}"),
            Rule::Survival if counted => format!("{partition} keeps {found} running replicas and must keep {limit}"),
            Rule::Survival => {
                format!("the replica of {partition} on {node} does not come from a running replica of its own")
            }
            Rule::Primary if counted => format!("{partition} has {found} primaries and needs {limit}"),
            Rule::Primary => {
                format!("the primary of {partition} on {node} is new, though running replicas hold the data")
            }
            Rule::FaultDomain | Rule::UpgradeDomain => {
                format!("{partition} has {found} replicas in {domain}, where its domain rule allows {limit}")
            }
            Rule::Capacity => format!("{node} carries {found} of {metric}; its limit is {limit}"),
            Rule::Budget => format!("the moves cost {}; the budget is {}", Cost(found), Cost(limit)),
            Rule::Minimum => format!("{partition} has {found} replicas; its minimum is {limit}"),
            Rule::AllOrNothing => format!("{partition} gets {found} of {limit} replicas, and asks for all or none"),
            Rule::PreferredPrimary => format!("the primary of {partition} is on {node}, outside its preferred domains"),
            Rule::Affinity => format!("the replica of {partition} on {node} does not follow its parent"),
            Rule::Paused => format!("the replica of {partition} on {node} changes, though the node is paused"),
            Rule::EveryNode => {
                format!("the instance of {partition} on {node} is moved or dropped, though its target is -1")
            }
            Rule::MaximumNodes => format!("{group} uses {found} nodes; its maximum is {limit}"),
            Rule::ApplicationCapacity if self.node.is_some() => {
                format!("{group} puts {found} of {metric} on {node}; its limit for a node is {limit}")
            }
            Rule::ApplicationCapacity => format!("{group} grows to {found} of {metric}; its total capacity is {limit}"),
            Rule::SingleInstance => format!("{partition} is single-instance and has {found} activations"),
            Rule::NotJoined => format!("{partition} has a replica on {node}, whose cluster is not joined"),
        }
    }
}
