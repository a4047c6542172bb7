//! A conflict as the plan file and the summary say it.

use quorate_formats::Plan;
use quorate_formats::cause::{self, Cause, MOST_NAMES, ShortfallKind};
use quorate_formats::plan_file::to_number;
use quorate_formats::text::{agree, counted, list_nodes, list_services, list_some, within_ceilings};
use quorate_models::{Cost, Objective, Problem, Values, open_ceilings};
use quorate_solver::Outcome;

use super::hints::NearMisses;
use super::notes::plan_notes;
use super::{remedy, rule};
use crate::{Assumption, Conflict, Demand, Explanation, Oversize, Shortfall};

/// The plan of a solver's run under the budget `max_move_cost`, without causes or notes.
pub fn to_plan(outcome: Outcome, max_move_cost: Option<Cost>) -> Plan {
    let Outcome { status, layout, objectives, history, report, bounds, statistics, .. } = outcome;
    let rests_on_highs = bounds.iter().filter(|bound| bound.rests_on_highs()).map(|bound| bound.objective).collect();
    let broken = report.map_or_else(Vec::new, |report| report.violations);
    let (what_if, causes, notes) = Default::default();
    Plan {
        status,
        layout,
        has_former_imbalance: false,
        broken,
        objectives,
        max_move_cost,
        history,
        what_if,
        causes,
        notes,
        rests_on_highs,
        statistics,
    }
}

/// Puts the conflicts of one problem into words.
pub(crate) struct Wording<'a> {
    problem: &'a Problem,
    budget: Option<Cost>,
    near_misses: NearMisses<'a>,
}

impl<'a> Wording<'a> {
    /// Prepares for runs on `problem` under `budget`.
    pub(crate) fn new(problem: &'a Problem, budget: Option<Cost>) -> Self {
        Self { problem, budget, near_misses: NearMisses::new(problem) }
    }

    /// The plan of a run, with its causes and notes.
    pub(crate) fn plan(&self, outcome: Outcome, explanation: &Explanation) -> Plan {
        let cause = |conflict: &Conflict| match &outcome.layout {
            Some(layout) if conflict.demand != Demand::Survival => self.cause(&conflict.beside(self.problem, layout)),
            _ => self.cause(conflict),
        };
        Plan {
            causes: explanation.conflicts.iter().map(cause).collect(),
            notes: plan_notes(self.problem, &outcome, explanation, self.budget),
            ..to_plan(outcome, self.budget)
        }
    }

    /// One conflict, with its remedies if it has any yet.
    pub(crate) fn cause(&self, conflict: &Conflict) -> Cause {
        let (problem, affected, services) = (self.problem, conflict.affected(), conflict.services(self.problem));
        let ceilings = open_ceilings(problem, self.budget);
        let cite = |citation| rule::describe(problem, conflict, citation, &ceilings);
        Cause {
            message: message(problem, conflict, &ceilings),
            infeasible: conflict.demand == Demand::Survival,
            services: services.iter().take(MOST_NAMES).map(|&id| problem.services[id].name.clone()).collect(),
            partitions: affected.len() as u64,
            partition: affected.first().map(|&id| problem.partitions[id].id.clone()).unwrap_or_default(),
            rules: [rule::describe_demand(conflict)].into_iter().chain(conflict.citations.iter().map(cite)).collect(),
            minimal: conflict.is_minimal,
            shortfall: conflict.shortfall.as_ref().map(|shortfall| name_shortfall(problem, shortfall)),
            hints: self.near_misses.find(conflict, &services),
            remedies: conflict.remedies.iter().map(|one| remedy::describe(problem, one)).collect(),
        }
    }
}

fn name_shortfall(problem: &Problem, shortfall: &Shortfall) -> cause::Shortfall {
    let (of, metric, [needed, available]) = match *shortfall {
        Shortfall::Replicas { needed, available } => {
            (ShortfallKind::Replicas, None, [needed, available].map(Into::into))
        }
        Shortfall::Load { metric, needed, available, .. } => {
            (ShortfallKind::Load, Some(problem.metrics[metric].name.clone()), [needed, available].map(Into::into))
        }
        Shortfall::Room { oversize: Some(Oversize { metric, amount, free, .. }), .. } => {
            (ShortfallKind::FreeLoad, Some(problem.metrics[metric].name.clone()), [amount, free].map(Into::into))
        }
        Shortfall::Room { needed, available, .. } => {
            (ShortfallKind::NewReplicas, None, [needed, available].map(Into::into))
        }
        Shortfall::Budget { objective, needed, available } => {
            let kind = if objective == Objective::Moves { ShortfallKind::Moves } else { ShortfallKind::MoveCost };
            (kind, None, [needed, available].map(|amount| to_number(objective, amount)))
        }
    };
    cause::Shortfall { of, metric, needed, available }
}

