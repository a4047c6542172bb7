//! Some partitions under some rules, as a problem of its own.
//!
//! The live domains and the adaptive choice stay as they are, so lifting an assumption only ever adds layouts.

use std::collections::BTreeSet;

use quorate_models::{
    Capacity, Cost, MovePrice, NodeSet, NodeState, Objective, Partition, PartitionId, Pool, Problem, Rule, Service,
    ServiceId, Spread, Subproblem, Target, Tree, open_ceilings,
};
use rustc_hash::FxHashSet;

use super::assumption::Assumption;
use super::exclusion::{Exclusion, Exclusions};

/// What is asked of some partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// Any layout that drops no running replica.
    Survival,
    /// The replicas that are asked for.
    Replicas {
        /// How many of them may be missing.
        spare: u64,
    },
}

impl Demand {
    /// Every replica is placed.
    pub const FULL: Self = Self::Replicas { spare: 0 };

    /// How many replicas may stay unplaced.
    pub fn spare(self) -> u64 {
        match self {
            Self::Survival => u64::MAX,
            Self::Replicas { spare } => spare,
        }
    }
}

/// Whether some partitions, on an otherwise empty cluster, can meet a demand under some assumptions.
#[derive(Clone)]
pub(super) struct Question {
    /// The partitions in order, each with the number of replicas that it should have.
    pub(super) partitions: Vec<(PartitionId, u32)>,
    pub(super) demand: Demand,
    pub(super) assumptions: Vec<Assumption>,
}

impl Question {
    pub(super) fn holds(&self, assumption: Assumption) -> bool {
        self.assumptions.contains(&assumption)
    }

    /// Whether it limits the moves, in cost or in number.
    pub(super) fn has_budget(&self) -> bool {
        self.assumptions.iter().any(|assumption| assumption.rule() == Rule::Budget)
    }

    fn ids(&self) -> Vec<PartitionId> {
        self.partitions.iter().map(|&(id, _)| id).collect()
    }
}

/// A problem, ready to have questions put to it.
pub(super) struct Subject<'a> {
    pub(super) problem: &'a Problem,
    pub(super) budget: Option<Cost>,
    pub(super) exclusions: Exclusions<'a>,
}

impl<'a> Subject<'a> {
    pub(super) fn new(problem: &'a Problem, budget: Option<Cost>) -> Self {
        Self { problem, budget, exclusions: Exclusions::new(problem) }
    }

    /// The budget on `move-cost`, unless `question` lifts it.
    pub(super) fn budget_in(&self, question: &Question) -> Option<Cost> {
        self.budget.filter(|_| question.holds(Assumption::Ceiling(Objective::MoveCost)))
    }

    /// Asks `demand` of `partitions` under every rule that bears on them.
    pub(super) fn question(&self, partitions: Vec<(PartitionId, u32)>, demand: Demand) -> Question {
        Question { assumptions: self.assumptions(&partitions), partitions, demand }
    }

    /// The rules of the couplings that can bind among `partitions`.
    pub(super) fn coupling_rules(&self, partitions: &[(PartitionId, u32)]) -> BTreeSet<Rule> {
        let (couplings, mut rules) =
            (self.problem.couplings_among(partitions.iter().map(|&(id, _)| id)), BTreeSet::new());
        couplings.into_iter().for_each(|id| rules.extend(self.problem.couplings()[id].rules()));
        rules
    }

