//! What every fleet that works must supply, by counting: so much of a resource, on the offers that some services may use.

use std::collections::{BTreeMap, BTreeSet};

use quorate_models::{MetricId, PartitionId, Problem, ServiceId, Target};
use rustc_hash::FxHashMap;

use super::catalogue::Catalogue;
use super::failures::Failure;
use super::request::Phase;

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

pub(super) struct Need {
    pub(super) resource: Resource,
    /// By [`Phase`], how much is needed.
    pub(super) amounts: [u64; 2],
    /// Each offer that it is on, in order, with what one node supplies in each phase.
    pub(super) supplies: Vec<(usize, [u64; 2])>,
    /// The failures, by index, that it must hold after. With each is how much less is needed then.
    pub(super) failures: Vec<(usize, u64)>,
}

/// Works out what so many replicas of each partition of some services need of some offers.
pub(super) struct Counter<'a> {
    pub(super) catalogue: &'a Catalogue,
    pub(super) failures: &'a [Failure],
    pub(super) offers: Vec<usize>,
    pub(super) counts: FxHashMap<ServiceId, u32>,
    /// Whether the counts are only a share of each partition, which may be its lightest replicas.
    pub(super) is_zone: bool,
}

impl Counter<'_> {
    pub(super) fn list_needs(&self) -> Vec<Need> {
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
