//! A Lagrangian bound in which the capacities are relaxed, with one price for each metric in each region of nodes.
//!
//! Each partition pays for its load in the cheapest regions that it may use, within the limits of one level of fault
//! domains, and a penalty for each replica that it leaves unplaced. In a legal layout the payments are at most the
//! priced capacity of the nodes in use, plus the priced ceilings on `unplaced` and `reserve`. So if the least payments
//! are more than that, no such layout exists.

use std::ops::RangeInclusive;

use quorate_models::{
    CountRange, DomainId, DomainTree, LoadId, NodeId, NodeSet, Objective, PartitionId, Problem, RoleLoads, Tree, Values,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{RegionPrices, Scope, Stop};

/// With prices up to 2 to this power, every sum of payments fits 127 bits.
pub const REGION_PRICE_BITS: u32 = 56;
/// The most fault domains at the level whose limits count.
pub const MOST_SITES: usize = 8;

/// The nodes of one site and region.
type Cell = ((DomainId, u8), NodeSet);
type BySite<T> = SmallVec<[T; MOST_SITES]>;

/// Where each partition may put how many replicas. A *site* is a fault domain at the chosen depth.
pub struct AggregatedLagrangian<'a> {
    problem: &'a Problem,
    usable: NodeSet,
    classes: Vec<PartitionClass>,
    class_of: Vec<u32>,
}

/// Partitions with the same nodes, domain limits and counts.
struct PartitionClass {
    /// For each site that they may use, its regions as bits.
    regions: BySite<u64>,
    /// Each count that the sites can hold, with its limits by site.
    counts: Vec<(u32, BySite<CountRange>)>,
}

/// What the replicas of one partition pay, split so that it depends only on how many each site gets.
struct PartitionPricing {
    /// What each survivor pays at its own best site, and what a new replica does.
    survivors: SmallVec<[(i128, RoleLoads); 8]>,
    fresh: i128,
    /// By site: the least surcharge of any replica there over its best site, and the primary's further surcharge.
    surcharges: BySite<i128>,
    promotions: BySite<i128>,
}

impl<'a> AggregatedLagrangian<'a> {
    /// `counts` gives the fewest and the most replicas of a partition. Returns `None` for a division that does not fit.
    pub fn new(
        problem: &'a Problem,
        division: &RegionPrices,
        counts: impl Fn(PartitionId) -> RangeInclusive<u32>,
        stop: Stop,
    ) -> Option<Self> {
        let mut cells: FxHashMap<(DomainId, u8), NodeSet> = FxHashMap::default();
        (division.regions.len() == problem.nodes.len()).then_some(())?;
        for (node, &region) in problem.node_ids().zip(&division.regions) {
            let empty = || NodeSet::with_capacity(problem.nodes.len());
            cells.entry((site_of(problem, node, division.depth), region)).or_insert_with(empty).insert(node.index());
            (u32::from(region) < u64::BITS && cells.len() <= MOST_SITES * u64::BITS as usize).then_some(())?;
        }
        let mut cells = Vec::from_iter(cells);
        cells.sort_unstable_by_key(|&(key, _)| key);
        let sites: Vec<_> = cells.chunk_by(|a, b| a.0.0 == b.0.0).collect();
        (sites.len() <= MOST_SITES).then_some(())?;
        let mut positions = FxHashMap::default();
        let usable = NodeSet::with_capacity(problem.nodes.len());
        let mut lagrangian = Self { problem, usable, classes: Vec::new(), class_of: Vec::new() };
        for (id, own) in problem.partition_ids().zip(&problem.partitions) {
            let (service, range) = (problem.service_of(id), counts(id));
            let rules = (
                service.pool,
                service.spread[Tree::Fault],
                service.multiple_per_node,
                problem.has_own_limits(id).then_some(id),
            );
            let key = (rules, range.clone(), problem.least_count(id)..=own.wanted, own.kept == 0);
            let position = *positions.entry(key).or_insert(lagrangian.classes.len());
            if position == lagrangian.classes.len() {
                lagrangian.add_class(id, range, &sites, stop)?;
            }
            lagrangian.class_of.push(position as u32);
        }
        Some(lagrangian)
    }

