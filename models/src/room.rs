//! The least that a partition needs and the most that a node gives, whatever the layout. Every count of room starts here.

use smallvec::SmallVec;

use crate::{Capacity, MetricId, NodeSet, Objective, Partition, PartitionId, Problem, RoleLoads, Values};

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

    /// While `partition` has at most `count` replicas, none of them has less of `metric` in either role.
    pub fn lightest_replica(&self, partition: PartitionId, metric: MetricId, count: u32) -> u64 {
        let own = &self.partitions[partition];
        let replicas = own.running.iter().map(|running| running.loads).chain((count > own.kept).then_some(own.fresh));
        replicas.flat_map(|loads| self.role_amounts(loads, metric)).min().unwrap_or(0)
    }

    /// The fewest of `nodes` that can carry `loads`, by metric, within `ceilings`; all of them if none are enough.
    pub fn fewest_hosts(&self, nodes: &NodeSet, loads: &[u64], ceilings: &Values) -> u64 {
        let of_metric = |(metric, &load): (MetricId, &u64)| {
            let limit =
                |node: usize| self.nodes[node].capacities[metric].map_or(load, |each| each.limit_within(ceilings).0);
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
        for (objective, base) in [(Objective::Reserve, self.normal), (Objective::Peak, 0)] {
            let most = base.saturating_add(self.load_at(ceilings[objective]));
            if ceilings[objective] < u64::MAX && most < limit.0 {
                limit = (most, Some(objective));
            }
        }
        limit
    }
}
