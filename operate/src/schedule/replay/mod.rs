//! The schedule's checker. It plays the waves on today's layout and counts everything afresh.

mod acceptance;
mod loads;
mod neighbours;

use std::collections::BTreeMap;

use quorate_models::{
    Layout, NodeId, PartitionId, Placement, Problem, Quota, Replica, Rule, Spread, Target, Tree, check, check_partition,
};
use smallvec::SmallVec;

use super::transit::rules_in_transit;
use super::{Action, Schedule, ScheduleOptions, Step};
use acceptance::{Affinities, objections};
use loads::{Loads, peak, share};
use neighbours::Neighbours;

/// The reason of a replay that was cut short.
pub(super) const LATE: &str = "time ran out";

/// The first rule that a schedule breaks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("wave {wave} of the schedule: {reason}")]
pub struct ReplayError {
    /// The wave, from 1.
    pub wave: usize,
    /// What is wrong.
    pub reason: String,
}

struct Cluster<'a> {
    problem: &'a Problem,
    /// The rules with the draining nodes still up.
    active: &'a Problem,
    options: &'a ScheduleOptions,
    /// Where the schedule has to end.
    end: &'a Layout,
    layout: Layout,
    loads: Loads<'a>,
    affinities: Affinities<'a>,
    neighbours: Neighbours<'a>,
}

/// Checks that `schedule` takes `problem` from today's layout to `goal`, by the rules and within `options`.
///
/// Where the schedule says that it ends in another layout, that one must be legal.
pub fn replay(
    problem: &Problem,
    goal: &Layout,
    schedule: &Schedule,
    options: &ScheduleOptions,
) -> Result<(), ReplayError> {
    let transit = rules_in_transit(problem, goal, options);
    replay_under([problem, &transit, &transit.rules_before_draining()], goal, schedule, options, &|| false)
}

/// The rules are those of the end, of the way there, and of the cluster's own test. It also fails once it `is_late`.
pub(super) fn replay_under(
    [end_rules, problem, active]: [&Problem; 3],
    goal: &Layout,
    schedule: &Schedule,
    options: &ScheduleOptions,
    is_late: &dyn Fn() -> bool,
) -> Result<(), ReplayError> {
    let at_the_end = |reason| Err(ReplayError { wave: schedule.waves.len(), reason });
    let (layout, mut end) = (Layout::today(problem), schedule.replace_in(goal));
    if !schedule.replanned.is_empty() && !check(end_rules, &end).violations.is_empty() {
        return at_the_end("the layout that it ends in is not legal".into());
    }
    let untouchable = if options.accept_data_loss { Vec::new() } else { problem.outage().quorum_lost };
    untouchable.iter().for_each(|&id| end.placements[id] = layout.placements[id].clone());
    let (loads, affinities) = (Loads::empty(problem), Affinities::new(problem, &layout));
    let neighbours = Neighbours::new(problem, &layout);
    let mut cluster = Cluster { problem, active, options, end: &end, layout, loads, affinities, neighbours };
    for (id, placement) in problem.partition_ids().zip(&cluster.layout.placements) {
        for replicas in sorted_by_node(placement).chunk_by(|a, b| a.node == b.node) {
            cluster.loads.replace(id, replicas[0].node, &None, &share(problem, id, replicas, replicas[0].node));
        }
    }
    for (wave, steps) in (1..).zip(&schedule.waves) {
        let played = match steps.iter().find(|step| untouchable.binary_search(&step.partition).is_ok()) {
            Some(step) => Err(format!("{}: the partition has lost its quorum", step.describe(problem))),
            None if is_late() => Err(LATE.into()),
            None => cluster.play(steps),
        };
        played.map_err(|reason| ReplayError { wave, reason })?;
    }
    // Replicas with equal loads are interchangeable.
    let facts = |id: PartitionId, layout: &Layout| {
        let facts = |&replica: &Replica| (replica.node, replica.primary, problem.partitions[id].load_of(replica));
        let mut replicas: SmallVec<[_; 8]> = layout.placements[id].iter().map(facts).collect();
        replicas.sort_unstable();
        replicas
    };
    match problem.partition_ids().find(|&id| facts(id, &cluster.layout) != facts(id, &end)) {
        None => Ok(()),
        Some(id) => at_the_end(format!("{} does not end as planned", problem.partition_name(id))),
    }
}

fn sorted_by_node(placement: &Placement) -> Placement {
    let mut placement = placement.clone();
    placement.sort_unstable();
    placement
}

