//! The least that a partition needs and the most that a node gives, whatever the layout. Every count of room starts here.

use smallvec::SmallVec;

use crate::{
    Capacity, LoadId, MetricId, NodeId, NodeSet, NodeState, Objective, Partition, PartitionId, Pool, Problem,
    RoleLoads, Spread, Tree, Values,
};

impl Problem {
    /// No layout has more replicas than this. A target may be far above the nodes that there are.
    pub fn most_replicas(&self) -> u64 {
        let most = |partition: &Partition| {
            let room = if self.services[partition.service].multiple_per_node { usize::MAX } else { self.nodes.len() };
            room.min(partition.wanted as usize) as u64
        };
        self.partitions.iter().map(most).sum()
    }

    /// A replica's load of `metric` as a secondary and as the primary. They are equal if it is stateless.
    pub fn role_amounts(&self, loads: RoleLoads, metric: MetricId) -> [u64; 2] {
        [loads.secondary, loads.primary].map(|load| self.load(load)[metric].into())
    }

    /// No placement of `count` or more replicas of `partition` has less of `metric`.
    pub fn least_load(&self, partition: PartitionId, metric: MetricId, count: u32) -> u64 {
        let own = &self.partitions[partition];
        let fresh = self.role_amounts(own.fresh, metric);
        let running = own.running.iter().map(|running| self.role_amounts(running.loads, metric));
        let leaders = running.clone().chain((own.running.is_empty() && count > 0).then_some(fresh));
        let promotion = leaders.map(|[plain, leading]| leading as i64 - plain as i64).min().unwrap_or(0);
        let mut plain: SmallVec<[u64; 8]> = running.map(|[plain, _]| plain).collect();
        if plain.len() > own.kept as usize {
            plain.sort_unstable();
        }
        let survivors: u64 = plain.iter().take(own.kept as usize).sum();
        (survivors + u64::from(count.saturating_sub(own.kept)) * fresh[0]).saturating_add_signed(promotion)
    }

    /// No `count` replicas of `partition` have less of `metric`, if any of them may be lost and built anew.
    pub fn least_rebuilt_load(&self, partition: PartitionId, metric: MetricId, count: u32) -> u64 {
        let own = &self.partitions[partition];
        let fresh = self.role_amounts(own.fresh, metric);
        let running = own.running.iter().map(|running| self.role_amounts(running.loads, metric));
        let promotion = running.clone().chain([fresh]).map(|[plain, leading]| leading as i64 - plain as i64).min();
        let saved: u64 = running.map(|[plain, _]| fresh[0].saturating_sub(plain)).sum();
        let plain = (u64::from(count) * fresh[0]).saturating_sub(saved);
        if count == 0 { 0 } else { plain.saturating_add_signed(promotion.unwrap_or(0)) }
    }

    /// While `partition` has at most `count` replicas, none of them has less of `metric` in either role.
    pub fn lightest_replica(&self, partition: PartitionId, metric: MetricId, count: u32) -> u64 {
        let own = &self.partitions[partition];
        let replicas = own.running.iter().map(|running| running.loads).chain((count > own.kept).then_some(own.fresh));
        replicas.flat_map(|loads| self.role_amounts(loads, metric)).min().unwrap_or(0)
    }

    /// How many running replicas of `partition` move in every legal layout, as they may neither stay nor be dropped.
    pub fn evictions(&self, partition: PartitionId) -> u32 {
        let own = &self.partitions[partition];
        own.kept
            .saturating_sub(own.running.iter().filter(|running| self.may_stay(partition, running.node)).count() as u32)
    }

    /// The least `move-cost` of those moves.
    pub fn eviction_cost(&self, partition: PartitionId) -> u64 {
        Objective::MoveCost.move_rates().map_or(0, |rates| rates.least_cost(self, partition, 0))
    }

    /// Whether [`Problem::domain_limits`] fails to describe max difference, because a replica of `partition` may arrive
    /// outside the live domains of `tree`. That happens only where an explanation has lifted `eligibility`.
    pub fn escapes_limits(&self, partition: PartitionId, tree: Tree) -> bool {
        let pool = self.pool_of(partition);
        self.service_of(partition).spread[tree] == Spread::Even
            && pool.arrive.ones().any(|node| self.strays(pool, tree, node))
    }

    /// Whether a replica on `node` is free to move, and outside the live domains of `tree`.
    pub fn strays(&self, pool: &Pool, tree: Tree, node: usize) -> bool {
        let node = &self.nodes[node];
        node.state != NodeState::Paused && !pool.live[tree][node.domains[tree].index()]
    }

    /// The most load of `metric` on `node` in a legal layout within `ceilings`; `u64::MAX` if there is no limit.
    #[inline]
    pub fn load_limit(&self, node: NodeId, metric: MetricId, ceilings: &Values) -> u64 {
        self.nodes[node].capacities[metric].map_or(u64::MAX, |capacity| capacity.limit_within(ceilings).0)
    }

    /// Whether a legal layout could have `load` on `node`, if nothing else were there.
    #[inline]
    pub fn fits_empty(&self, load: LoadId, node: NodeId) -> bool {
        let peak = self.ceilings.ceiling(Objective::Peak);
        let fits = |capacity: &Capacity, amount: u64| {
            capacity.total.is_none_or(|total| amount <= total)
                && peak.is_none_or(|peak| amount <= capacity.load_at(peak))
        };
        let mut pairs = self.nodes[node].capacities.iter().zip(self.load(load));
        pairs.all(|(capacity, &amount)| capacity.as_ref().is_none_or(|capacity| fits(capacity, amount.into())))
    }

    /// The fewest of `nodes` that can carry `loads`, by metric, within `ceilings`; all of them if none are enough.
    pub fn fewest_hosts(&self, nodes: &NodeSet, loads: &[u64], ceilings: &Values) -> u64 {
        let of_metric = |(metric, &load): (MetricId, &u64)| {
            let limit = |node: usize| self.load_limit(NodeId::new(node), metric, ceilings);
            let mut limits: Vec<u64> = nodes.ones().map(limit).collect();
            limits.sort_unstable();
            let left_before = limits
                .iter()
                .rev()
                .scan(load, |left, &limit| Some(std::mem::replace(left, left.saturating_sub(limit))));
            left_before.take_while(|&left| left > 0).count() as u64
        };
        self.metric_ids().zip(loads).map(of_metric).max().unwrap_or(0)
    }
}

impl Capacity {
    /// The most load in a legal layout within `ceilings`, and the objective that sets it unless the total limit does.
    /// `u64::MAX` stands for no ceiling, and for no limit.
    pub fn limit_within(&self, ceilings: &Values) -> (u64, Option<Objective>) {
        let mut limit = (self.total.unwrap_or(u64::MAX), None);
        for (objective, cost) in Objective::on_load() {
            let most = ceilings.ceiling(objective).map_or(u64::MAX, |ceiling| cost.most_load(self, ceiling));
            if most < limit.0 {
                limit = (most, Some(objective));
            }
        }
        limit
    }
}
