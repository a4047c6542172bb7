//! What every fleet that works must supply, by counting: so much of a resource, on the offers that some services may use.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use quorate_models::{DomainId, MetricId, PartitionId, Problem, ServiceId, SpreadRule, Target, Tree};
use rustc_hash::FxHashMap;

use super::catalogue::{Catalogue, OfferSet};
use super::failures::Failure;
use super::request::Phase;

/// So many of the busiest pools are counted on their own. The others count only within those, and in the whole.
const MOST_POOLS: usize = 64;
/// Replicas are counted by size where a node holds at most this many of them.
const MOST_SLOTS: u64 = 8;
/// They are counted so for this many sizes of node.
const MOST_NODE_SIZES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Resource {
    /// Room for the load of a metric.
    Load(MetricId),
    /// Places for the replicas that have at least this much of a metric.
    Slots(MetricId, u64),
    /// Nodes for the replicas of one partition.
    Hosts,
}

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

pub(super) struct Need {
    pub(super) resource: Resource,
    /// By [`Phase`], how much is needed.
    pub(super) amounts: [u64; 2],
    /// Each offer that it is on, in order, with what one node supplies in each phase.
    pub(super) supplies: Vec<(usize, [u64; 2])>,
    /// The failures, by index, that it must hold after. With each is how much less is needed then.
    pub(super) failures: Vec<(usize, u64)>,
}

/// A pool must keep a node in so many of the domains at one depth.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Width {
    pub(super) least: u32,
    /// The offers in each domain. Those under `None` have a domain for each node.
    pub(super) domains: BTreeMap<Option<DomainId>, Vec<usize>>,
}

impl Width {
    pub(super) fn is_kept(&self, counts: &[u64]) -> bool {
        let live = self.domains.iter().map(|(domain, offers)| {
            let nodes: u64 = offers.iter().map(|&offer| counts[offer]).sum();
            if domain.is_some() { nodes.min(1) } else { nodes }
        });
        live.sum::<u64>() >= self.least.into()
    }
}

