//! The shortest legal run of injections to another set of joined clusters, with the moves between them.
//!
//! Clusters are added before any is removed, so one injection of each kind is enough. All moves happen
//! between the two, when every cluster that gives or takes a replica is joined, and they lead straight
//! to the optimal layout of the final set.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use jiff::Timestamp;
use quorate_models::{Finding, Layout, Name, NodeState, Objective, Problem, Running, advance, check, description};
use rustc_hash::FxHashSet;

use super::configuration::without;
use super::{GossipOptions, InvalidId, Network, Wait, check_ids};
use crate::{Lack, Refusal, Schedule, ScheduleOptions, Terms, prove_lack, schedule_near};
use quorate_solver::engine::Deadline;
use quorate_solver::engine::{Stall, solve_while_gaining};
use quorate_solver::{Options, Outcome, SolveError, Status};

/// The waves and the runbook's text are expected to take this many times as long as setting up the problem did.
const WAVES_PER_SETUP: u32 = 3;
/// The time that is left, divided by this, is also kept in case another layout is needed.
const REPLAN_SHARES: u32 = 10;
/// At most the time that is left, divided by this, is kept from the solver.
const MOST_KEPT_SHARES: u32 = 2;

/// How to plan a change.
#[derive(Clone)]
pub struct ChangeOptions {
    /// For the final layout. Its time limit covers the whole call.
    pub solver: Options,
    /// For the waves.
    pub schedule: ScheduleOptions,
    /// For the waits.
    pub gossip: GossipOptions,
    /// The earliest time of an injection.
    pub now: Timestamp,
}

/// One step of a runbook.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Task {
    /// Start the silos of these clusters.
    Start(Vec<Name>),
    /// Wait until all silos of these clusters run and are known to the others.
    AwaitSilos(Vec<Name>),
    /// Inject this list.
    Inject(Vec<Name>),
    /// Wait until no silo lags.
    AwaitGossip,
    /// Send traffic to these clusters.
    RouteTraffic(Vec<Name>),
    /// Run the waves.
    MoveReplicas,
    /// Send no more traffic to these clusters.
    StopTraffic(Vec<Name>),
    /// Stop the silos of these clusters.
    StopSilos(Vec<Name>),
}

/// A change of the joined clusters, step by step.
#[derive(Clone, Debug)]
pub struct Runbook {
    /// The clusters that are joined today.
    pub from: Vec<Name>,
    /// The steps, in order.
    pub tasks: Vec<Task>,
    /// Today's replicas, with the added clusters started and the final set joined.
    pub problem: Problem,
    /// That problem's solution.
    pub outcome: Outcome,
    /// The waves that lead to it.
    pub schedule: Schedule,
    /// The length of each wait.
    pub wait: Wait,
}

