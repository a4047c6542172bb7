//! The cheapest placement of one partition within its domain limits, when each replica has a price on each node.
//!
//! It is branch and bound over the replicas, whose bound is that each takes its best place as if it were alone.
//! A partition that is too wide for that, or takes too many steps, pays only that bound.

use std::ops::RangeInclusive;
use std::rc::Rc;

use quorate_models::{
    CountRange, DomainId, MoveRates, NodeId, PartitionId, Placement, PoolId, Problem, Replica, Spread, Tree,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

// Stored certificates rest on these three, so none of them may be lowered.
/// The most replicas that the search takes on, and its most steps for one partition.
const MOST_REPLICAS: usize = 12;
const MOST_STEPS: u32 = 20_000;
/// The most nodes that the shapes list in all.
const MOST_LISTED: usize = 1 << 23;
/// The price of what is not allowed. It is above any sum of real prices, and a sum of many does not overflow.
const FORBIDDEN: i128 = 1 << 100;

/// What replicas pay. A replica's price is the sum of that for its changes and that for its loads.
pub(super) trait Tariff {
    /// The price of changes that have this `cost` at the rates of each objective on moves.
    fn of_changes(&self, cost: impl Fn(&MoveRates) -> u64) -> i64;
    fn of_loads(&self, id: PartitionId, replica: Replica) -> i64;
    /// Sets `prices` to the price of the loads of `arrival` on each node where it may arrive.
    fn of_arrivals(&self, id: PartitionId, arrival: Replica, prices: &mut [i64]);
}

pub(super) struct Placements<'a> {
    problem: &'a Problem,
    shapes: FxHashMap<ShapeKey, Rc<Shape>>,
    /// By node, the prices of one kind of arrival.
    prices: Vec<i64>,
    pub(super) work: u64,
}

/// The pool, the domain rules, whether replicas share nodes, the count, and the partition if its limits are its own.
type ShapeKey = (PoolId, [Spread; 2], bool, u32, Option<PartitionId>);

/// The domain limits of some partitions at one count.
#[derive(Default)]
struct Shape {
    /// The limits of each domain where one can bind, and the number of its level.
    limits: Vec<(CountRange, usize)>,
    /// By level, the sum of the lower limits.
    lows: SmallVec<[u32; 4]>,
    groups: Vec<Group>,
    group_of: Vec<u32>,
}

/// Nodes that are in the same binding domains.
struct Group {
    domains: SmallVec<[usize; 4]>,
    /// Those that take arrivals.
    nodes: Vec<NodeId>,
    /// The most replicas that it can hold. Only so many of its nodes, the cheapest, are of use to any one replica.
    room: usize,
}

/// One replica's choices in one role.
#[derive(Clone, Copy, Default)]
struct Choices {
    /// The price of staying.
    stay: Option<i128>,
    /// The number of its list of arrivals, and what it pays on top of the prices there.
    arrive: Option<(usize, i128)>,
}

impl<'a> Placements<'a> {
    pub(super) fn new(problem: &'a Problem) -> Self {
        Self { problem, shapes: <_>::default(), prices: vec![0; problem.nodes.len()], work: 0 }
    }

    /// No placement of partition `id` with one of `counts` replicas costs less. With it comes the best that was found.
    pub(super) fn cheapest(
        &mut self,
        tariff: &impl Tariff,
        id: PartitionId,
        counts: RangeInclusive<u32>,
    ) -> Option<(i128, Placement)> {
        let allowed = self.problem.counts_up_to(id, *counts.end()).take_while(|count| counts.contains(count));
        let surplus = self.problem.partitions[id].running.len() - self.problem.partitions[id].kept as usize;
        let (mut wide, narrow): (SmallVec<[u32; 4]>, SmallVec<[u32; 4]>) =
            allowed.partition(|&count| count as usize + surplus > MOST_REPLICAS);
        // Each new replica of a wide partition pays the same, so the least is at the highest count or the lowest.
        let ends = [wide.pop(), wide.first().copied()].into_iter().flatten();
        ends.chain(narrow).filter_map(|count| self.cheapest_at(tariff, id, count)).min_by_key(|&(price, _)| price)
    }

