//! What binds a fleet, and what else its reader should know.

use std::collections::{BTreeMap, BTreeSet};

use quorate_formats::text::{agree, counted, list_node_ids, list_services, list_some};
use quorate_models::{NodeState, Problem, ServiceId};

use super::SizeOptions;
use super::catalogue::{Catalogue, instance};
use super::failures::Failure;
use super::fleet::Fleet;
use super::master::Master;
use super::needs::Resource;
use super::regions::Region;
use super::resized::Binding;
use super::sites::MOST_SITES;
use super::trial::Passed;
use crate::Loss;

pub(super) fn find_binding(master: &Master, fleet: &Fleet) -> Vec<Binding> {
    let (catalogue, problem) = (master.catalogue, &master.catalogue.problem);
    let of_region = |region: &Region| {
        let all =
            region.all_needs().map(|(need, zone)| (need.fullness(&fleet.counts, master.failures), need.resource, zone));
        let ((fullness, failure), resource, zone) =
            all.reduce(|most, own| if own.0.0 > most.0.0 { own } else { most })?;
        let used = Vec::from_iter(region.offers.ones().filter(|&offer| fleet.counts[offer] > 0));
        let types = BTreeSet::from_iter(used.iter().map(|&offer| catalogue.offers[offer].node_type));
        let is_whole = (0..catalogue.offers.len()).all(|offer| {
            fleet.counts[offer] == 0 || region.offers[offer] == types.contains(&catalogue.offers[offer].node_type)
        });
        let names: Option<Vec<_>> = types.iter().map(|&own| catalogue.types[own].name.as_ref()).collect();
        let mut nodes = match names.filter(|_| is_whole) {
            Some(names) => format!("the {} nodes", list_some(&names, names.len())),
            None if region.offers.is_full() => "the nodes".into(),
            None => format!("the nodes of {}", list_services(problem, &region.services[..1])),
        };
        nodes.extend(zone.map(|zone| format!(" in {}", problem.domain_title(zone.domain.0, zone.domain.1))));
        let (metric, replica_size) = match resource {
            Resource::Load(metric) => (Some(metric), None),
            Resource::Slots(metric, size) => (Some(metric), Some(size)),
            Resource::Hosts => (None, None),
        };
        let (metric, loss) = (
            metric.map(|id| problem.metrics[id].name.to_string()),
            failure.map(|index| title(catalogue, &master.failures[index])),
        );
        Some(Binding { nodes, loss, metric, replica_size, fullness })
    };
    let mut binding = Vec::from_iter(master.regions.iter().filter_map(of_region));
    binding.sort_by(|a, b| b.fullness.total_cmp(&a.fullness));
    binding.dedup();
    binding
}

fn title(catalogue: &Catalogue, failure: &Failure) -> String {
    match failure.loss {
        Loss::Node(_) if catalogue.offers[failure.offers[0]].model.is_some() || failure.shortfalls.is_empty() => {
            "a node".into()
        }
        loss => loss.title(&catalogue.problem),
    }
}

/// Remarks on the question, whatever its answer.
pub(super) fn on_request(problem: &Problem, catalogue: &Catalogue) -> Vec<String> {
    let (settings, mut notes) = (&problem.description.settings, Vec::new());
    let is_limited = |&metric: &quorate_models::MetricId| {
        catalogue.problem.nodes.iter().any(|node| node.capacities[metric].is_some())
    };
    if !problem.loaded_metrics().iter().any(is_limited) {
        notes.push(
            "No load has a capacity, so only the placement rules set the size. Give the node types capacities.".into(),
        );
    }
    if catalogue.types.len() > 1 && problem.description.node_types.iter().all(|own| own.price.is_none()) {
        notes.push("No node type has a `price`, so every node costs 1, whatever its size.".into());
    }
    if !(settings.tolerate.is_empty() && settings.soft_rules.is_empty()) {
        notes.push("The fleet is sized to keep every rule, also those that are soft or tolerated.".into());
    }
    if !catalogue.has_all_sites {
        notes.push(format!(
            "The types and domains make more than {MOST_SITES} sites, so new nodes join only a fault and an upgrade domain that share a node today."
        ));
    }
    notes
}

/// What may close a gap.
pub(super) fn on_gap(options: &SizeOptions) -> String {
    let flags =
        if options.allow_shuffle { "A longer --time-limit" } else { "A longer --time-limit, or --allow-shuffle," };
    format!("{flags} may find a cheaper fleet. The bound counts capacity, and sees only a part of the domain rules.")
}

/// Remarks on the fleet that `passed`.
pub(super) fn on_fleet(problem: &Problem, master: &Master, passed: &Passed, options: &SizeOptions) -> Vec<String> {
    let (catalogue, fleet, mut notes) = (master.catalogue, &passed.fleet, Vec::new());
    let mut short = BTreeMap::<Vec<ServiceId>, Vec<String>>::new();
    for failure in
        master.failures.iter().filter(|failure| !failure.shortfalls.is_empty() && !fleet.losses(failure).is_empty())
    {
        short
            .entry(failure.shortfalls.iter().map(|&(id, _)| id).collect())
            .or_default()
            .push(title(catalogue, failure));
    }
    notes.extend(short.into_iter().map(|(services, losses)| {
        format!(
            "On the loss of {}{}, the rules of {} cannot be met on any fleet. This one has room for the replicas that can be placed.",
            agree(losses.len(), "", "any of "),
            list_some(&losses, losses.len()),
            list_services(problem, &services),
        )
    }));
    if passed.most_moved > 0 && !options.allow_shuffle {
        notes.push(format!(
            "After some losses the domain rules leave a new replica no place unless a survivor of its own partition moves. That took at most {}.",
            counted(passed.most_moved, "move")
        ));
    }
    let down =
        Vec::from_iter(fleet.removed.iter().copied().filter(|&node| problem.nodes[node].state == NodeState::Down));
    if !down.is_empty() {
        notes.push(format!(
            "{} {} down, and so counted as gone.",
            list_node_ids(problem, &down),
            agree(down.len(), "is", "are")
        ));
    }
    if problem.outage().seeds.is_none() && !fleet.removed.is_empty() {
        notes.push("No node is marked `seed`, so a seed node may be among those to remove.".into());
    }
    if passed.values[quorate_models::Objective::Moves] > problem.ceilings[quorate_models::Objective::Moves] {
        notes.push("The change takes more moves than `maxMoves` allows, so its plan raises that.".into());
    }
    if leaves_gaps(problem, fleet) && !options.highest_first {
        notes.push(
            "On Azure a scale set shrinks from its highest instance. --highest-first sizes it in that order.".into(),
        );
    }
    notes
}

/// Whether a scale set keeps an instance above one that it gives up.
fn leaves_gaps(problem: &Problem, fleet: &Fleet) -> bool {
    let mut lowest = BTreeMap::new();
    for (set, number) in fleet.removed.iter().filter_map(|&node| instance(&problem.nodes[node].name)) {
        lowest.entry(set).and_modify(|known: &mut u64| *known = number.min(*known)).or_insert(number);
    }
    let mut kept = fleet.members.iter().flatten().filter_map(|node| instance(&problem.nodes.get(node.index())?.name));
    kept.any(|(set, number)| lowest.get(set).is_some_and(|&lowest| lowest < number))
}
