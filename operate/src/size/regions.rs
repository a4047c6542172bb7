//! The sets of offers on which [needs](super::needs) are counted: pools, and their parts in domains that must hold a share.

use std::cmp::Reverse;

use quorate_models::{DomainId, ServiceId, SpreadRule, Tree};
use rustc_hash::FxHashMap;

use super::catalogue::{Catalogue, OfferSet, count_of};
use super::failures::Failure;
use super::needs::{Counter, Need};
use super::request::Phase;

/// So many of the busiest pools are counted on their own. The others count only within those, and in the whole.
const MOST_POOLS: usize = 64;

/// The offers that some services are confined to, and what those services need of them.
pub(super) struct Region {
    pub(super) offers: OfferSet,
    pub(super) services: Vec<ServiceId>,
    pub(super) needs: Vec<Need>,
    /// The domains that must each hold a share of the replicas, and what that needs.
    pub(super) zones: Vec<Zone>,
}

pub(super) struct Zone {
    pub(super) domain: (Tree, DomainId),
    pub(super) offers: Vec<usize>,
    pub(super) needs: Vec<Need>,
}

impl Region {
    /// Its own needs, and those of its zones.
    pub(super) fn all_needs(&self) -> impl Iterator<Item = (&Need, Option<&Zone>)> {
        let of_zones = self.zones.iter().flat_map(|zone| zone.needs.iter().map(move |need| (need, Some(zone))));
        self.needs.iter().map(|need| (need, None)).chain(of_zones)
    }

    /// How many times over the fleet with `counts` meets its tightest need.
    pub(super) fn margin(&self, counts: &[u64], failures: &[Failure]) -> f64 {
        self.all_needs().map(|(need, _)| need.fullness(counts, failures).0).fold(f64::MIN_POSITIVE, f64::max).recip()
    }
}

/// The regions, the smallest first. There are zones only if every fleet `keeps_widths`.
pub(super) fn list_regions(catalogue: &Catalogue, failures: &[Failure], keeps_widths: bool) -> Vec<Region> {
    let problem = &catalogue.problem;
    let mut members = FxHashMap::<&OfferSet, Vec<ServiceId>>::default();
    for (id, service) in (0..).map(ServiceId).zip(&problem.services).filter(|(_, own)| !own.partitions.is_empty()) {
        members.entry(&catalogue.pools[service.pool]).or_default().push(id);
    }
    let mut pools = Vec::from_iter(members);
    pools.sort_by_cached_key(|(_, ids)| {
        (Reverse(ids.iter().map(|&id| problem.services[id].partitions.len()).sum::<usize>()), ids[0])
    });
    let mut sets = Vec::from_iter(pools.iter().take(MOST_POOLS).map(|(offers, _)| OfferSet::clone(offers)));
    let all = pools.iter().fold(OfferSet::with_capacity(catalogue.offers.len()), |all, (offers, _)| &all | offers);
    // Pools that share no offer need nothing together that they do not need apart.
    let are_apart =
        pools.len() <= MOST_POOLS && sets.iter().map(|set| set.count_ones(..)).sum::<usize>() == all.count_ones(..);
    sets.extend((!are_apart && !sets.contains(&all)).then_some(all));
    sets.sort_by_key(|set| set.count_ones(..));
    let region = |offers: OfferSet| {
        let within = pools.iter().filter(|(own, _)| own.is_subset(&offers));
        let services = Vec::from_iter(within.flat_map(|(_, ids)| ids).copied());
        let targets = services.iter().map(|&id| (id, count_of(problem.services[id].target)));
        let counter =
            Counter { catalogue, failures, offers: offers.ones().collect(), counts: targets.collect(), is_zone: false };
        let mut region = Region { offers, services, needs: counter.list_needs(), zones: Vec::new() };
        let zones = Tree::BOTH
            .into_iter()
            .filter(|_| keeps_widths)
            .flat_map(|tree| list_zones(catalogue, failures, &region, tree));
        region.zones = Vec::from_iter(zones);
        region
    };
    sets.into_iter().map(region).collect()
}

/// The domains of `tree` in `region`, if no fleet may give one up and the domain rules force replicas into each.
fn list_zones(catalogue: &Catalogue, failures: &[Failure], region: &Region, tree: Tree) -> Vec<Zone> {
    let problem = &catalogue.problem;
    let is_spread = |&id: &ServiceId| {
        let (service, pool) = (&problem.services[id], &problem.pools[problem.services[id].pool]);
        service.spread_rules[tree] != SpreadRule::Free
            && pool.eligible == pool.stay
            && catalogue.pools[service.pool] == region.offers
    };
    let spread = Vec::from_iter(region.services.iter().copied().filter(is_spread));
    let branch =
        spread.first().and_then(|&id| catalogue.first_branch(&problem.pools[problem.services[id].pool].eligible, tree));
    let Some((depth, width)) = branch else { return Vec::new() };
    let domains = catalogue.by_domain(region.offers.ones(), tree, depth);
    if domains.len() != width as usize || domains.contains_key(&None) {
        return Vec::new();
    }
    let fewest_nodes = region.needs.iter().map(|need| need.fewest_nodes(Phase::Rebuilt)).max().unwrap_or(0);
    let share = |id: ServiceId| {
        let (rule, target) = (problem.services[id].spread_rules[tree], count_of(problem.services[id].target));
        // A loss may kill other domains, and with them change the rule.
        let least = (1..=width).map(|live| rule.least_share(target, live, fewest_nodes)).min()?;
        (least > 0 && (rule != SpreadRule::NonPacking || depth == 1)).then_some((id, least))
    };
    let is_wide = |&id: &ServiceId| count_of(problem.services[id].target) >= width;
    let counts: FxHashMap<_, _> = spread.into_iter().filter(is_wide).filter_map(share).collect();
    let zone = |(domain, offers): (Option<DomainId>, Vec<usize>)| {
        let counter = Counter { catalogue, failures, offers, counts: counts.clone(), is_zone: true };
        Some(Zone { domain: (tree, domain?), needs: counter.list_needs(), offers: counter.offers })
    };
    domains.into_iter().filter(|_| !counts.is_empty()).filter_map(zone).collect()
}