    fn cheapest_at(&mut self, tariff: &impl Tariff, id: PartitionId, count: u32) -> Option<(i128, Placement)> {
        let (problem, own) = (self.problem, &self.problem.partitions[id]);
        let running = (0..own.running.len() as u32).map(Some);
        let origins = Vec::from_iter(running.chain((own.kept..count).map(|_| None)));
        let shape = self.shape(id, count, origins.len() > MOST_REPLICAS);
        let (mut kinds, mut lists) = (FxHashMap::default(), Vec::new());
        let mut choices_of = |origin: Option<u32>, primary: bool| {
            let home = origin.map(|origin| own.running[origin as usize].node);
            if primary && !(problem.service_of(id).stateful && (origin.is_some() || own.running.is_empty())) {
                return Choices::default();
            }
            let on = |node: NodeId| Replica { node, origin, primary };
            let price = |moves: bool| {
                let swaps = own.swaps(on(NodeId(0)));
                i128::from(tariff.of_changes(|rates| {
                    u64::from(moves) * (rates.per_move)(own.price(origin))
                        + u64::from(swaps) * (rates.per_swap)(problem)
                }))
            };
            let stay = home.filter(|&home| problem.may_stay(id, home) && problem.may_take_role(id, on(home)));
            let arrive = (home.is_none() || problem.is_movable(id, origin)).then(|| {
                let cluster = home.map(|home| problem.nodes[home].cluster).filter(|_| problem.cluster_move_cost.0 > 0);
                let list = *kinds.entry((own.loads(origin).of(primary), primary, cluster)).or_insert_with(|| {
                    lists.push(self.list_arrivals(tariff, (id, &shape), on(NodeId(0)), cluster));
                    lists.len() - 1
                });
                (list, price(home.is_some()))
            });
            Choices { stay: stay.map(|home| price(false) + i128::from(tariff.of_loads(id, on(home)))), arrive }
        };
        let choices = Vec::from_iter(origins.iter().map(|&origin| [false, true].map(|role| choices_of(origin, role))));
        let mut search = Search::new(problem, id, &shape, (&origins, &choices), &lists);
        let found = search.run(problem.service_of(id).stateful && count > 0);
        self.work += 30 * u64::from(search.steps) + 100 * origins.len() as u64;
        found
    }

    /// The nodes that are of use to arrivals like `arrival` from `cluster`, with their prices, the cheapest first.
    fn list_arrivals(
        &mut self,
        tariff: &impl Tariff,
        (id, shape): (PartitionId, &Shape),
        arrival: Replica,
        cluster: Option<DomainId>,
    ) -> Vec<(i64, NodeId)> {
        let (problem, prices) = (self.problem, &mut self.prices);
        tariff.of_arrivals(id, arrival, prices);
        if let Some(cluster) = cluster {
            let crossing = tariff.of_changes(|rates| (rates.per_crossing)(problem));
            let abroad = prices.iter_mut().zip(&problem.nodes).filter(|(_, node)| node.cluster != cluster);
            abroad.for_each(|(price, _)| *price += crossing);
        }
        let homes = problem.partitions[id].running.iter().filter(|_| !problem.service_of(id).multiple_per_node);
        homes.for_each(|running| prices[running.node] = i64::MAX);
        let mut list: Vec<(i64, NodeId)> = Vec::with_capacity(shape.groups.len());
        for group in &shape.groups {
            let (start, mut worst) = (list.len(), i64::MAX);
            for &node in group.nodes.iter().filter(|_| group.room > 0) {
                if prices[node] < worst && problem.may_take_role(id, Replica { node, ..arrival }) {
                    list.truncate(start + group.room - 1);
                    let place = start + list[start..].partition_point(|&(price, _)| price <= prices[node]);
                    list.insert(place, (prices[node], node));
                    worst = list.get(start + group.room - 1).map_or(i64::MAX, |&(price, _)| price);
                }
            }
        }
        list.sort_unstable();
        self.work += (problem.nodes.len() * (problem.metrics.len() + 2) + 20 * list.len()) as u64;
        list
    }

