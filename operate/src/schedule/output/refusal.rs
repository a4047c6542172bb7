//! Why there is no schedule, and what to do about it.

use quorate_formats::text::name_some;
use quorate_models::{PartitionId, Problem};

use crate::{Blocked, Refusal};

/// The partitions or steps that a refusal names.
const MOST_NAMED: usize = 200;

/// Why there is no schedule, and what to do about it: a line each.
pub fn explain_refusal(problem: &Problem, refusal: &Refusal) -> Vec<String> {
    let details = list_details(problem, refusal);
    let more = (details.len() > MOST_NAMED).then(|| format!("and {} more", details.len() - MOST_NAMED));
    let title = format!("{refusal}{}", if details.is_empty() { "" } else { ":" });
    let details = details.into_iter().take(MOST_NAMED).chain(more).map(|line| format!("  {line}"));
    let is_held_up = matches!(refusal, Refusal::Deadlock(_)) && !problem.outage().quorum_lost.is_empty();
    let note =
        "note: without --accept-data-loss, partitions in quorum loss stay where they are, and may hold that room";
    let last = is_held_up.then(|| note.into()).into_iter().chain([format!("help: {}", way_out(refusal))]);
    [title].into_iter().chain(details).chain(last).collect()
}

fn list_details(problem: &Problem, refusal: &Refusal) -> Vec<String> {
    match refusal {
        Refusal::Illegal(broken) => broken.iter().map(|one| one.describe(problem)).collect(),
        Refusal::Deadlock(blocked) => blocked.iter().map(|entry| describe_blocked(problem, entry, blocked)).collect(),
        Refusal::Costly(_, first) => list_details(problem, first),
        _ => refusal.partitions().into_iter().map(|id| problem.partition_name(id)).collect(),
    }
}

/// The first few partitions that `refusal` concerns.
pub(crate) fn name_troubled(problem: &Problem, refusal: &Refusal) -> String {
    let name = |id: PartitionId| problem.partition_name(id);
    name_some(refusal.partitions().into_iter().map(name), 3).unwrap_or_else(|| "these changes".into())
}

pub(crate) fn way_out(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Illegal(_) => "solve the problem again".into(),
        Refusal::Exposure(_) | Refusal::Trapped(_) => {
            "pass --allow-exposure to accept that for as few waves as can be, or add a node in another domain".into()
        }
        Refusal::Deadlock(_) => {
            "plan with a spare node (--add-nodes), or keep room for moves with a buffer on the metric".into()
        }
        Refusal::Costly(extra, first) => {
            format!(
                "pass --max-extra-cost {extra} to end in another layout that has a safe order; or {}",
                way_out(first)
            )
        }
        Refusal::OutOfTime => "give `schedule` a longer --time-limit".into(),
        Refusal::Internal(_) => "run nothing, and report this with the problem and the plan".into(),
    }
}

fn describe_blocked(problem: &Problem, entry: &Blocked, all: &[Blocked]) -> String {
    let (node, Blocked { rule, missing, .. }) = (&problem.nodes[entry.node].name, entry);
    let obstacle = match entry.metric {
        Some(metric) => format!("lacks {missing} of {}", problem.metrics[metric].name),
        None => format!("would pass the limit of rule `{rule}` by {missing}"),
    };
    let mut text = format!("{}: {node} {obstacle}", entry.step.describe(problem));
    for (position, &other) in entry.waits_for.iter().take(3).enumerate() {
        text += &format!(
            "{} {}",
            if position == 0 { "; it waits for" } else { ", and" },
            all[other].step.describe(problem)
        );
    }
    text
}