/// Why there is no runbook. Where a problem comes with it, that is the one with the final set joined.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ChangeError {
    /// An id cannot be used.
    #[error(transparent)]
    InvalidId(#[from] InvalidId),
    /// A cluster to add has no node, or the changed problem is not valid.
    #[error("{}{}", .0.message, .0.help.as_ref().map_or_else(String::new, |help| format!("; {help}")))]
    Invalid(Finding),
    /// The solver failed.
    #[error(transparent)]
    Solver(#[from] SolveError),
    /// The configuration in force is dated in the future.
    #[error("the configuration in force is dated {0}, and no other can be injected before then")]
    FutureDated(Timestamp),
    /// Two configurations share the newest timestamp.
    #[error("two configurations have one timestamp, so the silos will never agree; inject a newer one first")]
    Tied,
    /// The final set cannot hold the load.
    #[error("the clusters that would remain cannot hold the load: {}", .1.describe(.0))]
    CannotHold(Box<Problem>, Lack),
    /// This partition has lost its quorum, so no wave takes what is left of it off a cluster that would be stopped.
    #[error("{0} has lost its quorum, and a cluster that would be stopped holds what is left of it; restore it first")]
    QuorumLost(String),
    /// Time ran out before a layout and its waves were found, or a proof that there is none.
    #[error("no way to a layout of the clusters that would remain was found in time")]
    OutOfTime,
    /// There is a layout, but no safe way to it.
    #[error("{1}")]
    Unsafe(Box<Problem>, Refusal),
}

/// Plans the change from the clusters that are joined in `network` to `target`.
pub fn plan_change(
    today: &Problem,
    network: &Network,
    target: &[Name],
    options: &ChangeOptions,
) -> Result<Runbook, ChangeError> {
    let (started, deadline) = (Instant::now(), Deadline::of(&options.solver));
    check_ids(target)?;
    let from = network.joined().to_vec();
    let (added, removed) = (without(target, &from), without(&from, target));
    if !network.rivals().is_empty() {
        return Err(ChangeError::Tied);
    }
    let injects = !added.is_empty() || !removed.is_empty();
    if let Some(current) = network.in_force().filter(|current| injects && current.timestamp > options.now) {
        return Err(ChangeError::FutureDated(current.timestamp));
    }
    let problem = final_problem(today, target, &added, options.now).map_err(ChangeError::Invalid)?;
    let tolerated = check(today, &Layout::today(today)).values[Objective::Unplaced];
    if let Some(lack) = prove_lack(&problem, tolerated) {
        return Err(ChangeError::CannotHold(problem.into(), lack));
    }
    let silos = count_silos(&problem);
    let wait = Wait::estimate(&silos.values().copied().collect::<Vec<_>>(), &options.gossip);
    let kept =
        (WAVES_PER_SETUP * started.elapsed() + deadline.left() / REPLAN_SHARES).min(deadline.left() / MOST_KEPT_SHARES);
    let solving = deadline.or_after(deadline.left().saturating_sub(kept));
    let outcome = solve_while_gaining(&problem, &options.solver, &solving, Stall::for_layout(&options.solver), |_| ())?;
    let unplaced = outcome.objectives.first();
    if outcome.status == Status::Infeasible || unplaced.is_some_and(|unplaced| unplaced.bound > tolerated) {
        return Err(ChangeError::CannotHold(problem.into(), Lack::Layout));
    }
    let layout = outcome.layout.as_ref().filter(|_| unplaced.is_some_and(|unplaced| unplaced.value <= tolerated));
    let terms = Terms {
        objectives: outcome.objectives.iter().map(|measured| measured.objective).collect(),
        max_move_cost: options.solver.max_move_cost,
        most_solves: Terms::MOST_SOLVES,
    };
    let mut waves = options.schedule.clone();
    waves.time_limit = waves.time_limit.min(deadline.left().max(kept));
    // After a stop, the best layout so far still gets its waves, but no other layout is looked for.
    let terms = Some(&terms).filter(|_| !options.solver.stop.load(Relaxed));
    if terms.is_some() {
        waves.stop = Arc::clone(&options.solver.stop);
    }
    let schedule = match schedule_near(&problem, layout.ok_or(ChangeError::OutOfTime)?, &waves, terms) {
        Ok(schedule) => schedule,
        Err(Refusal::OutOfTime) => return Err(ChangeError::OutOfTime),
        Err(refusal) => return Err(ChangeError::Unsafe(problem.into(), refusal)),
    };
    let is_stopped = |own: &Running| {
        problem.description.nodes[own.node].cluster.as_ref().is_some_and(|cluster| removed.contains(cluster))
    };
    if let Some(&id) = schedule.left_out.iter().find(|&&id| problem.partitions[id].running.iter().any(is_stopped)) {
        return Err(ChangeError::QuorumLost(problem.partition_name(id).to_string()));
    }
    let outcome = schedule.restate(&problem, outcome);
    let tasks = list_tasks(network, target, &silos, !schedule.waves.is_empty());
    Ok(Runbook { from, tasks, problem, outcome, schedule, wait })
}

fn list_tasks(network: &Network, target: &[Name], silos: &BTreeMap<&Name, usize>, moves: bool) -> Vec<Task> {
    let from = network.joined();
    let (added, removed) = (without(target, from), without(from, target));
    let mut tasks = Vec::new();
    if !added.is_empty() {
        tasks.extend([Task::Start(added.clone()), Task::AwaitSilos(added.clone())]);
    }
    tasks.extend(network.lagging().next().map(|_| Task::AwaitGossip));
    if !added.is_empty() {
        let both = if removed.is_empty() { target.to_vec() } else { [without(from, &[]), added.clone()].concat() };
        tasks.extend([Task::Inject(both), Task::AwaitGossip, Task::RouteTraffic(added)]);
    }
    tasks.extend(moves.then_some(Task::MoveReplicas));
    if !removed.is_empty() {
        let running: Vec<_> = removed.iter().filter(|id| silos.contains_key(id)).cloned().collect();
        tasks.extend([Task::StopTraffic(removed), Task::Inject(target.to_vec()), Task::AwaitGossip]);
        tasks.extend((!running.is_empty()).then_some(Task::StopSilos(running)));
    }
    tasks
}

fn count_silos(problem: &Problem) -> BTreeMap<&Name, usize> {
    let mut silos = BTreeMap::new();
    let running = problem.description.nodes.iter().filter(|node| node.state != NodeState::Down);
    running.filter_map(|node| node.cluster.as_ref()).for_each(|id| *silos.entry(id).or_default() += 1);
    silos
}

fn final_problem(today: &Problem, target: &[Name], added: &[Name], now: Timestamp) -> Result<Problem, Finding> {
    let existing: FxHashSet<&str> = today.description.nodes.iter().filter_map(|node| node.cluster.as_deref()).collect();
    if let Some(unknown) = added.iter().find(|id| !existing.contains(id.as_str())) {
        let finding = Finding::unknown("cluster", unknown, existing);
        let fallback = "list its nodes in the problem, with the state `down` until it is started";
        return Err(Finding { help: finding.help.clone().or(Some(fallback.into())), ..finding });
    }
    // Advancing forgets the replicas on down nodes, which a start does not bring back.
    let (mut description, active) = (advance(today, &Layout::today(today)), count_silos(today));
    for node in &mut description.nodes {
        let Some(id) = &node.cluster else { continue };
        if added.contains(id) && !active.contains_key(id) {
            node.state = NodeState::Up;
        }
    }
    let (clusters, timestamp) = (target.to_vec(), now.to_string());
    description.multi_cluster.configuration =
        Some(description::Configuration { clusters, timestamp, comment: String::new() });
    Problem::new(description)
}
