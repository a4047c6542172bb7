//! New replicas that find no room, since the budget keeps the running ones where they are.
//!
//! Making room on a node has a price: the moves that take enough load off it. Prices on different nodes add up, so the
//! budget buys only so many places. Where the replicas that leave would go is not asked, which makes this a bound.

mod relief;

use quorate_models::{Cost, CountRange, DomainTree, MetricId, NodeId, NodeSet, PartitionId, Problem, Tree};
use rustc_hash::FxHashMap;

use crate::numbers::least;
use crate::parameters::counting::{CROWDING_EFFORT, MOST_CROWDED_CLASSES, MOST_CROWDED_COUNTS};
use relief::Relief;

/// Partitions whose new replicas fare alike, or are taken to be as light as the lightest of them.
#[derive(Clone)]
struct NewReplicas {
    members: Vec<PartitionId>,
    /// By metric, the least load of one new replica.
    load: Vec<u64>,
    needed: u64,
    /// The most of them on one node.
    per_node: u64,
}

impl NewReplicas {
    fn absorb(&mut self, other: &Self) {
        self.members.extend(&other.members);
        self.load.iter_mut().zip(&other.load).for_each(|(own, &its)| *own = its.min(*own));
        (self.needed, self.per_node) = (self.needed + other.needed, self.per_node + other.per_node);
    }
}

/// How many replicas of a class fit at most, and the nodes that could take one.
struct Fit {
    count: u64,
    nodes: NodeSet,
}

/// Within the budget there is room, on `nodes`, for too few of the new replicas that `partitions` need.
#[allow(missing_docs, reason = "the type says what its fields mean")]
pub struct Crowding {
    pub partitions: Vec<PartitionId>,
    pub nodes: NodeSet,
    pub needed: u64,
    pub available: u64,
    pub oversize: Option<Oversize>,
}

/// A new replica needs `amount` of `metric`. Within the budget no node has more than `free`, which `node` may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the type says what its fields mean")]
pub struct Oversize {
    pub metric: MetricId,
    pub amount: u64,
    pub free: u64,
    pub node: NodeId,
}

/// No layout within `budget` leaves fewer replicas unplaced.
pub(crate) fn crowded_out(problem: &Problem, budget: Cost) -> u64 {
    find_crowding(problem, budget).into_iter().map(|crowding| crowding.needed - crowding.available).sum()
}

/// One for each pool in which room lacks.
pub fn find_crowding(problem: &Problem, budget: Cost) -> Vec<Crowding> {
    let mut pools = classify(problem);
    let forced: u64 = problem.partition_ids().map(|id| problem.eviction_cost(id)).sum();
    let Some(budget) = budget.0.checked_sub(forced).filter(|_| !pools.is_empty()) else { return Vec::new() };
    let mut counter = RoomCounter { problem, budget, relief: Relief::new(problem, budget), effort: CROWDING_EFFORT };
    pools.iter_mut().filter_map(|classes| counter.count_pool(classes)).collect()
}

/// The partitions that a shortfall of `crowded` ones rests on: those, their nodes' residents, and any that must move.
pub fn involved(problem: &Problem, crowded: &[PartitionId]) -> Vec<PartitionId> {
    let nodes = &problem.pool_of(crowded[0]).arrive;
    let is_involved = |&id: &PartitionId| {
        crowded.binary_search(&id).is_ok()
            || problem.eviction_cost(id) > 0
            || problem.partitions[id].running.iter().any(|running| nodes[running.node.index()])
    };
    problem.partition_ids().filter(is_involved).collect()
}

/// By pool, the classes of partitions that lack replicas, the largest replicas first.
fn classify(problem: &Problem) -> Vec<Vec<NewReplicas>> {
    let (mut positions, mut pools) = (FxHashMap::default(), vec![Vec::<NewReplicas>::new(); problem.pools.len()]);
    for (id, own) in problem.partition_ids().zip(&problem.partitions).filter(|(_, own)| own.kept < own.wanted) {
        let (service, is_new) = (problem.service_of(id), own.running.is_empty());
        let rules = (service.pool, service.spread, service.multiple_per_node, problem.least_count(id));
        let classes = &mut pools[service.pool];
        let position = *positions
            .entry((rules, own.fresh, own.wanted, (!is_new || own.allowance.is_some()).then_some(id)))
            .or_insert(classes.len());
        if position == classes.len() {
            // Only where nothing runs may a new replica be the primary.
            let roles = |metric| problem.role_amounts(own.fresh, metric);
            let load = problem.metric_ids().map(|metric| roles(metric)[0].min(roles(metric)[usize::from(is_new)]));
            classes.push(NewReplicas { members: Vec::new(), load: load.collect(), needed: 0, per_node: 0 });
        }
        let (class, lacking) = (&mut classes[position], u64::from(own.wanted - own.kept));
        class.members.push(id);
        class.needed += lacking;
        class.per_node += if service.multiple_per_node { lacking } else { 1 };
    }
    pools.retain(|classes| !classes.is_empty());
    let largest = |metric: MetricId| problem.nodes.iter().filter_map(|node| node.capacities[metric]?.total).max();
    let largest: Vec<_> = problem.metric_ids().map(largest).collect();
    let size = |class: &NewReplicas| {
        class.load.iter().zip(&largest).filter_map(|(&amount, &limit)| Some((amount << 20) / limit?.max(1))).max()
    };
    pools.iter_mut().for_each(|classes| classes.sort_by_cached_key(|class| std::cmp::Reverse(size(class))));
    pools
}

