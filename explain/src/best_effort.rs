//! A plan for a problem that has no legal layout: the least `breach` among the layouts that make nothing worse.
//!
//! The solver does that on [`Problem::for_repair`]. Like any problem, that one wants each surplus dropped and a primary
//! in each stateful partition. Where even that must make something worse, the partition is left unsettled.

use std::collections::BTreeSet;

use quorate_models::{
    Layout, Measured, NodeSet, Objective, PartitionId, Placement, Problem, Replica, Rule, Status, Subproblem, Target,
    Violation, check,
};
use quorate_solver::engine::{Answer, Deadline, LoadTracker, SharedState, decide, work};
use quorate_solver::{Bound, Options, Outcome, SolveError, Technique};

use crate::run::{ConflictHook, Explanation, solve_and_explain};

/// A search for a first layout is given up after the time that is left divided by this, if it has found none.
const FIRST_LAYOUT_SHARES: u32 = 3;

/// Like [`solve`](super::solve), but always with a layout.
///
/// If the status is `Infeasible` or `Unknown`, the layout is **not legal**: its report lists what stays broken, and only
/// `breach` has a bound. It drops no running replica but the surplus, and no violation grows or is added.
pub fn solve_best_effort(
    problem: &Problem,
    options: &Options,
    on_conflict: ConflictHook,
) -> Result<(Outcome, Explanation), SolveError> {
    let deadline = Deadline::of(options);
    let first_layout = deadline.or_after(options.time_limit / FIRST_LAYOUT_SHARES);
    let gives_up = |shared: &SharedState| first_layout.is_past() && shared.best().is_none();
    let (mut outcome, explanation) = solve_and_explain(problem, options, on_conflict, |_| (), gives_up)?;
    if outcome.layout.is_some() {
        return Ok((outcome, explanation));
    }
    let refutation = outcome.bounds.first().filter(|_| outcome.status == Status::Infeasible);
    let (layout, least_breach) = repair(problem, options, &deadline, refutation)?;
    let report = check(problem, &layout).within(options.max_move_cost);
    let mut order = Objective::order(problem, &options.minimize);
    if !report.violations.is_empty() {
        order.retain(|&objective| objective != Objective::Breach);
        order.insert(0, Objective::Breach);
    } else if outcome.status == Status::Infeasible {
        return Err(SolveError::Internal("a problem that was proved infeasible has a legal layout".into()));
    } else {
        outcome.status = Status::Feasible;
    }
    let least_breach = least_breach.filter(|_| outcome.status != Status::Feasible);
    let bound_on =
        |objective| least_breach.as_ref().filter(|bound| bound.objective == objective).map_or(0, |bound| bound.value);
    let measure = |objective| Measured { objective, value: report.values[objective], bound: bound_on(objective) };
    outcome.objectives = order.into_iter().map(measure).collect();
    outcome.bounds.extend(least_breach);
    (outcome.layout, outcome.report) = (Some(layout), Some(report));
    Ok((outcome, explanation))
}

/// The least broken layout that is found, and a bound on `breach`. The `refutation` says that there is no legal layout.
fn repair(
    problem: &Problem,
    options: &Options,
    deadline: &Deadline,
    refutation: Option<&Bound>,
) -> Result<(Layout, Option<Bound>), SolveError> {
    // What is proved of a derived problem is no evidence for the real one.
    let options = Options { certify: false, warm_start: None, ..options.clone() };
    let mut repair = problem.for_repair();
    let (mut start, mut unsettled) = settle(&repair);
    if !unsettled.is_empty() {
        let (quiet, share) = (Options { on_progress: None, ..options.clone() }, deadline.left() / FIRST_LAYOUT_SHARES);
        match decide(&repair.unmeasured(), u64::MAX, &quiet, &deadline.or_after(share)) {
            Answer::Possible(layout) => (start, unsettled) = (layout, BTreeSet::new()),
            Answer::Impossible | Answer::Undecided => repair = leave_unsettled(problem, &unsettled).for_repair(),
        }
    }
    deadline.check()?;
    let options = Options { time_limit: deadline.left(), warm_start: Some(start), ..options };
    let shared = SharedState::new(&repair, &options);
    let some_breach = refutation.map(|proof| Bound {
        objective: Objective::Breach,
        ceilings: shared.open_ceilings(),
        value: 1,
        source: Technique::Given,
        evidence: proof.evidence.clone(),
    });
    some_breach.iter().filter(|_| unsettled.is_empty()).for_each(|bound| shared.post(bound.clone()));
    work(&shared)?;
    let Outcome { layout, bounds, .. } = shared.finish()?;
    let proved = bounds.into_iter().find(|bound| bound.objective == Objective::Breach);
    match layout {
        Some(layout) if unsettled.is_empty() => Ok((layout, proved)),
        layout => Ok((layout.unwrap_or_else(|| Layout::today(problem)), some_breach)),
    }
}

