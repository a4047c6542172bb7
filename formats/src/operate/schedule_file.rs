//! The schedule file, in the user's names.

use std::ops::Not;

use quorate_models::{NodeId, PartitionId};
use serde::Serialize;
use serde_json::Number;

/// Waves of steps.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleFile<'a> {
    /// The format's version: 1.
    pub version: u32,
    /// What detours and further swaps cost on top of the plan's `move-cost`.
    pub extra_cost: Number,
    /// The steps of one wave may run at once.
    pub waves: Vec<Vec<StepEntry<'a>>>,
}

/// One step.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StepEntry<'a> {
    /// `move`, `swap`, `add` or `drop`.
    pub action: &'static str,
    /// The service's name.
    pub service: &'a str,
    /// The partition's id.
    pub partition: &'a str,
    /// The node that gives up the replica or the role.
    pub from: Option<&'a str>,
    /// The node that gets it.
    pub to: Option<&'a str>,
    /// Whether the replica on `to` is the primary afterwards.
    #[serde(skip_serializing_if = "Not::not")]
    pub primary: bool,
    /// Whether Service Fabric must be told to ignore constraints.
    #[serde(skip_serializing_if = "Not::not")]
    pub ignore_constraints: bool,
    /// The rules that make that necessary.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub breaks: Vec<&'static str>,
    /// Whether the step leaves the partition exposed to one domain's loss.
    #[serde(skip_serializing_if = "Not::not")]
    pub exposed: bool,
    /// Whether `to` is a spare node, which a later step leaves.
    #[serde(skip_serializing_if = "Not::not")]
    pub detour: bool,
    /// The partition, `from` and `to` in the problem.
    #[serde(skip)]
    pub ids: (PartitionId, Option<NodeId>, Option<NodeId>),
}
