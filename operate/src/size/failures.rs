//! The losses that a fleet must survive, stated on offers so that they hold for every fleet.

use std::collections::BTreeSet;

use quorate_formats::Diagnostic;
use quorate_models::{NodeState, ServiceId, SpreadRule, Tree};
use rustc_hash::FxHashMap;

use super::catalogue::{Catalogue, OfferSet, count_of};
use super::request::Survive;
use crate::Loss;

/// The most faults during an upgrade that a fleet is sized for.
const MOST_PAIRS: usize = 2_500;

/// The loss of every node of some offers, or of any one node of an offer.
pub(super) struct Failure {
    /// What fails, in the catalogue's problem.
    pub(super) loss: Loss,
    /// The offers, in order.
    pub(super) offers: Vec<usize>,
    /// The services that no fleet could then place in full, each with the replicas that a partition can still have.
    pub(super) shortfalls: Vec<(ServiceId, u32)>,
}

impl Failure {
    pub(super) fn is_of_one_node(&self) -> bool {
        matches!(self.loss, Loss::Node(_))
    }

    /// How many of the `count` nodes of `offer` it leaves.
    pub(super) fn leaves(&self, offer: usize, count: u64) -> u64 {
        match self.offers.binary_search(&offer) {
            Ok(_) if self.is_of_one_node() => count.saturating_sub(1),
            Ok(_) => 0,
            Err(_) => count,
        }
    }
}

/// Every failure of the kinds in `survive`, the largest first.
pub(super) fn list_failures(catalogue: &Catalogue, survive: &[Survive]) -> Result<Vec<Failure>, Diagnostic> {
    let running = catalogue.problem.nodes_where(|node| node.state != NodeState::Down && !node.is_leaving());
    let domains = Tree::BOTH.map(|tree| {
        let depth = catalogue.first_branch(&running, tree).map_or(1, |(depth, _)| depth);
        catalogue.by_domain(0..catalogue.offers.len(), tree, depth)
    });
    let (mut losses, mut singles) = (Vec::new(), BTreeSet::<usize>::new());
    if survive.contains(&Survive::FaultDuringUpgrade) {
        let pairs = domains[Tree::Fault].len() * domains[Tree::Upgrade].len();
        if pairs > MOST_PAIRS {
            let message =
                format!("there are {pairs} faults during an upgrade to size for, and the limit is {MOST_PAIRS}");
            return Err(Diagnostic::new(message).help("size for `fault-domain,upgrade-domain`"));
        }
        for (fault, in_fault) in &domains[Tree::Fault] {
            for (upgrade, in_upgrade) in &domains[Tree::Upgrade] {
                let (fault, upgrade) = fault.zip(*upgrade).ok_or_else(|| {
                    Diagnostic::new(
                        "a fault during an upgrade needs every node to name its fault domain and its upgrade domain",
                    )
                })?;
                let offers = BTreeSet::from_iter(in_fault.iter().chain(in_upgrade).copied());
                losses.push((Loss::FaultDuringUpgrade { fault, upgrade }, Vec::from_iter(offers)));
            }
        }
    }
    let trees = Tree::BOTH.into_iter().zip([Survive::FaultDomain, Survive::UpgradeDomain]);
    for (tree, _) in trees.filter(|(_, kind)| survive.contains(kind)) {
        singles.extend(domains[tree].get(&None).into_iter().flatten());
        let named =
            domains[tree].iter().filter_map(|(domain, offers)| Some((Loss::Domain(tree, (*domain)?), offers.clone())));
        losses.extend(named);
    }
    singles.extend((0..catalogue.offers.len()).filter(|_| survive.contains(&Survive::Node)));
    losses.extend(singles.into_iter().map(|offer| (Loss::Node(catalogue.offers[offer].sample), vec![offer])));

    let reach = Reach::new(catalogue);
    let complete = |(loss, offers)| {
        let failure = Failure { loss, offers, shortfalls: Vec::new() };
        Failure { shortfalls: reach.shortfalls(Some(&failure)), ..failure }
    };
    Ok(losses.into_iter().map(complete).collect())
}

