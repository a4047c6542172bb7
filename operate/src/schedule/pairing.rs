//! Which replica goes to which of the planned nodes.
//!
//! Replicas of one partition with equal loads are interchangeable, so a plan's pairing is arbitrary: it
//! may send two of them across each other's zones, where each could stay in its own. Another pairing
//! ends in the same layout, and is taken where it is safer.

use quorate_models::{PartitionId, Placement, Replica};

use super::intent::Traveller;
use super::route::Route;
use super::setting::Setting;

/// The most arriving replicas of one partition whose pairings are all tried.
pub(super) const MOST_PAIRED: usize = 5;

/// Makes a partition's way to its planned placement.
pub(super) type Pairing = for<'a> fn(&'a Setting<'a>, PartitionId, &[Replica]) -> Traveller<'a>;

pub(super) fn planned_way<'a>(setting: &'a Setting<'a>, id: PartitionId, goal: &[Replica]) -> Traveller<'a> {
    Traveller::new(Route::new(setting, id, goal))
}

/// The way to `goal`, or to a placement that differs from it only in which replica went where.
pub(super) fn safest_way<'a>(setting: &'a Setting<'a>, id: PartitionId, goal: &[Replica]) -> Traveller<'a> {
    let (problem, own) = (setting.problem, &setting.problem.partitions[id]);
    let arriving: Vec<usize> = (0..goal.len()).filter(|&at| own.home_of(goal[at]) != Some(goal[at].node)).collect();
    let planned = planned_way(setting, id, goal);
    if !(2..=MOST_PAIRED).contains(&arriving.len()) || !goal.iter().any(|&replica| own.moves(replica)) {
        return planned;
    }
    let rank = |way: &Traveller, placement: &[Replica]| {
        let (score, can_stage) = (way.best(), !way.stagings.is_empty());
        let (grave, marked) = score.breaches();
        let cost: u64 = placement.iter().map(|&replica| problem.replica_cost(id, replica).0).sum();
        (if can_stage { (0, 0) } else { score.exposure() }, can_stage, grave, cost, marked)
    };
    let mut best = (rank(&planned, goal), planned);
    if let ((0, 0), false, [0, 0, 0], _, 0) = best.0 {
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
            let way = Traveller::without_staging(Route::new(setting, id, placement));
            // Looking for staging nodes takes longest, so it is done only for a way that could win with one.
            let (exposure, _, hard, cost, marked) = rank(&way, placement);
            if ((0, 0), exposure > (0, 0), hard, cost, marked) >= best.0 {
                return;
            }
            let way = way.with_staging();
            let rank = rank(&way, placement);
            if rank < best.0 {
                best = (rank, way);
            }
        }
    });
    best.1
}

/// Visits `placement` with the origins at `positions` in every order.
pub(super) fn permute(placement: &mut Placement, positions: &[usize], visit: &mut impl FnMut(&Placement)) {
    let Some((&first, rest)) = positions.split_first() else { return visit(placement) };
    for &other in positions {
        let origins = (placement[first].origin, placement[other].origin);
        (placement[other].origin, placement[first].origin) = origins;
        permute(placement, rest, visit);
        (placement[first].origin, placement[other].origin) = origins;
    }
}
