//! Lost quorums and seed nodes, in files and in words.

use quorate_models::{Name, NodeId, NodeState, Outage, PartitionId, Problem, Seeds};

use crate::plan_file::{OutageEntry, PartitionEntry, SeedsEntry};
use crate::text::{counted, name_some};

/// The partitions or nodes that one sentence names. The JSON has them all.
const MOST_NAMED: usize = 10;

/// The outage of `problem`, as files state it.
pub fn to_entry(problem: &Problem) -> OutageEntry {
    let outage = problem.outage();
    OutageEntry { quorum_lost: name_partitions(problem, &outage.quorum_lost), seeds: name_seeds(problem, &outage) }
}

/// `partitions`, as files name them.
pub fn name_partitions(problem: &Problem, partitions: &[PartitionId]) -> Vec<PartitionEntry> {
    let entry = |&id: &PartitionId| PartitionEntry {
        service: problem.service_of(id).name.clone(),
        partition: problem.partitions[id].id.clone(),
    };
    partitions.iter().map(entry).collect()
}

/// `seeds` as files count them, without names.
pub fn count_seeds(seeds: Seeds) -> SeedsEntry {
    SeedsEntry { left: seeds.left, total: seeds.total, majority: seeds.keep_majority(), ..SeedsEntry::default() }
}

/// The seed nodes, if any of them is down or leaving.
fn name_seeds(problem: &Problem, outage: &Outage) -> Option<SeedsEntry> {
    let seeds = outage.seeds.filter(|seeds| seeds.left < seeds.total)?;
    let (down, leaving): (Vec<NodeId>, _) =
        outage.missing_seeds.iter().partition(|&&node| problem.nodes[node].state == NodeState::Down);
    let [down, leaving] = [down, leaving].map(|nodes| nodes.iter().map(|&id| problem.nodes[id].name.clone()).collect());
    Some(SeedsEntry { down, leaving, ..count_seeds(seeds) })
}

/// A sentence on lost quorums, and one on a lost majority of seed nodes. If there is any, all is not well.
pub fn describe_outage(problem: &Problem) -> Vec<String> {
    let outage = problem.outage();
    let quorums = name_some(outage.quorum_lost.iter().map(|&id| problem.partition_name(id)), MOST_NAMED).map(|names| {
        let count = counted(outage.quorum_lost.len(), "partition");
        format!("Quorum lost in {count}, so writes stop and data may be gone: {names}")
    });
    let seeds = name_seeds(problem, &outage).filter(|seeds| !seeds.majority);
    let seeds = seeds.map(|seeds| format!("Seed majority lost, so the cluster stops: {}", describe_seeds(&seeds)));
    quorums.into_iter().chain(seeds).collect()
}

/// A sentence on the seed nodes that are down or leaving, while the others are still a majority.
pub fn describe_missing_seeds(problem: &Problem) -> Option<String> {
    let seeds = name_seeds(problem, &problem.outage()).filter(|seeds| seeds.majority)?;
    Some(format!("The seeds keep their majority: {}", describe_seeds(&seeds)))
}

/// Such as `1 of 3 seed nodes left (down: n0; leaving: n1)`.
fn describe_seeds(seeds: &SeedsEntry) -> String {
    let groups = [("down", &seeds.down), ("leaving", &seeds.leaving)].into_iter().filter_map(|(state, nodes)| {
        Some(format!("{state}: {}", name_some(nodes.iter().map(Name::to_string), MOST_NAMED)?))
    });
    format!("{} of {} left ({})", seeds.left, counted(seeds.total, "seed node"), Vec::from_iter(groups).join("; "))
}
