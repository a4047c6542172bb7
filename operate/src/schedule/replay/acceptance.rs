//! Service Fabric's own test of a move that does not ignore constraints.
//!
//! It makes the move on a copy of the cluster and refuses it if a replica of that partition then breaks a hard rule, or
//! if any affinity is broken. It does not move a partition that lacks a replica, or a replica on a blocked node. The
//! steps of a wave reach it in any order, so each is tried against the worst that the others can have done.

use std::collections::{BTreeMap, BTreeSet};

use quorate_models::{
    DomainId, Form, Layout, NodeState, PartitionId, Placement, Problem, Rule, Spread, Target, Tree, check_affinity,
};

use super::super::{Action, Step};
use super::loads::Loads;

/// The affinity children that may be apart from their parents at some time in a wave.
pub(super) struct Affinities<'a> {
    problem: &'a Problem,
    /// For each child and each parent, the children that it concerns.
    concerned: BTreeMap<PartitionId, Vec<PartitionId>>,
    apart: BTreeSet<PartitionId>,
}

impl<'a> Affinities<'a> {
    pub(super) fn new(problem: &'a Problem, today: &Layout) -> Self {
        let mut concerned = BTreeMap::<_, Vec<_>>::new();
        for coupling in problem.couplings() {
            match coupling.form() {
                Form::Affinity(pair) => {
                    coupling.members().iter().for_each(|&id| concerned.entry(id).or_default().push(pair.child()))
                }
                // The replay's `Loads` and `Neighbours` follow these.
                Form::Group(_) | Form::Sharing(_) => {}
                // These speak only of where the plan ends.
                Form::Domains(_) | Form::Arrivals(_) => {}
            }
        }
        let all = Vec::from_iter(concerned.keys().copied());
        let mut affinities = Self { problem, concerned, apart: BTreeSet::new() };
        affinities.update(all.into_iter(), |id| vec![&today.placements[id]]);
        affinities
    }

    /// Judges again whatever `changed` concerns, where a partition may be in any of its `states`.
    pub(super) fn update<'b>(
        &mut self,
        changed: impl Iterator<Item = PartitionId>,
        states: impl Fn(PartitionId) -> Vec<&'b Placement>,
    ) {
        for &child in changed.filter_map(|id| self.concerned.get(&id)).flatten() {
            _ = if self.may_be_apart(child, &states) { self.apart.insert(child) } else { self.apart.remove(&child) };
        }
    }

    /// Whether any may be broken once `id` is in its one state.
    pub(super) fn may_be_broken<'b>(
        &self,
        id: PartitionId,
        states: impl Fn(PartitionId) -> Vec<&'b Placement>,
    ) -> bool {
        let own = self.concerned.get(&id).map_or(&[][..], Vec::as_slice);
        self.apart.iter().any(|child| own.binary_search(child).is_err())
            || own.iter().any(|&child| self.may_be_apart(child, &states))
    }

    fn may_be_apart<'b>(&self, child: PartitionId, states: &impl Fn(PartitionId) -> Vec<&'b Placement>) -> bool {
        let Some(tie) = self.problem.service_of(child).affinity else { return false };
        let parents = states(tie.parent);
        states(child).iter().any(|own| parents.iter().any(|parent| check_affinity(tie, child, own, parent).is_some()))
    }
}

/// The rules by which the cluster would refuse `step`, affinity aside.
///
/// `active` has the rules with the draining nodes still up. `after` is the placement that the step leaves, `loads` has it
/// in place, and the partition ends with `planned` replicas.
pub(super) fn objections(
    (problem, active): (&Problem, &Problem),
    step: &Step,
    after: &Placement,
    planned: usize,
    loads: &Loads,
) -> Vec<Rule> {
    let (id, own) = (step.partition, &problem.partitions[step.partition]);
    let (service, pool) = (&problem.services[own.service], &active.pools[active.services[own.service].pool]);
    let blocked = &problem.description.services[own.service].blocked_nodes;
    let is_steered = step.action == Action::Add || step.from.is_none();
    let count = if is_steered { planned } else { after.len() };
    let mut rules = Vec::new();
    let mut object = |rule, holds: bool| rules.extend(holds.then_some(rule));
    object(Rule::Size, matches!(service.target, Target::Count(target) if count < target as usize));
    object(Rule::Eligibility, step.from.is_some_and(|from| blocked.contains(&problem.nodes[from].name)));
    object(Rule::FaultDomain, is_uneven(problem, active, id, Tree::Fault, after));
    object(Rule::UpgradeDomain, is_uneven(problem, active, id, Tree::Upgrade, after));
    let groups = service.groups.iter().map(|&group| (group, &problem.groups[group]));
    for (group, limits) in groups.clone() {
        object(Rule::MaximumNodes, limits.maximum_nodes.is_some_and(|most| loads.hosts[group] > most));
    }
    for &replica in after {
        let (at, node) = (replica.node, &problem.nodes[replica.node]);
        object(Rule::Eligibility, node.joined && !pool.stay[at.index()]);
        object(Rule::PreferredPrimary, replica.primary && node.state != NodeState::Paused && !pool.primary[at.index()]);
        let mut shares: Vec<bool> = problem.load(own.load_of(replica)).iter().map(|&amount| amount > 0).collect();
        for (group, limit) in
            groups.clone().flat_map(|(group, own)| own.metrics.iter().map(move |limit| (group, limit)))
        {
            let load = loads.of_group(group, at, limit.metric.index());
            object(Rule::ApplicationCapacity, limit.node_capacity.is_some_and(|most| load > most));
            shares[limit.metric] |= limit.surcharge(0) > 0;
        }
        for (metric, capacity) in node.capacities.iter().enumerate().filter(|&(metric, _)| shares[metric]) {
            object(Rule::Capacity, capacity.is_some_and(|limits| loads.on(at, metric) > limits.normal));
        }
    }
    rules
}

fn is_uneven(problem: &Problem, active: &Problem, id: PartitionId, tree: Tree, placement: &Placement) -> bool {
    let (service, domains) = (&active.services[problem.partitions[id].service], &problem.trees[tree]);
    let live = &active.pools[service.pool].live[tree];
    let mut counts = BTreeMap::<DomainId, BTreeMap<DomainId, u32>>::new();
    for domain in placement.iter().flat_map(|replica| domains.path(problem.nodes[replica.node].domains[tree])) {
        *counts.entry(domains.domains[domain].parent).or_default().entry(domain).or_default() += 1;
    }
    counts.into_iter().any(|(above, children)| match service.spread[tree] {
        Spread::Free => false,
        Spread::AtMost { parent, limit } => parent == above && children.values().any(|&count| count > limit),
        Spread::Even => {
            let held: Vec<u32> = children.into_iter().filter(|(child, _)| live[child.index()]).map(|it| it.1).collect();
            let fills_all = held.len() == domains.live_children(above, live) as usize;
            let least = held.iter().min().filter(|_| fills_all).unwrap_or(&0);
            held.iter().any(|&count| count > least + 1)
        }
    })
}