fn message(problem: &Problem, conflict: &Conflict, ceilings: &Values) -> String {
    let (affected, is_hard) = (conflict.affected(), conflict.demand == Demand::Survival);
    let Some(&first) = affected.first() else { return "No layout keeps every rule".into() };
    let services = match conflict.services(problem) {
        services if services.len() > 3 => counted(services.len(), "service"),
        services => list_services(problem, &services),
    };
    let many = format!("{} of {services}", counted(affected.len(), "partition"));
    let who = match affected.len() {
        1 => problem.partition_name(first),
        _ if !conflict.alike.is_empty() => format!("Each of {many}"),
        2..=4 => list_some(affected.iter().map(|&id| problem.partition_name(id)), affected.len()),
        _ => many,
    };
    let (partition, noun) =
        (&problem.partitions[first], if problem.service_of(first).stateful { "replica" } else { "instance" });
    let running = counted(partition.kept as usize, &format!("running {noun}"));
    let cited = ceilings.limited().filter(|&(objective, _)| conflict.cites(Assumption::Ceiling(objective)).is_some());
    let within = within_ceilings(cited);
    match conflict.shortfall {
        Some(Shortfall::Replicas { needed, available }) if is_hard => {
            let nodes = counted(needed as usize, "node");
            let has = if available == 0 { "none".into() } else { format!("only {available}") };
            format!("{who} cannot keep its {running}: it needs {nodes} and may use {has}")
        }
        Some(Shortfall::Replicas { needed, available: 0 }) => {
            format!("{who} can place 0 of {}{within}", counted(needed as usize, noun))
        }
        Some(Shortfall::Replicas { needed, available }) => {
            format!("{who} can place only {available} of {}{within}", counted(needed as usize, noun))
        }
        Some(Shortfall::Load { metric, ref nodes, domain, needed, available }) => {
            let inside =
                domain.map_or_else(String::new, |(tree, domain)| format!(" in {}", problem.domain_title(tree, domain)));
            let place = match nodes.count_ones(..) {
                1 => list_nodes(problem, nodes),
                count => counted(count, "node"),
            };
            // The sum is made under the ceiling on utilisation, even where the capacities alone would be too small.
            let within = within_ceilings(ceilings.limited().filter(|&(objective, _)| objective == Objective::Peak));
            let others = lesser_shortfalls(problem, conflict);
            let (metric, missing) = (&problem.metrics[metric].name, needed - available);
            format!(
                "{missing} of {metric} is lacking on {place}{inside}: {who} must put at least {needed} there, and only {available} fits{within}{others}"
            )
        }
        Some(Shortfall::Budget { objective: Objective::Moves, needed, available }) => {
            let (budget, replicas) = (counted(available as usize, "move"), counted(needed as usize, "replica"));
            format!("The budget of {budget} is too small: {replicas} of {who} must move")
        }
        Some(Shortfall::Budget { objective, needed, available }) => {
            let [needed, available] = [needed, available].map(|cost| objective.format(cost));
            format!(
                "The budget of {available} is too small: the replicas of {who} that must move cost at least {needed}"
            )
        }
        Some(Shortfall::Room { needed, available, oversize, ref nodes, .. }) => {
            let who = if affected.len() == 1 { who } else { services };
            let new = counted(needed as usize, &format!("new {noun}"));
            match oversize {
                Some(Oversize { metric, amount, free, node }) => format!(
                    "A new {noun} of {who} needs {amount} of {}, more than any node has free{within}: of those that it \
                     may use, {} has the most, with at most {free}",
                    problem.metrics[metric].name, problem.nodes[node].name
                ),
                None if nodes.is_clear() => format!("No node has enough free{within} for a new {noun} of {who}"),
                None => format!(
                    "There is room{within} for at most {available} of the {new} of {who}, on {}",
                    list_nodes(problem, nodes)
                ),
            }
        }
        None if conflict.partitions.len() == 2 && !conflict.alike.is_empty() => {
            let parent = problem.service_of(first).affinity.map_or(first, |affinity| affinity.parent);
            let fate = if is_hard { "cannot keep running" } else { "cannot be placed in full" };
            format!("{who} {fate} together with its affinity parent {}", problem.partition_name(parent))
        }
        None if is_hard && conflict.partitions.len() == 1 => format!("{who} cannot keep its {running}{within}"),
        None if is_hard => format!("{who} cannot all keep their running replicas{within}"),
        None => format!("{who} {} placed in full{within}", agree(affected.len(), "cannot be", "cannot all be")),
    }
}

fn lesser_shortfalls(problem: &Problem, conflict: &Conflict) -> String {
    let lack = |shortfall: &Shortfall| match *shortfall {
        Shortfall::Load { metric, needed, available, .. } => {
            Some(format!("{} of {}", needed - available, problem.metrics[metric].name))
        }
        _ => None,
    };
    let lacks: Vec<String> = conflict.lesser_shortfalls.iter().filter_map(lack).collect();
    if lacks.is_empty() { String::new() } else { format!("; also lacking: {}", list_some(&lacks, lacks.len())) }
}
