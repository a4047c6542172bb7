//! Why no fleet can work.

use quorate_explain::{Fallback, solve_to_plan};
use quorate_formats::text::{counted, list_some};
use quorate_models::{Layout, NodeLoads, NodeState, PartitionId, Problem, Target};
use quorate_solver::Options;
use quorate_solver::engine::Deadline;
use rustc_hash::FxHashSet;

use super::catalogue::Catalogue;
use super::effort::Effort;
use super::failures::{Failure, Reach};
use super::fleet::Fleet;
use super::master::{Demands, Master};
use super::packing::cannot_hold;
use super::request::Phase;
use crate::resilience::induced::InducedSubproblems;

/// A family of partitions is tried on ample nodes only if it has at most this many replicas.
const MOST_FAMILY_REPLICAS: u64 = 100;
/// Such a trial gets this effort.
const EFFORT: u32 = 8;

/// The causes that need no search: a loss that takes every node, and a service that no nodes can hold.
pub(super) fn plain_causes(catalogue: &Catalogue, failures: &[Failure]) -> Vec<String> {
    let (problem, mut causes) = (&catalogue.problem, Vec::new());
    let is_total = |failure: &&Failure| !failure.is_of_one_node() && failure.offers.len() == catalogue.offers.len();
    causes.extend(failures.iter().find(is_total).filter(|_| !problem.partitions.is_empty()).map(|failure| {
        format!(
            "The loss of {} takes every node, and new nodes join only domains that exist. Name other losses with --survive.",
            failure.loss.title(problem)
        )
    }));
    causes.extend(Reach::new(catalogue).shortfalls(None).into_iter().map(|(id, most)| {
        let service = &problem.services[id];
        match service.target {
            Target::Count(target) if most > 0 => format!(
                "The rules of {} allow {most} of its {} in the domains that exist, however many nodes are added.",
                service.name,
                counted(target as usize, "replica")
            ),
            _ => {
                format!("{} may use no node of any type. `quorate solve` says which rule is in the way.", service.name)
            }
        }
    }));
    let mut seen = FxHashSet::default();
    let is_new =
        |&id: &PartitionId| seen.insert((problem.service_of(id).pool, problem.partitions[id].distinct_loads()));
    causes.extend(problem.partition_ids().filter(is_new).find_map(|id| describe_misfit(catalogue, id)));
    causes
}

/// Says so if partition `id` has a replica, or a primary, that is too large for every node that it may use.
fn describe_misfit(catalogue: &Catalogue, id: PartitionId) -> Option<String> {
    let (problem, service) = (&catalogue.problem, catalogue.problem.service_of(id));
    let (own, pool) = (&problem.partitions[id], &catalogue.pools[service.pool]);
    (service.target != Target::EveryNode && !pool.is_clear()).then_some(())?;
    let excess = |offer: usize, load| {
        let room = |metric| catalogue.room(&catalogue.offers[offer], metric, Phase::Steady);
        let mut amounts =
            problem.metric_ids().zip(problem.load(load)).map(|(metric, &amount)| (metric, amount, room(metric)));
        amounts.find(|&(_, amount, room)| u64::from(amount) > room)
    };
    let misfits = |load| pool.ones().all(|offer| excess(offer, load).is_some());
    let survivors = own.running.iter().filter(|_| own.running.len() <= own.kept as usize).map(|running| running.loads);
    let mut certain = survivors.chain((own.kept < own.wanted).then_some(own.fresh));
    let (role, load) = match certain.find(|loads| misfits(loads.secondary) && misfits(loads.primary)) {
        Some(loads) => ("A replica", loads.secondary),
        None if own.distinct_loads().iter().all(|loads| misfits(loads.primary)) => ("The primary", own.fresh.primary),
        None => return None,
    };
    let (metric, amount, room) = pool.ones().filter_map(|offer| excess(offer, load)).max_by_key(|&(.., room)| room)?;
    Some(format!(
        "{role} of {} fits no node of any type: it has {amount} of {}, and the largest that lacks room for that takes {room}, \
         net of any buffer, ceiling and growth.",
        problem.partition_name(id),
        problem.metrics[metric].name,
    ))
}

/// Why the master problem has no solution.
pub(super) fn explain_counts(master: &mut Master, deadline: &Deadline) -> String {
    let catalogue = master.catalogue;
    master.limits_types = false;
    let counts = master.cheapest(Demands::default(), false, deadline).0.map(|counts| catalogue.count_types(&counts));
    let above = Vec::from_iter(catalogue.types.iter().zip(counts.into_iter().flatten()).filter_map(|(own, count)| {
        let most = own.most.filter(|&most| count > most)?;
        Some(format!("{count} of {}, where `atMost` is {most}", own.name.as_ref()?))
    }));
    match above.is_empty() {
        true => {
            "The nodes that must stay, or the only ones that some services may use, cannot hold their replicas before \
                 and after each loss."
                .into()
        }
        false => format!(
            "The node types allow too few nodes. The cheapest fleet that counting does not rule out has {}.",
            list_some(&above, above.len())
        ),
    }
}

/// Says so if the family of one of `culprits` is proved to fit on no number of nodes.
pub(super) fn refute_family(
    catalogue: &Catalogue,
    culprits: &[PartitionId],
    options: &Options,
    deadline: &Deadline,
) -> Option<String> {
    let problem = &catalogue.problem;
    let &culprit = culprits.iter().find(|&&id| !problem.couplings_of(id).is_empty())?;
    let induced = InducedSubproblems::new(problem, NodeLoads::new(problem, &Layout::today(problem)));
    let ids = induced.with_families([culprit].into_iter());
    let replicas: u64 = ids.iter().map(|&id| u64::from(problem.partitions[id].wanted)).sum();
    (replicas <= MOST_FAMILY_REPLICAS).then_some(())?;
    let mut kinds = FxHashSet::default();
    let ample = catalogue.offers.iter().map(|offer| {
        offer.nodes.len() as u64 + if offer.model.is_some() && kinds.insert(offer.kind) { replicas } else { 0 }
    });
    let effort = Effort { factor: EFFORT, seed: options.seed, threads: options.threads, deadline: deadline.clone() };
    cannot_hold(catalogue, &Fleet::new(catalogue, ample.collect()), &[], &ids, Phase::Steady, &effort).then(|| {
        let names = list_some(ids.iter().map(|&id| problem.partition_name(id)), ids.len());
        format!("The rules that join {names} leave them no layout on any number of nodes.")
    })
}

/// What `solve` says of `fleet`, which had no layout.
pub(super) fn explain_fleet(
    catalogue: &Catalogue,
    fleet: &Fleet,
    options: &Options,
    deadline: &Deadline,
) -> Vec<String> {
    let options = Options { time_limit: deadline.left(), is_untimed: true, ..options.clone() };
    let problem = Problem::new(fleet.describe(catalogue, NodeState::Draining));
    let plan = problem.ok().and_then(|problem| solve_to_plan(&problem, &options, Fallback::default()).ok());
    plan.into_iter()
        .flat_map(|plan| plan.causes)
        .map(|cause| format!("On the last fleet that was tried: {}", cause.message))
        .collect()
}
