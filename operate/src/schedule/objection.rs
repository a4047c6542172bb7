//! What Service Fabric holds against a move because of other partitions: load above a normal limit, a broken affinity,
//! or an application past its limits. What it holds against the partition alone is in [`Route::step`].
//!
//! It judges the whole state after a move, and not the change. So a move is also refused for a breach that it did not
//! cause, and it helps to let other steps mend that first.

use quorate_models::{CouplingId, Form, MetricId, NodeId, PartitionId, Placement, Problem, Replica, Rule, Target};
use rustc_hash::{FxHashMap, FxHashSet};

use super::intent::Force;
use super::route::{Change, Route};
use super::waves::Scheduler;
use super::{Action, Step};

/// The children whose affinity a step of partition `id` can break or mend.
fn children_concerned(problem: &Problem, id: PartitionId) -> impl Iterator<Item = PartitionId> + Clone {
    problem.affinities_of(id).map(|pair| pair.child())
}

fn is_parted(problem: &Problem, child: PartitionId, placement: impl Fn(PartitionId) -> Placement) -> bool {
    problem.affinities_of(child).any(|pair| pair.check(&placement).is_some())
}

impl<'a> Scheduler<'a> {
    /// The force that `change` would need if it started now.
    pub(super) fn force_for(&mut self, id: PartitionId, change: Change) -> Force {
        let (problem, route) = (self.problem, &self.travellers[id].route);
        let next = route.after(change);
        let step = route.step(change, &next);
        if !step.is_judged(problem) {
            return Force::None;
        }
        let (placement, (gains, releases)) = (next.placement(), route.charges(change));
        let then = |other: PartitionId| if other == id { placement.clone() } else { self.placement_of(other) };
        let breaks_affinity = problem.affinities_of(id).any(|pair| pair.check(then).is_some());
        let mended = children_concerned(problem, id).filter(|child| self.parted.contains(child)).count();
        let others_parted = self.parted.len() > mended;
        if step.is_forced() || breaks_affinity || (others_parted && (mended > 0 || self.stays_parted)) {
            return Force::Needed;
        }
        let relieves = releases.iter().any(|charge| self.is_above_normal(charge.node));
        self.tracker.add(&gains);
        self.tracker.remove(&releases);
        let overloads: Vec<_> = self.overloads(id, &placement).collect();
        let is_past_limits = self.broken_limits(id, &placement).next().is_some();
        self.tracker.add(&releases);
        self.tracker.remove(&gains);
        match overloads.iter().any(|&(node, metric)| exceeds_normal(problem, node, metric, self.goal_loads.on(node))) {
            true => Force::Needed,
            false if overloads.is_empty() && !is_past_limits && !others_parted => Force::None,
            false if relieves => Force::Relieving,
            false => Force::Early,
        }
    }

