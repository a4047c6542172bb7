//! The plan file, in the user's names. Unknown keys are passed over, since other tools write plans too.

use quorate_models::description::{Map, Text};
use quorate_models::{Name, Objective, Problem, Violation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Number;

use crate::cause::{Cause, Condition};
use crate::{WhatIf, json};

/// A layout with what is claimed for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PlanFile {
    /// The format's version: 1.
    #[schemars(extend("default" = 1))]
    pub version: u32,
    /// How far the run got.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["optimal", "feasible", "infeasible", "unknown", "best-effort"]))]
    pub status: Option<String>,
    /// The partitions that have lost their quorum. Their layout is the one to reach after recovery.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub quorum_lost: Vec<PartitionEntry>,
    /// The seed nodes, if any of them is down or leaving.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seeds: Option<SeedsEntry>,
    /// With `best-effort`, how the search for a legal layout ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["infeasible", "unknown"]))]
    pub legal_layout: Option<String>,
    /// With `best-effort`, the rules that the layout still breaks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub broken: Vec<Breach>,
    /// The violations of today that the layout keeps, as `tolerate` lets it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tolerated: Vec<Breach>,
    /// The soft rules that the layout breaks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub soft_broken: Vec<Breach>,
    /// The objectives, in the order in which they were minimised.
    pub objectives: Vec<Claim<String>>,
    /// With `imbalance`, how it is measured. A plan that has a fingerprint and lacks this has the former measure.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["bands"]))]
    pub imbalance_measure: Option<String>,
    /// The objectives whose bound rests on HiGHS's floating point. With `infeasible`, that is `unplaced`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rests_on_highs: Vec<String>,
    /// The budget that the moves were held to.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "json::number")]
    pub max_move_cost: Option<Number>,
    /// How the cluster was taken to differ from the problem file.
    #[serde(skip_serializing_if = "WhatIf::is_empty")]
    pub what_if: WhatIf,
    /// Why there is no legal layout, or why replicas stay unplaced. Each is proved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
    /// What else a reader should know, such as what was left unproved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Services whose domain rule lets one domain take a partition's quorum with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub quorum_risks: Vec<QuorumRisk>,
    /// Every partition's replicas. Absent if the status is `infeasible` or `unknown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<Vec<Entry>>,
    /// How value and bound moved during the run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Moment>,
    /// Identifies the problem that the plan was made for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
}

/// Lost quorums, and seed nodes that are down or leaving.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OutageEntry {
    /// The partitions that have lost their quorum.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub quorum_lost: Vec<PartitionEntry>,
    /// The seed nodes, if any of them is down or leaving.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seeds: Option<SeedsEntry>,
}

/// One partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PartitionEntry {
    /// The service's name.
    pub service: Name,
    /// The partition's id.
    pub partition: Text,
}

/// The seed nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SeedsEntry {
    /// How many run and stay.
    pub left: usize,
    /// How many there are.
    pub total: usize,
    /// Whether those that are left keep the cluster alive.
    pub majority: bool,
    /// Those that are down.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub down: Vec<Name>,
    /// Those that drain, or whose cluster is not joined.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub leaving: Vec<Name>,
}

/// One objective's value and bound.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
// A file may name objectives that this release does not know, so there the name is text.
pub struct Claim<N = Objective> {
    /// The objective.
    pub name: N,
    /// The layout's value.
    #[serde(deserialize_with = "json::number")]
    pub value: Number,
    /// No legal layout that is as good on the earlier objectives has a lower value.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "json::number")]
    pub bound: Option<Number>,
}

impl Claim {
    /// The claim with its objective as text.
    pub fn spelt(self) -> Claim<String> {
        Claim { name: self.name.name().into(), value: self.value, bound: self.bound }
    }
}

/// One breach of a rule, with whatever it concerns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[allow(missing_docs, reason = "each optional name is that of the thing that the field is named for")]
pub struct Breach {
    pub rule: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<Name>,
    /// For a rule between two services, the one that `service` sets a limit on.
    #[serde(rename = "otherService", skip_serializing_if = "Option::is_none")]
    pub other_service: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metric: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain: Option<Name>,
    /// For a ceiling, the objective that is above it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objective: Option<Name>,
    /// What was counted.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "json::number")]
    pub found: Option<Number>,
    /// The limit that it breaks.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "json::number")]
    pub limit: Option<Number>,
    /// The breach in one sentence.
    pub message: String,
}

