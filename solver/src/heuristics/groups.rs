//! Running totals for application groups and shared packages.

use quorate_models::{GroupId, NodeId, Problem};
use rustc_hash::FxHashMap;

#[derive(Clone, Default)]
struct Total {
    load: u64,
    /// New replicas that carry some of it.
    new: u64,
}

#[derive(Clone)]
pub(super) struct Groups {
    /// For each group and node, its replicas there and their load for each of its metrics.
    hosted: FxHashMap<(GroupId, NodeId), (u64, Vec<u64>)>,
    hosts: Vec<u64>,
    totals: Vec<Vec<Total>>,
    /// How far the groups are over their limits, in thousandths of a limit or of a node.
    pub(super) excess: u64,
}

/// A replica that comes to a node or leaves it.
#[derive(Clone, Copy)]
pub(super) struct Change<'a> {
    pub(super) node: NodeId,
    pub(super) load: &'a [u32],
    pub(super) is_new: bool,
    /// 1 or -1.
    pub(super) sign: i64,
}

impl Change<'_> {
    pub(super) fn apply(&self, sum: &mut u64, amount: impl Into<u64>) {
        *sum = sum.wrapping_add_signed(self.sign * amount.into() as i64);
    }
}

impl Groups {
    pub(super) fn new(problem: &Problem) -> Self {
        let totals = problem.groups.iter().map(|group| vec![Total::default(); group.metrics.len()]).collect();
        Self { hosted: FxHashMap::default(), hosts: vec![0; problem.groups.len()], totals, excess: 0 }
    }

    /// Counts `change` towards `group`, and updates the group's charges in the node's `loads`.
    pub(super) fn apply(&mut self, problem: &Problem, group: GroupId, change: Change, loads: &mut [u64]) {
        self.excess -= self.measure_excess(problem, group, change.node);
        let limits = &problem.groups[group].metrics;
        let (count, sums) = self.hosted.entry((group, change.node)).or_insert_with(|| (0, vec![0; limits.len()]));
        let was_host = u64::from(*count > 0);
        change.apply(count, 1u32);
        let is_host = u64::from(*count > 0);
        self.hosts[group] = self.hosts[group] + is_host - was_host;
        for ((limit, sum), total) in limits.iter().zip(sums).zip(&mut self.totals[group]) {
            let amount = change.load[limit.metric];
            loads[limit.metric] -= was_host * limit.surcharge(*sum);
            change.apply(sum, amount);
            loads[limit.metric] += is_host * limit.surcharge(*sum);
            change.apply(&mut total.load, amount);
            change.apply(&mut total.new, change.is_new && amount > 0);
        }
        self.excess += self.measure_excess(problem, group, change.node);
    }

    /// The part of `excess` that depends on what `group` has on `node`.
    pub(super) fn measure_excess(&self, problem: &Problem, id: GroupId, node: NodeId) -> u64 {
        let over = |load: u64, most: Option<u64>| {
            most.map_or(0, |most| load.saturating_sub(most).saturating_mul(1000).div_ceil(most.max(1)).min(1 << 32))
        };
        let group = &problem.groups[id];
        let mut excess = group.maximum_nodes.map_or(0, |most| self.hosts[id].saturating_sub(most.into()) * 1000);
        let sums = self.hosted.get(&(id, node)).map(|(_, sums)| sums);
        for (index, (limit, total)) in group.metrics.iter().zip(&self.totals[id]).enumerate() {
            excess += over(sums.map_or(0, |sums| sums[index]), limit.node_capacity);
            excess += over(total.load, limit.total_capacity.filter(|_| total.new > 0));
        }
        excess
    }
}
