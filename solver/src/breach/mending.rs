//! Finds layouts with a lower `breach`: for one partition at a time, and then for many violations together.

use std::time::Instant;

use quorate_models::{
    Layout, NodeId, NodeSet, Objective, Partition, PartitionId, Placement, Problem, Replica, Values, Violation, check,
    check_partition,
};
use rustc_hash::FxHashMap;

use super::alone::{LeastPoints, Scarcity, least_broken};
use super::{Run, Steps};
use crate::dense::flow::Candidate;
use crate::load_tracker::{Charge, LoadTracker};
use crate::parameters::breach::MENDING_PASSES;
use crate::relay::{Course, Kinship};
use crate::{SharedState, SolveError, Technique};

/// An arrival costs this much and as much again on a full node, so that replicas stay if they can, and else spread.
const ARRIVAL_COST: f64 = 1000.0;

/// Gives each broken partition its least broken placement in the room that the others leave.
pub(super) fn mend_in_place(steps: &Steps) {
    mend_after_evicting(steps, None);
}

/// Like [`mend_in_place`], once the heaviest partitions have left the nodes of a `scarcity`.
fn mend_after_evicting(steps: &Steps, scarcity: Option<&Scarcity>) {
    let Some(best) = steps.whole.best().filter(|_| steps.is_open()) else { return };
    let (layout, values) = (best.layout.clone(), best.report.values);
    let mut mender = Mender { steps, tracker: LoadTracker::new(steps.hardened, &layout), layout, values };
    let in_time = |_: &PartitionId| !steps.whole.is_over();
    if let Some(Scarcity { nodes, heaviest, .. }) = scarcity {
        heaviest.iter().copied().take_while(in_time).for_each(|id| _ = mender.place(id, Some(nodes)));
    }
    for _ in 0..MENDING_PASSES {
        if mender.broken().into_iter().take_while(in_time).filter(|&id| mender.place(id, None)).count() == 0 {
            break;
        }
    }
    if mender.layout != best.layout {
        steps.whole.offer(mender.layout, Technique::Mending);
    }
}

struct Mender<'a> {
    steps: &'a Steps<'a>,
    layout: Layout,
    tracker: LoadTracker<'a>,
    /// Only the objectives on moves are kept up to date, as a budget may limit them.
    values: Values,
}

impl Mender<'_> {
    /// The broken partitions. The lightest are first, as most of those fit.
    fn broken(&self) -> Vec<PartitionId> {
        let problem = self.steps.hardened;
        let mut broken = Vec::from_iter(check(problem, &self.layout).violations.iter().filter_map(|one| one.partition));
        broken.dedup();
        let weight =
            |own: &Partition| problem.load(own.loads(Some(0)).secondary).iter().map(|&it| u64::from(it)).sum::<u64>();
        broken.sort_by_cached_key(|&id| (weight(&problem.partitions[id]), problem.partitions[id].cheapest_move()));
        broken
    }

    /// Places partition `id` again if that lowers its points, or if it takes it off the `barred` nodes.
    fn place(&mut self, id: PartitionId, barred: Option<&NodeSet>) -> bool {
        let (problem, now) = (self.steps.hardened, self.layout.placements[id].clone());
        let is_barred = |node: NodeId| barred.is_some_and(|nodes| nodes[node.index()]);
        let before = if now.iter().any(|replica| is_barred(replica.node)) { u64::MAX } else { self.points(id) };
        self.tracker.replace(id, &now, &[]);
        let candidates = self.candidates(id, &now, is_barred);
        self.tracker.replace(id, &[], &now);
        let Some((_, chosen)) = least_broken(self.steps, id, now.len() as u32, &candidates) else { return false };
        for placement in placements_on(problem, id, &chosen) {
            let mut values = self.values;
            for (objective, rates) in Objective::on_moves() {
                let [old, new] = [&now, &placement].map(|own| rates.cost(problem, id, own));
                values[objective] = values[objective] - old + new;
            }
            self.layout.placements[id].clone_from(&placement);
            if values.is_within(&self.steps.whole.open_ceilings())
                && self.points(id) < before
                && violations(self.steps.unmeasured, &self.layout, id).is_empty()
                && self.tracker.try_replace(id, &now, &placement)
            {
                self.values = values;
                return true;
            }
        }
        self.layout.placements[id] = now;
        false
    }

    /// The points of the rules that concern partition `id` alone, and of its affinities.
    fn points(&self, id: PartitionId) -> u64 {
        let (problem, layout) = (self.steps.hardened, &self.layout);
        violations(problem, layout, id).iter().map(|violation| violation.points(problem, layout)).sum()
    }

    /// The running replicas that may stay, and the emptiest nodes with room in each cell. The tracker is without `now`.
    fn candidates(&mut self, id: PartitionId, now: &Placement, is_barred: impl Fn(NodeId) -> bool) -> Vec<Candidate> {
        let (limits, own) = (self.steps.unmeasured, &self.steps.unmeasured.partitions[id]);
        let (mut candidates, mut cells) = (Vec::new(), FxHashMap::<_, Vec<Candidate>>::default());
        let mut has_room = |replica: Replica| {
            let is_there = now.iter().any(|held| held.node == replica.node);
            !is_barred(replica.node)
                && (is_there || self.tracker.shortfall(&[Charge::of(limits, id, replica)]).is_none())
        };
        for replica in own.today().into_iter().filter(|&replica| limits.may_stay(id, replica.node) && has_room(replica))
        {
            let (node, origin) = (replica.node, replica.origin);
            let required = origin.is_some_and(|origin| limits.must_stay(id, &own.running[origin as usize]));
            candidates.push(Candidate { node, origin, capacity: 1, required, cost: 0 });
        }
        let nodes = limits.arrivals(id).into_ones().map(NodeId::new);
        let nodes = Vec::from_iter(nodes.filter(|&node| has_room(Replica { node, origin: None, primary: false })));
        for node in nodes {
            let cost = (ARRIVAL_COST * (1.0 + self.tracker.fullness(node, own.fresh.secondary).min(1.0))) as i64;
            let candidate = Candidate { node, origin: None, capacity: 1, required: false, cost };
            cells.entry(limits.nodes[node].domains).or_default().push(candidate);
        }
        for mut cell in cells.into_values() {
            cell.sort_by_key(|candidate| candidate.cost);
            candidates.extend(cell.into_iter().take(now.len()));
        }
        candidates
    }
}

