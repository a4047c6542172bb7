//! Which replica goes to which of the planned nodes.
//!
//! Replicas of one partition with equal loads are interchangeable, so a plan's pairing is arbitrary: it
//! may send two of them across each other's zones, where each could stay in its own. Another pairing
//! ends in the same layout, and is taken where it is safer.

use quorate_models::{PartitionId, Placement, Problem, Replica};

use super::route::Route;

/// The most arriving replicas of one partition whose pairings are all tried.
const MOST_PAIRED: usize = 5;

/// The route to `goal`, or to a placement that differs from it only in which replica went where.
pub(super) fn safest_route(problem: &Problem, id: PartitionId, goal: &[Replica]) -> Route {
    let own = &problem.partitions[id];
    let arriving: Vec<usize> = (0..goal.len()).filter(|&at| own.home_of(goal[at]) != Some(goal[at].node)).collect();
    let planned = Route::new(problem, id, goal);
    if !(2..=MOST_PAIRED).contains(&arriving.len()) || !goal.iter().any(|&replica| own.moves(replica)) {
        return planned;
    }
    let rank = |route: &Route, placement: &[Replica]| {
        let score = route.choices(problem).first().map(|&(_, score)| score).unwrap_or_default();
        let cost: u64 = placement.iter().map(|&replica| problem.replica_cost(id, replica).0).sum();
        (score.exposed, cost, score.marked)
    };
    let mut best = (rank(&planned, goal), planned);
    if let (0, _, 0) = best.0 {
        return best.1;
    }
    permute(&mut goal.into(), &arriving, &mut |placement| {
        let is_alike = |at: usize| {
            let (other, planned) = (placement[at], goal[at]);
            own.load_of(other) == own.load_of(planned)
                && problem.may_take_role(id, other)
                && own.home_of(other) != Some(other.node)
        };
        if arriving.iter().all(|&at| is_alike(at)) {
            let route = Route::new(problem, id, placement);
            let rank = rank(&route, placement);
            if rank < best.0 {
                best = (rank, route);
            }
        }
    });
    best.1
}

/// Visits `placement` with the origins at `positions` in every order.
fn permute(placement: &mut Placement, positions: &[usize], visit: &mut impl FnMut(&Placement)) {
    let Some((&first, rest)) = positions.split_first() else { return visit(placement) };
    for &other in positions {
        let origins = (placement[first].origin, placement[other].origin);
        (placement[other].origin, placement[first].origin) = origins;
        permute(placement, rest, visit);
        (placement[first].origin, placement[other].origin) = origins;
    }
}
