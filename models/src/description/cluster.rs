//! Nodes, metrics and clusters as they are written down.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Amounts, Map, Name, Text, is_default};

/// The settings of one metric.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Metric {
    /// Its name; letter case matters.
    pub name: Name,
    /// The share of each capacity to keep free, from 0 to 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub buffer: Option<f64>,
    /// The share of each capacity that may be added to it, or -1 for no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overbooking: Option<f64>,
    /// Its weight in `imbalance`. Default: high, or Service Fabric's for a default metric.
    #[serde(default, skip_serializing_if = "is_default")]
    pub weight: Option<Weight>,
    /// The ratio of highest to lowest load that counts as balanced. Default: a band of 5%; 0 turns balancing off.
    #[serde(default, skip_serializing_if = "is_default")]
    pub balancing_threshold: Option<f64>,
    /// The load up to which a node counts as balanced. Default: 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub activity_threshold: Option<u64>,
    /// Whether its load stays on the source during a move, so that arrivals must fit beside all of today's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub transient: bool,
}

/// How much a metric counts in `imbalance`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Weight {
    /// Not at all.
    Zero,
    /// 0.1.
    Low,
    /// 0.3.
    Medium,
    /// 1.
    #[default]
    High,
}

/// What the nodes of one type share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NodeType {
    /// Its name.
    pub name: Name,
    /// Placement properties.
    #[serde(default, skip_serializing_if = "is_default")]
    pub properties: Map<Text>,
    /// Capacity by metric. A metric that is left out is unlimited.
    #[serde(default, skip_serializing_if = "is_default")]
    pub capacities: Amounts,
    /// By metric, the load above which `cost` counts an `excess`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub soft_limits: Amounts,
    /// Whether no stateful service is eligible on its nodes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stateless_only: bool,
    /// What one node costs, in any one unit, for `size`. Default: 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub price: Option<f64>,
    /// The fewest of its nodes that `size` may choose. Default: 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at_least: u32,
    /// The most of its nodes that `size` may choose. Default: no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at_most: Option<u32>,
}

/// One node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Node {
    /// Its name.
    pub name: Name,
    /// Its node type.
    #[serde(default, skip_serializing_if = "is_default", rename = "type")]
    pub node_type: Option<Name>,
    /// A path such as `fd:/dc1/rack0`. Default: a domain of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fault_domain: Option<Text>,
    /// Its upgrade domain. Default: a domain of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upgrade_domain: Option<Text>,
    /// Default: up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: NodeState,
    /// Overrides its type's properties, key by key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub properties: Map<Text>,
    /// Overrides its type's capacities, key by key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub capacities: Amounts,
    /// Overrides its type's soft limits, key by key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub soft_limits: Amounts,
    /// Whether no stateful service is eligible on it. Default: as its type says.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stateless_only: Option<bool>,
    /// Whether it is a seed node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seed: bool,
    /// Node tags.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: Vec<Name>,
    /// The cluster that it belongs to, in a multi-cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster: Option<Name>,
}

/// Whether a node runs and takes replicas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NodeState {
    /// It keeps and takes replicas.
    #[default]
    Up,
    /// Its replicas run and must move away.
    Draining,
    /// Its replicas are lost.
    Down,
    /// It keeps its replicas as they are, and takes none.
    Paused,
}

/// Which clusters are joined.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MultiCluster {
    /// The configuration in force, if one was ever injected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub configuration: Option<Configuration>,
    /// The clusters that are joined while there is no configuration.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default: Option<Vec<Name>>,
}

impl MultiCluster {
    /// The ids of the joined clusters.
    pub fn joined(&self) -> &[Name] {
        let configured = self.configuration.as_ref().map(|configuration| &configuration.clusters);
        configured.or(self.default.as_ref()).map_or(&[], Vec::as_slice)
    }
}

/// A multi-cluster configuration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Configuration {
    /// The ids of the joined clusters.
    pub clusters: Vec<Name>,
    /// When it was injected, in RFC 3339 form.
    pub timestamp: String,
    /// The operator's remark.
    #[serde(default, skip_serializing_if = "is_default")]
    pub comment: String,
}
