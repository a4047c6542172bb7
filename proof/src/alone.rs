//! The single-partition relaxation: the most replicas and the fewest moves of a partition that has the cluster to itself.
//!
//! The domain limits are relaxed with Lagrangian prices. A seat, which is a place for replicas on one node, then
//! costs 1 if a replica arrives there, plus the prices of its domains. For any prices, the cheapest seats less the
//! priced limits are a lower bound on the arrivals. A bound above the count of replicas rules that count out.
//! Quotas get no prices: for a partition that has any, a search of limited effort may raise the bound.

use quorate_models::{
    CostModel, DomainTree, MetricId, NodeId, Objective, PartitionId, Problem, RoleLoads, Running, Tree, Values,
};

use super::sums::pooled_bound;
use super::{BOUND_EFFORT, DomainPrices, Stop, choose_seats};

/// A place for up to `room` replicas of one partition.
#[derive(Clone, Copy, Debug)]
pub struct Seat {
    /// Where it is.
    pub node: NodeId,
    /// How many it takes.
    pub room: u32,
    /// Whether it is for arrivals, and not for a replica that stays.
    pub is_arrival: bool,
    /// Whether every legal layout fills it.
    pub is_required: bool,
}

/// Every place where partition `id` may have replicas, if the nodes are otherwise empty.
pub fn seats(problem: &Problem, id: PartitionId) -> impl Iterator<Item = Seat> {
    let own = &problem.partitions[id];
    let room = if problem.service_of(id).multiple_per_node { own.wanted } else { 1 };
    let stay = move |running: &Running| {
        let (node, is_required) = (running.node, problem.must_stay(id, running));
        let is_open = problem.may_stay(id, node) && fits(problem, running.loads, node);
        is_open.then_some(Seat { node, room: 1, is_arrival: false, is_required })
    };
    // The nodes are listed only if the caller reads beyond the replicas that stay.
    let arrivals = move || {
        let loads = own.distinct_loads();
        let nodes = problem.arrivals(id).into_ones().map(NodeId::new);
        nodes.filter(move |&node| loads.iter().any(|&loads| fits(problem, loads, node)))
    };
    let arrive = move |node| Seat { node, room, is_arrival: true, is_required: false };
    own.running.iter().filter_map(stay).chain(std::iter::once_with(arrivals).flatten().map(arrive))
}

/// The fewest of `count` replicas of partition `id` that arrive, under its domain limits and its quotas; `None` if it
/// cannot have that many.
pub fn fewest_arrivals(problem: &Problem, id: PartitionId, count: u32, stop: Stop) -> Option<u32> {
    let seats = Vec::from_iter(seats(problem, id).map(|seat| (seat, seat.is_arrival.into())));
    choose_seats(problem, id, count, &seats, BOUND_EFFORT, stop).least.map(|least| least as u32)
}

/// Whether a replica, in one of its roles, is within the limits of `node`.
fn fits(problem: &Problem, loads: RoleLoads, node: NodeId) -> bool {
    [loads.secondary, loads.primary].into_iter().any(|load| problem.fits_empty(load, node))
}

/// The nodes of the running replicas that may stay.
pub(super) fn homes(problem: &Problem, id: PartitionId) -> impl Iterator<Item = NodeId> {
    problem.partitions[id].running.iter().map(|running| running.node).filter(move |&node| problem.may_stay(id, node))
}

/// The fewest replicas that change cluster if partition `id` has `count`.
///
/// Clusters are the top fault domains. What one holds above its limit must leave it, and what it lacks must come.
pub fn fewest_crossings(problem: &Problem, id: PartitionId, count: u32) -> u32 {
    if problem.cluster_move_cost.0 == 0 || problem.nodes.first().is_none_or(|node| node.cluster == DomainTree::ROOT) {
        return 0;
    }
    let (own, limits) = (&problem.partitions[id], problem.domain_limits(id, Tree::Fault, count));
    let (mut above, mut lacking) = (0, 0);
    for cluster in problem.trees[Tree::Fault].domains[DomainTree::ROOT].children.clone() {
        let is_within = |node: &NodeId| problem.nodes[*node].cluster.index() == cluster;
        let held = own.running.iter().map(|running| running.node).filter(is_within).count() as u32;
        let is_live = problem.pool_of(id).live[Tree::Fault][cluster];
        let most = if is_live { limits[cluster].high } else { homes(problem, id).filter(is_within).count() as u32 };
        above += held.saturating_sub(most);
        lacking += limits[cluster].low.saturating_sub(held);
    }
    above.saturating_sub(own.running.len() as u32 - own.kept).max(lacking.saturating_sub(count - own.kept))
}

