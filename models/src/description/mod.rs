//! A cluster and its services in the user's own names: what a problem file holds.

mod addition;
mod cluster;
mod cost;
mod service;
mod text;
mod values;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::limits::{MAX_NODES, VERSION};

pub use addition::{Addition, model_node, new_node_names};
pub use cluster::{Configuration, Metric, MultiCluster, Node, NodeState, NodeType, Weight};
pub use cost::{CostTerms, Distances, Stranded};
pub use service::*;
pub use text::{Name, Text, fault_levels, is_within, look_up, trim_name};
pub use values::{Amounts, Map, MoveCost, Partitions};

/// A placement problem as it is written down.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Description {
    /// The format's version: 1.
    pub version: u32,
    /// Cluster-wide settings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settings: Settings,
    /// Metrics that need a buffer, overbooking, weight or threshold. Others need no entry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metrics: Vec<Metric>,
    /// Properties and capacities that nodes share.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_types: Vec<NodeType>,
    /// The nodes.
    #[serde(deserialize_with = "read_nodes")]
    pub nodes: Vec<Node>,
    /// Which clusters are joined, where nodes name their cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub multi_cluster: MultiCluster,
    /// Application groups.
    #[serde(default, skip_serializing_if = "is_default")]
    pub applications: Vec<Application>,
    /// Service packages whose shared process is charged once on each node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub packages: Vec<Package>,
    /// The terms of the objective `cost`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost: Option<CostTerms>,
    /// The services.
    pub services: Vec<Service>,
}

impl Default for Description {
    fn default() -> Self {
        Self {
            version: VERSION,
            settings: Settings::default(),
            metrics: Vec::new(),
            node_types: Vec::new(),
            nodes: Vec::new(),
            multi_cluster: MultiCluster::default(),
            applications: Vec::new(),
            packages: Vec::new(),
            cost: None,
            services: Vec::new(),
        }
    }
}

/// Cluster-wide settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    /// The rule for both domain trees. Default: adaptive.
    #[serde(default, skip_serializing_if = "is_default")]
    pub domain_rule: Option<DomainRule>,
    /// Replaces `domainRule` for fault domains.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fault_domain_rule: Option<DomainRule>,
    /// Replaces `domainRule` for upgrade domains.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upgrade_domain_rule: Option<DomainRule>,
    /// A placement expression that binds every service but those under `fabric:/System/`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub constraint: String,
    /// The cost of taking the role from a running primary. Default: 0.1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub swap_cost: Option<f64>,
    /// What a move between two clusters costs on top of its `moveCost`. Default: 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_move_cost: Option<f64>,
    /// How far a node's load may be from its share and count as balanced, from 0 to 1. It replaces every
    /// `balancingThreshold` but 0. Default: 0.05.
    #[serde(default, skip_serializing_if = "is_default")]
    pub band: Option<f64>,
    /// The rules whose violations of today may stay, or `all`. None of them may grow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tolerate: Vec<Name>,
    /// The rules that are broken where that places more replicas, and then as little as can be.
    #[serde(default, skip_serializing_if = "is_default")]
    pub soft_rules: Vec<Name>,
    /// The most replicas that may change node. Default: no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_moves: Option<u64>,
    /// The most of any capacity that a node may use, where 0.9 is 90%. Default: no limit but the capacity.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_utilisation: Option<f64>,
    /// Whether one running replica on each seed node is pinned. Default: only while `nodes` is minimised.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_seeds: Option<bool>,
}

/// How a partition's replicas spread over fault and upgrade domains.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DomainRule {
    /// Quorum safe on a small, regular grid; otherwise max difference.
    #[default]
    Adaptive,
    /// The counts in sibling domains differ by at most 1.
    MaxDifference,
    /// No domain holds more than the partition can lose.
    QuorumSafe,
    /// No rule.
    None,
}

/// Stops at the limit, since a node takes far more room in memory than in a file.
fn read_nodes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Node>, D::Error> {
    struct Nodes;
    impl<'de> de::Visitor<'de> for Nodes {
        type Value = Vec<Node>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a list")
        }
        fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Vec<Node>, A::Error> {
            let nodes = std::iter::from_fn(|| list.next_element().transpose()).take(MAX_NODES + 1);
            let nodes = Some(nodes.collect::<Result<Vec<_>, _>>()?).filter(|nodes| nodes.len() <= MAX_NODES);
            nodes.ok_or_else(|| de::Error::custom(format_args!("there are more than {MAX_NODES} nodes")))
        }
    }
    deserializer.deserialize_seq(Nodes)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
