//! Rows for the rules that tie partitions together. They speak only of running replicas, which is where the cost is.

use quorate_models::{GroupId, NodeId, PartitionId};
use rustc_hash::FxHashMap;

use super::relaxation::{AT_LEAST, AT_MOST, Measure, Relaxation};
use crate::parameters::branch_and_price::MOST_WITH_ROWS;

impl Relaxation<'_> {
    /// No replica arrives where its partition runs today. So on a node that a child shares with its
    /// parent, the child stays only if the parent does, and if they are aligned it leads there exactly if the parent does.
    pub(super) fn add_affinity_rows(&mut self) {
        let problem = self.context.dense.problem;
        for child in problem.partition_ids() {
            let Some(affinity) = problem.service_of(child).affinity else { continue };
            let pair = [child, affinity.parent];
            let suits = |id: PartitionId| {
                (1..=MOST_WITH_ROWS).contains(&problem.partitions[id].kept) && !problem.service_of(id).multiple_per_node
            };
            if !pair.into_iter().all(suits) {
                continue;
            }
            let homes = problem.partitions[child].running.iter().map(|running| running.node);
            for node in homes.filter(|&node| problem.partitions[affinity.parent].runs_on(node)) {
                if !affinity.child_may_exceed {
                    self.add_shared_row(&pair, Measure::Follows { child, node, leads: false }, AT_MOST, 0);
                }
                for sign in [AT_MOST, AT_LEAST].into_iter().filter(|_| affinity.aligned) {
                    self.add_shared_row(&pair, Measure::Follows { child, node, leads: true }, sign, 0);
                }
            }
        }
    }

    /// A group with a maximum of nodes keeps in place at most the replicas on that many of its fullest hosts.
    pub(super) fn add_group_rows(&mut self) {
        let problem = self.context.dense.problem;
        let mut members: Vec<Vec<PartitionId>> = vec![Vec::new(); problem.groups.len()];
        for id in problem.partition_ids() {
            problem.service_of(id).groups.iter().for_each(|&group| members[group].push(id));
        }
        for (group, members) in (0..).map(GroupId).zip(members) {
            let Some(most) = problem.groups[group].maximum_nodes else { continue };
            let mut hosts: FxHashMap<NodeId, u32> = FxHashMap::default();
            for &id in &members {
                let homes = problem.partitions[id].running.iter().map(|running| running.node);
                homes.filter(|&node| problem.may_stay(id, node)).for_each(|node| *hosts.entry(node).or_default() += 1);
            }
            let mut sizes: Vec<u32> = hosts.into_values().collect();
            sizes.sort_unstable_by(|a, b| b.cmp(a));
            let kept: u32 = members.iter().map(|&id| problem.partitions[id].kept).sum();
            if sizes.len() > most as usize {
                self.add_shared_row(
                    &members,
                    Measure::GroupMoves(group),
                    AT_LEAST,
                    kept.saturating_sub(sizes[..most as usize].iter().sum()),
                );
            }
        }
    }
}
