//! Room that a layout must leave free, because a rebuild was seen to lack it.
//!
//! Only one loss happens at a time, so a node keeps the largest claim on it and not their sum.

use std::collections::BTreeMap;

use quorate_models::{Layout, MetricId, NodeId, NodeLoads, PartitionId, Problem, Subproblem};
use rustc_hash::FxHashMap;

use super::effort::Effort;
use super::rebuild::Claim;

/// So many replicas are evicted at a time.
const MOST_EVICTED: usize = 32;

type Cell = (NodeId, MetricId);

/// The claims that were unmet in any round of a trial.
#[derive(Default)]
pub(super) struct Reservations(FxHashMap<Cell, u64>);

impl Reservations {
    pub(super) fn add(&mut self, claims: &[Claim]) {
        for claim in claims.iter().filter(|claim| claim.is_unmet) {
            let most = self.0.entry((claim.node, claim.metric)).or_default();
            *most = claim.amount.max(*most);
        }
    }

    /// A layout of `steady` that leaves room for the `claims` after the loss of the nodes `lost`, and the problem that says so.
    ///
    /// If there is none, it forgets the reservations, and then heeds only the unmet claims. `cluster` has the total limits.
    pub(super) fn mend(
        &mut self,
        cluster: &Problem,
        steady: &Problem,
        lost: &[NodeId],
        claims: &[Claim],
        effort: &Effort,
    ) -> Option<(Problem, Layout)> {
        let loads = NodeLoads::new(steady, &Layout::today(steady));
        let of_claim = |claim: &Claim| leave_room(cluster, (claim.node, claim.metric), claim.amount);
        // Load that moved onto the lost nodes would have to be rebuilt too.
        let frozen = lost.iter().flat_map(|&node| {
            steady.metric_ids().zip(loads.on(node)).map(move |(metric, &load)| ((node, metric), load))
        });
        let exact = claims.iter().filter_map(of_claim).chain(frozen);
        let kept = solve_within(steady, exact.clone().chain(self.limits(cluster)), effort);
        kept.or_else(|| {
            let unmet = claims.iter().filter(|claim| claim.is_unmet).filter_map(of_claim);
            let mended = solve_within(steady, exact, effort).or_else(|| solve_within(steady, unmet, effort));
            if mended.is_some() {
                self.0.clear();
            } else {
                claims.iter().for_each(|claim| _ = self.0.remove(&(claim.node, claim.metric)));
            }
            mended
        })
    }

    /// Like [`Self::mend`], but it moves the replicas of `culprits` off the nodes `lost`, so that each is rebuilt elsewhere.
    pub(super) fn evict(
        &self,
        cluster: &Problem,
        steady: &Problem,
        lost: &[NodeId],
        culprits: &[PartitionId],
        effort: &Effort,
    ) -> Option<(Problem, Layout)> {
        let without_lost = |&id: &PartitionId| {
            let mut pool = steady.pool_of(id).clone();
            let running = &steady.partitions[id].running;
            let home = running.iter().find(|own| lost.contains(&own.node) && steady.may_move(id, own))?.node.index();
            [&mut pool.stay, &mut pool.arrive].into_iter().for_each(|nodes| nodes.remove(home));
            Some((id, pool))
        };
        let pools = BTreeMap::from_iter(culprits.iter().filter_map(without_lost).take(MOST_EVICTED));
        (!pools.is_empty()).then_some(())?;
        let mut barred = Subproblem::from(steady.clone());
        barred.single_out(pools);
        solve_within(&barred, self.limits(cluster), effort)
            .or_else(|| solve_within(&barred, std::iter::empty(), effort))
    }

    fn limits(&self, cluster: &Problem) -> impl Iterator<Item = (Cell, u64)> {
        self.0.iter().filter_map(|(&cell, &amount)| leave_room(cluster, cell, amount))
    }
}

/// The limit on `cell` that leaves room for `amount`.
fn leave_room(cluster: &Problem, cell: Cell, amount: u64) -> Option<(Cell, u64)> {
    Some((cell, cluster.most_load(cell.0, cell.1)?.saturating_sub(amount)))
}

/// `problem` with lower `limits`, and a complete layout of it.
fn solve_within(
    problem: &Problem,
    limits: impl Iterator<Item = (Cell, u64)>,
    effort: &Effort,
) -> Option<(Problem, Layout)> {
    let mut lowered = Subproblem::from(problem.clone());
    for ((node, metric), most) in limits {
        if let Some(capacity) = &mut lowered.nodes_mut()[node].capacities[metric] {
            (capacity.normal, capacity.total) =
                (capacity.normal.min(most), Some(capacity.total.map_or(most, |total| total.min(most))));
        }
    }
    let layout = effort.decide(&lowered, 0).layout()?;
    Some((lowered.build(), layout))
}
