//! A change to a problem file, and the trial that confirms it.

use quorate_models::description::{self, DomainRule};
use quorate_models::{
    Cost, Description, Layout, MetricId, NodeId, NodeState, PartitionId, Problem, Rule, ServiceId, Target,
};
use rustc_hash::FxHashSet;

use super::oracle::Oracle;
use super::question::{Demand, Subject};
use quorate_solver::engine::Answer;

/// Something that the user can do about a conflict.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the variants say what their fields mean")]
pub enum Change {
    /// Add `nodes`, which are copies of `model` unless their type has no node yet. `flags` are the values of
    /// `--add-nodes` that add just these, where any do.
    AddNodes { model: Option<NodeId>, nodes: Vec<description::Node>, flags: Vec<String> },
    /// Add `by` to the declared capacity of each of `nodes`.
    RaiseCapacity { metric: MetricId, nodes: Vec<NodeId>, by: u64 },
    /// Lower the target of `services`, and their minimum with it.
    LowerTarget { services: Vec<ServiceId>, to: u32 },
    /// Give `services` another domain rule.
    UseDomainRule { services: Vec<ServiceId>, rule: DomainRule },
    /// Have `nodes` up that are draining, down or paused.
    BringUp { nodes: Vec<NodeId> },
    /// Take `nodes` off the block lists of `services`.
    Unblock { services: Vec<ServiceId>, nodes: Vec<NodeId> },
    /// Allow the moves to cost this much.
    RaiseBudget { to: Cost },
    /// Drop what `services` ask of other services under `rule`, such as their affinity.
    DropRule { rule: Rule, services: Vec<ServiceId> },
    /// Let the applications of `services` use `by` more nodes.
    RaiseMaximumNodes { services: Vec<ServiceId>, by: u32 },
    /// Add `by` to each capacity, for a node and in all, of the applications of `services`.
    RaiseApplicationCapacity { services: Vec<ServiceId>, by: u64 },
}

impl Change {
    /// Makes the change in `description`, which is that of `problem` or has some of its services.
    pub fn apply(&self, problem: &Problem, description: &mut Description) {
        let Description { nodes: all_nodes, services: all_services, applications, .. } = description;
        let names: FxHashSet<_> = self.services().iter().map(|&id| &problem.services[id].name).collect();
        let chosen = all_services.iter_mut().filter(|service| names.contains(&service.name));
        let owners = self.services().iter().flat_map(|&id| &problem.description.services[id].application);
        let owners: FxHashSet<_> = owners.collect();
        let owners = applications.iter_mut().filter(|application| owners.contains(&application.name));
        match self {
            Self::AddNodes { nodes, .. } => all_nodes.extend_from_slice(nodes),
            Self::RaiseCapacity { metric, nodes, by } => {
                for (&node, capacity) in
                    nodes.iter().filter_map(|id| Some((id, problem.nodes[*id].capacities[*metric]?)))
                {
                    all_nodes[node].capacities.insert(&problem.metrics[*metric].name, capacity.declared + by);
                }
            }
            Self::LowerTarget { to, .. } => chosen.for_each(|service| {
                (service.target, service.minimum) = ((*to).into(), service.minimum.map(|minimum| minimum.min(*to)));
            }),
            Self::UseDomainRule { rule, .. } => chosen.for_each(|service| service.domain_rule = Some(*rule)),
            Self::BringUp { nodes } => nodes.iter().for_each(|&node| all_nodes[node].state = NodeState::Up),
            Self::Unblock { nodes, .. } => {
                let freed: FxHashSet<_> = nodes.iter().map(|&node| &problem.nodes[node].name).collect();
                chosen.for_each(|service| service.blocked_nodes.retain(|name| !freed.contains(name)));
            }
            Self::RaiseBudget { .. } => {}
            Self::DropRule { rule, .. } => chosen.for_each(|service| service.retain_references(|own, _| own != *rule)),
            Self::RaiseMaximumNodes { by, .. } => owners
                .filter(|owner| owner.maximum_nodes > 0)
                .for_each(|owner| owner.maximum_nodes = owner.maximum_nodes.saturating_add(*by)),
            Self::RaiseApplicationCapacity { by, .. } => {
                let limits = owners.flat_map(|owner| &mut owner.metrics);
                limits
                    .flat_map(|limit| limit.node_capacity.iter_mut().chain(&mut limit.total_capacity))
                    .for_each(|most| *most += by);
            }
        }
    }