/// The replicas of one partition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// The service's name.
    pub service: Name,
    /// The partition's id.
    pub partition: Text,
    /// Its replicas.
    #[serde(default)]
    pub replicas: Vec<PlannedReplica>,
}

/// One replica of a layout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedReplica {
    /// Its node in the layout.
    pub node: Name,
    /// Where it runs today. A new replica has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<Name>,
    /// Where several of the partition's replicas run on `from`: which of them it is, counting from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance: Option<u32>,
    /// Whether it is the primary.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub primary: bool,
}

/// The first open objective at one moment of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Moment {
    /// The time since the run began.
    pub seconds: f64,
    /// The objective.
    pub objective: String,
    /// The best legal layout's value, once there is one.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "json::number")]
    pub value: Option<Number>,
    /// The proved bound.
    #[serde(deserialize_with = "json::number")]
    pub bound: Number,
}

/// A service with partitions that would lose their quorum with one domain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QuorumRisk {
    /// The service's name.
    pub service: Name,
    /// `fault-domain` or `upgrade-domain`.
    #[schemars(with = "String")]
    pub rule: Condition,
    /// How many of its partitions are at risk.
    pub partitions: u64,
    /// The first of them.
    pub partition: Text,
    /// The domain that would take that partition's quorum with it.
    pub domain: Name,
    /// That partition's replicas in the domain.
    pub held: u32,
    /// That partition's replicas in all.
    pub replicas: u32,
}

/// Short digests of a problem's parts, so that a difference can be named.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fingerprint {
    /// The digest of each of the file's other sections.
    pub sections: Map<Name>,
    /// The digest of each node.
    pub nodes: Map<Name>,
    /// The digest of each service, with its replicas.
    pub services: Map<Name>,
}

/// An objective's whole-number `value` as files show it.
pub fn to_number(objective: Objective, value: u64) -> Number {
    let scale = objective.scale();
    let fraction = Number::from_f64(value as f64 / scale as f64).filter(|_| !value.is_multiple_of(scale));
    fraction.unwrap_or_else(|| (value / scale).into())
}

/// The whole-number value nearest to `number`; 0 for a negative one.
pub fn from_number(objective: Objective, number: &Number) -> u64 {
    let rounded = || (number.as_f64().unwrap_or(0.0) * objective.scale() as f64).round() as u64;
    number.as_u64().map_or_else(rounded, |whole| whole.saturating_mul(objective.scale()))
}

/// `violations` as files state them.
pub(crate) fn name_violations(problem: &Problem, violations: &[Violation]) -> Vec<Breach> {
    violations.iter().map(|violation| name_violation(problem, violation)).collect()
}

fn name_violation(problem: &Problem, violation: &Violation) -> Breach {
    let number = |amount: u64| violation.objective.map_or(amount.into(), |objective| to_number(objective, amount));
    let (found, limit) = violation.amounts.unzip();
    Breach {
        rule: violation.rule.name().into(),
        service: violation.service_name(problem).cloned(),
        other_service: violation.other_service_name(problem).cloned(),
        partition: violation.partition.map(|id| problem.partitions[id].id.as_str().into()),
        node: violation.node.map(|id| problem.nodes[id].name.clone()),
        metric: violation.metric.map(|id| problem.metrics[id].name.clone()),
        group: violation.group.map(|id| problem.groups[id].name.clone()),
        domain: violation.domain_name(problem).map(Into::into),
        objective: violation.objective.map(|objective| objective.name().into()),
        found: found.map(number),
        limit: limit.map(number),
        message: violation.describe(problem),
    }
}

/// The file's JSON Schema.
pub fn schema() -> serde_json::Value {
    let mut schema = schemars::schema_for!(PlanFile).to_value();
    schema["title"] = "Quorate plan".into();
    schema
}
