//! Cuts from packing alone. Without domain rules and today's layout, only the number of nodes of each kind matters, and
//! more nodes never hurt. So nodes that cannot hold the replicas rule out every fleet that a loss leaves with no more.

use std::collections::BTreeMap;

use quorate_models::{Capacity, NodeId, NodeState, PartitionId, Problem, RoleLoads, Rule, Spread, Subproblem, Target};
use quorate_solver::engine::Answer;

use super::catalogue::{Catalogue, OfferSet, runs_everywhere};
use super::effort::Effort;
use super::failures::Failure;
use super::fleet::{Fleet, set_states};
use super::master::Cut;
use super::request::Phase;

/// A refutation becomes cuts only if those have at most this many alternatives in all.
const MOST_ALTERNATIVES: usize = 600;

/// Whether it is proved that the partitions `ids` do not fit on `fleet` without the nodes `lost`, in `phase`.
pub(super) fn cannot_hold(
    catalogue: &Catalogue,
    fleet: &Fleet,
    lost: &[NodeId],
    ids: &[PartitionId],
    phase: Phase,
    effort: &Effort,
) -> bool {
    let mut description = fleet.describe(catalogue, NodeState::Down);
    set_states(&mut description, lost, NodeState::Down);
    let Ok(whole) = Problem::new(description) else { return false };
    let ids = Vec::from_iter(ids.iter().copied().filter(|&id| !runs_everywhere(&whole, id)));
    let mut relaxed = Subproblem::of(&whole, &ids);
    relaxed.lift(|_, rule| rule == Rule::ApplicationCapacity);
    for (offer, node) in catalogue
        .offers
        .iter()
        .zip(&fleet.members)
        .flat_map(|(offer, nodes)| nodes.iter().map(move |&node| (offer, node)))
    {
        let node = &mut relaxed.nodes_mut()[node];
        node.state = if node.state == NodeState::Paused { NodeState::Up } else { node.state };
        for (metric, capacity) in whole.metric_ids().zip(&mut node.capacities) {
            *capacity =
                Some(catalogue.room(offer, metric, phase)).filter(|&room| room < u64::MAX).map(Capacity::exactly);
        }
    }
    for index in 0..relaxed.pools.len() {
        let live = relaxed.domains_holding(&relaxed.pools[index].stay);
        let pool = &mut relaxed.pools_mut()[index];
        (pool.eligible, pool.arrive, pool.live) = (pool.stay.clone(), pool.stay.clone(), live);
        pool.primary.insert_range(..);
    }
    relaxed
        .services_mut()
        .iter_mut()
        .for_each(|service| (service.spread, service.all_or_nothing) = ([Spread::Free; 2], false));
    let nothing = relaxed.add_zero_load();
    for (id, &original) in relaxed.partition_ids().zip(&ids) {
        // Whichever replicas a loss takes, none is lighter than a new one if this holds. Otherwise they count for nothing.
        let (today, own) = (&catalogue.problem, &catalogue.problem.partitions[original]);
        let is_as_heavy = |loads: RoleLoads| {
            [false, true].into_iter().all(|role| {
                today.load(loads.of(role)).iter().zip(today.load(own.fresh.of(role))).all(|(own, new)| own >= new)
            })
        };
        let is_new_lightest = own.running.iter().all(|running| is_as_heavy(running.loads));
        let Target::Count(wanted) = relaxed.service_of(id).target else { continue };
        let partition = &mut relaxed.partitions_mut()[id];
        (partition.running, partition.primary, partition.kept, partition.wanted) =
            (Default::default(), None, 0, wanted);
        partition.fresh =
            if is_new_lightest { partition.fresh } else { RoleLoads { secondary: nothing, primary: nothing } };
    }
    matches!(effort.decide(&relaxed.build(), 0), Answer::Impossible)
}

/// What follows if the nodes of `offers` that `fleet` has without those `lost` are too few in `phase`.
pub(super) fn list_cuts(
    catalogue: &Catalogue,
    failures: &[Failure],
    offers: &OfferSet,
    fleet: &Fleet,
    lost: &[NodeId],
    phase: Phase,
) -> Vec<Cut> {
    // Each kind has its offers, and the least number of nodes that is more than was tried.
    let mut kinds = BTreeMap::<usize, (Vec<usize>, u64)>::new();
    for offer in offers.ones() {
        let (members, least) = kinds.entry(catalogue.offers[offer].kind).or_insert((Vec::new(), 1));
        members.push(offer);
        *least += fleet.members[offer].iter().filter(|node| !lost.contains(node)).count() as u64;
    }
    let whole = Vec::from_iter(kinds.into_values());
    let mut cuts = vec![Cut(whole.clone())];
    let binding =
        Vec::from_iter(failures.iter().filter(|failure| phase == Phase::Rebuilt && failure.shortfalls.is_empty()));
    let (singles, domains): (Vec<&Failure>, Vec<_>) = binding.into_iter().partition(|failure| failure.is_of_one_node());
    for failure in domains {
        let left = |(members, least): &(Vec<usize>, u64)| {
            (members.iter().copied().filter(|&offer| failure.leaves(offer, 1) > 0).collect(), *least)
        };
        cuts.push(Cut(whole.iter().map(left).collect()));
    }
    let mut may_fail = OfferSet::with_capacity(offers.len());
    may_fail.extend(singles.iter().map(|failure| failure.offers[0]));
    for kind in (0..whole.len()).filter(|&kind| whole[kind].0.iter().all(|&offer| may_fail[offer])) {
        cuts.push(Cut(whole.clone()));
        cuts.last_mut().into_iter().for_each(|cut| cut.0[kind].1 += 1);
    }
    cuts.truncate(MOST_ALTERNATIVES / whole.len().max(1));
    cuts
}
