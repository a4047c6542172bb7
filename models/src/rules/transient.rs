//! Rule `transient`: the replicas that arrive on a node fit beside all that runs there today.
//!
//! The load of a transient metric, such as a disk, stays on the source until a move is done. Under this rule no move
//! waits for another to free that room.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::violation::Facts;
use crate::{
    Coupling, Layout, MetricId, NodeId, NodeLoads, PartitionId, Problem, Renumbered, Replica, Rule, Violation,
};

/// The room for arrivals in every transient metric. A subproblem keeps the room of the whole.
#[derive(Clone, Debug)]
pub struct ArrivalLimits {
    /// The transient metrics.
    pub metrics: Arc<[MetricId]>,
    /// The partitions that have load in one of them, in order.
    pub(super) members: Box<[PartitionId]>,
    /// By node, and then as in `metrics`.
    room: Arc<[Option<u64>]>,
}

impl ArrivalLimits {
    /// The most that may arrive on `node` of each of the `metrics`, unless that is unlimited.
    #[inline]
    pub fn room(&self, node: NodeId) -> &[Option<u64>] {
        &self.room[node.index() * self.metrics.len()..][..self.metrics.len()]
    }

    /// The partitions that it binds, in order.
    pub fn members(&self) -> &[PartitionId] {
        &self.members
    }

    /// Judges the arrivals on each node, where `placement_of` says where each member is.
    pub(crate) fn check<'a>(
        &self,
        problem: &Problem,
        placement_of: impl Fn(PartitionId) -> &'a [Replica],
        mut report: impl FnMut(Violation),
    ) {
        let mut arrived = BTreeMap::<NodeId, Vec<u64>>::new();
        for (own, replicas) in self.members.iter().map(|&id| (&problem.partitions[id], placement_of(id))) {
            for &replica in replicas.iter().filter(|&&replica| own.home_of(replica) != Some(replica.node)) {
                let sums = arrived.entry(replica.node).or_insert_with(|| vec![0; self.metrics.len()]);
                let load = problem.load(own.load_of(replica));
                sums.iter_mut().zip(&*self.metrics).for_each(|(sum, &metric)| *sum += u64::from(load[metric]));
            }
        }
        for (node, sums) in arrived {
            for ((&metric, sum), room) in self.metrics.iter().zip(sums).zip(self.room(node)) {
                if let Some(room) = room.filter(|&room| sum > room) {
                    report(Violation::new(Rule::Transient).node(node).metric(metric).amounts(sum, room));
                }
            }
        }
    }

    pub(super) fn restricted_to(&self, kept: &[Renumbered]) -> Self {
        let (metrics, room) = (Arc::clone(&self.metrics), Arc::clone(&self.room));
        Self { metrics, members: kept.iter().map(|member| member.new).collect(), room }
    }

    /// What a cause says of the rule.
    pub(super) fn describe_limit(&self, problem: &Problem) -> String {
        let names = Vec::from_iter(self.metrics.iter().map(|&metric| problem.metrics[metric].name.as_str()));
        format!("what arrives on a node fits beside the {} that is there today", names.join(" and "))
    }
}

/// The rule's one coupling, if any metric is transient. `problem` has its loads and its other couplings.
pub(crate) fn build(problem: &Problem) -> Option<Coupling> {
    let settings = (0..).map(MetricId).zip(&problem.description.metrics);
    let metrics: Arc<[_]> = settings.filter_map(|(metric, own)| own.transient.then_some(metric)).collect();
    let today = (!metrics.is_empty()).then(|| NodeLoads::new(problem, &Layout::today(problem)))?;
    let room_on = |node: NodeId, metric: MetricId| {
        Some(problem.nodes[node].capacities[metric]?.total?.saturating_sub(today.on(node)[metric]))
    };
    let room = problem.node_ids().flat_map(|node| metrics.iter().map(move |&metric| room_on(node, metric))).collect();
    let has_load = |&id: &PartitionId| {
        let loads = problem.partitions[id].distinct_loads();
        loads.iter().any(|&loads| metrics.iter().any(|&metric| problem.role_amounts(loads, metric) != [0; 2]))
    };
    let members = problem.partition_ids().filter(has_load).collect();
    Some(Coupling::Transient(ArrivalLimits { metrics, members, room }))
}

pub(super) fn describe(Facts { node, found, metric, limit, .. }: &Facts) -> String {
    format!("{found} of {metric} arrives on {node}, which has room for {limit} until its own replicas have left")
}