/// The widths that keep each service spread over as many domains as today, up to its target.
pub(super) fn list_widths(catalogue: &Catalogue) -> Vec<Width> {
    let (problem, mut targets) = (&catalogue.problem, BTreeMap::new());
    for service in problem.services.iter().filter(|service| !service.partitions.is_empty()) {
        for tree in Tree::BOTH.into_iter().filter(|&tree| service.spread_rules[tree] != SpreadRule::Free) {
            let most = targets.entry((service.pool, tree)).or_insert(0);
            *most = count_of(service.target).max(*most);
        }
    }
    let widths = targets.into_iter().filter(|&(_, target)| target > 1).filter_map(|((pool, tree), target)| {
        let eligible = &problem.pools[pool].eligible;
        let (depth, width) = catalogue.first_branch(eligible, tree)?;
        Some(Width {
            least: width.min(target),
            domains: catalogue.by_domain(catalogue.among(eligible).ones(), tree, depth),
        })
    });
    Vec::from_iter(BTreeSet::from_iter(widths))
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

fn count_of(target: Target) -> u32 {
    if let Target::Count(count) = target { count } else { 1 }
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

/// Works out what so many replicas of each partition of some services need of some offers.
struct Counter<'a> {
    catalogue: &'a Catalogue,
    failures: &'a [Failure],
    offers: Vec<usize>,
    counts: FxHashMap<ServiceId, u32>,
    /// Whether the counts are only a share of each partition, which may be its lightest replicas.
    is_zone: bool,
}

impl Counter<'_> {
    fn list_needs(&self) -> Vec<Need> {
        let problem = &self.catalogue.problem;
        let hosts =
            self.counts.iter().map(|(&id, &count)| self.amount(Resource::Hosts, id, count, Phase::Steady)).max();
        let mut all = vec![self.need(Resource::Hosts, [hosts.unwrap_or(0); 2])];
        for metric in problem.metric_ids() {
            let rooms =
                |&offer: &usize| PHASES.map(|phase| self.catalogue.room(&self.catalogue.offers[offer], metric, phase));
            let rooms = BTreeSet::from_iter(self.offers.iter().flat_map(rooms).filter(|&room| room < u64::MAX));
            if rooms.is_empty() {
                continue;
            }
            let load = Resource::Load(metric);
            all.push(self.need(
                load,
                PHASES.map(|phase| self.counts.iter().map(|(&id, &count)| self.amount(load, id, count, phase)).sum()),
            ));
            let mut sizes = BTreeMap::<u64, u64>::new();
            for (id, count) in
                self.counts.iter().flat_map(|(&id, &count)| placed(problem, id).map(move |own| (own, count)))
            {
                self.sizes(id, metric, count)
                    .into_iter()
                    .for_each(|(size, count)| *sizes.entry(size).or_default() += count);
            }
            let starts = rooms
                .iter()
                .rev()
                .take(MOST_NODE_SIZES)
                .flat_map(|room| (1..=MOST_SLOTS).map(move |slots| room / (slots + 1) + 1));
            for least in
                BTreeSet::from_iter(starts.chain([1]).filter_map(|start| Some(*sizes.range(start..).next()?.0)))
            {
                all.push(
                    self.need(Resource::Slots(metric, least), [sizes.range(least..).map(|(_, count)| count).sum(); 2]),
                );
            }
        }
        all.sort_by_key(|need| need.resource);
        let mut needs = Vec::<Need>::new();
        for need in all.into_iter().filter(|need| need.amounts != [0; 2]) {
            if !needs.iter().any(|known| known.implies(&need)) {
                needs.retain(|known| !need.implies(known));
                needs.push(need);
            }
        }
        needs.into_iter().map(|need| Need { failures: self.list_failures(&need), ..need }).collect()
    }

    fn need(&self, resource: Resource, amounts: [u64; 2]) -> Need {
        let supply = |offer: usize, phase| {
            let room = |metric| self.catalogue.room(&self.catalogue.offers[offer], metric, phase);
            match resource {
                Resource::Load(metric) => room(metric),
                Resource::Slots(metric, _) if room(metric) == u64::MAX => u64::MAX,
                Resource::Slots(metric, least) => room(metric) / least,
                Resource::Hosts => 1,
            }
        };
        let supplies = self.offers.iter().map(|&offer| (offer, PHASES.map(|phase| supply(offer, phase)))).collect();
        Need { resource, amounts, supplies, failures: Vec::new() }
    }

    /// What `count` replicas of each partition of service `id` need of `resource`.
    fn amount(&self, resource: Resource, id: ServiceId, count: u32, phase: Phase) -> u64 {
        let problem = &self.catalogue.problem;
        let of_partition = |own: PartitionId| match resource {
            Resource::Load(metric) if self.is_zone => {
                u64::from(count) * problem.lightest_replica(own, metric, u32::MAX)
            }
            Resource::Load(metric) if phase == Phase::Steady => problem.least_load(own, metric, count),
            Resource::Load(metric) => problem.least_rebuilt_load(own, metric, count),
            Resource::Slots(metric, least) => self
                .sizes(own, metric, count)
                .into_iter()
                .filter(|&(size, _)| size >= least)
                .map(|(_, count)| count)
                .sum(),
            Resource::Hosts => 0,
        };
        match resource {
            Resource::Hosts if problem.services[id].multiple_per_node => count.min(1).into(),
            Resource::Hosts => count.into(),
            _ => placed(problem, id).map(of_partition).sum(),
        }
    }

    /// The least sizes of `count` replicas of partition `id`, each with how many have it: the primary's, and the others'.
    fn sizes(&self, id: PartitionId, metric: MetricId, count: u32) -> [(u64, u64); 2] {
        let (problem, leaders) = (&self.catalogue.problem, u32::from(!self.is_zone).min(count));
        let own = &problem.partitions[id];
        let loads = own.running.iter().map(|running| running.loads).chain([own.fresh]);
        let leading = loads.map(|loads| problem.role_amounts(loads, metric)[1]).min().unwrap_or(0);
        [(leading, leaders.into()), (problem.lightest_replica(id, metric, u32::MAX), (count - leaders).into())]
    }

    fn list_failures(&self, need: &Need) -> Vec<(usize, u64)> {
        let relief = |failure: &Failure| {
            let amount = |id, count| self.amount(need.resource, id, count, Phase::Rebuilt);
            let short = failure.shortfalls.iter().filter_map(|&(id, most)| Some((id, *self.counts.get(&id)?, most)));
            let hit = failure.offers.iter().filter(|offer| self.offers.binary_search(offer).is_ok()).count();
            // A zone's share holds only while the zone is live and its services are whole.
            if self.is_zone
                && (short.clone().next().is_some() || (hit == self.offers.len() && !failure.is_of_one_node()))
            {
                return None;
            }
            let relief = match need.resource {
                Resource::Hosts if !failure.shortfalls.is_empty() => {
                    let left = |(&id, &count): (&ServiceId, &u32)| {
                        let short = failure.shortfalls.binary_search_by_key(&id, |&(own, _)| own);
                        amount(id, short.map_or(count, |at| failure.shortfalls[at].1))
                    };
                    need.amounts[Phase::Rebuilt as usize] - self.counts.iter().map(left).max()?
                }
                _ => short.map(|(id, count, most)| amount(id, count).saturating_sub(amount(id, most))).sum(),
            };
            (hit > 0).then_some(relief)
        };
        self.failures.iter().enumerate().filter_map(|(index, failure)| Some((index, relief(failure)?))).collect()
    }
}

