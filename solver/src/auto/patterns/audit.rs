//! In debug builds, tests every row and every bound against the incumbent.
//!
//! A legal layout within the ceilings must keep each row, and cost no less than the bound of a branch
//! that it lies in. A run that starts from a known optimum thus tests each step against that optimum.

use quorate_models::Values;

use super::decision::Decision;
use super::generation::Witness;
use super::master::entries;
use super::relaxation::{Change, Fate, Relaxation};

/// Larger problems are left alone, so that debug builds stay usable on them.
const MOST_PARTITIONS: usize = 200;

pub(super) fn audit(relaxation: &Relaxation, ceilings: &Values, decisions: &[Decision], witness: Option<&Witness>) {
    let context = relaxation.context;
    let Some(best) = context.board.best_within(ceilings) else { return };
    if best.layout.placements.len() > MOST_PARTITIONS {
        return;
    }
    let mut changes = Vec::new();
    for (id, replicas) in context.frame.problem.partition_ids().zip(&best.layout.placements) {
        let partition = &context.frame.problem.partitions[id];
        let role = |origin: Option<u32>, primary| {
            if relaxation.joints[id].has_roles { primary } else { origin == partition.primary && origin.is_some() }
        };
        let change = |node, origin, fate, zone| Change { partition: id, node, origin, fate, zone };
        for (origin, running) in (0..).map(Some).zip(&partition.running) {
            changes.push(match replicas.iter().find(|replica| replica.origin == origin) {
                None => change(running.node, origin, Fate::Drop, None),
                Some(kept) if kept.node == running.node => {
                    change(kept.node, origin, Fate::Stay { primary: role(origin, kept.primary) }, None)
                }
                Some(moved) => change(
                    running.node,
                    origin,
                    Fate::Leave { primary: role(origin, moved.primary) },
                    Some(context.zones.of(moved.node)),
                ),
            });
        }
        for new in replicas
            .iter()
            .filter(|&&replica| partition.home_of(replica) != Some(replica.node) && relaxation.joints[id].is_routed)
        {
            changes.push(change(new.node, None, Fate::Arrive(relaxation.class(id, new.origin, new.primary)), None));
        }
    }
    let mut sides = vec![0.0; relaxation.rows.len()];
    entries(relaxation, &changes).into_iter().for_each(|(row, factor)| sides[row as usize] += f64::from(factor));
    for (row, side) in relaxation.rows.iter().zip(sides) {
        assert!(side <= row.room + 1e-4 * (1.0 + side.abs()), "a legal layout breaks the row {:?}", row.measure);
    }
    let obeys = |decision: &Decision| {
        let here: Vec<Change> =
            changes.iter().copied().filter(|change| change.node == decision.question.node).collect();
        decision.question.answer(relaxation, &here) == decision.answer
    };
    if let Some(witness) = witness.filter(|_| decisions.iter().all(obeys)) {
        assert!(
            witness.bound <= best.report.values[relaxation.objective] as f64,
            "a bound is above a layout in its branch"
        );
    }
}
