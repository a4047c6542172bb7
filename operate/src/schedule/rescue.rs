//! Breaks deadlocks.
//!
//! When no step has room, full nodes wait for each other in cycles. One step of each cycle is given
//! room by parking replicas on spare nodes: by preference ones that have to leave anyway, otherwise
//! bystanders, which come back later. Each rescue completes a step, and no replica is parked more than
//! twice, so rescues come to an end.

use quorate_models::{NodeId, PartitionId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Blocked;
use super::intent::{Intent, Leeway};
use super::route::{Change, Route};
use super::waves::Scheduler;
use quorate_solver::engine::{Charge, Shortfall};

/// How often one replica may be parked on a spare node.
const MOST_DETOURS: u32 = 2;
/// The replicas of one node for which a spare is sought before the node is given up.
const MOST_TRIED: usize = 24;

/// The rescues that will run together. Their loads are in the load tracker while they are being chosen.
#[derive(Default)]
struct Round {
    parks: Vec<(PartitionId, Change)>,
    freed: Vec<(PartitionId, Change)>,
    added: Vec<Charge>,
    removed: Vec<Charge>,
    /// Each partition has one part in a round.
    involved: FxHashSet<PartitionId>,
    /// Nodes on which room is being made, and which so cannot be spares.
    cleared: FxHashSet<NodeId>,
    /// The running replicas on each node.
    residents: Vec<Vec<(PartitionId, usize)>>,
    /// Whether a pending step ends on each node.
    awaited: Vec<bool>,
    /// Whether room may be made for a bystander on its way back.
    may_return: bool,
}

impl Scheduler<'_> {
    /// Completes at least one step, or says which steps block each other.
    pub(super) fn rescue(&mut self) -> Result<(), Vec<Blocked>> {
        let (cycles, mut round) = (self.cycles(), self.new_round());
        let leeways = [Leeway::Borrow, Leeway::BreakRules, Leeway::Expose];
        // Parking one bystander so that another can return only passes the debt on, so that comes last.
        for (leeway, may_return) in [false, true].into_iter().flat_map(|may_return| leeways.map(|it| (it, may_return)))
        {
            round.may_return = may_return;
            for cycle in &cycles {
                self.free_one(cycle, leeway, &mut round);
            }
            if round.freed.is_empty() {
                self.free_one(&self.queue.clone(), leeway, &mut round);
            }
            if !round.freed.is_empty() {
                self.undo(&mut round, 0, 0);
                self.run_together(round.parks);
                self.run_together(round.freed);
                return Ok(());
            }
        }
        Err(self.blocked(&cycles))
    }

    fn new_round(&self) -> Round {
        let nodes = self.problem.nodes.len();
        let mut round = Round { residents: vec![Vec::new(); nodes], awaited: vec![false; nodes], ..Round::default() };
        for route in self.travellers.iter().map(|traveller| &traveller.route) {
            for (position, member) in route.members.iter().enumerate() {
                if let Some(node) = member.at.filter(|_| member.origin.is_some() && member.detours < MOST_DETOURS) {
                    round.residents[node].push((route.partition, position));
                }
                if let Some(node) = member.goal.filter(|_| member.at != member.goal) {
                    round.awaited[node] = true;
                }
            }
        }
        round
    }

    /// The best next change of `id` that lacks room, and what it lacks.
    fn obstacle(&mut self, id: PartitionId) -> Option<(Change, Shortfall)> {
        let intents = self.travellers[id].intents(Leeway::Borrow);
        (intents.chain(self.travellers[id].intents(Leeway::Expose)))
            .find_map(|intent| Some((intent.change, self.tracker.shortfall(&intent.needs)?)))
    }

    /// Disjoint rings of partitions, each of which is to leave the node that the one before it waits for.
    fn cycles(&mut self) -> Vec<Vec<PartitionId>> {
        let mut waits = vec![None; self.problem.nodes.len()];
        for id in self.queue.clone() {
            let Some((_, shortfall)) = self.obstacle(id) else { continue };
            for node in relieved(&self.travellers[id].route) {
                waits[node].get_or_insert((id, shortfall.node));
            }
        }
        let mut cycles = Vec::new();
        for mut node in self.problem.node_ids() {
            let mut path = Vec::new();
            while let Some((id, next)) = waits[node].take() {
                path.push((node, id));
                node = next;
            }
            if let Some(start) = path.iter().position(|&(visited, _)| visited == node) {
                cycles.push(path[start..].iter().map(|&(_, id)| id).collect());
            }
        }
        cycles
    }

    /// Makes room for a step of one of `partitions`, beginning with the step that lacks the least.
    fn free_one(&mut self, partitions: &[PartitionId], leeway: Leeway, round: &mut Round) {
        let mut candidates: Vec<(f64, PartitionId, Intent)> = Vec::new();
        for &id in partitions.iter().filter(|id| !round.involved.contains(id)) {
            let traveller = &self.travellers[id];
            for intent in traveller.intents(leeway).filter(|it| round.may_return || !traveller.route.returns(it.change))
            {
                let missing = self.tracker.shortfall(&intent.needs).map_or(0.0, |shortfall| shortfall.total);
                candidates.push((missing, id, intent));
            }
        }
        candidates.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, id, intent) in candidates {
            let (parks, added, removed) = (round.parks.len(), round.added.len(), round.removed.len());
            round.involved.insert(id);
            if self.make_room(&intent.needs, leeway, round) {
                self.tracker.add(&intent.needs);
                round.cleared.extend(intent.needs.iter().map(|charge| charge.node));
                round.added.extend(intent.needs);
                return round.freed.push((id, intent.change));
            }
            self.undo(round, added, removed);
            for (parked, _) in round.parks.drain(parks..).chain([(id, intent.change)]) {
                round.involved.remove(&parked);
            }
        }
    }

    /// Takes out of the load tracker what the round put there since its lists had these lengths.
    fn undo(&mut self, round: &mut Round, added: usize, removed: usize) {
        self.tracker.add(&round.removed.split_off(removed));
        self.tracker.remove(&round.added.split_off(added));
    }

    fn make_room(&mut self, needs: &[Charge], leeway: Leeway, round: &mut Round) -> bool {
        while let Some(shortfall) = self.tracker.shortfall(needs) {
            let evictions = self.evictions(needs, shortfall, leeway, round);
            let park = |(id, position)| Some((id, self.find_spare(id, position, needs, leeway, round)?));
            let Some((id, change)) = evictions.into_iter().take(MOST_TRIED).find_map(park) else { return false };
            let (gains, releases) = self.travellers[id].route.charges(change);
            self.tracker.add(&gains);
            self.tracker.remove(&releases);
            round.added.extend(gains);
            round.removed.extend(releases);
            round.involved.insert(id);
            round.parks.push((id, change));
        }
        true
    }

    /// The replicas whose parking would lessen `shortfall`, the most relief for the cost first.
    fn evictions(
        &mut self,
        needs: &[Charge],
        shortfall: Shortfall,
        leeway: Leeway,
        round: &Round,
    ) -> Vec<(PartitionId, usize)> {
        let (problem, mut ranked) = (self.problem, Vec::new());
        for &(id, position) in &round.residents[shortfall.node] {
            let (own, route) = (&problem.partitions[id], &self.travellers[id].route);
            let has_affinity = problem.affinities_of(id).next().is_some();
            let is_barred = (has_affinity && leeway < Leeway::BreakRules) || route.setting.leaves_out(id);
            let member = route.members[position];
            if round.involved.contains(&id) || !problem.is_movable(id, member.origin) || is_barred {
                continue;
            }
            let returns = member.at == member.goal;
            if returns && !problem.pool_of(id).arrive[shortfall.node.index()] {
                continue;
            }
            let (_, releases) = route.charges(Change::Go(position, None));
            self.tracker.remove(&releases);
            let relief = shortfall.total - self.tracker.shortfall(needs).map_or(0.0, |left| left.total);
            self.tracker.add(&releases);
            if relief > 0.0 {
                let price = own.price(member.origin);
                let cost = (price.cost.0 + 1) as f64 * if returns { 2.0 } else { 1.0 };
                ranked.push((price.very_high, cost / relief, (id, position)));
            }
        }
        ranked.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        ranked.into_iter().map(|(_, _, replica)| replica).collect()
    }

    /// The detour that takes a replica to the roomiest node where it does its partition no harm.
    fn find_spare(
        &mut self,
        id: PartitionId,
        position: usize,
        needs: &[Charge],
        leeway: Leeway,
        round: &Round,
    ) -> Option<Change> {
        let (problem, traveller) = (self.problem, &self.travellers[id]);
        let (route, pool) = (&traveller.route, problem.pool_of(id));
        let held = route.charges(Change::Go(position, None)).1[0];
        let mut spares: Vec<_> = (pool.arrive.ones().map(NodeId::new))
            .map(|node| (self.tracker.fullness(node, held.load), node))
            .filter(|&(fullness, node)| fullness <= 1.0 && route.may_park_on(node))
            .filter(|(_, node)| !round.cleared.contains(node) && needs.iter().all(|charge| charge.node != *node))
            .collect();
        let origin = route.members[position].origin;
        let rank = |node: NodeId| (problem.move_cost(id, origin, held.node, node), round.awaited[node]);
        spares.sort_by(|a, b| rank(a.1).cmp(&rank(b.1)).then(a.0.total_cmp(&b.0)));
        let mut verdicts = FxHashMap::default();
        spares.into_iter().find_map(|(_, node)| {
            let change = Change::Go(position, Some(node));
            let is_harmless = || route.detour_score(change).is_some_and(|s| leeway.admits(s, traveller.best()));
            let cell = (problem.nodes[node].domains, pool.primary[node.index()], problem.quota_marks(id, node));
            let suits = (leeway == Leeway::Expose || *verdicts.entry(cell).or_insert_with(is_harmless))
                && (leeway >= Leeway::BreakRules || !self.tracker.spreads_too_far(id, node))
                && self.tracker.shortfall(&[Charge { node, ..held }]).is_none();
            suits.then_some(change)
        })
    }

    fn blocked(&mut self, cycles: &[Vec<PartitionId>]) -> Vec<Blocked> {
        let (problem, mut seen) = (self.problem, FxHashSet::default());
        let (mut blocked, mut leaving) = (Vec::new(), vec![Vec::new(); problem.nodes.len()]);
        for id in cycles.concat().into_iter().chain(self.queue.clone()).filter(|&id| seen.insert(id)) {
            let Some((change, Shortfall { node, rule, metric, missing, .. })) = self.obstacle(id) else { continue };
            let route = &self.travellers[id].route;
            relieved(route).into_iter().for_each(|node| leaving[node].push(blocked.len()));
            let step = route.step(change, &route.after(change));
            blocked.push(Blocked { step, node, rule, metric, missing, waits_for: Vec::new() });
        }
        for (position, entry) in blocked.iter_mut().enumerate() {
            entry.waits_for = leaving[entry.node].iter().copied().filter(|&other| other != position).collect();
        }
        blocked
    }
}

/// The nodes from which the pending steps of `route` take load.
fn relieved(route: &Route) -> Vec<NodeId> {
    let problem = route.setting.problem;
    let releases = route.pending().flat_map(|change| route.charges(change).1);
    let mut nodes: Vec<_> = releases.filter(|charge| !charge.is_empty(problem)).map(|charge| charge.node).collect();
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}
