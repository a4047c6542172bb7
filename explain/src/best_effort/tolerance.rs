//! A problem in which some of what is broken in a layout is allowed to stay so.

use quorate_models::{
    Capacity, Cost, CouplingId, Form, Layout, NodeSet, PartitionId, Placement, Pool, Problem, Replica, Report,
    RoleLoads, Rule, Running, Spread, Subproblem, Target,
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
        let mut is_healthy = vec![true; self.frozen.len()];
        self.report.violations.iter().filter_map(|violation| violation.partition).for_each(|id| is_healthy[id] = false);
        let is_pinned: Vec<bool> =
            self.problem.partition_ids().map(|id| self.frozen[id] || self.is_held(id, is_healthy[id])).collect();
        let pinned = || self.problem.partition_ids().filter(|&id| is_pinned[id]);
        let mut derived = Subproblem::from(self.problem.clone());
        derived.single_out(pinned().map(|id| (id, self.pinning_pool(id))).collect());
        pinned().for_each(|id| self.freeze(id, &mut derived));
        for id in self.problem.partition_ids().filter(|&id| self.leniency == Leniency::Relieving && is_healthy[id]) {
            if derived.service_of(id).target != Target::EveryNode {
                derived.partitions_mut()[id].wanted = self.layout.placements[id].len() as u32;
            }
        }
        self.lift_capacities(&mut derived);
        self.lift_couplings(&is_pinned, &mut derived);
        derived.build()
    }

    /// While overloads are relieved, a healthy partition that cannot be told not to grow is frozen too.
    fn is_held(&self, id: PartitionId, is_healthy: bool) -> bool {
        let is_short = self.layout.placements[id].len() < self.problem.partitions[id].wanted as usize;
        let is_rigid = self.layout.placements[id].is_empty() || self.problem.service_of(id).target == Target::EveryNode;
        self.leniency == Leniency::Relieving && is_healthy && is_short && is_rigid
    }

    fn lift_capacities(&self, derived: &mut Subproblem) {
        let nodes = derived.nodes_mut();
        if self.leniency == Leniency::Relieving {
            for capacity in nodes.iter_mut().flat_map(|node| &mut node.capacities) {
                *capacity = capacity.and_then(|own| Some(Capacity { normal: own.total?, ..own }));
            }
        }
        for violation in self.report.violations.iter().filter(|_| self.leniency != Leniency::Strict) {
            if let (Rule::Capacity, Some(node), Some(metric)) = (violation.rule, violation.node, violation.metric) {
                let found = violation.amounts.map(|(found, _)| found);
                nodes[node].capacities[metric].iter_mut().for_each(|capacity| capacity.total = found);
            }
        }
    }

    /// Lifts each broken coupling that the partitions which cannot move would keep broken.
    fn lift_couplings(&self, is_pinned: &[bool], derived: &mut Subproblem) {
        let couplings = self.problem.couplings();
        let mut is_broken = vec![false; couplings.len()];
        self.report.violations.iter().filter_map(|violation| violation.coupling).for_each(|id| is_broken[id] = true);
        derived.lift(|id: CouplingId, _| match couplings[id].form() {
            Form::Affinity(pair) => is_pinned[pair.child()] && pair.check(|id| &self.layout.placements[id]).is_some(),
            Form::Group(_) => is_broken[id] && self.leniency == Leniency::Full,
            Form::Sharing(_) => is_broken[id] && couplings[id].members().iter().all(|&member| is_pinned[member]),
        });
    }

    /// The pool in which each replica of partition `id` can only stay where it is, in its role.
    fn pinning_pool(&self, id: PartitionId) -> Pool {
        let placement = &self.layout.placements[id];
        let nothing = NodeSet::with_capacity(self.problem.nodes.len());
        let (mut stay, mut primary) = (nothing.clone(), nothing.clone());
        stay.extend(placement.iter().map(|replica| replica.node.index()));
        primary.extend(placement.iter().filter(|replica| replica.primary).map(|replica| replica.node.index()));
        Pool { live: self.problem.domains_holding(&stay), eligible: stay.clone(), stay, arrive: nothing, primary }
    }

    /// Makes the placement of partition `id`, which has a service of its own, legal and today's.
    fn freeze(&self, id: PartitionId, derived: &mut Subproblem) {
        let (placement, partition) = (&self.layout.placements[id], &mut derived.partitions_mut()[id]);
        let as_running = |&replica: &Replica| {
            let load = partition.load_of(replica);
            Running { node: replica.node, loads: RoleLoads { secondary: load, primary: load } }
        };
        partition.running = placement.iter().map(as_running).collect();
        partition.primary = placement.iter().position(|replica| replica.primary).map(|index| index as u32);
        (partition.wanted, partition.kept) = ((placement.len() as u32).max(1), placement.len() as u32);
        let (service, stateful, wanted) = (partition.service, partition.primary.is_some(), partition.wanted);
        let service = &mut derived.services_mut()[service];
        (service.stateful, service.target, service.minimum) = (stateful, Target::Count(wanted), 0);
        (service.spread, service.all_or_nothing) = ([Spread::Free; 2], false);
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