impl Cluster<'_> {
    fn play(&mut self, steps: &[Step]) -> Result<(), String> {
        let (problem, changed) = (self.problem, self.start(steps)?);
        self.neighbours.play(steps)?;
        // On each of a step's nodes, its partition's share before the wave, during it and after it.
        let shares_of = |step: &Step| {
            let (id, nodes) = (step.partition, [step.from, step.to].into_iter().flatten());
            let on = |node| {
                let [old, new] = [&self.layout.placements[id], &changed[&id]].map(|it| share(problem, id, it, node));
                (node, [old.clone(), peak(&old, &new), new])
            };
            Vec::from_iter(nodes.map(on))
        };
        let shares: Vec<_> = steps.iter().map(shares_of).collect();
        let all =
            || steps.iter().zip(&shares).flat_map(|(step, own)| own.iter().map(|it| (step.partition, it.0, &it.1)));
        let before: Vec<_> = all().map(|(id, node, _)| self.loads.limited(id, node)).collect();
        all().for_each(|(id, node, [old, peak, _])| self.loads.replace(id, node, old, peak));
        for ((id, node, _), before) in all().zip(before) {
            for ((metric, load, limit), (_, old, _)) in self.loads.limited(id, node).into_iter().zip(before) {
                if load > limit && load > old {
                    let (node, metric) = (&problem.nodes[node].name, &problem.metrics[metric].name);
                    return Err(format!("{node} rises to {load} of {metric}, past {limit}"));
                }
            }
        }

        let states = |id| Vec::from_iter([&self.layout.placements[id]].into_iter().chain(changed.get(&id)));
        self.affinities.update(changed.keys().copied(), states);
        for (step, shares) in steps.iter().zip(&shares) {
            let (id, after) = (step.partition, &changed[&step.partition]);
            // The cluster alone drops replicas and serves a target of -1.
            if step.action == Action::Drop || problem.service_of(id).target == Target::EveryNode {
                continue;
            }
            shares.iter().for_each(|(node, [_, peak, new])| self.loads.replace(id, *node, peak, new));
            let mut rules = objections((problem, self.active), step, after, self.end.placements[id].len(), &self.loads);
            shares.iter().for_each(|(node, [_, peak, new])| self.loads.replace(id, *node, new, peak));
            let once_done = |other| if other == id { vec![after] } else { states(other) };
            rules.extend(self.affinities.may_be_broken(id, once_done).then_some(Rule::Affinity));
            if let Some(rule) = rules.iter().find(|rule| !step.breaks.contains(rule)) {
                return Err(format!("{}: the cluster would hold `{rule}` against it", step.describe(problem)));
            }
        }
        all().for_each(|(id, node, [_, peak, new])| self.loads.replace(id, node, peak, new));
        changed.into_iter().for_each(|(id, placement)| self.layout.placements[id] = placement);
        self.affinities.update(steps.iter().map(|step| step.partition), |id| vec![&self.layout.placements[id]]);
        Ok(())
    }

    /// The placements that one wave changes, if its steps are possible and within the throttles.
    fn start(&self, steps: &[Step]) -> Result<BTreeMap<PartitionId, Placement>, String> {
        let (problem, options) = (self.problem, self.options);
        if options.max_per_wave.is_some_and(|most| steps.len() > most.get()) {
            return Err("it has too many steps".into());
        }
        let (mut changed, mut busy) = (BTreeMap::new(), BTreeMap::<NodeId, usize>::new());
        for step in steps {
            let refuse = |reason: &str| format!("{}: {reason}", step.describe(problem));
            let before = &self.layout.placements[step.partition];
            let after = apply(problem, step, before).map_err(refuse)?;
            check_domains(problem, step, before, &after, options).map_err(refuse)?;
            let excess = |quota: &Quota, placement: &Placement| {
                problem.quota_excess(step.partition, quota, placement.iter().map(|replica| replica.node))
            };
            let is_worse = |quota| excess(quota, &after) > excess(quota, before);
            if problem.quotas_of(step.partition).iter().any(is_worse) != step.breaks.contains(&Rule::Quota) {
                return Err(refuse("its mark for quotas is wrong"));
            }
            if changed.insert(step.partition, after).is_some() {
                return Err(refuse("the partition has a second action"));
            }
            [step.from, step.to].into_iter().flatten().for_each(|node| *busy.entry(node).or_default() += 1);
        }
        match busy.into_iter().find(|&(_, steps)| options.max_per_node.is_some_and(|most| steps > most.get())) {
            Some((node, _)) => Err(format!("{} has too many steps", problem.nodes[node].name)),
            None => Ok(changed),
        }
    }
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
        (Action::Move, Some(from), Some(to)) if problem.is_movable(step.partition, step.origin) => {
            after[find(from)?].node = to
        }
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
        if after_breaks[tree] && !step.breaks.contains(&rule) && !is_excused() {
            return Err("it breaks a domain rule and is not marked");
        }
        fewest_spared = fewest_spared.into_iter().chain(exposure(problem, id, tree, &today, after)).min();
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
