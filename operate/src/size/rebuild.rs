//! Whether the replicas that one loss takes can be built anew while the survivors stay where they are.
//!
//! Only a [cornered](super::cornered) partition may move its survivors.

use quorate_models::{
    Capacity, Description, Layout, MetricId, NodeId, NodeLoads, NodeState, Objective, Partition, PartitionId, Problem,
    Progress, ServiceId, Subproblem, check, check_partition,
};
use quorate_solver::engine::{Answer, solve_until};
use quorate_solver::heuristics::fits_its_rules;
use rustc_hash::FxHashSet;

use super::cornered::{Corners, hold_survivors};
use super::effort::Effort;
use super::fleet::set_states;
use crate::resilience::induced::InducedSubproblems;

/// One loss of a fleet.
pub(super) struct Blow<'a> {
    /// Its failure, by index.
    pub(super) failure: usize,
    pub(super) nodes: Vec<NodeId>,
    /// The services that may stay short, each with the replicas that a partition must get.
    pub(super) shortfalls: &'a [(ServiceId, u32)],
}

impl Blow<'_> {
    /// The cluster after the loss. Its live domains and adaptive rules are worked out anew.
    pub(super) fn strike(&self, cluster: &Problem) -> Option<Problem> {
        let mut description = Description::clone(&cluster.description);
        set_states(&mut description, &self.nodes, NodeState::Down);
        let mut after = Subproblem::from(Problem::new(description).ok()?);
        for &(id, most) in self.shortfalls {
            let service = &mut after.services_mut()[id];
            (service.minimum, service.all_or_nothing) = (service.minimum.min(most), false);
        }
        Some(after.build())
    }

    /// By partition, how many replicas it must have `after` the loss.
    fn due(&self, after: &Problem) -> Vec<u32> {
        let of_partition = |own: &Partition| {
            let short = self.shortfalls.binary_search_by_key(&own.service, |&(service, _)| service);
            short.map_or(own.wanted, |at| self.shortfalls[at].1.max(own.kept).min(own.wanted))
        };
        after.partitions.iter().map(of_partition).collect()
    }

    /// Asks for a layout `after` the loss, with any moves that it takes.
    pub(super) fn shuffle(&self, after: &Problem, effort: &Effort) -> Answer {
        effort.fill(after, &self.due(after))
    }
}

/// Why a loss was not rebuilt.
#[derive(Default)]
pub(super) struct Miss {
    /// The room that the least overloaded rebuild takes. It is empty if no room could be made for one.
    pub(super) claims: Vec<Claim>,
    /// The partitions that stayed short, or were rebuilt on an overloaded node.
    pub(super) culprits: Vec<PartitionId>,
}

/// Load that a rebuild adds to a node.
pub(super) struct Claim {
    pub(super) node: NodeId,
    pub(super) metric: MetricId,
    pub(super) amount: u64,
    /// Whether the node lacks the room for it.
    pub(super) is_unmet: bool,
}

/// Rebuilds after any loss of one cluster, whose layout today is legal and complete.
pub(super) struct Rebuilder<'a> {
    cluster: &'a Problem,
    induced: InducedSubproblems<'a>,
    effort: &'a Effort,
}

impl<'a> Rebuilder<'a> {
    pub(super) fn new(cluster: &'a Problem, effort: &'a Effort) -> Self {
        let induced = InducedSubproblems::new(cluster, NodeLoads::new(cluster, &Layout::today(cluster)));
        Self { cluster, induced, effort }
    }

    /// How many survivors their rules force to move, if a layout is found. `small` is room for the subproblem.
    pub(super) fn rebuild(&self, blow: &Blow, small: &mut Option<Subproblem>) -> Result<usize, Miss> {
        if blow.shortfalls.is_empty() && self.induced.covers(&blow.nodes) {
            let ids = self.induced.touched(&blow.nodes, &[]);
            if ids.is_empty() {
                return Ok(0);
            }
            let small = small.get_or_insert_with(|| Subproblem::of(self.cluster, &[]));
            self.induced.cut_out(&ids, &blow.nodes, small);
            hold_survivors(small, |_| true);
            if self.effort.guess(small, 0).is_some() {
                return Ok(0);
            }
            let mut short = small.partition_ids().filter(|&id| small.partitions[id].kept < small.partitions[id].wanted);
            let result = short
                .all(fits_its_rules(small, &self.effort.deadline))
                .then(|| self.squeeze(small, &ids, &Vec::from_iter(small.partitions.iter().map(|own| own.wanted))));
            if let Some(result) = result.filter(|result| !result.as_ref().is_err_and(|miss| miss.claims.is_empty())) {
                return result;
            }
        }
        self.rebuild_under_new_rules(blow)
    }