    /// The services that it changes.
    pub fn services(&self) -> &[ServiceId] {
        match self {
            Self::LowerTarget { services, .. }
            | Self::UseDomainRule { services, .. }
            | Self::Unblock { services, .. }
            | Self::DropRule { services, .. }
            | Self::RaiseMaximumNodes { services, .. }
            | Self::RaiseApplicationCapacity { services, .. } => services,
            Self::AddNodes { .. } | Self::RaiseCapacity { .. } | Self::BringUp { .. } | Self::RaiseBudget { .. } => &[],
        }
    }
}

/// Some partitions under every rule, to be solved after a change. Live domains and adaptive choices are made anew.
pub(super) struct Trial<'a> {
    subject: &'a Subject<'a>,
    /// The cluster with only the services that are asked about.
    description: Description,
    /// Each partition as its service's position in `description` and its own in that service, with any cap on its count.
    partitions: Vec<(usize, usize, Option<u32>)>,
    demand: Demand,
}

impl<'a> Trial<'a> {
    pub(super) fn new(subject: &'a Subject<'a>, asked: &[(PartitionId, u32)], demand: Demand) -> Self {
        let (problem, whole) = (subject.problem, &*subject.problem.description);
        let (mut services, mut partitions) = (Vec::<description::Service>::new(), Vec::new());
        for &(id, count) in asked {
            let (partition, service) = (&problem.partitions[id], problem.service_of(id));
            if services.last().is_none_or(|last| last.name != service.name) {
                services.push(whole.services[partition.service].clone());
            }
            let cap = Some(count).filter(|&count| count < partition.wanted);
            partitions.push((services.len() - 1, id.index() - service.partitions.start, cap));
        }
        let present: FxHashSet<_> = asked.iter().map(|&(id, _)| &problem.service_of(id).name).collect();
        services.iter_mut().for_each(|service| service.retain_references(|_, name| present.contains(&*name)));
        let description = Description {
            version: whole.version,
            settings: whole.settings.clone(),
            metrics: whole.metrics.clone(),
            node_types: whole.node_types.clone(),
            nodes: whole.nodes.clone(),
            multi_cluster: whole.multi_cluster.clone(),
            applications: whole.applications.clone(),
            packages: whole.packages.clone(),
            services,
        };
        Self { subject, description, partitions, demand }
    }

    /// Whether it asks for every replica of the problem.
    pub(super) fn is_whole(&self) -> bool {
        let problem = self.subject.problem;
        self.partitions.len() == problem.partitions.len()
            && self.partitions.iter().all(|&(.., cap)| cap.is_none())
            && (self.demand == Demand::FULL || problem.partitions.iter().all(|own| own.kept == own.wanted))
    }

    /// A layout that meets the demand after `change`, if one is found.
    pub(super) fn run(&self, oracle: &Oracle, change: &Change) -> Option<Layout> {
        if !oracle.has_time_for(self.subject.problem, self.partitions.len()) {
            return None;
        }
        let mut description = self.description.clone();
        change.apply(self.subject.problem, &mut description);
        let changed = Problem::new(description).ok()?;
        let budget = if let Change::RaiseBudget { to } = *change { Some(to) } else { self.subject.budget };
        let asked = self.partitions.iter().map(|&(service, offset, cap)| {
            let id = PartitionId::new(changed.services[service].partitions.start + offset);
            let partition = &changed.partitions[id];
            let cap = cap.filter(|_| changed.services[service].target != Target::EveryNode);
            (id, cap.map_or(partition.wanted, |cap| cap.max(changed.least_count(id)).min(partition.wanted)))
        });
        let subject = Subject::new(&changed, budget);
        match oracle.ask(&subject, &subject.question(asked.collect(), self.demand)) {
            Answer::Possible(layout) => Some(layout),
            _ => None,
        }
    }
}
