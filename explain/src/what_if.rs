//! The best layouts in which one partition must, or must not, use one node.

use std::num::NonZeroUsize;

use quorate_models::{
    Affinity, Cost, MovePrice, NodeId, NodeSet, NodeState, Objective, Partition, PartitionId, Pool, PoolId, Problem,
    RoleLoads, Rule, Running, Service, ServiceId, Spread, SpreadRule, Subproblem, Target, check,
};

use quorate_solver::engine::Deadline;
use quorate_solver::engine::{Stall, bound_on_cost, solve_while_gaining};
use quorate_solver::{Bound, Options, Outcome, SolveError, Status};

/// The share of the time limit for a bound on the cost, before the problem itself is solved.
const BOUND_SHARE: f64 = 0.5;

/// Solves with a replica of partition `id` on `node`, unless it is best left with no replica at all.
///
/// The problem gets a weightless instance that cannot leave `node` and has the partition as its affinity parent.
/// That holds nothing where `affinity` is a soft rule, so the status is then `Unknown`.
pub fn solve_with_replica_on(
    problem: &Problem,
    id: PartitionId,
    node: NodeId,
    options: &Options,
) -> Result<Outcome, SolveError> {
    if problem.nodes[node].state == NodeState::Down {
        return Ok(Outcome::bare(Status::Infeasible));
    }
    if problem.leniency.soft.contains(Rule::Affinity) {
        return Ok(Outcome::bare(Status::Unknown));
    }
    options.check_warm_start(problem)?;
    let deadline = Deadline::of(options);
    let mut derived = Subproblem::from(problem.clone());
    let floor = least_cost(&mut derived, id, node, options, &deadline.share(BOUND_SHARE));
    add_anchor(&mut derived, id, node);
    let derived = derived.build();
    let mut options = options.clone();
    let anchored = derived.partitions[problem.partitions.len()].today();
    options.warm_start.iter_mut().for_each(|layout| layout.placements.push(anchored.clone()));
    let mut outcome = solve_while_gaining(&derived, &options, &deadline, Stall::for_price(&options), |shared| {
        floor.into_iter().for_each(|bound| shared.post(bound));
    })?;
    outcome.layout.iter_mut().for_each(|layout| layout.placements.truncate(problem.partitions.len()));
    outcome.report = outcome.layout.as_ref().map(|layout| check(problem, layout));
    Ok(outcome)
}

/// A bound on `move-cost` with a replica of partition `id` on `node`.
///
/// The solver's own bounds overlook the anchor. This one is the least that all else costs while the partition moves
/// for nothing, plus the moves that the partition cannot avoid even alone.
fn least_cost(
    problem: &mut Subproblem,
    id: PartitionId,
    node: NodeId,
    options: &Options,
    deadline: &Deadline,
) -> Option<Bound> {
    Objective::order(problem, &options.minimize).contains(&Objective::MoveCost).then_some(())?;
    let moves = fewest_moves(problem, id, node, deadline).filter(|&moves| moves > 0)?;
    let options = Options { on_progress: None, ..options.clone() };
    let own_cost = Objective::MoveCost.move_rates()?.least_cost(problem, id, u32::try_from(moves).ok()?);
    let priced = problem.partitions[id].clone();
    problem.partitions_mut()[id].reprice(|price| MovePrice { cost: Cost(0), ..price });
    let relaxed = solve_while_gaining(problem, &options, deadline, Stall::for_price(&options), |_| ());
    problem.partitions_mut()[id] = priced;
    let objectives = relaxed.ok()?.objectives;
    let bound = bound_on_cost(problem, &objectives, &options, deadline.evidence())?;
    // The fewest moves are those under every rule.
    let keeps_rules = bound.ceilings[Objective::Breach] == 0 || !problem.leniency.allows_breach();
    (bound.ceilings[Objective::Unplaced] == 0 && keeps_rules).then(|| Bound { value: bound.value + own_cost, ..bound })
}

