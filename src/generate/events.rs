//! What has happened to the cluster since it was laid out.

use fastrand::Rng;
use quorate_models::description::{
    Affinity, Application, ApplicationMetric, Kind, Node, Partitions, Policy, PolicyKind, Service,
};
use quorate_models::{Description, NodeState};

use super::workload::{self, partitions_mut};
use super::{Family, cluster, from_amounts, to_amounts, uniform};

pub(super) fn happen(family: Family, description: &mut Description, rng: &mut Rng) {
    let partitions = description.services.iter().map(|service| service.partitions.count() as usize).sum();
    spike(&mut description.services, partitions, rng);
    if matches!(family, Family::Routine | Family::Flat | Family::Outage | Family::Policies) {
        lose_nodes(&mut description.nodes, rng);
    }
    match family {
        Family::Ragged => vary_replicas(&mut description.services, rng),
        Family::Policies => add_policies(description, rng),
        Family::Grow | Family::Overfull => {
            let newcomers = if family == Family::Grow { partitions / 10 } else { partitions.div_ceil(2) };
            description.services.extend(workload::services(family, &description.nodes, newcomers, "New", rng));
        }
        _ => {}
    }
    if family == Family::Grow {
        open_fault_domain(&mut description.nodes);
    }
}

/// One partition in twelve grows in one metric.
fn spike(services: &mut [Service], total: usize, rng: &mut Rng) {
    let mut partitions: Vec<_> = services.iter_mut().flat_map(partitions_mut).collect();
    rng.shuffle(&mut partitions);
    for partition in partitions.into_iter().take(total / 12) {
        let (factor, metric) = (uniform(1.5, 4.0, rng), usize::from(rng.u8(..3)));
        for load in [&mut partition.load, &mut partition.primary_load].into_iter().flatten() {
            load.0[metric].1 = (load.0[metric].1 as f64 * factor) as u64;
        }
    }
}

fn lose_nodes(nodes: &mut [Node], rng: &mut Rng) {
    let count = if nodes.len() < 10 { 1 } else { (nodes.len() / 16).max(2) };
    let mut nodes: Vec<_> = nodes.iter_mut().collect();
    rng.shuffle(&mut nodes);
    let states = [NodeState::Draining, NodeState::Down].into_iter().cycle();
    nodes.into_iter().zip(states).take(count).for_each(|(node, state)| node.state = state);
}

fn vary_replicas(services: &mut [Service], rng: &mut Rng) {
    for partition in services.iter_mut().flat_map(partitions_mut) {
        let usual = from_amounts(partition.load.as_ref());
        for replica in &mut partition.replicas {
            replica.load = Some(to_amounts(usual.map(|amount| 1 + (amount as f64 * uniform(0.7, 1.3, rng)) as u64)));
        }
    }
}

fn open_fault_domain(nodes: &mut Vec<Node>) {
    let zoned = nodes[0].fault_domain.as_deref().is_some_and(|path| path.starts_with("fd:/z"));
    for index in 0..(nodes.len() / 12).max(5) {
        let fault = if zoned { format!("fd:/z{}/new", index % 3) } else { "fd:/new".into() };
        nodes.push(cluster::node(format!("new{index}"), index + index / 5, fault, index));
    }
}

/// Gives rules to some services. Today's layout was made without them, so it breaks a few.
fn add_policies(description: &mut Description, rng: &mut Rng) {
    let mut children = Vec::new();
    for service in &mut description.services {
        let zone = format!("fd:/z{}", rng.u8(..3));
        let policy = |kind, domain: Option<&str>| Policy { kind, domain: domain.map(Into::into) };
        let (stateful, is_small) = (service.kind == Kind::Stateful, service.target <= 3);
        service.minimum = stateful.then_some(2);
        match rng.u8(..10) {
            0 | 1 if service.partitions.count() == 1 => children.push(follower(service)),
            2 | 3 if stateful => service.policies.push(policy(PolicyKind::PreferredPrimaryDomain, Some(&zone))),
            4 if is_small => service.policies.push(policy(PolicyKind::NonPacking, None)),
            5 if is_small && !stateful => service.policies.push(policy(PolicyKind::InvalidDomain, Some(&zone))),
            6 if service.partitions.count() <= 4 => description.applications.push(application(service)),
            _ => {}
        }
    }
    description.services.append(&mut children);
}

/// A light service that runs beside `parent`.
fn follower(parent: &Service) -> Service {
    let mut partition = parent.partitions.listed()[0].clone();
    partition.load = Some(to_amounts(from_amounts(partition.load.as_ref()).map(|amount| 1 + amount / 4)));
    partition.primary_load = None;
    Service {
        name: format!("{}Helper", parent.name).into(),
        affinity: Some(Affinity { parent: parent.name.clone(), aligned: None }),
        move_cost: None,
        partitions: Partitions::List(vec![partition]),
        ..parent.clone()
    }
}

/// Makes `service` an application that reserves memory, on three quarters of the nodes that it could spread over.
fn application(service: &mut Service) -> Application {
    let name = format!("{}App", service.name);
    service.application = Some(name.as_str().into());
    let (target, partitions) = (service.target as u32, service.partitions.count() as u32);
    Application {
        name: name.into(),
        maximum_nodes: (target * partitions * 3 / 4).max(target),
        metrics: vec![ApplicationMetric { name: "Memory".into(), reservation: 100, ..ApplicationMetric::default() }],
        ..Application::default()
    }
}
