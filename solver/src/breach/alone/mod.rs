//! The least `breach` of one partition on its own, as a min-cost flow.
//!
//! Replicas flow down the fault tree, through a seat, and up the upgrade tree, within the hard limits. A replica costs
//! its points on an ineligible node, and above a domain's limit in the hardened problem. Those are all the points of
//! these rules, but for the 1 that any violation counts, so the cheapest flow over every seat gives a lower bound.

mod scarcity;

use quorate_models::{CountRange, DomainId, Objective, PartitionId, Problem, Rule, Tree, check};
use quorate_proof::{Scope, seats};
use rustc_hash::FxHashMap;

pub(super) use self::scarcity::Scarcity;
use super::Steps;
use crate::dense::flow::Candidate;
use crate::dense::network::Network;
use crate::parameters::breach::MOST_COUNTS;
use crate::{Bound, Evidence, Technique, linear};

/// The ranks of costs. Each outweighs any sum of those after it, and the last is above the cost of a [`Candidate`].
const REQUIRED: i128 = 1 << 105;
const POINT: i128 = 1 << 70;
const SHORTFALL: i128 = 1 << 40;

/// For each partition that cannot do without, the least points of its own rules.
type Points = FxHashMap<PartitionId, u64>;

/// What the partitions must break of their own rules.
#[derive(Default)]
pub(super) struct LeastPoints {
    /// What each must break even alone.
    pub(super) alone: Points,
    /// What the others must break for lack of room in one domain.
    pub(super) scarcity: Option<Scarcity>,
}

/// Posts the sum of what the partitions must break of their own rules, and returns its parts.
pub(super) fn bound(steps: &Steps) -> LeastPoints {
    let (whole, ceilings) = (steps.whole, steps.ceilings());
    let Some(facts) = linear::counted_facts(steps.unmeasured, &|| whole.is_over()) else {
        return LeastPoints::default();
    };
    let scope = facts.within(ceilings);
    let alone = least_points(steps, &scope);
    let scarcity = whole.uses(Technique::Counting).then(|| scarcity::worst(steps, &scope, &alone)).flatten();
    let value = alone.values().sum::<u64>() + scarcity.as_ref().map_or(0, |scarcity| scarcity.points);
    let source = if scarcity.is_some() { Technique::Counting } else { Technique::Presolve };
    whole.post(Bound { objective: Objective::Breach, ceilings, value, source, evidence: Evidence::WholeNumbers });
    LeastPoints { alone, scarcity }
}

/// The fewest points that partition `id` has in a legal layout if it breaks `eligibility` or a domain rule.
fn cheapest_violation(steps: &Steps, id: PartitionId) -> u64 {
    let rule = |problem: &Problem| {
        (problem.service_of(id).spread[Tree::Upgrade], problem.domain_shares(id, Tree::Upgrade).has_allowance())
    };
    let others = Rule::Eligibility.points().min(Rule::FaultDomain.points());
    if rule(steps.hardened) == rule(steps.unmeasured) { others } else { others.min(Rule::UpgradeDomain.points()) }
}

/// The least points of the partitions that are broken in the incumbent, in any layout of `scope`.
fn least_points(steps: &Steps, scope: &Scope) -> Points {
    let (whole, mut least) = (steps.whole, Points::default());
    let violations = whole.best().map_or_else(Vec::new, |best| check(steps.hardened, &best.layout).violations);
    let mut broken = Vec::from_iter(violations.iter().filter_map(|violation| violation.partition));
    broken.dedup();
    for id in broken {
        let (fewest, most) = scope.counts(id);
        if fewest == 0 || most - fewest >= MOST_COUNTS {
            continue;
        }
        let mut cells = FxHashMap::<_, Candidate>::default();
        for seat in seats(steps.unmeasured, id) {
            let (node, required) = (seat.node, seat.is_required);
            // Only whether a replica stays matters here, and not which it is.
            let origin = (!seat.is_arrival).then_some(0);
            let key = (steps.hardened.nodes[node].domains, origin.map(|_| node));
            let cell = cells.entry(key).or_insert(Candidate { node, origin, capacity: 0, required, cost: 0 });
            cell.capacity = cell.capacity.saturating_add(seat.room);
        }
        let candidates = Vec::from_iter(cells.into_values());
        let points =
            (fewest..=most).filter_map(|count| least_broken(steps, id, count, &candidates)).map(|flow| flow.0).min();
        // A flow that the clock cut short rules no count out.
        if whole.is_over() {
            break;
        }
        least.extend(points.filter(|&points| points > 0).map(|points| (id, points)));
    }
    least
}

