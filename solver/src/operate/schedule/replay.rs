//! The schedule's checker. It plays the waves on today's layout and counts everything afresh.

use std::collections::{BTreeMap, BTreeSet};

use quorate_models::{
    GroupId, Layout, NodeId, PartitionId, Placement, Problem, Replica, Rule, Spread, Target, Tree, check_partition,
};

use super::{Action, Schedule, ScheduleOptions, Step};

/// The first rule that a schedule breaks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("wave {wave} of the schedule: {reason}")]
pub struct ReplayError {
    /// The wave, from 1.
    pub wave: usize,
    /// What is wrong.
    pub reason: String,
}

/// Checks that `schedule` takes `problem` from today's layout to `goal`, by the rules and within `options`.
pub fn replay(
    problem: &Problem,
    goal: &Layout,
    schedule: &Schedule,
    options: &ScheduleOptions,
) -> Result<(), ReplayError> {
    let mut layout = Layout::today(problem);
    let mut residents = vec![BTreeSet::new(); problem.nodes.len()];
    for (id, placement) in problem.partition_ids().zip(&layout.placements) {
        placement.iter().for_each(|replica| _ = residents[replica.node].insert(id));
    }
    for (wave, steps) in (1..).zip(&schedule.waves) {
        let changed = play(problem, &layout, &mut residents, steps, options);
        for (id, placement) in changed.map_err(|reason| ReplayError { wave, reason })? {
            layout.placements[id] = placement;
        }
    }
    // Replicas with equal loads are interchangeable.
    let sorted = |id: PartitionId, layout: &Layout| {
        let facts = |&replica: &Replica| (replica.node, replica.primary, problem.partitions[id].load_of(replica));
        let mut replicas: Vec<_> = layout.placements[id].iter().map(facts).collect();
        replicas.sort_unstable();
        replicas
    };
    match problem.partition_ids().find(|&id| sorted(id, &layout) != sorted(id, goal)) {
        None => Ok(()),
        Some(id) => {
            let reason = format!("{} does not end as planned", problem.partition_name(id));
            Err(ReplayError { wave: schedule.waves.len(), reason })
        }
    }
}

/// The placements that one wave changes. `residents` has the partitions that ever were on each node.
fn play(
    problem: &Problem,
    layout: &Layout,
    residents: &mut [BTreeSet<PartitionId>],
    steps: &[Step],
    options: &ScheduleOptions,
) -> Result<BTreeMap<PartitionId, Placement>, String> {
    if options.max_per_wave.is_some_and(|most| steps.len() > most.get()) {
        return Err("it has too many steps".into());
    }
    let (mut changed, mut busy) = (BTreeMap::new(), BTreeMap::<NodeId, usize>::new());
    for step in steps {
        let refuse = |reason: &str| format!("{}: {reason}", step.describe(problem));
        let before = &layout.placements[step.partition];
        let after = apply(problem, step, before).map_err(refuse)?;
        check_domains(problem, step, before, &after, options).map_err(refuse)?;
        if changed.insert(step.partition, after).is_some() {
            return Err(refuse("the partition has a second action"));
        }
        for node in [step.from, step.to].into_iter().flatten() {
            residents[node].insert(step.partition);
            *busy.entry(node).or_default() += 1;
        }
    }
    for (node, steps) in busy {
        let name = &problem.nodes[node].name;
        if options.max_per_node.is_some_and(|most| steps > most.get()) {
            return Err(format!("{name} has too many steps"));
        }
        let before = load_on(problem, node, &residents[node], layout, &BTreeMap::new());
        for (&(group, metric), &(load, limit)) in &load_on(problem, node, &residents[node], layout, &changed) {
            if load > limit && load > before.get(&(group, metric)).map_or(0, |&(load, _)| load) {
                return Err(format!("{name} rises to {load} of {}, past {limit}", problem.metrics[metric].name));
            }
        }
    }
    Ok(changed)
}

fn apply(problem: &Problem, step: &Step, before: &Placement) -> Result<Placement, &'static str> {
    let mut after = before.clone();
    let find = |node| {
        let position = before.iter().position(|replica| replica.node == node && replica.origin == step.origin);
        position.ok_or("the replica is not there")
    };
    let service = problem.service_of(step.partition);
    if let (Action::Move | Action::Add, Some(to)) = (step.action, step.to) {
        if !problem.pool_of(step.partition).arrive[to.index()] {
            return Err("the node may not take the replica");
        }
        if !service.multiple_per_node && before.iter().any(|replica| replica.node == to) {
            return Err("the node has a replica already");
        }
    }
    let old_primary = before.iter().find(|replica| replica.primary).map(|replica| replica.node);
    match (step.action, step.from, step.to) {
        (Action::Move, Some(from), Some(to)) if problem.may_move(step.partition, from) => after[find(from)?].node = to,
        (Action::Swap, from, Some(to)) if service.stateful && from == old_primary && from != Some(to) => {
            after.iter_mut().for_each(|replica| replica.primary = false);
            after[find(to)?].primary = true;
        }
        (Action::Add, None, Some(node)) if step.primary == (service.stateful && before.is_empty()) => {
            after.push(Replica { node, origin: None, primary: step.primary });
        }
        (Action::Drop, Some(from), None) if old_primary != Some(from) => _ = after.remove(find(from)?),
        _ => return Err("the step is not possible"),
    }
    Ok(after)
}