    /// The assumptions that bear on `partitions`, in the order in which to try lifting them. The plainest rules
    /// come last, so that a cause rests on those if they suffice.
    fn assumptions(&self, partitions: &[(PartitionId, u32)]) -> Vec<Assumption> {
        let (problem, coupling_rules) = (self.problem, self.coupling_rules(partitions));
        let mut ids: Vec<ServiceId> = partitions.iter().map(|&(id, _)| problem.partitions[id].service).collect();
        ids.dedup();
        let any = |test: &dyn Fn(&Service) -> bool| ids.iter().any(|&id| test(&problem.services[id]));
        let bears = |assumption: &Assumption| match *assumption {
            Assumption::Ceiling(_) | Assumption::Coupling(_) | Assumption::Quota(_) => true,
            Assumption::Pinned => partitions.iter().any(|&(id, _)| problem.partitions[id].has_pins()),
            Assumption::PreferredPrimary => any(&|service| !problem.pools[service.pool].primary.is_full()),
            Assumption::AllOrNothing => any(&|service| service.all_or_nothing),
            Assumption::Minimum => any(&|service| service.minimum > 1),
            Assumption::Spread(tree) => any(&|service| service.spread[tree] != Spread::Free),
            Assumption::EveryNode => any(&|service| service.target == Target::EveryNode),
            Assumption::Capacity(metric) => problem.nodes.iter().any(|node| node.capacities[metric].is_some()),
            Assumption::OnePerNode => any(&|service| !service.multiple_per_node),
            Assumption::Excluded(reason) => ids.iter().any(|&id| self.exclusions.applies(id, reason)),
        };
        let quotas = BTreeSet::from_iter(ids.iter().flat_map(|&id| &problem.services[id].quotas).map(|quota| quota.id));
        (open_ceilings(problem, self.budget).limited().map(|(objective, _)| Assumption::Ceiling(objective)))
            .chain([Assumption::Pinned])
            .chain(coupling_rules.into_iter().map(Assumption::Coupling))
            .chain(quotas.into_iter().rev().map(Assumption::Quota))
            .chain([Assumption::PreferredPrimary, Assumption::AllOrNothing, Assumption::Minimum])
            .chain([Assumption::Spread(Tree::Upgrade), Assumption::Spread(Tree::Fault), Assumption::EveryNode])
            .chain(problem.metric_ids().map(Assumption::Capacity))
            .chain(Exclusion::ALL.into_iter().rev().map(Assumption::Excluded))
            .chain([Assumption::OnePerNode])
            .filter(bears)
            .collect()
    }

    /// The problem whose legal layouts keep the question's assumptions. Its partitions are in the question's order.
    pub(super) fn derive(&self, question: &Question) -> Problem {
        let (problem, ids) = (self.problem, question.ids());
        let service_of = |id: PartitionId| problem.partitions[id].service;
        if question.holds(Assumption::Excluded(Exclusion::Constraint)) {
            self.exclusions.prepare(ids.iter().copied().map(service_of).filter(|&id| self.widens(question, id)));
        }
        let pool_key = |id: ServiceId| {
            let service = self.relax_service(question, id, problem.services[id].clone());
            (
                self.exclusions.peer(id),
                service.target == Target::EveryNode,
                service.spread.map(|own| own == Spread::Free),
            )
        };
        let mut derived = Subproblem::with_pools_by(problem, &ids, pool_key);
        self.relax_cluster(question, &mut derived);
        derived.lift(|_, rule| !question.holds(Assumption::Coupling(rule)));
        for (partition, &(id, wanted)) in derived.partitions_mut().iter_mut().zip(&question.partitions) {
            self.relax_partition(question, id, wanted, partition);
        }
        let mut is_widened = vec![false; derived.pools.len()];
        for position in 0..derived.services.len() {
            let id = service_of(ids[derived.services[position].partitions.start]);
            let mut service = self.relax_service(question, id, derived.services[position].clone());
            // A partition that has only lost its instances on ineligible nodes is not a new one.
            let seems_new = |at: usize| {
                derived.partitions[at].running.is_empty() && !problem.partitions[ids[at]].running.is_empty()
            };
            service.all_or_nothing = service.all_or_nothing && !service.partitions.clone().any(seems_new);
            if !std::mem::replace(&mut is_widened[service.pool], true) {
                self.relax_pool(question, id, &service, &mut derived.pools_mut()[service.pool]);
            }
            derived.services_mut()[position] = service;
        }
        derived.build()
    }