const PHASES: [Phase; 2] = [Phase::Steady, Phase::Rebuilt];

/// The partitions of service `id`, unless their load is the overhead of each node.
fn placed(problem: &Problem, id: ServiceId) -> impl Iterator<Item = PartitionId> {
    let service = &problem.services[id];
    service.partitions.clone().filter(|_| service.target != Target::EveryNode).map(PartitionId::new)
}

impl Need {
    /// Whether every fleet that meets it meets `other` too, which is on the same offers.
    fn implies(&self, other: &Self) -> bool {
        self.supplies.iter().zip(&other.supplies).all(|((_, own), (_, others))| {
            (0..2).all(|phase| {
                let share = |supply: u64, of: &Self, by: &Self| {
                    u128::from(supply.min(of.amounts[phase])) * u128::from(by.amounts[phase])
                };
                (self.amounts[phase] > 0 || other.amounts[phase] == 0)
                    && share(own[phase], self, other) <= share(others[phase], other, self)
            })
        })
    }

    /// The fewest nodes that supply it in `phase`.
    pub(super) fn fewest_nodes(&self, phase: Phase) -> u64 {
        let most = self.supplies.iter().map(|(_, supply)| supply[phase as usize]).max().unwrap_or(0);
        self.amounts[phase as usize].div_ceil(most.max(1))
    }

    /// What one node of `offer` supplies after a loss.
    pub(super) fn supply(&self, offer: usize) -> u64 {
        let found = self.supplies.binary_search_by_key(&offer, |&(own, _)| own);
        found.map_or(0, |at| self.supplies[at].1[Phase::Rebuilt as usize])
    }

    /// The largest share of its supply that it takes up in the fleet with `counts`, and after which of `failures`.
    pub(super) fn fullness(&self, counts: &[u64], failures: &[Failure]) -> (f64, Option<usize>) {
        let [steady, whole] = [0, 1].map(|phase| {
            self.supplies
                .iter()
                .map(|&(offer, supply)| u128::from(supply[phase]) * u128::from(counts[offer]))
                .sum::<u128>()
        });
        let after = self.failures.iter().filter_map(|&(index, relief)| {
            let failure = &failures[index];
            let lost = |&offer: &usize| {
                u128::from(self.supply(offer)) * u128::from(counts[offer] - failure.leaves(offer, counts[offer]))
            };
            let left = whole - failure.offers.iter().map(lost).sum::<u128>();
            (left > 0 && left < whole)
                .then(|| (self.amounts[1].saturating_sub(relief) as f64 / left as f64, Some(index)))
        });
        after.fold(
            (self.amounts[0] as f64 / steady.max(1) as f64, None),
            |most, own| if own.0 > most.0 { own } else { most },
        )
    }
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
