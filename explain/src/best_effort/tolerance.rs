//! A problem in which some of what is broken in a layout is allowed to stay so.

use quorate_models::{
    Capacity, Cost, Layout, NodeSet, Partition, PartitionId, Placement, Pool, PoolId, Problem, Replica, Report,
    RoleLoads, Rule, Running, Service, ServiceId, Spread, Target, check_affinity,
};

/// What a derived problem lets be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Leniency {
    /// Only the frozen partitions.
    Strict,
    /// Also each overload, whose excess is what `reserve` measures. No healthy partition grows.
    Relieving,
    /// Also each overload and each application's excess.
    Full,
}

pub(super) struct Tolerance<'a> {
    pub(super) problem: &'a Problem,
    pub(super) layout: &'a Layout,
    pub(super) report: &'a Report,
    /// By partition, whether it stays exactly as it is in `layout`.
    pub(super) frozen: Vec<bool>,
    pub(super) leniency: Leniency,
}

impl Tolerance<'_> {
    /// The derived problem has the same nodes and partitions, in the same order.
    pub(super) fn derive(&self) -> Problem {
        let mut derived = self.problem.without_services();
        (derived.pools, derived.balance) = (self.problem.pools.clone(), self.problem.balance.clone());
        self.lift_limits(&mut derived);
        let mut is_healthy = vec![true; self.frozen.len()];
        self.report.violations.iter().filter_map(|violation| violation.partition).for_each(|id| is_healthy[id] = false);
        let ids: Vec<PartitionId> = self.problem.partition_ids().collect();
        let is_free = |id: PartitionId| !self.frozen[id] && !self.is_held(id, is_healthy[id]);
        let service_of = |id: PartitionId| self.problem.partitions[id].service;
        for run in ids.chunk_by(|&a, &b| service_of(a) == service_of(b) && is_free(a) && is_free(b)) {
            let (id, mut service) = (run[0], self.problem.service_of(run[0]).clone());
            let mut partitions: Vec<Partition> = run.iter().map(|&id| self.problem.partitions[id].clone()).collect();
            if !is_free(id) {
                self.freeze(id, &mut service, &mut partitions[0], &mut derived.pools);
            }
            for (&id, partition) in run.iter().zip(&mut partitions) {
                if self.leniency == Leniency::Relieving && is_healthy[id] && service.target != Target::EveryNode {
                    partition.wanted = self.layout.placements[id].len() as u32;
                }
                partition.service = ServiceId::new(derived.services.len());
            }
            derived.services.push(Service { partitions: id.index()..id.index() + run.len(), ..service });
            derived.partitions.extend(partitions);
        }
        derived
    }

    /// While overloads are relieved, a healthy partition that cannot be told not to grow is frozen too.
    fn is_held(&self, id: PartitionId, is_healthy: bool) -> bool {
        let is_short = self.layout.placements[id].len() < self.problem.partitions[id].wanted as usize;
        let is_rigid = self.layout.placements[id].is_empty() || self.problem.service_of(id).target == Target::EveryNode;
        self.leniency == Leniency::Relieving && is_healthy && is_short && is_rigid
    }

    fn lift_limits(&self, derived: &mut Problem) {
        for capacity in derived.nodes.iter_mut().flat_map(|node| &mut node.capacities) {
            if self.leniency == Leniency::Relieving {
                *capacity = capacity.and_then(|own| Some(Capacity { normal: own.total?, ..own }));
            }
        }
        for violation in self.report.violations.iter().filter(|_| self.leniency != Leniency::Strict) {
            let found = violation.amounts.map(|(found, _)| found);
            match (violation.rule, violation.node.zip(violation.metric), violation.group) {
                (Rule::Capacity, Some((node, metric)), _) => {
                    derived.nodes[node].capacities[metric].iter_mut().for_each(|capacity| capacity.total = found);
                }
                (.., Some(group)) if self.leniency == Leniency::Full => {
                    // Its partitions are frozen, so its limits have nothing left to hold.
                    derived.groups[group].maximum_nodes = None;
                    for limit in &mut derived.groups[group].metrics {
                        (limit.node_capacity, limit.total_capacity) = (None, None);
                    }
                }
                _ => {}
            }
        }
    }

    /// Makes the partition's placement its only legal one, as if it ran there today.
    fn freeze(&self, id: PartitionId, service: &mut Service, partition: &mut Partition, pools: &mut Vec<Pool>) {
        let placement = &self.layout.placements[id];
        let nothing = NodeSet::with_capacity(self.problem.nodes.len());
        let (mut stay, mut primary) = (nothing.clone(), nothing.clone());
        stay.extend(placement.iter().map(|replica| replica.node.index()));
        primary.extend(placement.iter().filter(|replica| replica.primary).map(|replica| replica.node.index()));
        let settled = |&replica: &Replica| {
            let load = partition.load_of(replica);
            Running { node: replica.node, loads: RoleLoads { secondary: load, primary: load } }
        };
        partition.running = placement.iter().map(settled).collect();
        partition.primary = placement.iter().position(|replica| replica.primary).map(|index| index as u32);
        (partition.wanted, partition.kept) = ((placement.len() as u32).max(1), placement.len() as u32);
        let is_kept = |tie: &quorate_models::Affinity| {
            check_affinity(*tie, id, placement, &self.layout.placements[tie.parent]).is_none()
        };
        *service = Service {
            stateful: partition.primary.is_some(),
            target: Target::Count(partition.wanted),
            minimum: 0,
            pool: PoolId::new(pools.len()),
            spread: [Spread::Free; 2],
            all_or_nothing: false,
            affinity: service.affinity.filter(is_kept),
            ..service.clone()
        };
        let live = self.problem.domains_holding(&stay);
        pools.push(Pool { eligible: stay.clone(), stay, arrive: nothing, primary, live });
    }

    fn is_pinned(&self, derived: &Problem, id: PartitionId) -> bool {
        derived.service_of(id).pool.index() >= self.problem.pools.len()
    }

    /// The layout as one of `derived`, and what the moves of its frozen partitions cost.
    pub(super) fn start(&self, derived: &Problem) -> (Layout, Cost) {
        let mut spent = 0;
        let mut translate = |id: PartitionId| -> Placement {
            if !self.is_pinned(derived, id) {
                return self.layout.placements[id].clone();
            }
            spent += self.layout.placements[id].iter().map(|&own| self.problem.replica_cost(id, own).0).sum::<u64>();
            derived.partitions[id].today()
        };
        let placements = self.problem.partition_ids().map(&mut translate).collect();
        (Layout { placements }, Cost(spent))
    }

    /// A layout of `derived` as one of the problem.
    pub(super) fn restore(&self, derived: &Problem, mut solved: Layout) -> Layout {
        for id in self.problem.partition_ids().filter(|&id| self.is_pinned(derived, id)) {
            solved.placements[id].clone_from(&self.layout.placements[id]);
        }
        solved
    }
}
