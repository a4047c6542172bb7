//! The replay's own list of the replicas on each node, by which it holds each wave to the sharing limits.

use quorate_models::{Layout, NodeId, PartitionId, Problem, Violation};

use super::super::{Action, Step};

pub(super) struct Neighbours<'a> {
    problem: &'a Problem,
    /// For each node, the partition of each of its replicas that is under a sharing limit.
    by_node: Vec<Vec<PartitionId>>,
}

impl<'a> Neighbours<'a> {
    pub(super) fn new(problem: &'a Problem, today: &Layout) -> Self {
        let mut by_node = vec![Vec::new(); problem.nodes.len()];
        for id in problem.partition_ids().filter(|&id| !problem.sharing_limits_of(id).is_empty()) {
            today.placements[id].iter().for_each(|replica| by_node[replica.node].push(id));
        }
        Self { problem, by_node }
    }

    /// Plays one wave. It fails if a breach starts or grows while every arrival has come and no replica has left yet.
    pub(super) fn play(&mut self, steps: &[Step]) -> Result<(), String> {
        let problem = self.problem;
        let is_limited =
            |step: &&Step| step.action != Action::Swap && !problem.sharing_limits_of(step.partition).is_empty();
        for step in steps.iter().filter(is_limited) {
            let Some(node) = step.to else { continue };
            let before = self.breaches(step.partition, node);
            self.by_node[node].push(step.partition);
            let mut pairs = self.breaches(step.partition, node).into_iter().zip(before);
            if let Some((Some(breach), _)) = pairs.find(|(after, before)| excess(after) > excess(before)) {
                return Err(format!("{}: {}", step.describe(problem), breach.describe(problem)));
            }
        }
        for step in steps.iter().filter(is_limited) {
            if let Some(residents) = step.from.map(|node| &mut self.by_node[node])
                && let Some(position) = residents.iter().position(|&id| id == step.partition)
            {
                residents.swap_remove(position);
            }
        }
        Ok(())
    }

    /// For each sharing limit of partition `id`, how it is broken on `node`.
    fn breaches(&self, id: PartitionId, node: NodeId) -> Vec<Option<Violation>> {
        let limits = self.problem.sharing_limits_of(id).iter();
        limits.map(|&limit| self.problem.sharing_breach(limit, node, &self.by_node[node])).collect()
    }
}

fn excess(breach: &Option<Violation>) -> u64 {
    breach.and_then(|breach| breach.amounts).map_or(0, |(found, limit)| found - limit)
}
