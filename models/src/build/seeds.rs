//! The setting `keepSeeds`: a seed node cannot be given back, so a plan should use it and empty another.

use crate::{Layout, NodeId, PartitionId, Problem, check};

/// Pins one replica on each seed node that is up and has no pin: the lightest of those whose pin is least in the way.
pub(super) fn pin_replicas(problem: &mut Problem) {
    let mut is_broken = vec![false; problem.partitions.len()];
    check(problem, &Layout::today(problem))
        .violations
        .iter()
        .filter_map(|one| one.partition)
        .for_each(|id| is_broken[id] = true);
    let mut residents = vec![Vec::new(); problem.nodes.len()];
    for (id, own) in problem.partition_ids().zip(&problem.partitions).filter(|&(id, _)| !is_broken[id]) {
        own.running.iter().enumerate().for_each(|(index, running)| residents[running.node].push((id, index)));
    }
    for node in Vec::from_iter(problem.node_ids().filter(|&node| problem.votes(node))) {
        let hindrance = |&&(id, index): &&(PartitionId, usize)| {
            let (own, running) = (&problem.partitions[id], &problem.partitions[id].running[index]);
            let is_tied = own.has_pins() || !problem.couplings_of(id).is_empty();
            (!problem.must_stay(id, running), is_tied, share(problem, node, problem.load(running.loads.secondary)))
        };
        if let Some(&(id, index)) = residents[node].iter().min_by_key(hindrance) {
            problem.parts.partitions[id].running[index].pinned = true;
        }
    }
}

/// The most that `load` takes of any capacity of `node`, in thousandths.
fn share(problem: &Problem, node: NodeId, load: &[u32]) -> u64 {
    let shares = problem.nodes[node].capacities.iter().zip(load);
    shares.filter_map(|(capacity, &amount)| Some(capacity.as_ref()?.utilisation(amount.into()))).max().unwrap_or(0)
}
