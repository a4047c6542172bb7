//! The cluster once a plan is carried out.

use std::mem::take;

use rustc_hash::FxHashSet;

use crate::description::{Partition, Partitions, Replica};
use crate::{Description, Layout, NodeState, PartitionId, Problem};

/// The problem once `layout` has been carried out: the same nodes and services, with that layout as today's.
///
/// A replica's own load, move cost and pin travel with it, and lost replicas are gone. Nodes keep their states. No layout brings back a
/// quorum, so a partition that has lost one is marked `quorum_lost`.
pub fn advance(problem: &Problem, layout: &Layout) -> Description {
    let mut description = Description::clone(&problem.description);
    // The pins on seed nodes served the plan, and would only hinder the next.
    description.settings.keep_seeds.take_if(|&mut keeps| keeps);
    let down = problem.nodes.iter().filter(|node| node.state == NodeState::Down);
    let down: FxHashSet<_> = down.map(|node| &node.name).collect();
    let quorum_lost = problem.outage().quorum_lost;
    for (written, service) in description.services.iter_mut().zip(&problem.services) {
        let mut partitions = match take(&mut written.partitions) {
            Partitions::List(list) => list,
            Partitions::Count(_) => (problem.partitions[service.partitions.clone()].iter())
                .map(|partition| Partition { id: partition.id.clone(), ..Partition::default() })
                .collect(),
        };
        for (partition, id) in partitions.iter_mut().zip(service.partitions.clone().map(PartitionId::new)) {
            let mut running = take(&mut partition.replicas);
            running.retain(|replica| !down.contains(&replica.node));
            partition.replicas.extend(layout.placements[id].iter().map(|replica| Replica {
                node: problem.nodes[replica.node].name.clone(),
                primary: replica.primary,
                ..replica.origin.and_then(|origin| running.get_mut(origin as usize)).map(take).unwrap_or_default()
            }));
            partition.quorum_lost = quorum_lost.binary_search(&id).is_ok();
        }
        written.partitions = Partitions::List(partitions);
    }
    description
}
