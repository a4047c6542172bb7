//! The replicas to pack, as items of the packing problem.

use quorate_models::{LoadId, PartitionId};

use crate::context::Context;

/// Replicas of one partition with one role and load. A node holds at most one item of a partition.
pub(super) struct Item {
    pub(super) partition: PartitionId,
    pub(super) load: LoadId,
    pub(super) primary: bool,
    pub(super) count: u32,
}

/// The items of all partitions, in the order of their partitions.
pub(super) fn items(context: &Context) -> Vec<Item> {
    let of_partition = |partition| {
        let item = move |((load, primary), count)| Item { partition, load, primary, count };
        certain_loads(context, partition).into_iter().map(item)
    };
    context.dense.problem.partition_ids().flat_map(of_partition).collect()
}

/// The loads and roles that partition `id` certainly places, with their numbers.
///
/// Where its replicas differ, it is open which leads or survives. Then only the lightest of their loads is certain.
fn certain_loads(context: &Context, id: PartitionId) -> Vec<((LoadId, bool), u32)> {
    let (problem, count) = (context.dense.problem, context.presolve.partition_bounds[id].count);
    let (partition, stateful) = (&problem.partitions[id], problem.service_of(id).stateful);
    let all: Vec<_> = partition
        .running
        .iter()
        .map(|running| running.loads)
        .chain((count > partition.kept).then_some(partition.fresh))
        .collect();
    let Some(&first) = all.first().filter(|_| count > 0) else { return Vec::new() };
    if all.iter().all(|&loads| loads == first) {
        let roles =
            [((first.primary, true), u32::from(stateful)), ((first.secondary, false), count - u32::from(stateful))];
        return roles.into_iter().filter(|&(_, count)| count > 0).collect();
    }
    if !stateful && partition.running.len() == partition.kept as usize {
        let mut loads: Vec<LoadId> = partition.running.iter().map(|running| running.loads.secondary).collect();
        loads.resize(count as usize, partition.fresh.secondary);
        loads.sort_unstable();
        return loads.chunk_by(LoadId::eq).map(|run| ((run[0], false), run.len() as u32)).collect();
    }
    let candidates = || all.iter().flat_map(|loads| [loads.secondary, loads.primary]);
    let is_least = |&load: &LoadId| {
        candidates().all(|other| problem.load(load).iter().zip(problem.load(other)).all(|(own, other)| own <= other))
    };
    vec![((candidates().find(is_least).unwrap_or(context.dense.no_load), false), count)]
}
