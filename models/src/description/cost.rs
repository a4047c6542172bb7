//! The objective `cost` as it is written down.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Map, Name, Text, is_default};

/// The terms that the objective `cost` adds up. Every weight is a whole number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CostTerms {
    /// A weight for any of `move-cost`, `moves`, `very-high-moves` and `nodes`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub objectives: Map<u64>,
    /// By metric, the weight of each unit of load above a node's soft limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub excess: Map<u64>,
    /// Costs for room in one metric that is of no use without room in another.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stranded: Vec<Stranded>,
    /// What a move costs between groups of nodes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub distances: Option<Distances>,
    /// The weight of the most moves that any one service makes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub busiest_service: u64,
}

/// On each node, `weight` for each unit by which the room in `needs` is below `ratio` times the room in `metric`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Stranded {
    /// The metric whose room may be stranded.
    pub metric: Name,
    /// The metric that it takes to use that room.
    pub needs: Name,
    /// The units of `needs` that go with one of `metric`.
    pub ratio: u64,
    /// The cost of each unit of `needs` that is lacking.
    pub weight: u64,
}

/// A table of what one move costs, by the value that a property has on its two nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Distances {
    /// The property, which every node has.
    pub between: Name,
    /// Its values, in the order of the rows and columns.
    pub values: Vec<Text>,
    /// A row for each value that a replica leaves, with a column for each that it goes to.
    pub costs: Vec<Vec<u32>>,
}