/// What is known of every legal layout.
pub struct Facts<'a> {
    problem: &'a Problem,
    /// By partition: its most replicas, and its fewest moves if it has that many.
    best: Vec<(u32, u32)>,
    /// Whether some partition has no placement.
    is_hopeless: bool,
}

impl<'a> Facts<'a> {
    /// The facts that need no evidence: replicas need nodes, and those that may not stay move.
    ///
    /// # Panics
    /// If `problem` has soft rules, whose limits would be taken for facts. Pass [`Problem::within`].
    pub fn new(problem: &'a Problem) -> Self {
        assert!(problem.leniency.soft.is_empty(), "nothing can be proved of a problem that has soft rules");
        let sizes: Vec<usize> = problem.pools.iter().map(|pool| pool.arrive.count_ones(..)).collect();
        let mut facts = Self { problem, best: vec![(0, 0); problem.partitions.len()], is_hopeless: false };
        for id in problem.partition_ids() {
            let (service, arrive) = (problem.service_of(id), &problem.pool_of(id).arrive);
            let room = sizes[service.pool] + homes(problem, id).filter(|node| !arrive[node.index()]).count();
            facts.cap(id, if service.multiple_per_node && sizes[service.pool] > 0 { u32::MAX } else { room as u32 });
        }
        facts
    }

    /// The facts that `spreads` show. Any prices give true facts, even those that were found for another problem.
    pub fn learnt(problem: &'a Problem, spreads: &[DomainPrices], stop: Stop) -> Option<Self> {
        let mut facts = Self::new(problem);
        spreads.iter().try_for_each(|spread| facts.learn(spread, stop).filter(|()| !stop()))?;
        Some(facts)
    }

    /// Takes on trust the most replicas of each partition, and its fewest moves then. The verifier never does.
    pub fn assuming(problem: &'a Problem, best: impl FnMut(PartitionId) -> (u32, u32)) -> Self {
        Self { problem, best: problem.partition_ids().map(best).collect(), is_hopeless: false }
    }

    fn cap(&mut self, id: PartitionId, most: u32) {
        let (own, most) = (&self.problem.partitions[id], most.min(self.problem.partitions[id].wanted));
        let most = if most < self.problem.least_count(id) { 0 } else { most };
        self.is_hopeless |= most < own.kept || self.problem.is_overpinned(id);
        self.best[id] = (most.max(own.kept), self.problem.evictions(id));
    }

    /// The most replicas of partition `id`, and its fewest moves if it has that many.
    pub fn best(&self, id: PartitionId) -> (u32, u32) {
        self.best[id]
    }

    /// Whether some partition is known to have no placement.
    pub fn is_hopeless(&self) -> bool {
        self.is_hopeless
    }

