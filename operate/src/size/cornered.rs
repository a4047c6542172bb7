//! The partitions whose own rules leave a new replica no place beside their survivors, even on empty nodes.
//!
//! A partition counts as cornered only by a proof, since its survivors are then allowed to move.

use std::collections::BTreeSet;

use quorate_models::{Form, PartitionId, Problem, Replica, Rule, Subproblem};
use quorate_proof::fewest_arrivals;
use quorate_solver::engine::Answer;

use super::effort::Effort;

pub(super) struct Corners<'a> {
    /// The cluster after a loss.
    pub(super) after: &'a Problem,
    /// By partition, the replicas that it must have.
    pub(super) due: &'a [u32],
    /// By partition, whether its survivors may move.
    pub(super) is_free: Vec<bool>,
}

impl Corners<'_> {
    /// Frees those of `suspects` that are cornered, alone or with their families. Returns whether there were any.
    pub(super) fn free(&mut self, suspects: &[PartitionId], effort: &Effort) -> bool {
        let (before, mut is_settled) = (self.is_free.clone(), vec![false; self.is_free.len()]);
        let (alone, others): (Vec<_>, Vec<_>) = suspects.iter().partition(|&&id| self.is_cornered_alone(id, effort));
        alone.into_iter().for_each(|id| self.free_with_kin(id));
        for id in others {
            if is_settled[id] || self.is_free[id] || effort.deadline.is_past() {
                continue;
            }
            let family = self.family_of(id);
            family.iter().for_each(|&member| is_settled[member] = true);
            let mut roomy = Subproblem::of(self.after, &family);
            roomy.lift(|_, rule| rule == Rule::Avoid);
            roomy.nodes_mut().iter_mut().for_each(|node| node.capacities.fill(None));
            hold_survivors(&mut roomy, |index| !self.is_free[family[index]]);
            if matches!(
                effort.fill(&roomy, &Vec::from_iter(family.iter().map(|&member| self.due[member]))),
                Answer::Impossible
            ) {
                family.into_iter().for_each(|member| self.is_free[member] = true);
            }
        }
        before != self.is_free
    }

    /// The partitions that affinity or an application ties to `id`, in order. One that it only avoids is merely in its way.
    fn family_of(&self, id: PartitionId) -> Vec<PartitionId> {
        let (mut family, mut open, mut seen) = (BTreeSet::from([id]), vec![id], BTreeSet::new());
        while let Some(member) = open.pop() {
            let couplings = self.after.couplings_of(member).iter().filter(|&&coupling| seen.insert(coupling));
            for coupling in couplings.map(|&coupling| &self.after.couplings()[coupling]) {
                if matches!(coupling.form(), Form::Group(_) | Form::Affinity(_)) {
                    open.extend(coupling.members().iter().filter(|&&other| family.insert(other)));
                }
            }
        }
        family.into_iter().collect()
    }

    fn is_cornered_alone(&self, id: PartitionId, effort: &Effort) -> bool {
        let (after, survivors) = (self.after, self.after.partitions[id].today());
        // A new replica cannot be the primary, so a survivor must move to where the primary has to be.
        let may_lead = |&replica: &Replica| after.may_take_role(id, Replica { primary: true, ..replica });
        let lacks_heir = after.service_of(id).stateful && !survivors.is_empty() && !survivors.iter().any(may_lead);
        let (due, kept) = (self.due[id], after.partitions[id].kept);
        lacks_heir
            || fewest_arrivals(after, id, due, &|| effort.deadline.is_past()).is_some_and(|least| least > due - kept)
    }

    /// Affinity takes a parent and its children along together.
    fn free_with_kin(&mut self, id: PartitionId) {
        let parent = self.after.service_of(id).affinity.map_or(id, |tie| tie.parent);
        self.after.children_of(parent).chain([parent]).for_each(|member| self.is_free[member] = true);
    }
}

/// Pins the running replicas of each partition whose index `is_held`.
pub(super) fn hold_survivors(problem: &mut Subproblem, is_held: impl Fn(usize) -> bool) {
    let held = problem.partitions_mut().iter_mut().enumerate().filter(|(index, _)| is_held(*index));
    held.flat_map(|(_, partition)| &mut partition.running).for_each(|running| running.pinned = true);
}
