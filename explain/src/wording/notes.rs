//! Remarks on a plan: what is left unproved, and what holds an objective up.

use quorate_formats::text::{agree, counted};
use quorate_models::{Cost, Layout, MetricId, NodeId, Objective, PartitionId, Problem};
use quorate_solver::{Outcome, Status};

use super::{objectives, tolerating};
use crate::Explanation;

pub(crate) fn plan_notes(
    problem: &Problem,
    outcome: &Outcome,
    explanation: &Explanation,
    budget: Option<Cost>,
) -> Vec<String> {
    let of_objectives = |layout| objectives::notes(problem, layout, &outcome.objectives, budget);
    let mut notes = outcome.layout.as_ref().map_or_else(Vec::new, of_objectives);
    let legal = outcome.layout.as_ref().filter(|_| matches!(outcome.status, Status::Optimal | Status::Feasible));
    notes.extend(legal.and_then(|layout| tolerating::note(problem, layout, &outcome.objectives)));
    if explanation.omitted > 0 {
        notes.push(format!(
            "{} proved and left out",
            counted(explanation.omitted, "more cause") + agree(explanation.omitted, " was", " were")
        ));
    }
    let measured = |objective| outcome.objectives.iter().find(|measured| measured.objective == objective);
    if let Some(unplaced) = measured(Objective::Unplaced).filter(|_| outcome.status == Status::Feasible) {
        let open = unplaced.value.saturating_sub(unplaced.bound.max(explanation.least_unplaced)) as usize;
        if open > 0 {
            let replicas = counted(open, "unplaced replica");
            notes.push(format!(
                "the run ended with no proof for {replicas}; a longer --time-limit may place more, or find the cause"
            ));
        }
    }
    if let Some((peak, layout)) = measured(Objective::Peak).zip(outcome.layout.as_ref()) {
        notes.extend(hot_replica(problem, layout, peak.value).filter(|_| peak.value > 0 && peak.bound == peak.value));
    }
    notes
}

/// A replica that alone fills its node to the `peak`, and would fill any other that it may use as much.
fn hot_replica(problem: &Problem, layout: &Layout, peak: u64) -> Option<String> {
    /// Each takes a pass over the nodes.
    const MOST_TRIED: usize = 100;
    let fills = |node: NodeId, metric: MetricId, load: u32| {
        problem.nodes[node].capacities[metric].is_some_and(|capacity| capacity.utilisation(load.into()) >= peak)
    };
    let replicas =
        problem.partition_ids().flat_map(|id| layout.placements[id].iter().map(move |&replica| (id, replica)));
    let loads = replicas.flat_map(|(id, replica)| {
        let amounts = problem.load(problem.partitions[id].load_of(replica));
        problem.metric_ids().map(move |metric| (id, replica.node, metric, amounts[metric]))
    });
    let is_stuck = |&(id, _, metric, load): &(PartitionId, NodeId, MetricId, u32)| {
        problem.pool_of(id).arrive.ones().all(|node| fills(NodeId::new(node), metric, load))
    };
    let mut hot = loads.filter(|&(_, node, metric, load)| fills(node, metric, load)).take(MOST_TRIED);
    let (id, node, metric, load) = hot.find(is_stuck)?;
    let (partition, node, metric) =
        (problem.partition_name(id), &problem.nodes[node].name, &problem.metrics[metric].name);
    Some(format!(
        "{partition} alone sets the peak, with {load} of {metric} on {node}. No node that it may use is larger, \
         so no move helps: split the partition, or add a larger node"
    ))
}