/// The `count` candidates on which partition `id` breaks least, after a number of points that no choice among them is below.
pub(super) fn least_broken(
    steps: &Steps,
    id: PartitionId,
    count: u32,
    candidates: &[Candidate],
) -> Option<(u64, Vec<Candidate>)> {
    let (hardened, faults) = (steps.hardened, steps.hardened.trees[Tree::Fault].domains.len());
    // The network's source and sink are its first two vertices.
    let vertex = |tree: Tree, domain: DomainId| match (tree, domain.index()) {
        (_, 0) => tree as usize,
        (Tree::Fault, index) => 1 + index,
        (Tree::Upgrade, index) => faults + index,
    };
    let mut network = Network::with_vertices(faults + hardened.trees[Tree::Upgrade].domains.len());
    // The arcs whose flow costs points, and those that should be full or must be.
    let (mut priced, mut wanted, mut required) = (Vec::new(), Vec::new(), Vec::new());
    for tree in Tree::BOTH {
        let [hard, soft] = [steps.unmeasured, hardened].map(|problem| problem.domain_limits(id, tree, count));
        for (index, domain) in hardened.trees[tree].domains.iter().enumerate().skip(1) {
            let (own, parent) = (vertex(tree, DomainId::new(index)), vertex(tree, domain.parent));
            let (from, to) = if tree == Tree::Fault { (parent, own) } else { (own, parent) };
            let (CountRange { low, high }, points) = (hard[index], tree.rule().points());
            let [soft_low, soft_high] = [soft[index].low, soft[index].high].map(|limit| limit.clamp(low, high));
            let mut connect = |room: u32, cost| (room > 0).then(|| (network.connect(from, to, room, cost), room));
            required.extend(connect(low, -REQUIRED));
            wanted.extend(connect(soft_low - low, -SHORTFALL));
            connect(soft_high - soft_low, 0);
            priced.extend(connect(high - soft_high, POINT * i128::from(points)).map(|(arc, _)| (arc, points)));
        }
    }
    let mut seat = |candidate: &Candidate| {
        let [from, to] = Tree::BOTH.map(|tree| vertex(tree, hardened.nodes[candidate.node].domains[tree]));
        let strays = candidate.origin.is_some() && !hardened.may_stay(id, candidate.node);
        let points = if strays { Rule::Eligibility.points() } else { 0 };
        let cost = if candidate.required { -REQUIRED } else { POINT * i128::from(points) + i128::from(candidate.cost) };
        let arc = network.connect(from, to, candidate.capacity, cost);
        priced.push((arc, points));
        required.extend(candidate.required.then_some((arc, candidate.capacity)));
        arc
    };
    let arcs = Vec::from_iter(candidates.iter().map(&mut seat));
    let is_sent = network.send(count, &|| steps.whole.is_over());
    let are_full = |arcs: &[(usize, u32)]| arcs.iter().all(|&(arc, room)| network.flow(arc) == room);
    (is_sent && are_full(&required)).then_some(())?;
    let points: u64 = priced.iter().map(|&(arc, points)| u64::from(network.flow(arc)) * points).sum();
    // If no placement keeps the lower limits at no cost, each breaks one of the three rules.
    let points = if points == 0 && !are_full(&wanted) { cheapest_violation(steps, id) } else { points };
    let taken = |(&candidate, arc): (&Candidate, usize)| std::iter::repeat_n(candidate, network.flow(arc) as usize);
    Some((points, candidates.iter().zip(arcs).flat_map(taken).collect()))
}
