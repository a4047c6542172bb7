//! Tests the tree against the incumbent.
//!
//! A legal layout within the ceilings must keep each row, and cost no less than the bound of a branch
//! that it lies in. A run that starts from a known optimum thus tests each step against that optimum.

use quorate_models::{PartitionId, Replica, Values};

use super::relaxation::Relaxation;
use super::variable::Fixing;
use crate::dense::pattern::{Change, ReplicaDecision};
use crate::shared::false_bound;

/// Fails the run if the branch with these `fixings` holds the incumbent, and its `bound` is above that.
pub(super) fn audit_branch(relaxation: &Relaxation, ceilings: &Values, fixings: &[Fixing], bound: u64) {
    let (shared, objective) = (relaxation.context.shared, relaxation.objective);
    let Some(best) = shared.best_within(ceilings).filter(|best| best.report.values[objective] < bound) else { return };
    let obeys = |&Fixing { variable, value }: &Fixing| {
        let mut here = changes(relaxation, variable.partition, &best.layout.placements[variable.partition]);
        here.retain(|change| change.node == variable.node);
        variable.value(relaxation, &here) == value
    };
    if fixings.iter().all(obeys) {
        shared.fail(false_bound(objective, bound, best.report.values[objective]));
    }
}

/// Panics if the incumbent breaks a row. This reads the whole layout, so only debug builds do it.
#[cfg(debug_assertions)]
pub(super) fn audit_rows(relaxation: &Relaxation, ceilings: &Values) {
    use crate::parameters::branch_and_price::{AUDIT_TOLERANCE, MOST_AUDITED_PARTITIONS};

    let best = relaxation.context.shared.best_within(ceilings);
    let Some(best) = best.filter(|best| best.layout.placements.len() <= MOST_AUDITED_PARTITIONS) else { return };
    let placements = relaxation.context.dense.problem.partition_ids().zip(&best.layout.placements);
    let changes: Vec<Change> = placements.flat_map(|(id, replicas)| changes(relaxation, id, replicas)).collect();
    let mut sides = vec![0.0; relaxation.rows.len()];
    for (row, coefficient) in relaxation.coefficients(&changes) {
        sides[row as usize] += f64::from(coefficient);
    }
    for (row, side) in relaxation.rows.iter().zip(sides) {
        assert!(
            side <= row.scaled_room() + AUDIT_TOLERANCE * (1.0 + side.abs()),
            "a legal layout breaks the row {:?}",
            row.kind
        );
    }
}

/// The placement `replicas` of partition `id`, as changes in patterns.
fn changes(relaxation: &Relaxation, id: PartitionId, replicas: &[Replica]) -> Vec<Change> {
    let (context, linking) = (relaxation.context, &relaxation.linking[id]);
    let partition = &context.dense.problem.partitions[id];
    let change = |node, origin, decision, zone| Change { partition: id, node, origin, decision, zone };
    let mut changes = Vec::new();
    for (origin, running) in (0..).map(Some).zip(&partition.running) {
        changes.push(change(running.node, origin, ReplicaDecision::Drop, None));
    }
    for &replica in replicas {
        let stays = partition.home_of(replica) == Some(replica.node);
        if let Some(origin) = replica.origin {
            let primary = if linking.has_roles { replica.primary } else { replica.origin == partition.primary };
            let own = &mut changes[origin as usize];
            own.decision = if stays { ReplicaDecision::Stay { primary } } else { ReplicaDecision::Leave { primary } };
            own.zone = (!stays).then(|| context.zones.of(replica.node));
        }
        if !stays && linking.is_routed {
            let class = relaxation.class(id, replica.origin, replica.primary);
            changes.push(change(replica.node, None, ReplicaDecision::Arrive(class), None));
        }
    }
    changes
}