    fn relax_cluster(&self, question: &Question, derived: &mut Subproblem) {
        let lifted = Exclusion::ALL.into_iter().filter(|&reason| !question.holds(Assumption::Excluded(reason)));
        let lifted: FxHashSet<NodeState> = lifted.filter_map(Exclusion::state).collect();
        for (objective, _) in self.problem.ceilings.limited() {
            if !question.holds(Assumption::Ceiling(objective)) {
                derived.set_ceiling(objective, None);
            }
        }
        derived.fold_utilisation();
        let limited: Vec<bool> =
            derived.metric_ids().map(|metric| question.holds(Assumption::Capacity(metric))).collect();
        for node in derived.nodes_mut() {
            if lifted.contains(&node.state) {
                node.state = NodeState::Up;
            }
            for (capacity, &is_limited) in node.capacities.iter_mut().zip(&limited) {
                let total = capacity.and_then(|capacity| capacity.total).filter(|_| is_limited);
                *capacity = total.map(Capacity::exactly);
            }
        }
        if self.budget_in(question).is_none() {
            derived.set_costs(Cost(0), Cost(0));
        }
    }

    /// `service`, which is a copy of service `id`, without the rules that the question lifts.
    fn relax_service(&self, question: &Question, id: ServiceId, mut service: Service) -> Service {
        if service.target == Target::EveryNode && !question.holds(Assumption::EveryNode) {
            service.target = Target::Count(self.problem.partitions[self.problem.services[id].partitions.start].wanted);
        }
        service.multiple_per_node |= service.target != Target::EveryNode && !question.holds(Assumption::OnePerNode);
        service.all_or_nothing &= question.holds(Assumption::AllOrNothing);
        service.quotas =
            service.quotas.into_iter().filter(|quota| question.holds(Assumption::Quota(quota.id))).collect();
        if !question.holds(Assumption::Minimum) {
            service.minimum = 0;
        }
        for tree in Tree::BOTH.into_iter().filter(|&tree| !question.holds(Assumption::Spread(tree))) {
            service.spread[tree] = Spread::Free;
        }
        service
    }

    /// Whether the question lifts a reason that keeps service `id` from some nodes.
    fn widens(&self, question: &Question, id: ServiceId) -> bool {
        let is_lifted = |reason| !question.holds(Assumption::Excluded(reason)) && self.exclusions.applies(id, reason);
        Exclusion::ALL.into_iter().any(is_lifted)
    }

    /// Widens `pool` by the nodes that only lifted exclusions keep from service `id`, which has become `service`.
    fn relax_pool(&self, question: &Question, id: ServiceId, service: &Service, pool: &mut Pool) {
        if !question.holds(Assumption::PreferredPrimary) {
            pool.primary.insert_range(..);
        }
        if !self.widens(question, id) {
            return;
        }
        if service.target != Target::EveryNode {
            self.admit_nodes(question, id, pool);
        }
        // Without a rule the live domains mean nothing, and the solver expects them to hold the pool.
        for tree in Tree::BOTH.into_iter().filter(|&tree| service.spread[tree] == Spread::Free) {
            pool.live[tree] |= &self.problem.domains_holding(&pool.eligible)[tree];
        }
    }

    fn admit_nodes(&self, question: &Question, id: ServiceId, pool: &mut Pool) {
        let mut arrive = NodeSet::with_capacity(self.problem.nodes.len());
        arrive.insert_range(..);
        let mut stay = arrive.clone();
        for reason in Exclusion::ALL.into_iter().filter(|&reason| question.holds(Assumption::Excluded(reason))) {
            let excluded = self.exclusions.nodes(id, reason);
            arrive.difference_with(&excluded);
            if reason != Exclusion::TagsToPlace {
                stay.difference_with(&excluded);
            }
        }
        pool.eligible |= &stay;
        pool.stay |= stay;
        pool.arrive |= arrive;
    }

    fn relax_partition(&self, question: &Question, id: PartitionId, wanted: u32, partition: &mut Partition) {
        let has_budget = self.budget_in(question).is_some();
        partition.wanted = wanted;
        partition.reprice(|price| MovePrice { very_high: false, cost: if has_budget { price.cost } else { Cost(0) } });
        if !question.holds(Assumption::Pinned) {
            partition.running.iter_mut().for_each(|running| running.pinned = false);
        }
        if self.problem.service_of(id).target == Target::EveryNode {
            partition.running.retain(|running| self.problem.may_stay(id, running.node));
        }
    }
}
