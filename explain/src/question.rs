//! Some partitions under some rules, as a problem of its own.
//!
//! The live domains and the adaptive choice stay as they are, so lifting a premise only ever adds layouts.

use quorate_models::{
    Affinity, Capacity, Cost, NodeSet, NodeState, Partition, PartitionId, Pool, PoolId, Problem, Service, ServiceId,
    Spread, Target, Tree,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::premise::{Exclusion, Exclusions, Premise};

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

#[derive(Clone)]
pub(super) struct Question {
    /// In order, each with the number of replicas that it should have.
    pub(super) partitions: Vec<(PartitionId, u32)>,
    pub(super) demand: Demand,
    pub(super) premises: Vec<Premise>,
}

impl Question {
    pub(super) fn holds(&self, premise: Premise) -> bool {
        self.premises.contains(&premise)
    }
}

/// A problem, ready to have questions put to it.
pub(super) struct Subject<'a> {
    pub(super) problem: &'a Problem,
    pub(super) budget: Option<Cost>,
    pub(super) exclusions: Exclusions<'a>,
    blank: Problem,
}

impl<'a> Subject<'a> {
    pub(super) fn new(problem: &'a Problem, budget: Option<Cost>) -> Self {
        Self { problem, budget, exclusions: Exclusions::new(problem), blank: problem.without_services() }
    }

    /// Asks `demand` of `partitions` under every rule that bears on them.
    pub(super) fn question(&self, partitions: Vec<(PartitionId, u32)>, demand: Demand) -> Question {
        let mut services: Vec<ServiceId> =
            partitions.iter().map(|&(id, _)| self.problem.partitions[id].service).collect();
        services.dedup();
        Question { premises: self.premises(&services), partitions, demand }
    }

    /// In the order in which to try lifting them: a cause should rest on the plainest rules that suffice.
    fn premises(&self, ids: &[ServiceId]) -> Vec<Premise> {
        let problem = self.problem;
        let any = |test: &dyn Fn(&Service) -> bool| ids.iter().any(|&id| test(&problem.services[id]));
        let bears = |premise: &Premise| match *premise {
            Premise::Budget => self.budget.is_some(),
            Premise::Affinity => any(&|service| service.affinity.is_some()),
            Premise::MaximumNodes | Premise::ApplicationCapacity => any(&|service| !service.groups.is_empty()),
            Premise::PreferredPrimary => any(&|service| !problem.pools[service.pool].primary.is_full()),
            Premise::AllOrNothing => any(&|service| service.all_or_nothing),
            Premise::Minimum => any(&|service| service.minimum > 1),
            Premise::Spread(tree) => any(&|service| service.spread[tree] != Spread::Free),
            Premise::EveryNode => any(&|service| service.target == Target::EveryNode),
            Premise::Capacity(metric) => problem.nodes.iter().any(|node| node.capacities[metric].is_some()),
            Premise::OnePerNode => any(&|service| !service.multiple_per_node),
            Premise::Excluded(reason) => ids.iter().any(|&id| self.exclusions.applies(id, reason)),
        };
        [Premise::Budget, Premise::Affinity, Premise::MaximumNodes, Premise::ApplicationCapacity]
            .into_iter()
            .chain([Premise::PreferredPrimary, Premise::AllOrNothing, Premise::Minimum])
            .chain([Premise::Spread(Tree::Upgrade), Premise::Spread(Tree::Fault), Premise::EveryNode])
            .chain(problem.metric_ids().map(Premise::Capacity))
            .chain(Exclusion::ALL.into_iter().rev().map(Premise::Excluded))
            .chain([Premise::OnePerNode])
            .filter(bears)
            .collect()
    }

    /// The problem whose legal layouts keep the question's premises. Its partitions are in the question's order.
    pub(super) fn derive(&self, question: &Question) -> Problem {
        let mut derived = self.cluster(question);
        let mut pools = FxHashMap::default();
        let service_of = |&(id, _): &(PartitionId, u32)| self.problem.partitions[id].service;
        if question.holds(Premise::Excluded(Exclusion::Constraint)) {
            self.exclusions.prepare(question.partitions.iter().map(service_of).filter(|&id| self.widens(question, id)));
        }
        for members in question.partitions.chunk_by(|a, b| service_of(a) == service_of(b)) {
            let (id, first) = (service_of(&members[0]), derived.partitions.len());
            let mut service = self.service(question, id);
            // A partition that has only lost its instances on ineligible nodes is not a new one.
            let seems_new = |&(id, _): &(PartitionId, u32)| {
                !self.problem.partitions[id].running.is_empty() && self.partition(question, id).running.is_empty()
            };
            service.all_or_nothing = service.all_or_nothing && !members.iter().any(seems_new);
            let is_free = service.spread.map(|spread| spread == Spread::Free);
            let key = (self.exclusions.peer(id), service.target == Target::EveryNode, is_free);
            service.pool = *pools.entry(key).or_insert_with(|| {
                let mut pool = self.pool(question, id, key.1);
                // Without a rule the live domains mean nothing, and the solver expects them to hold the pool.
                for tree in Tree::BOTH.into_iter().filter(|&tree| is_free[tree] && self.widens(question, id)) {
                    pool.live[tree] |= &derived.domains_holding(&pool.eligible)[tree];
                }
                derived.pools.push(pool);
                PoolId::new(derived.pools.len() - 1)
            });
            service.partitions = first..first + members.len();
            let position = ServiceId::new(derived.services.len());
            let partition = |&(id, wanted)| Partition { service: position, wanted, ..self.partition(question, id) };
            derived.partitions.extend(members.iter().map(partition));
            derived.services.push(service);
        }
        derived
    }

