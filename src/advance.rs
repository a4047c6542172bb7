//! From a plan to the problem that it leaves behind.

use quorate_models::description::{Partition, Partitions, Replica};
use quorate_models::{Description, Layout, NodeState, Placement, Problem};
use rustc_hash::FxHashSet;

/// The problem once `layout` has been carried out: the same nodes and services, with that layout as today's.
///
/// A replica's own load travels with it, and lost replicas are gone. Nodes keep their states.
pub fn advance(problem: &Problem, layout: &Layout) -> Description {
    let down = problem.nodes.iter().filter(|node| node.state == NodeState::Down);
    let down: FxHashSet<&str> = down.map(|node| &*node.name).collect();
    let mut description = (*problem.description).clone();
    for (written, service) in description.services.iter_mut().zip(&problem.services) {
        let advance_one = |(index, id): (usize, usize)| {
            let unlisted = || Partition { id: problem.partitions[id].id.clone(), ..Partition::default() };
            let before = written.partitions.listed().get(index).cloned().unwrap_or_else(unlisted);
            let running: Vec<_> = before.replicas.iter().filter(|replica| !down.contains(&*replica.node)).collect();
            Partition { replicas: write_replicas(problem, &layout.placements[id], &running), ..before }
        };
        written.partitions = Partitions::List(service.partitions.clone().enumerate().map(advance_one).collect());
    }
    description
}

fn write_replicas(problem: &Problem, placement: &Placement, running: &[&Replica]) -> Vec<Replica> {
    let write = |replica: &quorate_models::Replica| Replica {
        node: problem.nodes[replica.node].name.clone(),
        primary: replica.primary,
        load: replica.origin.and_then(|origin| running.get(origin as usize)?.load.clone()),
    };
    placement.iter().map(write).collect()
}
