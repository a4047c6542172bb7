//! The schedule file, in the user's names.

use std::ops::Not;

use quorate_formats::named;
use quorate_formats::outage::name_partitions;
use quorate_formats::plan_file::{PartitionEntry, to_number};
use quorate_models::{NodeId, Objective, PartitionId, Problem, Rule, limits};
use serde::Serialize;
use serde_json::Number;

use super::summary::{recovered, remark_on, replanned};
use crate::{Action, Schedule, Step};

named!(spell Action);

/// Waves of steps.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ScheduleFile<'a> {
    /// The format's version: 1.
    pub(crate) version: u32,
    /// What detours, further swaps and other placements cost on top of the plan's `move-cost`.
    pub(crate) extra_cost: Number,
    /// The partitions in quorum loss that no step touches.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) left_out: Vec<PartitionEntry>,
    /// The partitions in quorum loss that are to be recovered first, which may lose data.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) recover: Vec<PartitionEntry>,
    /// The partitions that end elsewhere than planned, as the plan's layout has no safe order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) replanned: Vec<PartitionEntry>,
    /// The drained nodes to deactivate after the last wave.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) deactivate: Vec<&'a str>,
    /// What a script prints before anything else.
    #[serde(skip)]
    pub(crate) remarks: Vec<String>,
    /// The steps of one wave may run at once.
    pub(crate) waves: Vec<Vec<StepEntry<'a>>>,
}

/// One step.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StepEntry<'a> {
    /// What it does.
    pub(crate) action: Action,
    /// The service's name.
    pub(crate) service: &'a str,
    /// The partition's id.
    pub(crate) partition: &'a str,
    /// The node that gives up the replica or the role.
    pub(crate) from: Option<&'a str>,
    /// The node that gets it.
    pub(crate) to: Option<&'a str>,
    /// Whether the replica on `to` is the primary afterwards.
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) primary: bool,
    /// Whether Service Fabric must be told to ignore constraints.
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) ignore_constraints: bool,
    /// The rules that are broken once the step is made. `upgrade-domain` alone does not need constraints ignored.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) breaks: Vec<Rule>,
    /// Whether the step leaves the partition exposed to one domain's loss.
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) exposed: bool,
    /// Whether `to` is a spare node, which a later step leaves.
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) detour: bool,
    /// The partition, `from` and `to` in the problem.
    #[serde(skip)]
    pub(crate) ids: (PartitionId, Option<NodeId>, Option<NodeId>),
}

pub(crate) fn to_file<'a>(problem: &'a Problem, schedule: &Schedule) -> ScheduleFile<'a> {
    let name = |node: Option<NodeId>| node.map(|id| problem.nodes[id].name.as_str());
    let entry = |step: &Step| StepEntry {
        action: step.action,
        service: &problem.service_of(step.partition).name,
        partition: &problem.partitions[step.partition].id,
        from: name(step.from),
        to: name(step.to),
        primary: step.primary,
        ignore_constraints: step.is_forced(),
        breaks: step.breaks.to_vec(),
        exposed: step.exposed,
        detour: step.detour,
        ids: (step.partition, step.from, step.to),
    };
    ScheduleFile {
        version: limits::VERSION,
        extra_cost: to_number(Objective::MoveCost, schedule.extra_cost.0),
        left_out: name_partitions(problem, &schedule.left_out),
        recover: name_partitions(problem, &recovered(problem, schedule)),
        replanned: name_partitions(problem, &replanned(schedule)),
        deactivate: schedule.deactivate.iter().map(|&node| problem.nodes[node].name.as_str()).collect(),
        remarks: remark_on(problem, schedule),
        waves: schedule.waves.iter().map(|wave| wave.iter().map(entry).collect()).collect(),
    }
}
