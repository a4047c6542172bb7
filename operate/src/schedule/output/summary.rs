//! A schedule in words.

use quorate_formats::outage::describe_outage;
use quorate_formats::text::{Page, counted, name_some};
use quorate_models::{NodeId, NodeState, PartitionId, Problem};

use crate::{Action, Schedule, Step};

/// The partitions or nodes that one sentence names.
const MOST_NAMED: usize = 10;

pub(super) fn recovered(problem: &Problem, schedule: &Schedule) -> Vec<PartitionId> {
    if schedule.left_out.is_empty() { problem.outage().quorum_lost } else { Vec::new() }
}

pub(super) fn replanned(schedule: &Schedule) -> Vec<PartitionId> {
    schedule.replanned.iter().map(|&(id, _)| id).collect()
}

/// A sentence on each way in which `schedule` does more or less than the plan says.
pub(crate) fn remark_on(problem: &Problem, schedule: &Schedule) -> Vec<String> {
    let name = |ids: &[PartitionId]| name_some(ids.iter().map(|&id| problem.partition_name(id)), MOST_NAMED);
    let is_kept = |&node: &NodeId| {
        let own = &problem.nodes[node];
        own.state == NodeState::Draining && own.joined && schedule.deactivate.binary_search(&node).is_err()
    };
    let kept: Vec<_> = problem.node_ids().filter(is_kept).map(|node| problem.nodes[node].name.to_string()).collect();
    let remarks = [
        name(&schedule.left_out).map(|names| {
            format!(
                "Left out, as the quorum is lost: {names}. Bring the nodes back, or schedule with --accept-data-loss."
            )
        }),
        name(&recovered(problem, schedule))
            .map(|names| format!("Recovered from quorum loss, which may lose data: {names}.")),
        name(&replanned(schedule)).map(|names| {
            let extra = schedule.extra_cost;
            format!("The plan's layout has no safe order. At an extra cost of {extra}, these end elsewhere: {names}.")
        }),
        name_some(kept.into_iter(), MOST_NAMED).map(|names| {
            format!("Not deactivated, as they keep a replica or are seeds that cannot be spared: {names}.")
        }),
    ];
    remarks.into_iter().flatten().collect()
}

/// Such as `3 moves, 1 swap`.
pub(crate) fn count_actions<'a>(steps: impl Iterator<Item = &'a Step> + Clone) -> String {
    let counts = [Action::Move, Action::Swap, Action::Add, Action::Drop].into_iter().filter_map(|action| {
        let count = steps.clone().filter(|step| step.action == action).count();
        (count > 0).then(|| counted(count, action.name()))
    });
    counts.reduce(|all, one| format!("{all}, {one}")).unwrap_or_else(|| "no change".into())
}

/// The waves, and every kind of step that needs a second look.
pub fn summarize_schedule(problem: &Problem, schedule: &Schedule) -> String {
    let mut page = Page::default();
    describe_outage(problem).iter().for_each(|sentence| page.line(sentence));
    describe_waves(page, problem, schedule)
}

/// The rest of `page`.
pub(crate) fn describe_waves(mut page: Page, problem: &Problem, schedule: &Schedule) -> String {
    remark_on(problem, schedule).iter().for_each(|sentence| page.line(sentence));
    if !page.0.is_empty() {
        page.line("");
    }
    page.line(&format!("{}: {}", counted(schedule.waves.len(), "wave"), count_actions(schedule.steps())));
    let numbered = || (1..).zip(&schedule.waves);
    page.table(numbered().map(|(at, wave)| [format!("wave {at}"), count_actions(wave.iter())]), schedule.waves.len());
    let mut list = |title: &str, is_listed: fn(&Step) -> bool| {
        let steps =
            numbered().flat_map(|(at, wave)| wave.iter().filter(|step| is_listed(step)).map(move |step| (at, step)));
        let row = |(at, step): (usize, &Step)| {
            let rules: Vec<_> = step.breaks.iter().map(|rule| rule.name()).collect();
            [format!("wave {at}"), step.describe(problem), rules.join(", ")]
        };
        let count = steps.clone().count();
        if count > 0 {
            page.heading(&format!("{title}: {}", counted(count, "step")));
            page.table(steps.map(row), count);
        }
    };
    list("Through a spare node", |step| step.detour);
    list("With constraints ignored, which a script must be told that it may", Step::is_forced);
    list("Against a soft rule only", |step| !step.breaks.is_empty() && !step.is_forced());
    list("Exposed to the loss of one domain", |step| step.exposed);
    let emptied = schedule.deactivate.iter().map(|&node| problem.nodes[node].name.to_string());
    name_some(emptied, MOST_NAMED).iter().for_each(|names| page.heading(&format!("Deactivated in the end: {names}")));
    if schedule.extra_cost.0 > 0 {
        page.heading(&format!("Extra cost, on top of the plan's: {}", schedule.extra_cost));
    }
    page.0
}
