//! The schedule file, in the user's names.

use std::ops::Not;

use quorate_models::{NodeId, PartitionId};
use serde::Serialize;
use serde_json::Number;

use crate::plan_file::PartitionEntry;

/// Waves of steps.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleFile<'a> {
    /// The format's version: 1.
    pub version: u32,
    /// What detours, further swaps and other placements cost on top of the plan's `move-cost`.
    pub extra_cost: Number,
    /// The partitions in quorum loss that no step touches.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<PartitionEntry>,
    /// The partitions in quorum loss that are to be recovered first, which may lose data.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recover: Vec<PartitionEntry>,
    /// The partitions that end elsewhere than planned, as the plan's layout has no safe order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replanned: Vec<PartitionEntry>,
    /// The drained nodes to deactivate after the last wave.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deactivate: Vec<&'a str>,
    /// What a script prints before anything else.
    #[serde(skip)]
    pub remarks: Vec<String>,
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
    /// The rules that are broken once the step is made. `upgrade-domain` alone does not need constraints ignored.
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