    /// Tightens one partition's facts with the Lagrangian bound of `spread`; `None` if it does not fit the problem.
    pub fn learn(&mut self, spread: &DomainPrices, stop: Stop) -> Option<()> {
        let (problem, id) = (self.problem, PartitionId(spread.partition));
        let (count, moves) = *self.best.get(id.index())?;
        let mut arrivals = 0i128;
        // Each domain's own price, and then the sum over its path from the root.
        let mut path_prices = Tree::BOTH.map(|tree| vec![0i128; problem.trees[tree].domains.len()]);
        for tree in Tree::BOTH {
            let limits = problem.domain_limits(id, tree, count);
            for &(domain, price) in &spread.prices[tree] {
                let range = limits.get(domain as usize)?;
                arrivals -= i128::from(price) * i128::from(if price > 0 { range.high } else { range.low });
                path_prices[tree][domain as usize] += i128::from(price);
            }
            for (index, domain) in problem.trees[tree].domains.iter().enumerate().skip(1) {
                path_prices[tree][index] += path_prices[tree][domain.parent];
            }
        }
        let priced = |seat: Seat| {
            let [fault, upgrade] = problem.nodes[seat.node].domains;
            (
                !seat.is_required,
                i128::from(seat.is_arrival) + path_prices[0][fault] + path_prices[1][upgrade],
                seat.room,
            )
        };
        let mut seats: Vec<_> = seats(problem, id).map(priced).collect();
        seats.sort_unstable();
        let mut missing = count;
        for (_, price, room) in seats {
            arrivals += price * i128::from(room.min(missing));
            missing -= room.min(missing);
        }
        if !problem.quotas_of(id).is_empty() {
            arrivals = arrivals.max(fewest_arrivals(problem, id, count, stop).map_or(i128::MAX, i128::from));
        }
        match u32::try_from(arrivals.max(0)) {
            Ok(arrivals) if arrivals <= count && missing == 0 => {
                self.best[id].1 = moves.max(arrivals.saturating_sub(count - problem.partitions[id].kept));
            }
            _ => self.cap(id, count.saturating_sub(missing.max(1))),
        }
        Some(())
    }

    /// The legal layouts within `ceilings`.
    pub fn within(&self, ceilings: Values) -> Scope<'_> {
        let short = self.problem.partitions.iter().zip(&self.best).map(|(own, best)| u64::from(own.wanted - best.0));
        let unplaced = short.sum();
        let slack = ceilings[Objective::Unplaced].saturating_sub(unplaced);
        Scope { problem: self.problem, facts: self, ceilings, unplaced, slack }
    }
}

/// What is known of every legal layout within some ceilings.
pub struct Scope<'a> {
    /// The problem.
    pub problem: &'a Problem,
    facts: &'a Facts<'a>,
    /// The ceilings.
    pub ceilings: Values,
    /// The fewest replicas that are unplaced.
    pub unplaced: u64,
    /// How many more may be.
    pub slack: u64,
}

impl Scope<'_> {
    /// The fewest and the most replicas of partition `id`.
    pub fn counts(&self, id: PartitionId) -> (u32, u32) {
        let most = self.facts.best[id].0;
        (self.problem.partitions[id].kept.max(u64::from(most).saturating_sub(self.slack) as u32), most)
    }

    /// The fewest moves of partition `id`.
    pub(super) fn moves(&self, id: PartitionId) -> u32 {
        let (fewest, most) = self.counts(id);
        if fewest == most { self.facts.best[id].1 } else { self.problem.evictions(id) }
    }

    /// What the fewest moves of partition `id` add to `objective`, at least.
    pub(super) fn least_cost(&self, id: PartitionId, objective: Objective) -> u64 {
        objective.move_rates().map_or(0, |rates| rates.least_cost(self.problem, id, self.moves(id)))
    }

    /// What partition `id` adds to `objective` by changing clusters, at least.
    pub(super) fn crossing_cost(&self, id: PartitionId, objective: Objective) -> u64 {
        let (fewest, most) = self.counts(id);
        let rate = objective.move_rates().map_or(0, |rates| (rates.per_crossing)(self.problem));
        if rate > 0 && fewest == most { u64::from(fewest_crossings(self.problem, id, most)) * rate } else { 0 }
    }

    /// What the partitions add to `objective` on their own, and to `cost` by their load on all nodes together.
    pub fn forced(&self, objective: Objective) -> u64 {
        let own = |id| self.least_cost(id, objective) + self.crossing_cost(id, objective);
        match objective.cost_model() {
            CostModel::Unplaced => self.unplaced,
            CostModel::Moves(_) => self.problem.partition_ids().map(own).sum(),
            CostModel::Load(_) | CostModel::Nodes | CostModel::Bands | CostModel::Breach => 0,
            CostModel::Sum => self.problem.cost.as_ref().map_or(0, |function| pooled_bound(self, function)),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.facts.is_hopeless || self.ceilings.limited().any(|(each, ceiling)| self.forced(each) > ceiling)
    }

    /// The most load on `node`.
    pub fn limit(&self, node: NodeId, metric: MetricId) -> u64 {
        self.problem.load_limit(node, metric, &self.ceilings)
    }
}