    /// Adds to each step of a wave what the cluster could hold against it, whichever of the others has come first.
    ///
    /// The load tracker has the gains of all the steps, and none of their releases.
    pub(super) fn mark(&mut self, started: &mut [(Step, Change, Route<'a>)]) {
        let problem = self.problem;
        let afters: FxHashMap<_, _> =
            started.iter().map(|(step, _, next)| (step.partition, next.placement())).collect();
        // `done` is a partition whose step is taken to have ended. Any other may have or not.
        let may_be_parted = |scheduler: &Self, child: PartitionId, done: Option<PartitionId>| {
            [[false, false], [false, true], [true, false], [true, true]].into_iter().any(|has_ended| {
                is_parted(problem, child, |id| match afters.get(&id) {
                    Some(after) if done == Some(id) || has_ended[usize::from(id == child)] => after.clone(),
                    _ => scheduler.placement_of(id),
                })
            })
        };
        let touched: FxHashSet<_> = afters.keys().flat_map(|&id| children_concerned(problem, id)).collect();
        let unsettled: FxHashSet<_> = touched.iter().filter(|&&child| may_be_parted(self, child, None)).collect();
        let parted = unsettled.len() + self.parted.len() - self.parted.intersection(&touched).count();
        for (step, change, _) in started.iter_mut().filter(|(step, ..)| step.is_judged(problem)) {
            let (id, placement) = (step.partition, &afters[&step.partition]);
            let mut concerned = children_concerned(problem, id);
            let breaks_affinity = parted > concerned.clone().filter(|child| unsettled.contains(&child)).count()
                || concerned.any(|child| may_be_parted(self, child, Some(id)));
            step.breaks.extend(breaks_affinity.then_some(Rule::Affinity));
            let (_, releases) = self.travellers[id].route.charges(*change);
            self.tracker.remove(&releases);
            step.breaks.extend(self.overloads(id, placement).next().map(|_| Rule::Capacity));
            step.breaks.extend(self.broken_limits(id, placement));
            self.tracker.add(&releases);
            step.breaks.sort_unstable();
            step.breaks.dedup();
        }
        for &child in &touched {
            let after = |id| afters.get(&id).cloned().unwrap_or_else(|| self.placement_of(id));
            _ = if is_parted(problem, child, after) { self.parted.insert(child) } else { self.parted.remove(&child) };
        }
    }

    fn placement_of(&self, id: PartitionId) -> Placement {
        self.travellers[id].route.placement()
    }

    fn is_above_normal(&self, node: NodeId) -> bool {
        self.problem.metric_ids().any(|metric| exceeds_normal(self.problem, node, metric, self.tracker.on(node)))
    }

    /// Where a replica of `placement` has a share in a load above the normal limit.
    fn overloads(&self, id: PartitionId, placement: &[Replica]) -> impl Iterator<Item = (NodeId, MetricId)> {
        let problem = self.problem;
        placement.iter().flat_map(move |&replica| {
            let (node, load) = (replica.node, problem.load(problem.partitions[id].load_of(replica)));
            let limits = problem.service_of(id).groups.iter().flat_map(|&group| &problem.groups[group].metrics);
            let has_share = move |metric: MetricId| {
                load[metric] > 0 || limits.clone().any(|limit| limit.metric == metric && limit.surcharge(0) > 0)
            };
            let is_over = move |metric| exceeds_normal(problem, node, metric, self.tracker.on(node));
            problem.metric_ids().filter(move |&metric| is_over(metric) && has_share(metric)).map(move |it| (node, it))
        })
    }

    /// The rules of the limits that the couplings of partition `id` pass while it has `placement`.
    fn broken_limits(&self, id: PartitionId, placement: &[Replica]) -> impl Iterator<Item = Rule> {
        let broken = move |coupling: CouplingId| match self.problem.couplings()[coupling].form() {
            Form::Group(group) => {
                let is_over = placement.iter().any(|replica| self.tracker.passes_node_capacity(group.id, replica.node));
                let is_too_wide = self.tracker.passes_maximum_nodes(group.id);
                [is_too_wide.then_some(Rule::MaximumNodes), is_over.then_some(Rule::ApplicationCapacity)]
            }
            // The cluster knows no sharing limits. They bind as capacities do: a step that would pass one lacks room.
            Form::Sharing(_) => [None; 2],
            // The cluster holds any broken affinity against any move, so those are judged all together.
            Form::Affinity(_) => [None; 2],
            // The cluster does not know these, and they speak only of where the plan ends.
            Form::Domains(_) | Form::Arrivals(_) => [None; 2],
        };
        self.tracker.couplings_counting(id).flat_map(broken).flatten()
    }
}

impl Step {
    /// Whether a script may have to ask the cluster for it. The cluster alone drops replicas and serves a target of -1.
    pub(super) fn is_judged(&self, problem: &Problem) -> bool {
        self.action != Action::Drop && problem.service_of(self.partition).target != Target::EveryNode
    }
}

fn exceeds_normal(problem: &Problem, node: NodeId, metric: MetricId, loads: &[u64]) -> bool {
    problem.nodes[node].capacities[metric].is_some_and(|capacity| loads[metric] > capacity.normal)
}
