//! Today's layout: every partition evenly spread, each replica on the emptiest of a few random nodes.

use fastrand::Rng;
use quorate_models::description::{Kind, Node, Partition, Replica, Service};
use quorate_models::{Description, DomainId, NodeId, Problem, Tree};

use super::cluster::{CONSTRAINTS, relative_capacity};
use super::workload::partitions_mut;
use super::{Family, load_of, pick};

/// Random nodes to try for one replica, and fresh starts for one partition, before it is left unplaced.
const DRAWS: usize = 400;
const ATTEMPTS: usize = 200;

pub(super) fn place(family: Family, nodes: &[Node], services: &mut [Service], rng: &mut Rng) {
    use Family::*;
    let choices = if matches!(family, Routine | Flat | Count | Spike | Balance | Uncapped) { 1 } else { 2 };
    let cluster = with_a_service_for_each_constraint(nodes);
    let mut placer = Placer::new(&cluster, nodes, choices);
    let mut queue = Vec::new();
    for service in services {
        let constraint = CONSTRAINTS.iter().position(|(text, _)| *text == service.constraint).unwrap_or(0);
        let (target, stateful) = (service.target as usize, service.kind == Kind::Stateful);
        queue.extend(partitions_mut(service).iter_mut().map(|partition| (partition, constraint, target, stateful)));
    }
    rng.shuffle(&mut queue);
    for (partition, constraint, target, stateful) in queue {
        let mut replicas = vec![Replica::default(); target];
        replicas[0].primary = stateful;
        if let Some(chosen) = (0..ATTEMPTS).find_map(|_| placer.attempt(partition, &replicas, constraint, rng)) {
            for (replica, node) in replicas.iter_mut().zip(chosen) {
                replica.node = nodes[node].name.clone();
                placer.used[node].iter_mut().zip(load_of(partition, replica)).for_each(|(sum, load)| *sum += load);
            }
            partition.replicas = replicas;
        }
    }
}

/// The model works out the domain trees, and each constraint's nodes and live domains.
fn with_a_service_for_each_constraint(nodes: &[Node]) -> Problem {
    let service = |(text, _): (&str, _)| Service {
        name: format!("where {text}").into(),
        target: 1,
        constraint: text.into(),
        ..Service::default()
    };
    let mut description = Description { nodes: nodes.to_vec(), ..Description::default() };
    description.node_types = super::cluster::node_types(Family::Uncapped, &description, &mut Rng::with_seed(0));
    description.services = CONSTRAINTS.map(service).into();
    Problem::new(description).expect("generated nodes are valid")
}

struct Placer<'a> {
    cluster: &'a Problem,
    choices: usize,
    /// For each constraint, the nodes that satisfy it.
    eligible: Vec<Vec<NodeId>>,
    capacities: Vec<[f64; 3]>,
    used: Vec<[u64; 3]>,
    /// The current partition's replicas in each domain of each tree.
    counts: [Vec<u8>; 2],
}

impl<'a> Placer<'a> {
    fn new(cluster: &'a Problem, nodes: &[Node], choices: usize) -> Self {
        let eligible = cluster.partition_ids().map(|id| cluster.pool_of(id).eligible.ones().map(NodeId::new).collect());
        Self {
            cluster,
            choices,
            eligible: eligible.collect(),
            capacities: nodes.iter().map(relative_capacity).collect(),
            used: vec![[0; 3]; nodes.len()],
            counts: Tree::BOTH.map(|tree| vec![0; cluster.trees[tree].domains.len()]),
        }
    }

    fn attempt(
        &mut self,
        of: &Partition,
        replicas: &[Replica],
        constraint: usize,
        rng: &mut Rng,
    ) -> Option<Vec<NodeId>> {
        self.counts.iter_mut().for_each(|counts| counts.fill(0));
        let mut chosen = Vec::with_capacity(replicas.len());
        for replica in replicas {
            let load = load_of(of, replica);
            let fullness = |node: NodeId| {
                let share =
                    |metric: usize| (self.used[node][metric] + load[metric]) as f64 / self.capacities[node][metric];
                share(0).max(share(1)).max(share(2))
            };
            let draws = (0..DRAWS).map(|_| pick(&self.eligible[constraint], rng));
            let fitting = draws.filter(|&node| !chosen.contains(&node) && self.stays_even(node, constraint));
            let node = fitting.take(self.choices).min_by(|&a, &b| fullness(a).total_cmp(&fullness(b)))?;
            for tree in Tree::BOTH {
                let path = self.cluster.trees[tree].path(self.cluster.nodes[node].domains[tree]);
                path.for_each(|domain| self.counts[tree][domain] += 1);
            }
            chosen.push(node);
        }
        Some(chosen)
    }

    /// Whether each of the node's domains has no more replicas so far than any live sibling.
    fn stays_even(&self, node: NodeId, constraint: usize) -> bool {
        let pool = &self.cluster.pools[self.cluster.services[constraint].pool];
        Tree::BOTH.into_iter().all(|tree| {
            let (domains, counts) = (&self.cluster.trees[tree], &self.counts[tree]);
            let is_emptiest = |domain: DomainId| {
                let mut siblings = domains.domains[domains.domains[domain].parent].children.clone();
                counts[domain] == 0 || siblings.all(|other| counts[other] >= counts[domain] || !pool.live[tree][other])
            };
            domains.path(self.cluster.nodes[node].domains[tree]).all(is_emptiest)
        })
    }
}