fn check_domains(
    problem: &Problem,
    step: &Step,
    before: &Placement,
    after: &Placement,
    options: &ScheduleOptions,
) -> Result<(), &'static str> {
    let (id, today) = (step.partition, problem.partitions[step.partition].today());
    let breaks = |placement: &Placement| {
        let mut violations = Vec::new();
        check_partition(problem, id, placement, &mut violations);
        [Rule::FaultDomain, Rule::UpgradeDomain].map(|rule| violations.iter().any(|violation| violation.rule == rule))
    };
    let (after_breaks, mut fewest_spared) = (breaks(after), None);
    for (tree, rule) in Tree::BOTH.into_iter().zip([Rule::FaultDomain, Rule::UpgradeDomain]) {
        let is_excused = || step.action == Action::Swap || (breaks(&today)[tree] && breaks(before)[tree]);
        match (after_breaks[tree], step.breaks.contains(&rule)) {
            (true, false) if !is_excused() => return Err("it breaks a domain rule and is not marked"),
            (false, true) => return Err("it is marked and keeps the domain rule"),
            _ => fewest_spared = fewest_spared.into_iter().chain(exposure(problem, id, tree, &today, after)).min(),
        }
    }
    let service = problem.service_of(id);
    let at_risk = fewest_spared.is_some_and(|spared| service.stateful || spared < service.minimum.max(1));
    if at_risk && !options.allow_exposure {
        return Err("it exposes the partition");
    }
    let is_marked_so = (step.exposed, step.at_risk) == (fewest_spared.is_some(), at_risk);
    is_marked_so.then_some(()).ok_or("its mark for exposure is wrong")
}

/// If the partition is exposed in `tree`, how many replicas the loss of its fullest domain would spare.
fn exposure(problem: &Problem, id: PartitionId, tree: Tree, today: &Placement, now: &Placement) -> Option<u32> {
    let (service, domains) = (problem.service_of(id), &problem.trees[tree]);
    let Target::Count(target) = service.target else { return None };
    let safety = Spread::quorum_safe(domains, &problem.pool_of(id).live[tree], target);
    let Spread::AtMost { parent, limit } = safety else { return None };
    let fullest = |placement: &Placement| {
        let mut counts = BTreeMap::new();
        let held = placement.iter().flat_map(|replica| domains.path(problem.nodes[replica.node].domains[tree]));
        held.filter(|&at| domains.domains[at].parent == parent).for_each(|at| *counts.entry(at).or_insert(0) += 1);
        counts.into_values().max().unwrap_or(0)
    };
    let is_guarded = service.stateful || service.spread[tree] != Spread::Free;
    let most = fullest(now);
    (is_guarded && most > limit && most > fullest(today)).then(|| now.len() as u32 - most)
}

/// Each load on `node` with its limit, by group and metric, while the partitions in `changed` are on their way.
fn load_on(
    problem: &Problem,
    node: NodeId,
    residents: &BTreeSet<PartitionId>,
    layout: &Layout,
    changed: &BTreeMap<PartitionId, Placement>,
) -> BTreeMap<(Option<GroupId>, usize), (u64, u64)> {
    let metrics = problem.metrics.len();
    let (mut totals, mut groups) = (vec![0; metrics], BTreeMap::new());
    for &id in residents {
        let states = [Some(&layout.placements[id]), changed.get(&id)];
        let here = |placement| Iterator::filter(<[Replica]>::iter(placement), |replica| replica.node == node);
        if states.iter().flatten().all(|placement| here(placement).next().is_none()) {
            continue;
        }
        for (metric, total) in totals.iter_mut().enumerate() {
            let amount = |&replica| u64::from(problem.load(problem.partitions[id].load_of(replica))[metric]);
            let peak = states.iter().flatten().map(|placement| here(placement).map(amount).sum()).max().unwrap_or(0);
            *total += peak;
            for &group in &problem.service_of(id).groups {
                *groups.entry((group, metric)).or_insert(0) += peak;
            }
        }
    }
    let mut loads = BTreeMap::new();
    for ((group, metric), sum) in groups {
        for limit in problem.groups[group].metrics.iter().filter(|limit| limit.metric.index() == metric) {
            totals[metric] += limit.surcharge(sum);
            loads.insert((Some(group), metric), (sum, limit.node_capacity.unwrap_or(u64::MAX)));
        }
    }
    for (metric, capacity) in problem.nodes[node].capacities.iter().enumerate() {
        loads.insert((None, metric), (totals[metric], capacity.and_then(|limits| limits.total).unwrap_or(u64::MAX)));
    }
    loads
}