    fn rebuild_under_new_rules(&self, blow: &Blow) -> Result<usize, Miss> {
        let after = blow.strike(self.cluster).ok_or_else(Miss::default)?;
        let today = Layout::today(&after);
        let is_damaged = |&id: &PartitionId| {
            let mut violations = Vec::new();
            check_partition(&after, id, &today.placements[id], &mut violations);
            !violations.is_empty() || after.partitions[id].kept < after.partitions[id].wanted
        };
        let damaged = Vec::from_iter(after.partition_ids().filter(is_damaged));
        let induced = InducedSubproblems::new(&after, NodeLoads::new(&after, &today));
        let ids = induced.with_families(damaged.iter().copied().chain(self.induced.touched(&blow.nodes, &[])));
        let (due, mut small) = (blow.due(&after), Subproblem::of(&after, &ids));
        let own_due = Vec::from_iter(ids.iter().map(|&id| due[id]));
        hold_survivors(&mut small, |_| true);
        let mut fits = fits_its_rules(&small, &self.effort.deadline);
        let position = |id| PartitionId::new(ids.partition_point(|&other| other < id));
        let suspects = Vec::from_iter(
            damaged.into_iter().filter(|&id| after.partitions[id].kept >= due[id] || !fits(position(id))),
        );
        drop(fits);
        let mut corners = Corners { after: &after, due: &due, is_free: vec![false; due.len()] };
        corners.free(&suspects, self.effort);
        loop {
            induced.cut_out(&ids, &[], &mut small);
            hold_survivors(&mut small, |index| !corners.is_free[ids[index]]);
            // A run that must first prove how many replicas stay out might never come to the overloads.
            let layout = match blow.shortfalls {
                [] => self.effort.guess(&small, 0),
                _ => self.effort.fill(&small, &own_due).layout(),
            };
            match layout.map_or_else(|| self.squeeze(&small, &ids, &own_due), |layout| Ok(count_moves(&small, &layout)))
            {
                // Partitions that each have a place may still corner one another, as under `maximumNodes`.
                Err(miss) if miss.claims.is_empty() && corners.free(&miss.culprits, self.effort) => {}
                result => return result,
            }
        }
    }

    /// Solves `small`, the problem of the partitions `ids`, with any load above the room counted as `reserve`.
    fn squeeze(&self, small: &Problem, ids: &[PartitionId], due: &[u32]) -> Result<usize, Miss> {
        let mut lax = Subproblem::from(small.clone());
        for (node, whole) in lax.nodes_mut().iter_mut().zip(&self.cluster.nodes) {
            for (own, whole) in node.capacities.iter_mut().zip(&whole.capacities) {
                *own = own.zip(*whole).map(|(room, whole)| Capacity { normal: room.normal, total: None, ..whole });
            }
        }
        let is_settled = |progress: &Progress| match progress.objective {
            Objective::Unplaced => false,
            Objective::Reserve => progress.value == Some(0),
            _ => progress.value.is_some(),
        };
        let run = |deadline| solve_until(&lax, &self.effort.hasty_options(), &deadline, is_settled).ok()?.layout;
        let is_whole = |layout: &Layout| layout.placements.iter().zip(due).all(|(own, &due)| own.len() >= due as usize);
        // A miss only costs a few moves, so the run is short. Without a layout the trial ends, so that gets its full time.
        let layout =
            run(self.effort.brief_deadline_for(&lax)).filter(is_whole).or_else(|| run(self.effort.deadline_for(&lax)));
        let layout = layout.ok_or_else(Miss::default)?;
        let short = small.partition_ids().filter(|&id| layout.placements[id].len() < due[id] as usize);
        let (short, report) = (Vec::from_iter(short.map(|id| ids[id])), check(small, &layout));
        if !short.is_empty() {
            return Err(Miss { claims: Vec::new(), culprits: short });
        }
        if report.violations.is_empty() {
            return Ok(count_moves(small, &layout));
        }
        let before = NodeLoads::new(small, &Layout::today(small));
        let claim = |(node, metric): (NodeId, MetricId)| {
            let (load, room) = (report.loads.on(node)[metric], small.nodes[node].capacities[metric]?.normal);
            let amount = load.checked_sub(before.on(node)[metric]).filter(|&amount| amount > 0)?;
            Some(Claim { node, metric, amount, is_unmet: load > room })
        };
        let cells = small.node_ids().flat_map(|node| small.metric_ids().map(move |metric| (node, metric)));
        let crowded = FxHashSet::from_iter(report.violations.iter().filter_map(|violation| violation.node));
        let is_changed = |id: PartitionId, replica| !small.partitions[id].today().contains(&replica);
        let culprits = small.partition_ids().filter(|&id| {
            layout.placements[id].iter().any(|&replica| crowded.contains(&replica.node) && is_changed(id, replica))
        });
        let mut claims = Vec::from_iter(cells.filter_map(claim));
        if claims.iter().any(|claim| self.cluster.most_load(claim.node, claim.metric) < Some(claim.amount)) {
            claims.clear();
        }
        Err(Miss { claims, culprits: culprits.map(|id| ids[id]).collect() })
    }
}

pub(super) fn count_moves(problem: &Problem, layout: &Layout) -> usize {
    let partitions = problem.partitions.iter().zip(&layout.placements);
    partitions.map(|(own, placement)| placement.iter().filter(|&&replica| own.moves(replica)).count()).sum()
}
