//! The cluster once a plan is carried out.

use quorate_models::description::{Partition, Partitions, Replica};
use quorate_models::{Description, Layout, NodeState, Problem};
use rustc_hash::FxHashSet;

/// The description of `problem` with `layout` as today's. Each replica keeps its own load.
pub fn settle(problem: &Problem, layout: &Layout) -> Description {
    let mut description = Description::clone(&problem.description);
    let down = problem.nodes.iter().filter(|node| node.state == NodeState::Down);
    let down: FxHashSet<_> = down.map(|node| &node.name).collect();
    for (written, service) in description.services.iter_mut().zip(&problem.services) {
        let mut partitions = match std::mem::take(&mut written.partitions) {
            Partitions::List(list) => list,
            Partitions::Count(_) => (problem.partitions[service.partitions.clone()].iter())
                .map(|partition| Partition { id: partition.id.clone(), ..Partition::default() })
                .collect(),
        };
        for (partition, placement) in partitions.iter_mut().zip(&layout.placements[service.partitions.clone()]) {
            let mut running = std::mem::take(&mut partition.replicas);
            running.retain(|replica| !down.contains(&replica.node));
            partition.replicas.extend(placement.iter().map(|replica| Replica {
                node: problem.nodes[replica.node].name.clone(),
                primary: replica.primary,
                load: replica.origin.and_then(|origin| running.get_mut(origin as usize)?.load.take()),
            }));
        }
        written.partitions = Partitions::List(partitions);
    }
    description
}