    /// The limits of partition `id` at `count`; none if it `is_wide`, or if there are too many shapes already.
    fn shape(&mut self, id: PartitionId, count: u32, is_wide: bool) -> Rc<Shape> {
        let (problem, service) = (self.problem, self.problem.service_of(id));
        let own = problem.has_own_limits(id).then_some(id);
        let key = (service.pool, service.spread, service.multiple_per_node, count, own);
        if let Some(shape) = self.shapes.get(&key).filter(|_| !is_wide) {
            return Rc::clone(shape);
        }
        let shape = Rc::new(Shape::new(problem, id, count, is_wide));
        self.work += 50 * problem.nodes.len() as u64;
        if !is_wide && self.shapes.len() * problem.nodes.len() < MOST_LISTED {
            self.shapes.insert(key, Rc::clone(&shape));
        }
        shape
    }
}

impl Shape {
    fn new(problem: &Problem, id: PartitionId, count: u32, is_wide: bool) -> Self {
        let (pool, mut shape) = (problem.pool_of(id), Self::default());
        let per_node = if problem.service_of(id).multiple_per_node { count } else { 1 };
        let mut binding: Vec<SmallVec<[usize; 4]>> = vec![SmallVec::new(); problem.nodes.len()];
        for tree in Tree::BOTH.into_iter().filter(|&tree| !is_wide && !problem.escapes_limits(id, tree)) {
            let (domains, limits) = (&problem.trees[tree], problem.domain_limits(id, tree, count));
            let path = |node: usize| domains.path(problem.nodes[node].domains[tree]);
            let mut rooms = vec![0u32; limits.len()];
            (0..problem.nodes.len())
                .flat_map(path)
                .for_each(|domain| rooms[domain] = count.min(rooms[domain] + per_node));
            let (first_level, mut numbers) = (shape.lows.len(), vec![None; limits.len()]);
            for (domain, &range) in limits.iter().enumerate().skip(1) {
                if range.low > 0 || range.high < rooms[domain] {
                    let level = first_level + domains.domains[domain].depth as usize - 1;
                    shape.lows.resize(level + 1, 0);
                    shape.lows[level] += range.low;
                    numbers[domain] = Some(shape.limits.len());
                    shape.limits.push((range, level));
                }
            }
            (0..).zip(&mut binding).for_each(|(node, own)| own.extend(path(node).filter_map(|domain| numbers[domain])));
        }
        let mut numbers = FxHashMap::default();
        for (node, domains) in problem.node_ids().zip(binding) {
            let group = *numbers.entry(domains.clone()).or_insert_with(|| {
                let room = domains.iter().map(|&domain| shape.limits[domain].0.high).fold(count, u32::min);
                shape.groups.push(Group { domains, nodes: Vec::new(), room: if is_wide { 1 } else { room as usize } });
                shape.groups.len() - 1
            });
            shape.groups[group].nodes.extend(pool.arrive[node.index()].then_some(node));
            shape.group_of.push(group as u32);
        }
        shape
    }
}

struct Search<'a> {
    problem: &'a Problem,
    id: PartitionId,
    shape: &'a Shape,
    /// The running replicas and the new ones, each with its choices as a secondary and as the primary.
    origins: &'a [Option<u32>],
    choices: &'a [[Choices; 2]],
    lists: &'a [Vec<(i64, NodeId)>],
    /// The least that the replicas from each on pay, without the primary and with it.
    least: Vec<[i128; 2]>,
    /// By binding domain, its replicas so far; by level, how many the lower limits still ask for.
    held: Vec<u32>,
    lacking: SmallVec<[u32; 4]>,
    placed: Placement,
    best: Option<(i128, Placement)>,
    steps: u32,
}