    fn add_class(&mut self, id: PartitionId, range: RangeInclusive<u32>, sites: &[&[Cell]], stop: Stop) -> Option<()> {
        let (problem, pool) = (self.problem, self.problem.pool_of(id));
        let usable = &pool.stay | &pool.arrive;
        let (mut regions, mut rooms) = (BySite::new(), BySite::new());
        for cells in sites {
            let (mut bits, mut room) = (0, 0);
            for ((_, region), nodes) in *cells {
                let shared = nodes.intersection_count(&usable) as u32;
                (bits, room) = (bits | u64::from(shared > 0) << region, room + shared);
            }
            if room > 0 {
                regions.push(bits);
                rooms.push((cells[0].0.0, if problem.service_of(id).multiple_per_node { u32::MAX } else { room }));
            }
        }
        let limits_at = |count: u32| {
            let limits = problem.domain_limits(id, Tree::Fault, count);
            let within =
                |&(site, room): &(DomainId, u32)| CountRange { high: limits[site].high.min(room), ..limits[site] };
            let ranges: BySite<CountRange> = rooms.iter().map(within).collect();
            let (low, high) = ranges.iter().fold((0, 0), |(low, high), range| (low + range.low, high + range.high));
            ((low..=high).contains(&count) && ranges.iter().all(|range| range.low <= range.high))
                .then_some((count, ranges))
        };
        let mut counts = Vec::new();
        for count in problem.counts_up_to(id, *range.end()).take_while(|count| range.contains(count)) {
            counts.extend((!stop()).then(|| limits_at(count))?);
        }
        self.classes.push(PartitionClass { regions, counts });
        self.usable.union_with(&usable);
        Some(())
    }

    /// The nodes that some partition may use.
    pub fn usable(&self) -> &NodeSet {
        &self.usable
    }

    /// The least that partition `id` pays, penalties included, and its count then; `None` if it has no placement.
    /// `place` is told the region and the load of each replica of a placement that pays about that.
    pub fn payment(
        &self,
        prices: &RegionPrices,
        id: PartitionId,
        mut place: impl FnMut(u8, LoadId),
    ) -> Option<(i128, u32)> {
        let (own, class) = (&self.problem.partitions[id], &self.classes[self.class_of[id] as usize]);
        let pricing = self.price_partition(prices, id, class);
        let mut order: BySite<usize> = (0..class.regions.len()).collect();
        order.sort_unstable_by_key(|&site| pricing.surcharges[site]);
        let survivors: i128 = pricing.survivors.iter().map(|&(least, _)| least).sum();
        let priced = class.counts.iter().map(|(count, limits)| {
            let (spread, held, leading) = pricing.spread(*count, limits, &order);
            let penalties = i128::from(own.wanted - count) * i128::from(prices.unplaced);
            (survivors + i128::from(count - own.kept) * pricing.fresh + spread + penalties, *count, held, leading)
        });
        let (payment, count, held, mut leading) = priced.min_by_key(|&(payment, ..)| payment)?;
        let mut replicas = pricing.survivors.iter().map(|&(_, loads)| loads);
        for (site, &held) in held.iter().enumerate() {
            for _ in 0..held {
                let load = replicas.next().unwrap_or(own.fresh).of(leading.take_if(|at| *at == site).is_some());
                place(self.cheapest(prices, load, class.regions[site]).1, load);
            }
        }
        Some((payment, count))
    }

    fn price_partition(&self, prices: &RegionPrices, id: PartitionId, class: &PartitionClass) -> PartitionPricing {
        let (own, unknown) = (&self.problem.partitions[id], BySite::from_elem(i128::MAX, class.regions.len()));
        let mut pricing =
            PartitionPricing { survivors: SmallVec::new(), fresh: 0, surcharges: unknown.clone(), promotions: unknown };
        let mut last = None;
        let mut least_of = |loads: RoleLoads| {
            if let Some((_, least)) = last.filter(|&(known, _)| known == loads) {
                return least;
            }
            let ask = |load, regions| self.cheapest(prices, load, regions).0;
            let plain: BySite<i128> = class.regions.iter().map(|&regions| ask(loads.secondary, regions)).collect();
            let least = plain.iter().copied().min().unwrap_or(0);
            for (site, (&plain, &regions)) in plain.iter().zip(&class.regions).enumerate() {
                let promotion = if loads.primary == loads.secondary { 0 } else { ask(loads.primary, regions) - plain };
                pricing.surcharges[site] = pricing.surcharges[site].min(plain - least);
                pricing.promotions[site] = pricing.promotions[site].min(promotion);
            }
            last = Some((loads, least));
            least
        };
        pricing.survivors.extend(own.running.iter().map(|running| (least_of(running.loads), running.loads)));
        if own.kept < own.wanted {
            pricing.fresh = least_of(own.fresh);
        }
        pricing.survivors.sort_unstable_by_key(|&(least, _)| least);
        pricing.survivors.truncate(own.kept as usize);
        pricing
    }

    /// The lowest price of `load` among `regions`, which must not be empty, and the region that has it.
    fn cheapest(&self, prices: &RegionPrices, load: LoadId, mut regions: u64) -> (i128, u8) {
        let (amounts, mut best) = (self.problem.load(load), (i128::MAX, 0));
        while regions != 0 {
            let region = regions.trailing_zeros() as usize;
            let terms = prices.loads[region * amounts.len()..].iter().zip(amounts);
            let asked = terms.map(|(&price, &amount)| u128::from(price) * u128::from(amount)).sum::<u128>() as i128;
            best = if asked < best.0 { (asked, region as u8) } else { best };
            regions &= regions - 1;
        }
        best
    }

