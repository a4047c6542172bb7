//! Turns one packing for each node in use into a layout.

use quorate_models::{Layout, NodeId, Partition, Placement, Problem, Replica};

use super::items::Item;

/// Each of the `packings` is a node with the indices of its items. Returns `None` unless they hold every replica.
pub(super) fn assemble(problem: &Problem, items: &[Item], packings: &[(NodeId, &[usize])]) -> Option<Layout> {
    let mut placements = vec![Placement::new(); problem.partitions.len()];
    let mut missing: Vec<u32> = items.iter().map(|item| item.count).collect();
    for &(node, packing) in packings {
        for &index in packing {
            // The packings may hold an item more often than needed.
            if missing[index] > 0 {
                missing[index] -= 1;
                placements[items[index].partition].push(Replica { node, origin: None, primary: items[index].primary });
            }
        }
    }
    problem.partitions.iter().zip(&mut placements).for_each(|(partition, replicas)| match_origins(partition, replicas));
    missing.iter().all(|&left| left == 0).then_some(Layout { placements })
}

/// A running replica stays if its node is among the new ones. The others move, to the primary's node first.
fn match_origins(partition: &Partition, replicas: &mut Placement) {
    let home = |replica: &Replica| partition.running.iter().position(|running| running.node == replica.node);
    replicas.iter_mut().for_each(|replica| replica.origin = home(replica).map(|origin| origin as u32));
    let moves = |&origin: &u32| replicas.iter().all(|replica| replica.origin != Some(origin));
    let movers: Vec<u32> = (0..partition.running.len() as u32).filter(moves).collect();
    replicas.sort_by_key(|replica| !replica.primary);
    let arrivals = replicas.iter_mut().filter(|replica| replica.origin.is_none());
    arrivals.zip(movers).for_each(|(replica, origin)| replica.origin = Some(origin));
}