    fn cluster(&self, question: &Question) -> Problem {
        let mut derived = self.blank.clone();
        let lifted = Exclusion::ALL.into_iter().filter(|&reason| !question.holds(Premise::Excluded(reason)));
        let lifted: FxHashSet<NodeState> = lifted.filter_map(Exclusion::state).collect();
        let limited: Vec<bool> = derived.metric_ids().map(|metric| question.holds(Premise::Capacity(metric))).collect();
        for node in &mut derived.nodes {
            if lifted.contains(&node.state) {
                node.state = NodeState::Up;
            }
            for (capacity, &is_limited) in node.capacities.iter_mut().zip(&limited) {
                let total = capacity.and_then(|capacity| capacity.total).filter(|_| is_limited);
                *capacity = total.map(|total| Capacity { declared: total, normal: total, total: Some(total) });
            }
        }
        for group in &mut derived.groups {
            group.maximum_nodes.take_if(|_| !question.holds(Premise::MaximumNodes));
            for limit in group.metrics.iter_mut().filter(|_| !question.holds(Premise::ApplicationCapacity)) {
                (limit.node_capacity, limit.total_capacity) = (None, None);
            }
        }
        if !question.holds(Premise::Budget) {
            (derived.swap_cost, derived.cluster_move_cost) = Default::default();
        }
        derived
    }

    fn service(&self, question: &Question, id: ServiceId) -> Service {
        let mut service = self.problem.services[id].clone();
        if service.target == Target::EveryNode && !question.holds(Premise::EveryNode) {
            service.target = Target::Count(self.problem.partitions[service.partitions.start].wanted);
        }
        service.multiple_per_node |= service.target != Target::EveryNode && !question.holds(Premise::OnePerNode);
        service.all_or_nothing &= question.holds(Premise::AllOrNothing);
        if !question.holds(Premise::Minimum) {
            service.minimum = 0;
        }
        for tree in Tree::BOTH.into_iter().filter(|&tree| !question.holds(Premise::Spread(tree))) {
            service.spread[tree] = Spread::Free;
        }
        service.affinity = service.affinity.filter(|_| question.holds(Premise::Affinity)).and_then(|affinity| {
            let parent = question.partitions.binary_search_by_key(&affinity.parent, |&(id, _)| id).ok()?;
            Some(Affinity { parent: PartitionId::new(parent), ..affinity })
        });
        service
    }

    /// Whether the question lifts a reason that keeps service `id` from some nodes.
    fn widens(&self, question: &Question, id: ServiceId) -> bool {
        let is_lifted = |reason| !question.holds(Premise::Excluded(reason)) && self.exclusions.applies(id, reason);
        Exclusion::ALL.into_iter().any(is_lifted)
    }

    fn pool(&self, question: &Question, id: ServiceId, is_fixed: bool) -> Pool {
        let mut pool = self.problem.pools[self.problem.services[id].pool].clone();
        if !question.holds(Premise::PreferredPrimary) {
            pool.primary.insert_range(..);
        }
        if is_fixed || !self.widens(question, id) {
            return pool;
        }
        let mut arrive = NodeSet::with_capacity(self.problem.nodes.len());
        arrive.insert_range(..);
        let mut stay = arrive.clone();
        for reason in Exclusion::ALL.into_iter().filter(|&reason| question.holds(Premise::Excluded(reason))) {
            let excluded = self.exclusions.nodes(id, reason);
            arrive.difference_with(&excluded);
            if reason != Exclusion::TagsToPlace {
                stay.difference_with(&excluded);
            }
        }
        pool.eligible |= &stay;
        pool.stay |= stay;
        pool.arrive |= arrive;
        pool
    }

    fn partition(&self, question: &Question, id: PartitionId) -> Partition {
        let mut partition = Partition { very_high: false, ..self.problem.partitions[id].clone() };
        if !question.holds(Premise::Budget) {
            partition.move_cost = Cost(0);
        }
        if self.problem.service_of(id).target == Target::EveryNode {
            partition.running.retain(|running| self.problem.may_stay(id, running.node));
        }
        partition
    }
}