/// A branch of the search.
#[derive(Clone, Copy)]
struct Branch {
    /// The replica to decide next, and what those before it pay.
    next: usize,
    paid: i128,
    needs_primary: bool,
    /// How many replicas are still to be dropped.
    drops: usize,
    /// The list and the position of the last secondary that arrived. Those that share a list take it in order.
    last: (usize, usize),
}

impl<'a> Search<'a> {
    fn new(
        problem: &'a Problem,
        id: PartitionId,
        shape: &'a Shape,
        (origins, choices): (&'a [Option<u32>], &'a [[Choices; 2]]),
        lists: &'a [Vec<(i64, NodeId)>],
    ) -> Self {
        let (held, lacking, least) = (vec![0; shape.limits.len()], shape.lows.clone(), Vec::new());
        Self {
            problem,
            id,
            shape,
            origins,
            choices,
            lists,
            least,
            held,
            lacking,
            placed: <_>::default(),
            best: None,
            steps: 0,
        }
    }

    fn run(&mut self, needs_primary: bool) -> Option<(i128, Placement)> {
        let own = &self.problem.partitions[self.id];
        let drops = own.running.len() - own.kept as usize;
        let alone =
            Vec::from_iter((0..self.origins.len()).map(|index| [false, true].map(|role| self.alone(index, role))));
        if self.origins.len() <= MOST_REPLICAS {
            self.least = vec![[0, FORBIDDEN]; alone.len() + 1];
            for (index, [(secondary, _), (primary, _)]) in alone.iter().enumerate().rev() {
                let ([plain, leading], secondary) =
                    (self.least[index + 1], if drops > 0 { 0.min(*secondary) } else { *secondary });
                self.least[index] = [secondary + plain, (secondary + leading).min(primary + plain)];
            }
            self.explore(Branch { next: 0, paid: 0, needs_primary, drops, last: (usize::MAX, 0) });
            if self.steps <= MOST_STEPS {
                return self.best.take();
            }
        }
        let (price, placement) = Self::each_alone(&alone, own.running.len(), drops, needs_primary);
        (price < FORBIDDEN / 2).then(|| (price, self.best.take().map_or(placement, |(_, legal)| legal)))
    }

    /// The best place of one replica in a role, if no other is in its way.
    fn alone(&self, index: usize, primary: bool) -> (i128, Replica) {
        let (Choices { stay, arrive }, origin) = (self.choices[index][usize::from(primary)], self.origins[index]);
        let stay = stay.zip(self.home(index));
        let arrive = arrive
            .and_then(|(list, extra)| self.lists[list].first().map(|&(price, node)| (extra + i128::from(price), node)));
        let (price, node) =
            stay.into_iter().chain(arrive).min_by_key(|&(price, _)| price).unwrap_or((FORBIDDEN, NodeId(0)));
        (price, Replica { node, origin, primary })
    }

    /// Each replica in its best place, without the `drops` dearest of the first `running` ones, and the best promotion.
    fn each_alone(
        alone: &[[(i128, Replica); 2]],
        running: usize,
        drops: usize,
        needs_primary: bool,
    ) -> (i128, Placement) {
        let mut kept = Vec::from_iter(alone.iter().map(|[secondary, _]| *secondary));
        kept[..running].sort_by_key(|&(price, _)| price);
        kept.drain(running - drops..running);
        let promotions = alone.iter().map(|[secondary, primary]| (primary.0 - secondary.0, primary.1));
        // A replica that has no place in either role says nothing about the price of a promotion.
        let possible = promotions.zip(alone).filter(|(_, [_, primary])| primary.0 < FORBIDDEN).map(|(own, _)| own);
        let (promotion, primary) = possible.min_by_key(|&(price, _)| price).unzip();
        let mut placement: Placement = kept.iter().map(|&(_, replica)| replica).collect();
        if let Some(primary) = primary.filter(|_| needs_primary) {
            let index = placement.iter().position(|replica| replica.origin == primary.origin).unwrap_or(0);
            placement[index] = primary;
        }
        let promotion = if needs_primary { promotion.unwrap_or(FORBIDDEN) } else { 0 };
        // Only a replica that has no place as a secondary promotes so cheaply, and it may have been dropped.
        ((kept.iter().map(|&(price, _)| price).sum::<i128>() + promotion).max(-FORBIDDEN / 2), placement)
    }