    /// Whether `payment` is more than the partitions of any layout within `ceilings` pay.
    pub fn is_beyond(&self, prices: &RegionPrices, payment: i128, ceilings: &Values) -> bool {
        let metrics = self.problem.metrics.len();
        let worth = |node: usize| {
            let own = &prices.loads[usize::from(prices.regions[node]) * metrics..];
            let terms = self.problem.nodes[node].capacities.iter().zip(own).map(|(capacity, &price)| {
                let Some(capacity) = capacity else { return u128::from(price) * u128::from(u64::MAX) };
                let (price, limit) = (u128::from(price), u128::from(capacity.limit_within(ceilings).0));
                // What `reserve` counts for load above the normal limit is taken off its price.
                let charge = 1000 * u128::from(prices.reserve) / u128::from(capacity.declared.max(1));
                price * limit - price.min(charge) * limit.saturating_sub(capacity.normal.into())
            });
            terms.fold(0, u128::saturating_add)
        };
        let mut worths: Vec<u128> = self.usable.ones().map(worth).collect();
        if let Ok(used) = usize::try_from(ceilings[Objective::Nodes])
            && used < worths.len()
        {
            worths.select_nth_unstable_by(used, |a, b| b.cmp(a));
            worths.truncate(used);
        }
        let allowances = [(prices.unplaced, Objective::Unplaced), (prices.reserve, Objective::Reserve)]
            .map(|(price, objective)| u128::from(price) * u128::from(ceilings[objective]));
        u128::try_from(payment)
            .is_ok_and(|paid| paid > worths.into_iter().chain(allowances).fold(0, u128::saturating_add))
    }
}

impl PartitionPricing {
    /// The least that `count` replicas pay for their sites, how many each site then holds, and the primary's site.
    /// `order` has the sites by their surcharges.
    fn spread(&self, count: u32, limits: &[CountRange], order: &[usize]) -> (i128, BySite<u32>, Option<usize>) {
        let mut held: BySite<u32> = limits.iter().map(|range| range.low).collect();
        let (mut left, mut dearest) = (count - held.iter().sum::<u32>(), None);
        for &site in order {
            let taken = left.min(limits[site].high - held[site]);
            (held[site], left) = (held[site] + taken, left - taken);
            dearest = if taken > 0 { Some(site) } else { dearest };
        }
        let surcharges: i128 =
            held.iter().zip(&self.surcharges).map(|(&held, surcharge)| i128::from(held) * surcharge).sum();
        // To put the primary in an empty site, the dearest replica that no lower limit holds in place moves there.
        let leading_in = |site: usize| match held[site] {
            0 if limits[site].high == 0 => None,
            0 => Some((self.promotions[site] + self.surcharges[site] - self.surcharges[dearest?], site)),
            _ => Some((self.promotions[site], site)),
        };
        let Some((promotion, site)) = (0..held.len()).filter_map(leading_in).min() else { return (0, held, None) };
        if let Some(dearest) = dearest.filter(|_| held[site] == 0) {
            (held[site], held[dearest]) = (1, held[dearest] - 1);
        }
        (surcharges + promotion, held, Some(site))
    }
}

/// The fault domain at `depth` that holds `node`; the root if there is none.
pub fn site_of(problem: &Problem, node: NodeId, depth: u32) -> DomainId {
    let tree = &problem.trees[Tree::Fault];
    let mut path = tree.path(problem.nodes[node].domains[Tree::Fault]);
    path.find(|&domain| tree.domains[domain].depth == depth).unwrap_or(DomainTree::ROOT)
}

pub(super) fn refutes(scope: &Scope, prices: &RegionPrices, stop: Stop) -> Option<bool> {
    let problem = scope.problem;
    let regions = prices.regions.iter().max().map_or(0, |&last| usize::from(last) + 1);
    let is_in_range =
        prices.loads.iter().chain([&prices.unplaced, &prices.reserve]).all(|&price| price <= 1 << REGION_PRICE_BITS);
    (is_in_range && prices.loads.len() == regions * problem.metrics.len()).then_some(())?;
    let lagrangian = AggregatedLagrangian::new(problem, prices, |id| scope.counts(id).0..=scope.counts(id).1, stop)?;
    let payments = problem.partition_ids().map(|id| Some(lagrangian.payment(prices, id, |_, _| ())?.0));
    Some(payments.sum::<Option<i128>>().is_none_or(|payment| lagrangian.is_beyond(prices, payment, &scope.ceilings)))
}
