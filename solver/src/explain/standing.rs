//! How each node stands to one partition of a layout.

use quorate_models::{
    Layout, NodeId, NodeLoads, PartitionId, Placement, Problem, Replica, Rule, Violation, check_affinity,
    check_partition,
};

use super::premise::{Exclusion, Exclusions};

/// Why a node has a replica of a partition, or has none.
#[derive(Clone, Debug)]
pub enum Standing {
    /// It holds this one.
    Holds(Replica),
    /// The service may not use it.
    Excluded(Exclusion),
    /// It could get one by a single change, at best with this result. Applications' limits are not looked at.
    Candidate {
        /// The partition after the change.
        placement: Placement,
        /// The rules that the change would break.
        violations: Vec<Violation>,
    },
    /// The service may use it, and there was no time to try a change.
    Untried,
}

/// The standing of every node. A change is tried only on those that `may_try` passes.
pub fn standings(
    problem: &Problem,
    layout: &Layout,
    id: PartitionId,
    may_try: &dyn Fn(NodeId) -> bool,
) -> Vec<Standing> {
    let excluded = Exclusions::new(problem).attribute(problem.partitions[id].service, &Exclusion::ALL);
    let follows = |other: &PartitionId| problem.service_of(*other).affinity.is_some_and(|tie| tie.parent == id);
    let tied = problem.partition_ids().filter(follows).chain([id]).collect();
    let judge = Judge { problem, layout, id, tied, loads: NodeLoads::new(problem, layout) };
    let standing = |node: NodeId| {
        if let Some(&replica) = layout.placements[id].iter().find(|replica| replica.node == node) {
            return Standing::Holds(replica);
        }
        let may_return = problem.partitions[id].runs_on(node) && problem.may_stay(id, node);
        match excluded.iter().find(|(_, nodes)| nodes[node.index()] && !may_return) {
            Some(&(reason, _)) => Standing::Excluded(reason),
            None if !may_try(node) => Standing::Untried,
            None => judge.best_change(node),
        }
    };
    problem.node_ids().map(standing).collect()
}

struct Judge<'a> {
    problem: &'a Problem,
    layout: &'a Layout,
    id: PartitionId,
    /// The partition, and those that follow it.
    tied: Vec<PartitionId>,
    loads: NodeLoads,
}

impl Judge<'_> {
    /// Adds a replica on `node` or sends one there, whichever breaks the fewest rules and then costs least.
    fn best_change(&self, node: NodeId) -> Standing {
        /// In a larger partition only the first replicas, and any that run on `node` today, are tried.
        const MOST_TRIED: usize = 16;
        let (now, partition) = (&self.layout.placements[self.id], &self.problem.partitions[self.id]);
        let sent =
            now.iter().enumerate().filter(|&(index, &own)| index < MOST_TRIED || partition.home_of(own) == Some(node));
        let sent = sent.map(|(index, _)| {
            let mut placement = now.clone();
            placement[index].node = node;
            placement
        });
        let added = (now.len() < partition.wanted as usize).then(|| {
            let primary = now.is_empty() && self.problem.service_of(self.id).stateful;
            now.iter().copied().chain([Replica { node, origin: None, primary }]).collect()
        });
        let judged = added.into_iter().chain(sent).map(|placement| (self.violations(&placement, node), placement));
        let cost =
            |placement: &Placement| placement.iter().map(|&own| self.problem.replica_cost(self.id, own).0).sum::<u64>();
        let best = judged.min_by_key(|(violations, placement)| (violations.len(), cost(placement)));
        let (violations, placement) = best.unwrap_or_default();
        Standing::Candidate { placement, violations }
    }

    fn violations(&self, placement: &Placement, node: NodeId) -> Vec<Violation> {
        let (problem, mut violations) = (self.problem, Vec::new());
        check_partition(problem, self.id, placement, &mut violations);
        let of = |other: PartitionId| if other == self.id { placement } else { &self.layout.placements[other] };
        for &child in &self.tied {
            let affinity = problem.service_of(child).affinity;
            violations.extend(affinity.and_then(|tie| check_affinity(tie, child, of(child), of(tie.parent))));
        }
        for &replica in placement.iter().filter(|replica| replica.node == node) {
            for (metric, &amount) in
                problem.metric_ids().zip(problem.load(problem.partitions[self.id].load_of(replica)))
            {
                let load = self.loads.on(node)[metric] + u64::from(amount);
                let total = problem.nodes[node].capacities[metric].and_then(|capacity| capacity.total);
                if let Some(total) = total.filter(|&total| amount > 0 && load > total) {
                    violations.push(Violation::new(Rule::Capacity).node(node).metric(metric).amounts(load, total));
                }
            }
        }
        violations
    }
}
