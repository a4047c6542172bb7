//! The changes to a problem file that can end a conflict.

use quorate_models::description::{self, DomainRule};
use quorate_models::{
    Cost, Description, MetricId, NodeId, NodeState, Objective, PartitionId, Problem, QuotaId, Rule, ServiceId,
};
use rustc_hash::FxHashSet;

/// A change with which a conflict's partitions were placed, under every rule.
#[derive(Clone, Debug)]
pub struct Remedy {
    /// The change.
    pub change: Change,
    /// Whether every replica of the whole problem was placed with it.
    pub places_all: bool,
}

/// Something that the user can do about a conflict.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the variants say what their fields mean")]
pub enum Change {
    /// Add `nodes`, which are copies of `model` unless their type has no node yet. `flags` are the values of
    /// `--add-nodes` that add just these, where any do.
    AddNodes { model: Option<NodeId>, nodes: Vec<description::Node>, flags: Vec<String> },
    /// Add `by` to the declared capacity of each of `nodes`.
    RaiseCapacity { metric: MetricId, nodes: Vec<NodeId>, by: u64 },
    /// Lower the target of `services`, and their minimum and the `atLeast` of their quotas and spans with it.
    LowerTarget { services: Vec<ServiceId>, to: u32 },
    /// Give `services` another domain rule.
    UseDomainRule { services: Vec<ServiceId>, rule: DomainRule },
    /// Have `nodes` up that are draining, down or paused.
    BringUp { nodes: Vec<NodeId> },
    /// Take `nodes` off the block lists of `services`.
    Unblock { services: Vec<ServiceId>, nodes: Vec<NodeId> },
    /// Unpin the replicas of `partitions`, which are in order and of `services`, on `nodes`.
    Unpin { services: Vec<ServiceId>, partitions: Vec<PartitionId>, nodes: Vec<NodeId> },
    /// Lower the `atLeast`, or raise the `atMost`, of one quota of each of `services`.
    LoosenQuota { services: Vec<ServiceId>, quota: QuotaId, by: u32 },
    /// Raise the ceiling on `objective`, which is `move-cost`, `moves` or `peak`.
    RaiseCeiling { objective: Objective, to: u64 },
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
        let Description { nodes: all_nodes, services: all_services, applications, settings, metrics, .. } = description;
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
                service.quotas.iter_mut().for_each(|quota| quota.at_least = quota.at_least.min(*to));
                service.span.iter_mut().for_each(|span| span.at_least = span.at_least.min(*to));
            }),
            Self::UseDomainRule { rule, .. } => chosen.for_each(|service| service.domain_rule = Some(*rule)),
            Self::BringUp { nodes } => nodes.iter().for_each(|&node| all_nodes[node].state = NodeState::Up),
            Self::Unblock { nodes, .. } => {
                let freed: FxHashSet<_> = nodes.iter().map(|&node| &problem.nodes[node].name).collect();
                chosen.for_each(|service| service.blocked_nodes.retain(|name| !freed.contains(name)));
            }
            Self::Unpin { partitions, nodes, .. } => {
                let freed: FxHashSet<_> = nodes.iter().map(|&node| &problem.nodes[node].name).collect();
                let key = |&id: &PartitionId| (&problem.service_of(id).name, &problem.partitions[id].id);
                let named: FxHashSet<_> = partitions.iter().map(key).collect();
                for description::Service { name, partitions, .. } in chosen {
                    let listed = partitions.listed_mut().iter_mut().filter(|own| named.contains(&(&*name, &own.id)));
                    listed.flat_map(|own| &mut own.replicas).for_each(|own| own.pinned &= !freed.contains(&own.node));
                }
            }
            Self::LoosenQuota { quota, by, .. } => {
                for own in chosen.filter_map(|service| service.quotas.get_mut(usize::from(quota.position))) {
                    if quota.is_floor {
                        own.at_least = own.at_least.saturating_sub(*by);
                    } else {
                        own.at_most = own.at_most.map(|most| most.saturating_add(*by));
                    }
                }
            }
            Self::RaiseCeiling { objective, to } => settings.set_ceiling(*objective, Some(*to)),
            Self::DropRule { rule: Rule::Span, .. } => chosen.for_each(|service| service.span.clear()),
            Self::DropRule { rule: Rule::Transient, .. } => metrics.iter_mut().for_each(|own| own.transient = false),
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

    /// The `budget` on `move-cost` after the change. It is no part of a description.
    pub fn budget(&self, budget: Option<Cost>) -> Option<Cost> {
        if let Self::RaiseCeiling { objective: Objective::MoveCost, to } = *self { Some(Cost(to)) } else { budget }
    }

    /// The services that it changes.
    pub fn services(&self) -> &[ServiceId] {
        match self {
            Self::LowerTarget { services, .. }
            | Self::UseDomainRule { services, .. }
            | Self::Unblock { services, .. }
            | Self::Unpin { services, .. }
            | Self::LoosenQuota { services, .. }
            | Self::DropRule { services, .. }
            | Self::RaiseMaximumNodes { services, .. }
            | Self::RaiseApplicationCapacity { services, .. } => services,
            Self::AddNodes { .. } | Self::RaiseCapacity { .. } | Self::BringUp { .. } | Self::RaiseCeiling { .. } => {
                &[]
            }
        }
    }
}
