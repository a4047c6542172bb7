//! Whether the replicas that one loss takes can be built anew while the survivors stay where they are.
//!
//! A partition whose own rules leave no such place, even on empty nodes, may move its survivors. No fleet of these
//! domains could spare it that.

use quorate_models::{
    Description, Layout, NodeId, NodeLoads, NodeState, PartitionId, Problem, ServiceId, Subproblem, check_partition,
};
use quorate_proof::fewest_arrivals;
use quorate_solver::engine::Answer;
use quorate_solver::heuristics::fits_its_rules;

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

    /// How many replicas partition `id` must have `after` the loss.
    fn due(&self, after: &Problem, id: PartitionId) -> u32 {
        let own = &after.partitions[id];
        let short = self.shortfalls.binary_search_by_key(&own.service, |&(service, _)| service);
        short.map_or(own.wanted, |at| self.shortfalls[at].1.max(own.kept).min(own.wanted))
    }

    /// Asks for a layout of `problem` in which each partition has what is `due` to it.
    fn ask(problem: &Problem, due: &[u32], effort: &Effort) -> Answer {
        let spare = problem.partitions.iter().zip(due).map(|(own, due)| u64::from(own.wanted - due)).sum();
        let is_whole = |layout: &Layout| layout.placements.iter().zip(due).all(|(own, &due)| own.len() >= due as usize);
        match effort
            .guess(problem, spare)
            .filter(is_whole)
            .map_or_else(|| effort.decide(problem, spare), Answer::Possible)
        {
            Answer::Possible(layout) if !is_whole(&layout) => Answer::Undecided,
            answer => answer,
        }
    }

    /// Asks for a layout `after` the loss, with any moves that it takes.
    pub(super) fn shuffle(&self, after: &Problem, effort: &Effort) -> Answer {
        Self::ask(after, &Vec::from_iter(after.partition_ids().map(|id| self.due(after, id))), effort)
    }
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
    pub(super) fn rebuild(&self, blow: &Blow, small: &mut Option<Subproblem>) -> Option<usize> {
        if blow.shortfalls.is_empty() && self.induced.covers(&blow.nodes) {
            let ids = self.induced.touched(&blow.nodes, &[]);
            if ids.is_empty() {
                return Some(0);
            }
            let small = small.get_or_insert_with(|| Subproblem::of(self.cluster, &[]));
            self.induced.cut_out(&ids, &blow.nodes, small);
            hold_survivors(small, |_| true);
            if self.effort.guess(small, 0).is_some() {
                return Some(0);
            }
            let short = small.partition_ids().filter(|&id| small.partitions[id].kept < small.partitions[id].wanted);
            if { short }.all(fits_its_rules(small, &self.effort.deadline)) {
                return matches!(self.effort.decide(small, 0), Answer::Possible(_)).then_some(0);
            }
        }
        self.rebuild_under_new_rules(blow)
    }

    fn rebuild_under_new_rules(&self, blow: &Blow) -> Option<usize> {
        let after = blow.strike(self.cluster)?;
        let today = Layout::today(&after);
        let is_damaged = |&id: &PartitionId| {
            let mut violations = Vec::new();
            check_partition(&after, id, &today.placements[id], &mut violations);
            !violations.is_empty() || after.partitions[id].kept < after.partitions[id].wanted
        };
        let damaged = Vec::from_iter(after.partition_ids().filter(is_damaged));
        let induced = InducedSubproblems::new(&after, NodeLoads::new(&after, &today));
        let hit = self.induced.touched(&blow.nodes, &[]);
        let ids = induced.with_families(damaged.iter().copied().chain(hit));
        let mut small = Subproblem::of(&after, &[]);
        induced.cut_out(&ids, &[], &mut small);
        hold_survivors(&mut small, |_| true);

        let position = |id: PartitionId| PartitionId::new(ids.partition_point(|&other| other < id));
        let mut fits = fits_its_rules(&small, &self.effort.deadline);
        let is_cornered = |&id: &PartitionId| {
            let (due, stop) = (blow.due(&after, id), || self.effort.deadline.is_past());
            let is_legal = || after.partitions[id].kept < due;
            !(is_legal() && fits(position(id)))
                && fewest_arrivals(&after, id, due, &stop).is_some_and(|least| least > due - after.partitions[id].kept)
        };
        let cornered = Vec::from_iter(damaged.into_iter().filter(is_cornered));
        drop(fits);
        if !cornered.is_empty() {
            // Affinity takes a parent and its children along together.
            let ties = |id| after.affinities_of(id).map(|pair| pair.affinity.parent).chain([id]);
            let kin = cornered.into_iter().flat_map(ties).flat_map(|id| after.children_of(id).chain([id]));
            let mut is_free = vec![false; ids.len()];
            kin.for_each(|id| is_free[position(id)] = true);
            induced.cut_out(&ids, &[], &mut small);
            hold_survivors(&mut small, |index| !is_free[index]);
        }
        let due = Vec::from_iter(ids.iter().map(|&id| blow.due(&after, id)));
        let Answer::Possible(layout) = Blow::ask(&small, &due, self.effort) else { return None };
        Some(count_moves(&small, &layout))
    }
}

pub(super) fn count_moves(problem: &Problem, layout: &Layout) -> usize {
    let partitions = problem.partitions.iter().zip(&layout.placements);
    partitions.map(|(own, placement)| placement.iter().filter(|&&replica| own.moves(replica)).count()).sum()
}

/// Pins the running replicas of each partition whose index `is_held`.
fn hold_survivors(problem: &mut Subproblem, is_held: impl Fn(usize) -> bool) {
    let held = problem.partitions_mut().iter_mut().enumerate().filter(|(index, _)| is_held(*index));
    held.flat_map(|(_, partition)| &mut partition.running).for_each(|running| running.pinned = true);
}
