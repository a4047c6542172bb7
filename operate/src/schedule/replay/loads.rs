//! The replay's own count of what each node and each group carries.

use std::collections::BTreeMap;

use quorate_models::{GroupId, NodeId, PartitionId, Problem, Replica};

/// What one partition puts on one node, by metric; `None` if it has no replica there.
pub(super) type Share = Option<Vec<u64>>;

pub(super) fn share(problem: &Problem, id: PartitionId, placement: &[Replica], node: NodeId) -> Share {
    let here = placement.iter().filter(|replica| replica.node == node);
    let loads = here.map(|&replica| problem.load(problem.partitions[id].load_of(replica)));
    let loads = loads.map(|load| Vec::from_iter(load.iter().map(|&amount| u64::from(amount))));
    loads.reduce(|sum, load| sum.iter().zip(load).map(|(sum, amount)| sum + amount).collect())
}

/// The larger of two shares in each metric.
pub(super) fn peak(one: &Share, other: &Share) -> Share {
    match (one, other) {
        (Some(one), Some(other)) => Some(one.iter().zip(other).map(|(a, b)| *a.max(b)).collect()),
        _ => one.clone().or_else(|| other.clone()),
    }
}

/// The partitions that something has on a node, and their load by metric.
#[derive(Clone, Default)]
struct Sum {
    partitions: usize,
    loads: Vec<u64>,
}

pub(super) struct Loads<'a> {
    problem: &'a Problem,
    /// For each node, the sum of all its replicas under `None`, and that of each group that it hosts.
    sums: Vec<BTreeMap<Option<GroupId>, Sum>>,
    /// How many nodes host each group.
    pub(super) hosts: Vec<u32>,
}

impl<'a> Loads<'a> {
    pub(super) fn empty(problem: &'a Problem) -> Self {
        Self { problem, sums: vec![BTreeMap::new(); problem.nodes.len()], hosts: vec![0; problem.groups.len()] }
    }

    /// Replaces the `old` share of partition `id` on `node` by the `new` one.
    pub(super) fn replace(&mut self, id: PartitionId, node: NodeId, old: &Share, new: &Share) {
        for owner in self.problem.service_of(id).groups.iter().copied().map(Some).chain([None]) {
            let sum = self.sums[node].entry(owner).or_default();
            let was_host = sum.partitions > 0;
            sum.loads.resize(self.problem.metrics.len(), 0);
            sum.loads.iter_mut().zip(new.iter().flatten()).for_each(|(sum, amount)| *sum += amount);
            sum.loads.iter_mut().zip(old.iter().flatten()).for_each(|(sum, amount)| *sum -= amount);
            sum.partitions = sum.partitions + usize::from(new.is_some()) - usize::from(old.is_some());
            if let Some(group) = owner {
                self.hosts[group] = self.hosts[group] + u32::from(sum.partitions > 0) - u32::from(was_host);
            }
        }
    }

    /// The load of `metric` on `node`, with the charges of packages and reservations.
    pub(super) fn on(&self, node: NodeId, metric: usize) -> u64 {
        let charge = |(owner, sum): (&Option<GroupId>, &Sum)| match *owner {
            None => sum.loads[metric],
            Some(_) if sum.partitions == 0 => 0,
            Some(group) => {
                let limits = self.problem.groups[group].metrics.iter().filter(|limit| limit.metric.index() == metric);
                limits.map(|limit| limit.surcharge(sum.loads[metric])).sum()
            }
        };
        self.sums[node].iter().map(charge).sum()
    }

    /// The load of `metric` that the replicas of `group` put on `node`.
    pub(super) fn of_group(&self, group: GroupId, node: NodeId, metric: usize) -> u64 {
        self.sums[node].get(&Some(group)).map_or(0, |sum| sum.loads[metric])
    }

    /// Each load on `node` that partition `id` counts towards and that has a hard limit: the metric, the load and the limit.
    pub(super) fn limited(&self, id: PartitionId, node: NodeId) -> Vec<(usize, u64, u64)> {
        let capacities = self.problem.nodes[node].capacities.iter().enumerate();
        let mut limited: Vec<_> = capacities
            .filter_map(|(metric, limits)| Some((metric, self.on(node, metric), (*limits)?.total?)))
            .collect();
        for &group in &self.problem.service_of(id).groups {
            for limit in &self.problem.groups[group].metrics {
                let metric = limit.metric.index();
                limited.extend(
                    self.problem.groups[group]
                        .node_limit(limit, node)
                        .map(|most| (metric, self.of_group(group, node, metric), most)),
                );
            }
        }
        limited
    }
}