/// The placements of partition `id` on the `chosen` candidates, one for each primary, and today's primary first.
fn placements_on(problem: &Problem, id: PartitionId, chosen: &[Candidate]) -> impl Iterator<Item = Placement> + use<> {
    let own = &problem.partitions[id];
    let mut replicas: Placement = chosen.iter().map(Candidate::secondary).collect();
    let mut is_left = vec![true; own.running.len()];
    replicas.iter().filter_map(|replica| replica.origin).for_each(|origin| is_left[origin as usize] = false);
    let mut movers = Vec::from_iter((0..).zip(is_left).filter_map(|(origin, is_left)| is_left.then_some(origin)));
    movers.sort_by_key(|&origin| own.price(Some(origin)));
    let arrivals = replicas.iter_mut().filter(|replica| replica.origin.is_none());
    arrivals.zip(movers).for_each(|(replica, origin)| replica.origin = Some(origin));
    replicas.sort_by_key(|replica| replica.origin != own.primary);
    let is_stateful = problem.service_of(id).stateful;
    (0..if is_stateful { replicas.len() } else { 1 }).map(move |leader| {
        let mut placement = replicas.clone();
        placement.iter_mut().skip(leader).take(1).for_each(|replica| replica.primary = is_stateful);
        placement
    })
}

/// What partition `id` breaks in `layout` on its own, and with its parent or its children.
fn violations(problem: &Problem, layout: &Layout, id: PartitionId) -> Vec<Violation> {
    let mut violations = Vec::new();
    check_partition(problem, id, &layout.placements[id], &mut violations);
    violations.extend(problem.affinities_of(id).filter_map(|pair| pair.check(|member| &layout.placements[member])));
    violations
}

/// Solves with an allowance for all but some violations, so that others may move to mend those.
///
/// It first tries all that are not known to be beyond help. A set that fails is split, by rule and then in halves.
pub(super) fn mend_together(steps: &Steps, least: &LeastPoints) -> Result<(), SolveError> {
    // Only a soft rule lets a partition give up a place that it has.
    if let Some(scarcity) = least.scarcity.as_ref().filter(|_| !steps.whole.problem.leniency.repairs) {
        steps.whole.time(Technique::Mending, || mend_after_evicting(steps, Some(scarcity)));
    }
    let (whole, started) = (steps.whole, Instant::now());
    let Some(best) = whole.best() else { return Ok(()) };
    let is_own = |violation: &Violation| violation.rule != quorate_models::Rule::Affinity;
    let is_hopeless = |violation: &Violation| {
        is_own(violation) && violation.partition.is_some_and(|id| least.alone.contains_key(&id))
    };
    let mut hopeful = check(steps.hardened, &best.layout).violations;
    hopeful.retain(|violation| !is_hopeless(violation));
    hopeful.sort_by_key(|violation| (std::cmp::Reverse(violation.rule.points()), violation.rule));
    let hopeful = Vec::from_iter(hopeful.iter().map(Violation::subject));
    let mut sets = std::collections::VecDeque::from([hopeful.as_slice()]);
    let patience = steps.patience();
    while let Some(set) = sets.pop_front().filter(|_| steps.is_open() && started.elapsed() < patience) {
        let Some(best) = whole.best() else { break };
        let (mended, mut allowed) =
            (rustc_hash::FxHashSet::from_iter(set), check(steps.hardened, &best.layout).violations);
        let broken = allowed.len();
        allowed.retain(|violation| !mended.contains(&violation.subject()));
        if allowed.len() == broken {
            continue;
        }
        let (before, most_unplaced) = (steps.breach(), steps.ceilings()[Objective::Unplaced]);
        let course = |run: &SharedState| match steps.breach() < before
            || run.bound(Objective::Unplaced, &run.open_ceilings()) > most_unplaced
        {
            true => Course::Done,
            false => Course::Doubtful,
        };
        let problem = steps.allowing(&best.layout, &allowed);
        Run { minimize: &[], ..Run::new(whole, &problem, Kinship::Other, steps.patience_for_attempt()) }
            .steered_by(&course)?;
        match set {
            _ if steps.breach() < before => {}
            [first, .., last] if first.rule != last.rule => sets.extend(set.chunk_by(|a, b| a.rule == b.rule)),
            [_, _, ..] => sets.extend(set.chunks(set.len().div_ceil(2))),
            _ => {}
        }
    }
    Ok(())
}