/// Today's layout with each surplus dropped and each missing primary chosen, but for the partitions that are returned
/// with it. For those, the plain way to do that breaks a rule of `repair`.
fn settle(repair: &Problem) -> (Layout, BTreeSet<PartitionId>) {
    let today = Layout::today(repair);
    let (mut layout, mut tracker, mut unsettled) = (today.clone(), LoadTracker::new(repair, &today), BTreeSet::new());
    for id in repair.partition_ids() {
        layout.placements[id] = settle_partition(repair, id, &mut tracker);
    }
    loop {
        let (mut nodes, mut partitions) = (NodeSet::with_capacity(repair.nodes.len()), BTreeSet::new());
        for violation in check(repair, &layout).violations {
            match (violation.partition, violation.rule) {
                (Some(id), Rule::Affinity) => {
                    partitions.extend(repair.affinities_of(id).flat_map(|pair| [id, pair.affinity.parent]))
                }
                (Some(id), _) => _ = partitions.insert(id),
                (None, _) => nodes.extend(violation.node.map(|node| node.index())),
            }
        }
        let is_to_blame = |id: PartitionId| {
            partitions.contains(&id) || layout.placements[id].iter().any(|own| nodes[own.node.index()])
        };
        let is_changed = |id: PartitionId| layout.placements[id] != today.placements[id];
        let blamed = Vec::from_iter(repair.partition_ids().filter(|&id| is_changed(id) && is_to_blame(id)));
        unsettled.extend(partitions.into_iter().filter(|&id| needs_settling(repair, id) && !is_changed(id)));
        if blamed.is_empty() {
            return (layout, unsettled);
        }
        blamed.into_iter().for_each(|id| layout.placements[id].clone_from(&today.placements[id]));
    }
}

fn needs_settling(problem: &Problem, id: PartitionId) -> bool {
    problem.partitions[id].running.len() > problem.partitions[id].kept as usize || lacks_primary(problem, id)
}

fn lacks_primary(problem: &Problem, id: PartitionId) -> bool {
    let own = &problem.partitions[id];
    problem.service_of(id).stateful && own.primary.is_none() && !own.running.is_empty()
}

/// Drops the replicas that have the least claim to stay, and promotes the first for which `tracker` has room.
fn settle_partition(repair: &Problem, id: PartitionId, tracker: &mut LoadTracker) -> Placement {
    let (own, hardened) = (&repair.partitions[id], repair.hardened());
    let (today, mut placement) = (own.today(), own.today());
    if !needs_settling(repair, id) {
        return today;
    }
    let is_held = |replica: &Replica| replica.origin.is_some_and(|at| repair.must_stay(id, &own.running[at as usize]));
    let claim = |replica: &Replica| (is_held(replica), replica.primary, hardened.may_stay(id, replica.node));
    placement.sort_by_key(|replica| std::cmp::Reverse(claim(replica)));
    placement.truncate(own.kept as usize);
    tracker.replace(id, &today, &placement);
    let promoted = |index: usize| {
        let mut promoted = placement.clone();
        promoted[index].primary = true;
        Some(promoted).filter(|promoted| repair.may_take_role(id, promoted[index]))
    };
    let leaders = 0..if lacks_primary(repair, id) { placement.len() } else { 0 };
    leaders.filter_map(promoted).find(|promoted| tracker.try_replace(id, &placement, promoted)).unwrap_or(placement)
}

/// `problem` without its soft rules, in which the partitions `ids` keep their surplus and need no primary.
fn leave_unsettled(problem: &Problem, ids: &BTreeSet<PartitionId>) -> Problem {
    let (mut derived, today) = (Subproblem::from(problem.hardened().into_owned()), Layout::today(problem));
    let pool_for = |id: PartitionId| {
        let (mut pool, running) = (problem.pool_of(id).clone(), problem.partitions[id].running.iter());
        let is_on_every_node = problem.service_of(id).target == Target::EveryNode;
        pool.stay.extend(running.map(|own| own.node.index()).filter(|_| is_on_every_node));
        (id, pool)
    };
    derived.single_out(ids.iter().copied().map(pool_for).collect());
    for &id in ids {
        let own = &mut derived.partitions_mut()[id];
        let surplus = own.running.len() as u32 - own.kept;
        (own.kept, own.wanted) = (own.kept + surplus, own.wanted + surplus);
        if lacks_primary(problem, id) {
            let loads = own.running.iter_mut().map(|running| &mut running.loads).chain([&mut own.fresh]);
            loads.for_each(|loads| loads.primary = loads.secondary);
            let service = own.service;
            derived.services_mut()[service].stateful = false;
            // A child without a primary has none to align.
            let violation = problem.service_of(id).affinity.map(|_| Violation::new(Rule::Affinity).partition(id));
            derived.allow(&today, violation.as_slice());
        }
    }
    derived.build()
}
