//! The best layouts in which one partition must, or must not, use one node.

use quorate_models::description::{self, DomainRule, Partitions};
use quorate_models::{
    Affinity, Description, NodeId, NodeSet, NodeState, PartitionId, Pool, PoolId, Problem, Service, ServiceId, Target,
    check,
};

use crate::{Options, Outcome, SolveError, Status};

/// Solves with a replica of partition `id` on `node`, unless it is best left with no replica at all.
///
/// The problem gets a weightless instance that cannot leave `node` and has the partition as its affinity parent.
pub fn solve_with_replica_on(
    problem: &Problem,
    id: PartitionId,
    node: NodeId,
    options: &Options,
) -> Result<Outcome, SolveError> {
    if problem.nodes[node].state == NodeState::Down {
        let (objectives, history) = Default::default();
        return Ok(Outcome { status: Status::Infeasible, layout: None, report: None, objectives, history });
    }
    let mut description = Description::clone(&problem.description);
    description.services.push(anchor(problem, node));
    let mut derived = Problem::new(description).map_err(|finding| SolveError::TooLarge(finding.to_string()))?;
    let (last, nothing) = (derived.services.len() - 1, NodeSet::with_capacity(problem.nodes.len()));
    let mut only = nothing.clone();
    only.insert(node.index());
    let live = derived.domains_holding(&only);
    derived.services[last].pool = PoolId::new(derived.pools.len());
    derived.services[last].affinity = Some(Affinity { parent: id, aligned: false, child_may_exceed: false });
    derived.pools.push(Pool { eligible: only.clone(), stay: only.clone(), arrive: nothing, primary: only, live });
    let mut options = options.clone();
    let anchored = derived.partitions[problem.partitions.len()].today();
    options.warm_start.iter_mut().for_each(|layout| layout.placements.push(anchored.clone()));
    let mut outcome = crate::solve(&derived, &options)?;
    outcome.layout.iter_mut().for_each(|layout| layout.placements.truncate(problem.partitions.len()));
    outcome.report = outcome.layout.as_ref().map(|layout| check(problem, layout));
    Ok(outcome)
}

fn anchor(problem: &Problem, node: NodeId) -> description::Service {
    // It is longer than any other service's name, and with a metric of its own it counts in no default metric.
    let longest = problem.services.iter().map(|service| service.name.len()).max().unwrap_or(0);
    let replica = description::Replica { node: problem.nodes[node].name.clone(), ..Default::default() };
    description::Service {
        name: "-".repeat(longest + 1).into(),
        target: 1,
        domain_rule: Some(DomainRule::None),
        load: Some([("Count", 0)].into_iter().collect()),
        partitions: Partitions::List(vec![description::Partition { replicas: vec![replica], ..Default::default() }]),
        ..Default::default()
    }
}

/// Solves with no replica of partition `id` on `node`. `None` if no rule lets the replica there go.
pub fn solve_without_replica_on(
    problem: &Problem,
    id: PartitionId,
    node: NodeId,
    options: &Options,
) -> Option<Result<Outcome, SolveError>> {
    if problem.must_stay(id, node) || problem.service_of(id).target == Target::EveryNode {
        return None;
    }
    let (mut derived, mut pool) = (problem.clone(), problem.pool_of(id).clone());
    pool.stay.remove(node.index());
    pool.arrive.remove(node.index());
    // The partition gets a service of its own, so that the others keep their pool.
    derived.services.clear();
    for service in &problem.services {
        let cut = |at: usize| at.clamp(service.partitions.start, service.partitions.end);
        let [start, own, after, end] = [0, id.index(), id.index() + 1, usize::MAX].map(cut);
        for partitions in [start..own, own..after, after..end].into_iter().filter(|range| !range.is_empty()) {
            let pool = if partitions.start == id.index() { PoolId::new(problem.pools.len()) } else { service.pool };
            let position = ServiceId::new(derived.services.len());
            derived.partitions[partitions.clone()].iter_mut().for_each(|partition| partition.service = position);
            derived.services.push(Service { pool, partitions, ..service.clone() });
        }
    }
    derived.pools.push(pool);
    Some(crate::solve(&derived, options))
}