    fn home(&self, index: usize) -> Option<NodeId> {
        self.origins[index].map(|origin| self.problem.partitions[self.id].running[origin as usize].node)
    }

    /// Whether a branch that pays `paid` before replica `next` may lead to something cheaper than the best.
    fn is_open(&self, next: usize, paid: i128, needs_primary: bool) -> bool {
        let best = self.best.as_ref().map_or(FORBIDDEN / 2, |&(price, _)| price);
        paid + self.least[next][usize::from(needs_primary)] < best && self.steps <= MOST_STEPS
    }

    fn explore(&mut self, branch: Branch) {
        let (index, left) = (branch.next, self.origins.len() - branch.next);
        self.steps += 1;
        let is_possible =
            left.checked_sub(branch.drops).is_some_and(|room| self.lacking.iter().all(|&lack| lack as usize <= room));
        if !is_possible || !self.is_open(index, branch.paid, branch.needs_primary) {
            return;
        }
        if left == 0 {
            self.best = Some((branch.paid, self.placed.clone()));
            return;
        }
        let (origin, home, next) = (self.origins[index], self.home(index), Branch { next: index + 1, ..branch });
        let roles = [true, false].into_iter().filter(|&primary| branch.needs_primary || !primary);
        let child = |primary: bool, price: i128| Branch {
            paid: branch.paid + price,
            needs_primary: branch.needs_primary && !primary,
            ..next
        };
        for primary in roles.clone() {
            if let Some((price, node)) = self.choices[index][usize::from(primary)].stay.zip(home) {
                self.place(Replica { node, origin, primary }, child(primary, price));
            }
        }
        let shares_nodes = self.problem.service_of(self.id).multiple_per_node;
        for primary in roles {
            let Some((list, extra)) = self.choices[index][usize::from(primary)].arrive else { continue };
            let first = if list == branch.last.0 { branch.last.1 } else { 0 };
            for (position, &(price, node)) in self.lists[list].iter().enumerate().skip(first) {
                let child = child(primary, extra + i128::from(price));
                if !self.is_open(child.next, child.paid, child.needs_primary) {
                    break;
                }
                if shares_nodes || self.placed.iter().all(|other| other.node != node) {
                    let last = if primary { branch.last } else { (list, position) };
                    self.place(Replica { node, origin, primary }, Branch { last, ..child });
                }
            }
        }
        let running = &self.problem.partitions[self.id].running;
        if branch.drops > 0 && origin.is_some_and(|at| !self.problem.must_stay(self.id, &running[at as usize])) {
            self.explore(Branch { drops: branch.drops - 1, ..next });
        }
    }

    /// Explores `branch` with `replica` placed, unless one of its domains is full.
    fn place(&mut self, replica: Replica, branch: Branch) {
        let (shape, domains) = (self.shape, &self.shape.groups[self.shape.group_of[replica.node] as usize].domains);
        if domains.iter().any(|&domain| self.held[domain] == shape.limits[domain].0.high) {
            return;
        }
        for &domain in domains {
            let (range, level) = shape.limits[domain];
            self.lacking[level] -= u32::from(self.held[domain] < range.low);
            self.held[domain] += 1;
        }
        self.placed.push(replica);
        self.explore(branch);
        self.placed.pop();
        for &domain in domains {
            let (range, level) = shape.limits[domain];
            self.held[domain] -= 1;
            self.lacking[level] += u32::from(self.held[domain] < range.low);
        }
    }
}
