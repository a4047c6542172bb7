//! The part of `breach` that lack of room causes: overloads, and replicas on nodes that are leaving.
//!
//! Both are load above a limit, which is what `reserve` measures. In a derived problem each normal limit is the total
//! limit of the hardened one, and a further metric counts the replicas on leaving nodes. Its `reserve` is then exactly
//! these points, so the search and the bounds for a summed cost on load serve.

use std::collections::BTreeMap;

use quorate_models::{
    Capacity, Node, NodeState, Objective, PartitionId, Problem, Rule, Spread, Subproblem, Target, check,
};

use super::alone::LeastPoints;
use super::mending::mend_in_place;
use super::{Run, Steps};
use crate::relay::{Course, Kinship};
use crate::{Bound, Evidence, SharedState, SolveError, Technique};

pub(super) fn relieve(steps: &Steps, least: &LeastPoints) -> Result<(), SolveError> {
    let (whole, hardened) = (steps.whole, steps.hardened);
    let Some(best) = whole.best().filter(|_| steps.is_open()) else { return Ok(()) };
    let lacks_room = check(hardened, &best.layout).violations.iter().any(|violation| match violation.rule {
        Rule::Eligibility => violation.node.is_some_and(|node| is_emptied(&hardened.nodes[node])),
        rule => rule == Rule::Capacity,
    });
    if !lacks_room {
        return Ok(());
    }
    // The search below evens out the load, but does not by itself give the room to the lightest, of which most fit.
    if whole.uses(Technique::Mending) {
        whole.time(Technique::Mending, || mend_in_place(steps));
    }
    if !steps.is_open() {
        return Ok(());
    }
    let course = |run: &SharedState| match run.stage() {
        Some(stage) if matches!(stage.objective, Objective::Unplaced | Objective::Reserve) => Course::Doubtful,
        _ => Course::Done,
    };
    let run =
        |problem| Run { minimize: &[], ..Run::new(whole, problem, Kinship::Other, steps.patience()) }.bounds(&course);
    let (derived, mut ceilings) = (derive(steps).build(), steps.ceilings());
    let mut bounds = run(&derived)?;
    let relaxed;
    if whole.problem.leniency.repairs && steps.is_open() {
        // A domain rule or a coupling may allow a move only beside a new replica, so what is proved must do without them.
        let mut lifted = Subproblem::from(derived.clone());
        lifted.uncouple();
        lifted.services_mut().iter_mut().for_each(|service| service.spread = [Spread::Free; 2]);
        relaxed = lifted.build();
        bounds = run(&relaxed)?;
        ceilings[Objective::Unplaced] = relaxed.partitions.iter().map(|own| u64::from(own.wanted - own.kept)).sum();
    }
    let applies = |bound: &Bound| bound.objective == Objective::Reserve && ceilings.is_within(&bound.ceilings);
    if let Some(bound) = bounds.into_iter().filter(applies).max_by_key(Bound::strength).filter(|_| steps.is_open()) {
        // The points of a partition with no replica on a leaving node are not among those that were bounded.
        let is_apart =
            |id: PartitionId| !hardened.partitions[id].running.iter().any(|own| is_emptied(&hardened.nodes[own.node]));
        let others: u64 = least.alone.iter().filter(|&(&id, _)| is_apart(id)).map(|(_, &points)| points).sum();
        let evidence = if bound.rests_on_highs() { Evidence::Highs } else { Evidence::WholeNumbers };
        let (objective, ceilings, value) = (Objective::Breach, steps.ceilings(), bound.value.saturating_add(others));
        whole.post(Bound { objective, ceilings, value, evidence, ..bound });
    }
    Ok(())
}

/// Whether every replica on `node` breaks `eligibility`.
fn is_emptied(node: &Node) -> bool {
    node.is_leaving() && node.state != NodeState::Paused
}

fn derive(steps: &Steps) -> Subproblem {
    let mut derived = Subproblem::from(steps.unmeasured.clone());
    for (node, strict) in derived.nodes_mut().iter_mut().zip(&steps.hardened.nodes) {
        for (capacity, strict) in node.capacities.iter_mut().zip(&strict.capacities) {
            *capacity = capacity.zip(*strict).and_then(|(own, strict)| Some(Capacity { normal: strict.total?, ..own }));
        }
    }
    if steps.whole.problem.leniency.repairs {
        let stray = Capacity { declared: 1000 / Rule::Eligibility.points(), normal: 0, total: None };
        if derived.nodes.iter().any(is_emptied) {
            derived.add_replica_count(|node| is_emptied(node).then_some(stray));
        }
        forbid_new_replicas(steps.unmeasured, &mut derived);
    }
    derived
}

/// New replicas would come before `reserve`, and take the room that a repair needs.
fn forbid_new_replicas(problem: &Problem, derived: &mut Subproblem) {
    let mut closed = BTreeMap::new();
    for (id, own) in problem.partition_ids().zip(&problem.partitions).filter(|(_, own)| own.kept < own.wanted) {
        derived.partitions_mut()[id].wanted = own.kept.max(1);
        if own.kept == 0 || problem.service_of(id).target == Target::EveryNode {
            closed.entry(id).or_insert_with(|| problem.pool_of(id).clone()).arrive.clear();
        }
    }
    derived.single_out(closed);
}
