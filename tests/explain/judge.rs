//! Exhaustive search under some of the rules. The checker judges, and breaches of the other rules are passed over.

use quorate::models::{NodeId, NodeState, PartitionId, Placement, Replica, Subproblem, Target, check, check_partition};
use quorate::{Cost, Layout, Problem, Rule, Violation};
use quorate_explain::{Assumption, Conflict, Exclusion};
use quorate_grammar::{Constraint, Pass};

const MOST_LAYOUTS: usize = 20_000;

pub(crate) struct Judge<'a> {
    original: &'a Problem,
    /// Without the rules on roles that are not in force, since their breaches would hide others.
    problem: Problem,
    assumptions: Vec<Assumption>,
    budget: Option<Cost>,
}

impl<'a> Judge<'a> {
    pub(crate) fn new(original: &'a Problem, assumptions: Vec<Assumption>, budget: Option<Cost>) -> Self {
        let mut problem = Subproblem::from(original.clone());
        for node in
            problem.nodes_mut().iter_mut().filter(|_| !assumptions.contains(&Assumption::Excluded(Exclusion::Paused)))
        {
            node.state = if node.state == NodeState::Paused { NodeState::Up } else { node.state };
        }
        for pool in problem.pools_mut().iter_mut().filter(|_| !assumptions.contains(&Assumption::PreferredPrimary)) {
            pool.primary.insert_range(..);
        }
        Self { original, problem: problem.build(), assumptions, budget }
    }

    /// Whether some layout meets the conflict's demand; `None` if there are too many to try.
    pub(crate) fn can_meet(&self, conflict: &Conflict) -> Option<bool> {
        let spare = conflict.demand.spare();
        let options: Vec<_> = conflict.partitions.iter().map(|&(id, most)| self.placements(id, most, spare)).collect();
        let count = options.iter().map(Vec::len).fold(1, usize::saturating_mul);
        let meets = |mut serial: usize| {
            let (mut layout, mut missing) =
                (Layout { placements: vec![Placement::new(); self.problem.partitions.len()] }, 0);
            for (&(id, wanted), placements) in conflict.partitions.iter().zip(&options) {
                layout.placements[id] = placements[serial % placements.len()].clone();
                missing += u64::from(wanted) - layout.placements[id].len() as u64;
                serial /= placements.len();
            }
            let is_joint = |violation: &&Violation| violation.partition.is_none() || violation.rule == Rule::Affinity;
            let report = check(&self.problem, &layout).within(self.budget);
            missing <= spare && !report.violations.iter().filter(is_joint).any(|violation| self.counts(violation, &[]))
        };
        let is_met = (0..count.min(MOST_LAYOUTS)).any(meets);
        (is_met || count <= MOST_LAYOUTS).then_some(is_met)
    }

    fn placements(&self, id: PartitionId, most: u32, spare: u64) -> Vec<Placement> {
        let (problem, partition) = (&self.problem, &self.problem.partitions[id]);
        let with = |placement: &Placement, node, origin| -> Placement {
            placement.iter().copied().chain([Replica { node, origin, primary: false }]).collect()
        };
        let mut all = vec![Placement::new()];
        for (origin, _) in (0..).zip(&partition.running).filter(|(_, running)| !self.is_dropped(id, running.node)) {
            let kept = all.iter().flat_map(|before| problem.node_ids().map(|node| with(before, node, Some(origin))));
            all.extend(kept.collect::<Vec<_>>());
        }
        all.retain(|survivors| survivors.len() == partition.kept as usize);
        for node in problem.node_ids() {
            let mut next = 0;
            while let Some(placement) = all.get(next) {
                all.extend((placement.len() < most as usize).then(|| with(placement, node, None)));
                next += 1;
            }
        }
        all.retain(|placement| u64::from(most) - placement.len() as u64 <= spare);
        let cast = |placement: Placement| {
            (0..=placement.len()).map(move |leader| {
                let role = |(index, &replica): (usize, &Replica)| Replica { primary: index == leader, ..replica };
                placement.iter().enumerate().map(role).collect::<Placement>()
            })
        };
        let is_legal = |placement: &Placement| {
            let mut violations = Vec::new();
            check_partition(problem, id, placement, &mut violations);
            !violations.iter().any(|violation| self.counts(violation, placement))
        };
        all.into_iter().flat_map(cast).filter(is_legal).collect()
    }

    /// With `target: -1`, an instance on a node that is not eligible is gone under any rules.
    fn is_dropped(&self, id: PartitionId, home: NodeId) -> bool {
        self.problem.service_of(id).target == Target::EveryNode && !self.problem.may_stay(id, home)
    }

    fn counts(&self, violation: &Violation, placement: &[Replica]) -> bool {
        let is_cited = |assumption| self.assumptions.contains(&assumption);
        let is_fixed = violation.partition.is_some_and(|id| self.problem.service_of(id).target == Target::EveryNode)
            && is_cited(Assumption::EveryNode);
        match (violation.rule, violation.partition.zip(violation.node)) {
            (Rule::Size | Rule::SingleInstance | Rule::Survival | Rule::Primary, _) => true,
            (Rule::NotJoined, _) => false,
            (Rule::Eligibility, Some((id, node))) => {
                let arrives = placement
                    .iter()
                    .any(|&own| own.node == node && self.problem.partitions[id].home_of(own) != Some(node));
                let excludes =
                    |reason| is_cited(Assumption::Excluded(reason)) && self.excludes(id, node, reason, arrives);
                is_fixed || Exclusion::ALL.into_iter().any(excludes)
            }
            (Rule::Arrival, Some((id, node))) if self.is_dropped(id, node) => false,
            (Rule::OnePerNode | Rule::Arrival, _) => is_fixed || is_cited(Assumption::OnePerNode),
            (Rule::Budget | Rule::Utilisation, _) => {
                is_cited(Assumption::Ceiling(violation.objective.unwrap()))
                    && violation.metric.is_none_or(|metric| is_cited(Assumption::Capacity(metric)))
            }
            _ => self.assumptions.iter().any(|assumption| assumption.covers(violation)),
        }
    }

    fn excludes(&self, id: PartitionId, node: NodeId, reason: Exclusion, arrives: bool) -> bool {
        let description = &self.original.description;
        let (service, written) = (&description.services[self.problem.partitions[id].service], &description.nodes[node]);
        let lacks = |tags: &[_]| tags.iter().any(|tag| !written.tags.contains(tag));
        let fails = |text: &str| {
            let properties = description.node_properties().nth(node.index()).unwrap();
            !Constraint::parse(text).unwrap().matches(Pass::Ordinary, |name| properties.get(name).copied())
        };
        match reason {
            Exclusion::Constraint => fails(&service.expression()),
            Exclusion::ClusterConstraint => !service.is_system() && fails(&description.settings.constraint),
            Exclusion::StatelessOnly => {
                self.problem.service_of(id).stateful && self.original.nodes[node].stateless_only
            }
            Exclusion::Blocked => service.blocked_nodes.contains(&written.name),
            Exclusion::TagsToRun => lacks(&service.tags_required_to_run),
            Exclusion::TagsToPlace => arrives && lacks(&service.tags_required_to_place),
            Exclusion::NotJoined => !self.original.nodes[node].joined,
            _ => reason.state() == Some(self.original.nodes[node].state),
        }
    }
}
