//! Why replicas cannot be placed, as the plan file says it.

mod kinds;

use quorate_models::Name;
use quorate_models::description::{Node, Text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Number;

use crate::json;
pub use kinds::{Condition, Ineligibility, RemedyKind, ShortfallKind};

/// The most names in one list of a cause. A count beside the list has the full number.
pub const MOST_NAMES: usize = 100;

/// A proved conflict between rules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Cause {
    /// What cannot be done, in one sentence.
    pub message: String,
    /// True if it rules out every layout, false if it only leaves replicas unplaced.
    pub infeasible: bool,
    /// The first of the services that it concerns.
    pub services: Vec<Name>,
    /// How many partitions it concerns.
    pub partitions: u64,
    /// The first of them, which belongs to the first service.
    pub partition: Text,
    /// Rules that cannot all hold.
    pub rules: Vec<CitedRule>,
    /// Whether it is proved that the conflict needs each of them.
    pub minimal: bool,
    /// What is lacking, where that can be counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortfall: Option<Shortfall>,
    /// Near misses, such as a value that differs only in letter case.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<String>,
    /// Changes of which any one ends the conflict.
    pub remedies: Vec<Remedy>,
}

/// One rule's part in a conflict.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CitedRule {
    /// The rule's name.
    #[schemars(with = "String")]
    pub rule: Condition,
    /// For `eligibility`: `stateless-only`, `constraint`, `blocked`, `tags`, `draining` or `down`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub reason: Option<Ineligibility>,
    /// For `capacity`, the metric.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metric: Option<Name>,
    /// What the rule asks here.
    pub message: String,
    /// How many nodes it rules out.
    pub node_count: u64,
    /// The first of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<Name>,
}

/// More is needed than there is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shortfall {
    /// `replicas` (for each partition), `load`, `move-cost`, `moves` or, within the budget, `free-load` (on one node, for one
    /// replica) or `new-replicas` (in all).
    #[schemars(with = "String")]
    pub of: ShortfallKind,
    /// For `load` and `free-load`, the metric.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metric: Option<Name>,
    /// At least this much is needed.
    #[serde(deserialize_with = "json::number")]
    pub needed: Number,
    /// At most this much is there.
    #[serde(deserialize_with = "json::number")]
    pub available: Number,
}

/// A change that was tried, and with which the cause's partitions were placed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Remedy {
    /// The kind of change, such as `add-nodes`.
    #[schemars(with = "String")]
    pub change: RemedyKind,
    /// The change, in one sentence.
    pub message: String,
    /// Whether every replica of the whole problem was placed with this change alone.
    pub places_all: bool,
    /// The new target, budget or limit, or what is added to a capacity.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "json::number")]
    pub amount: Option<Number>,
    /// The arguments of `solve` that try the change, beside those that the run had.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
    /// The nodes that change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<Name>,
    /// The nodes to add, ready for the problem file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub add_nodes: Vec<Node>,
}