/// The fewest moves after which partition `id` is whole and has a replica on `node`, whatever the loads and roles.
///
/// With the partition alone, pausing the node pins a replica there. If that is one too many, the one that is dropped moved.
fn fewest_moves(problem: &Problem, id: PartitionId, node: NodeId, deadline: &Deadline) -> Option<u64> {
    let service = problem.service_of(id);
    let is_plain = service.target != Target::EveryNode && problem.may_stay(id, node) && !service.multiple_per_node;
    let mut alone = (is_plain && !problem.has_allowance(id)).then(|| Subproblem::of(&problem.hardened(), &[id]))?;
    alone.uncouple();
    alone.set_ceiling(Objective::Moves, None);
    alone.set_costs(problem.swap_cost, Cost(0));
    alone.nodes_mut().iter_mut().for_each(|node| node.capacities.fill(None));
    alone.nodes_mut()[node].state = NodeState::Paused;
    alone.services_mut()[0].stateful = false;
    alone.pools_mut()[0].arrive.remove(node.index());
    let partition = &mut alone.partitions_mut()[0];
    let comes = !partition.runs_on(node);
    let is_moved = comes && partition.kept == partition.wanted;
    partition.running.extend(comes.then_some(Running {
        node,
        loads: partition.fresh,
        price: partition.fresh_price,
        pinned: false,
    }));
    partition.kept = partition.wanted.min(partition.running.len() as u32);
    partition.primary = None;
    partition.reprice(|_| MovePrice { very_high: false, cost: Cost(1) });
    let alone = alone.build();
    let held = alone.partitions[0].running.iter().filter(|own| alone.must_stay(PartitionId(0), own)).count();
    (held <= alone.partitions[0].wanted as usize).then_some(())?;
    let options = Options { threads: Some(NonZeroUsize::MIN), ..Options::default() };
    let objectives =
        solve_while_gaining(&alone, &options, deadline, Stall::for_price(&options), |_| ()).ok()?.objectives;
    Some(objectives.last().filter(|_| objectives[0].value == 0)?.bound + u64::from(is_moved))
}

/// Adds the weightless instance on `node` that `parent` must keep a replica beside.
fn add_anchor(problem: &mut Subproblem, parent: PartitionId, node: NodeId) {
    let nothing = NodeSet::with_capacity(problem.nodes.len());
    let mut only = nothing.clone();
    only.insert(node.index());
    let (load, live) = (problem.add_zero_load(), problem.domains_holding(&only));
    let loads = RoleLoads { secondary: load, primary: load };
    let partition = Partition {
        service: ServiceId::default(),
        id: "0".into(),
        wanted: 1,
        kept: 1,
        fresh_price: MovePrice::default(),
        fresh: loads,
        running: [Running { node, loads, price: MovePrice::default(), pinned: false }].into_iter().collect(),
        primary: None,
        allowance: None,
    };
    let service = Service {
        name: "anchor".into(),
        stateful: false,
        target: Target::Count(1),
        minimum: 0,
        pool: PoolId::default(),
        spread: [Spread::Free; 2],
        spread_rules: [SpreadRule::Free; 2],
        quotas: Box::default(),
        all_or_nothing: false,
        multiple_per_node: false,
        single_instance: false,
        affinity: Some(Affinity { parent, aligned: false, child_may_exceed: false }),
        groups: Default::default(),
        partitions: 0..1,
    };
    let pool = Pool { eligible: only.clone(), stay: only.clone(), arrive: nothing, primary: only, live };
    problem.add_service(service, partition, pool);
}

/// Solves with no replica of partition `id` on `node`. `None` if no rule lets the replica there go.
pub fn solve_without_replica_on(
    problem: &Problem,
    id: PartitionId,
    node: NodeId,
    options: &Options,
) -> Option<Result<Outcome, SolveError>> {
    let is_held = problem.partitions[id].running.iter().any(|own| own.node == node && problem.must_stay(id, own));
    if is_held || problem.service_of(id).target == Target::EveryNode {
        return None;
    }
    let deadline = Deadline::of(options);
    let mut pool = problem.pool_of(id).clone();
    pool.stay.remove(node.index());
    pool.arrive.remove(node.index());
    let mut derived = Subproblem::from(problem.clone());
    derived.single_out([(id, pool)].into());
    Some(solve_while_gaining(&derived.build(), options, &deadline, Stall::for_price(options), |_| ()))
}