struct RoomCounter<'a> {
    problem: &'a Problem,
    /// What is left of the budget after the moves that no layout avoids.
    budget: u64,
    relief: Relief<'a>,
    effort: usize,
}

impl RoomCounter<'_> {
    /// The larger of two shortfalls: the sum over the classes, and that of the largest classes taken together.
    fn count_pool(&mut self, classes: &mut [NewReplicas]) -> Option<Crowding> {
        let arrive = &self.problem.pool_of(classes[0].members[0]).arrive;
        let (mut apart, mut together) = (None::<(NewReplicas, Fit)>, None::<(NewReplicas, Fit)>);
        let mut largest: Option<NewReplicas> = None;
        let missing =
            |found: &Option<(NewReplicas, Fit)>| found.as_ref().map_or(0, |(class, fit)| class.needed - fit.count);
        for class in classes.iter_mut().take(MOST_CROWDED_CLASSES) {
            if let Some(largest) = &mut largest {
                largest.absorb(class);
                let Some(fit) = self.fit(largest, arrive) else { break };
                if largest.needed - fit.count > missing(&together) {
                    together = Some((largest.clone(), fit));
                }
            }
            largest.get_or_insert_with(|| class.clone());
            let Some(fit) = self.fit_class(class) else { break };
            match &mut apart {
                _ if fit.count == class.needed => {}
                Some((all, sum)) => {
                    all.absorb(class);
                    sum.count += fit.count;
                    sum.nodes |= fit.nodes;
                }
                None => apart = Some((class.clone(), fit)),
            }
        }
        let (mut class, fit) = if missing(&together) > missing(&apart) { together } else { apart }?;
        class.members.sort_unstable();
        Some(Crowding {
            oversize: self.oversize(&class.load, arrive),
            partitions: class.members,
            needed: class.needed,
            available: fit.count,
            nodes: fit.nodes,
        })
    }

    /// Also holds the class to its own rules. If it is its primaries that find no room, it takes their load.
    fn fit_class(&mut self, class: &mut NewReplicas) -> Option<Fit> {
        let (problem, id, members) = (self.problem, class.members[0], class.members.len() as u64);
        let (own, mut nodes) = (&problem.partitions[id], problem.pool_of(id).arrive.clone());
        if !problem.service_of(id).multiple_per_node {
            own.running.iter().for_each(|running| nodes.remove(running.node.index()));
        }
        let mut fit = self.fit(class, &nodes)?;
        if fit.nodes != nodes {
            fit.count = fit.count.min(members * u64::from(self.most_in_domains(id, &fit.nodes) - own.kept));
        }
        if members > 1 && fit.count > 0 {
            fit.count = fit.count.min(self.places_in_domains(class, &fit.nodes));
        }
        if fit.count + u64::from(own.kept) < problem.least_count(id).into() {
            fit.count = 0;
        }
        if own.running.is_empty() && own.fresh.primary != own.fresh.secondary && fit.count > 0 {
            let load = problem.load(own.fresh.primary).iter().map(|&amount| amount.into()).collect();
            let primaries = NewReplicas { members: Vec::new(), load, needed: members, per_node: members };
            let Fit { count, nodes } = self.fit(&primaries, &nodes)?;
            if count * u64::from(own.wanted) < fit.count {
                (class.load, fit) = (primaries.load, Fit { count: count * u64::from(own.wanted), nodes });
            }
        }
        Some(fit)
    }

    /// Buys the cheapest places on `nodes` until the budget is spent. `None` if the effort is used up.
    fn fit(&mut self, class: &NewReplicas, nodes: &NodeSet) -> Option<Fit> {
        self.effort = self.effort.checked_sub(nodes.len())?;
        let mut fit = Fit { count: 0, nodes: NodeSet::with_capacity(nodes.len()) };
        let mut full = Vec::new();
        for node in nodes.ones().map(NodeId::new) {
            let free = self.relief.free_places(node, &class.load).min(class.per_node);
            fit.count += free;
            fit.nodes.set(node.index(), free > 0 || self.relief.price(node, &class.load, 1).is_some());
            full.extend((free < class.per_node && fit.nodes[node.index()]).then_some((node, free)));
        }
        // Each offer is a price and the places that it buys. A node's later offers are never the better buy.
        let mut offers = Vec::<(u64, u64)>::new();
        let by_rate = |a: &(u64, u64), b: &(u64, u64)| {
            (u128::from(a.0) * u128::from(b.1)).cmp(&(u128::from(b.0) * u128::from(a.1)))
        };
        let lacking = class.needed.saturating_sub(fit.count);
        for (node, free) in full {
            let (first, mut paid) = (offers.len(), 0);
            for count in free + 1..=class.per_node.min(free + lacking) {
                self.effort = self.effort.checked_sub(1)?;
                let Some(price) = self.relief.price(node, &class.load, count) else { break };
                let mut offer = (price.saturating_sub(paid), 1);
                paid += offer.0;
                while offers.len() > first
                    && let Some(last) = offers.pop_if(|last| by_rate(last, &offer).is_gt())
                {
                    offer = (offer.0 + last.0, offer.1 + last.1);
                }
                offers.push(offer);
            }
        }
        offers.sort_unstable_by(by_rate);
        let mut left = self.budget;
        for (price, places) in offers {
            let Some(rest) = left.checked_sub(price) else {
                fit.count += (u128::from(places) * u128::from(left) / u128::from(price)) as u64;
                break;
            };
            (fit.count, left) = (fit.count + places, rest);
        }
        fit.count = fit.count.min(class.needed);
        Some(fit)
    }

    /// No more replicas of partition `id` keep its domain rules, if its new ones may only be on `open`.
    fn most_in_domains(&mut self, id: PartitionId, open: &NodeSet) -> u32 {
        let (problem, own) = (self.problem, &self.problem.partitions[id]);
        let homes = || own.running.iter().map(|running| running.node);
        if own.running.iter().any(|running| running.price.cost.0 <= self.budget || !problem.may_stay(id, running.node))
        {
            return own.wanted;
        }
        let keeps = |tree: Tree, count: u32| {
            let limits = problem.domain_limits(id, tree, count);
            let each = if problem.service_of(id).multiple_per_node { count.into() } else { 1 };
            let places = homes().map(|home| (home, 1)).chain(open.ones().map(|node| (NodeId::new(node), each)));
            let usable = usable_places(problem, tree, places, &limits, 1);
            usable.iter().zip(&limits).all(|(&most, limit)| most >= limit.low.into())
        };
        let mut counts = problem.counts(id).enumerate();
        let possible = counts.find(|&(tried, count)| {
            self.effort = self.effort.saturating_sub(problem.nodes.len());
            tried == MOST_CROWDED_COUNTS
                || Tree::BOTH.into_iter().all(|tree| problem.escapes_limits(id, tree) || keeps(tree, count))
        });
        possible.map_or(own.kept, |(_, count)| count)
    }

    /// The places on `open` that the new partitions of `class` can use, as each may have only so many in a domain.
    fn places_in_domains(&mut self, class: &NewReplicas, open: &NodeSet) -> u64 {
        let (problem, id) = (self.problem, class.members[0]);
        self.effort = self.effort.saturating_sub(problem.nodes.len());
        let mut places = |node: NodeId| match self.relief.free_places(node, &class.load) {
            free if free >= class.per_node => class.per_node,
            free => {
                least(free + 1, class.per_node + 1, |count| self.relief.price(node, &class.load, count).is_none()) - 1
            }
        };
        let places: Vec<_> = open.ones().map(NodeId::new).map(|node| (node, places(node))).collect();
        let in_tree = |tree: Tree| {
            let limits = problem.domain_limits(id, tree, problem.partitions[id].wanted);
            usable_places(problem, tree, places.iter().copied(), &limits, class.members.len() as u64)[DomainTree::ROOT]
        };
        Tree::BOTH.into_iter().filter(|&tree| !problem.escapes_limits(id, tree)).map(in_tree).min().unwrap_or(u64::MAX)
    }

    /// A metric of which none of `nodes` can free as much as `load` has.
    fn oversize(&mut self, load: &[u64], nodes: &NodeSet) -> Option<Oversize> {
        self.problem.metric_ids().find_map(|metric| {
            let frees = nodes.ones().map(NodeId::new).map(|node| Some((self.relief.most_free(node, metric)?, node)));
            let (free, node) =
                frees.collect::<Option<Vec<_>>>()?.into_iter().min_by_key(|&(free, _)| u64::MAX - free)?;
            (load[metric] > free).then_some(Oversize { metric, amount: load[metric], free, node })
        })
    }
}

/// For each domain of `tree`, how many of the nodes' `places` so many `partitions` can fill within their `limits`.
fn usable_places(
    problem: &Problem,
    tree: Tree,
    places: impl Iterator<Item = (NodeId, u64)>,
    limits: &[CountRange],
    partitions: u64,
) -> Vec<u64> {
    let mut usable = vec![0; limits.len()];
    places.for_each(|(node, count)| usable[problem.nodes[node].domains[tree]] += count);
    // Children come after their parents, so each domain's sum is complete when it is reached.
    for (index, domain) in problem.trees[tree].domains.iter().enumerate().rev() {
        usable[index] = usable[index].min(partitions * u64::from(limits[index].high));
        if index != DomainTree::ROOT.index() {
            usable[domain.parent] += usable[index];
        }
    }
    usable
}