/// How many replicas of a partition the rules of its service allow, however many nodes are added.
pub(super) struct Reach<'a> {
    catalogue: &'a Catalogue,
    /// Services with the same nodes and rules, each class with its target and the offers of its pool.
    classes: Vec<(Vec<ServiceId>, u32, Vec<usize>)>,
}

impl<'a> Reach<'a> {
    pub(super) fn new(catalogue: &'a Catalogue) -> Self {
        let (mut classes, mut positions) = (Vec::<(Vec<_>, _, _)>::new(), FxHashMap::default());
        for (id, own) in
            (0..).map(ServiceId).zip(&catalogue.problem.services).filter(|(_, own)| !own.partitions.is_empty())
        {
            let target = count_of(own.target);
            let key = (
                own.pool,
                own.spread_rules[Tree::Fault] == SpreadRule::NonPacking,
                &own.quotas,
                own.multiple_per_node,
                target,
            );
            let position = *positions.entry(key).or_insert(classes.len());
            if position == classes.len() {
                // One offer that can grow settles most questions, so those come first.
                let mut offers = Vec::from_iter(OfferSet::ones(&catalogue.pools[own.pool]));
                offers.sort_by_key(|&offer| catalogue.offers[offer].model.is_none());
                classes.push((Vec::new(), target, offers));
            }
            classes[position].0.push(id);
        }
        Self { catalogue, classes }
    }

    /// The services that stay short of their target after `failure`, in order, each with the most that it can have.
    pub(super) fn shortfalls(&self, failure: Option<&Failure>) -> Vec<(ServiceId, u32)> {
        let (problem, mut short) = (&self.catalogue.problem, FxHashMap::default());
        for (services, target, offers) in &self.classes {
            let most = self.most(services[0], *target, offers, failure);
            short.extend(services.iter().filter(|_| most < *target).map(|&id| (id, most)));
        }
        // A child needs its parent's nodes, unless the parent has none or the child may have more.
        for (parent, most) in
            Vec::from_iter(short.iter().map(|(&id, &most)| (id, most))).into_iter().filter(|&(_, most)| most > 0)
        {
            for child in
                problem.children_of(quorate_models::PartitionId::new(problem.services[parent].partitions.start))
            {
                let own = problem.service_of(child);
                if own.affinity.is_some_and(|tie| !tie.child_may_exceed) && problem.partitions[child].wanted > most {
                    short
                        .entry(problem.partitions[child].service)
                        .and_modify(|own| *own = most.min(*own))
                        .or_insert(most);
                }
            }
        }
        Vec::from_iter(BTreeSet::from_iter(short))
    }

    fn most(&self, id: ServiceId, target: u32, offers: &[usize], failure: Option<&Failure>) -> u32 {
        let (catalogue, service) = (self.catalogue, &self.catalogue.problem.services[id]);
        let left = offers.iter().map(|&index| {
            let offer = &catalogue.offers[index];
            let count = if offer.model.is_some() { u32::MAX.into() } else { offer.nodes.len() as u64 };
            (offer, failure.map_or(count, |failure| failure.leaves(index, count)))
        });
        let left = left.filter(|&(_, count)| count > 0);
        let up_to_target = |mut places: &mut dyn Iterator<Item = u64>| {
            let sums = Iterator::try_fold(&mut places, 0, |sum, count| {
                Some(sum + count).filter(|&sum| sum < u64::from(target))
            });
            sums.map_or(target, |sum| sum as u32)
        };
        let seats = |count: u64| if service.multiple_per_node { target.into() } else { count };
        let mut most = up_to_target(&mut left.clone().map(|(_, count)| seats(count)));
        if service.spread_rules[Tree::Fault] == SpreadRule::NonPacking {
            let mut seen = BTreeSet::new();
            let zones = |(offer, count)| {
                catalogue.domain_at(offer, Tree::Fault, 1).map_or(count, |zone| seen.insert(zone).into())
            };
            most = most.min(up_to_target(&mut left.clone().map(zones)));
        }
        for quota in &service.quotas {
            let limit = if quota.id.is_floor { target - quota.bound } else { quota.bound };
            let free = left.clone().filter(|(offer, _)| !quota.limits(offer.sample));
            most = most.min(limit.saturating_add(up_to_target(&mut free.map(|(_, count)| seats(count)))));
        }
        most
    }
}
