//! Solves each partition alone, as if the nodes were empty. That gives a first layout and the first bounds.
//!
//! No layout gives a partition more replicas than its domain rules allow on its own nodes, nor moves fewer of them at
//! that count than the flow that keeps most in place. The flow ignores roles and couplings, so it is a relaxation, and
//! a count that it rules out is impossible. Where its choice breaks a quota, a search takes over, with a bound of its own.

use quorate_models::{MovePrice, NodeId, PartitionId, Placement, Replica, Target};
use quorate_proof::{BOUND_EFFORT, fewest_crossings};

use super::state::State;
use crate::dense::WIDE;
use crate::dense::domain_limits::DomainLimits;
use crate::dense::flow::{self, Candidate};
use crate::linear::TreeRoom;
use crate::parameters::placement::FORCED_PRIMARY_NODES;
use crate::{Evidence, Technique, rules};

/// What one partition can do at best.
#[derive(Clone, Copy, Default)]
pub(crate) struct PartitionBound {
    /// The most replicas that it can have.
    pub(crate) count: u32,
    /// The fewest moves at that count.
    pub(crate) moves: u32,
    /// The fewest of those that go to another cluster.
    pub(crate) crossings: u32,
}

pub(crate) struct Presolve {
    pub(crate) partition_bounds: Vec<PartitionBound>,
    /// The partitions that cannot stay as they are.
    pub(crate) must_change: Vec<PartitionId>,
    /// Whether the state now has a legal placement for each partition, to search from.
    pub(crate) is_placed: bool,
}

impl State<'_> {
    /// Places every partition of an empty state. Returns `None` if time runs out or some partition has no placement.
    pub(crate) fn presolve(&mut self) -> Option<Presolve> {
        let problem = self.dense.problem;
        let as_today = |count| PartitionBound { count, ..PartitionBound::default() };
        let mut partition_bounds = Vec::from_iter(problem.partitions.iter().map(|own| as_today(own.wanted)));
        let batch = self.open_batch(self.slots.len());
        let (must_change, mut is_placed) = (self.place_as_today(), true);
        for &id in &must_change {
            // A flow that the clock cut short rules nothing out, so the clock is read after it.
            let Some((bound, has_placement)) = Some(self.solve_alone(id)).filter(|_| !self.shared.is_over())? else {
                self.shared.refute(&self.shared.open_ceilings(), Technique::Presolve, Evidence::WholeNumbers);
                return None;
            };
            partition_bounds[id] = PartitionBound { crossings: fewest_crossings(problem, id, bound.count), ..bound };
            is_placed &= has_placement;
            self.commit();
        }
        self.close_batch(batch);
        Some(Presolve { partition_bounds, must_change, is_placed })
    }

    /// Places each running replica that may stay. Returns the partitions that must change, in the order in which to
    /// place them: the largest first, and those that follow others last.
    fn place_as_today(&mut self) -> Vec<PartitionId> {
        let (problem, mut must_change) = (self.dense.problem, Vec::new());
        for (id, partition) in problem.partition_ids().zip(&problem.partitions) {
            let mut today = partition.today();
            let fits = partition.running.iter().all(|running| self.dense.may_fit([running.loads], running.node));
            if today.len() != partition.wanted as usize || !fits || !self.is_legal(id, &today) {
                today.retain(|replica| problem.may_stay(id, replica.node));
                let is_late = rules::rules_of(problem, id).any(|rule| rule.places_late(id));
                must_change.push((is_late, self.dense.size(partition.fresh.primary), id));
            }
            self.assign(id, &today);
            self.commit();
        }
        must_change.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        must_change.into_iter().map(|(.., id)| id).collect()
    }

    /// Bounds and places a partition whose replicas that may stay are in place. Returns the bound and whether a
    /// placement was found; or `None` if none exists.
    fn solve_alone(&mut self, id: PartitionId) -> Option<(PartitionBound, bool)> {
        let partition = &self.dense.problem.partitions[id];
        if self.dense.problem.is_overpinned(id) {
            return None;
        }
        if self.dense.problem.service_of(id).target == Target::EveryNode {
            return Some((self.place_on_every_node(id), true));
        }
        let most = partition.kept + (self.slots_of(id).len() - partition.running.len()) as u32;
        let forced = partition.kept.saturating_sub(self.counts[id]);
        // A greedy placement that is complete and moves only what must move is optimal.
        if most == partition.wanted
            && partition.running.len() <= most as usize
            && self.fill(id, most, &[], &|_, _| true)
            && self.placed(id).all(|slot| self.dense.may_fit([self.slots[slot].loads], self.slots[slot].node))
        {
            return Some((PartitionBound { count: most, moves: forced, crossings: 0 }, true));
        }
        self.assign(id, &[]);
        self.solve_by_flow(id, most)
    }

    /// Tries each count from `most` down. The first that has a flow gives the bound.
    fn solve_by_flow(&mut self, id: PartitionId, most: u32) -> Option<(PartitionBound, bool)> {
        let (problem, shared, mut bound) = (self.dense.problem, self.shared, None);
        let everywhere = self.candidates(id, most, &Vec::from_iter(problem.node_ids()));
        let places = Vec::from_iter(everywhere.iter().map(|candidate| (candidate.node, candidate.capacity)));
        let usable = places.iter().fold(0u32, |sum, &(_, capacity)| sum.saturating_add(capacity));
        // A wide partition has too many counts for a flow each, and the trees alone rule most of them out.
        let room = (most as usize > WIDE).then(|| TreeRoom::new(problem, id, &places));
        let counts = problem.counts_up_to(id, most.min(usable)).take_while(|_| !shared.is_over());
        for count in counts.filter(|&count| room.as_ref().is_none_or(|room| room.holds(count))) {
            let candidates = self.candidates_for_fewest_moves(id, count);
            let chosen = self.choose_by_flow(id, count, &candidates);
            let Some(chosen) = chosen.filter(|chosen| self.keeps_domain_limits(id, chosen)) else { continue };
            let Some((chosen, stays)) = self.keep_quotas(id, count, chosen, &candidates) else { continue };
            let moves = problem.partitions[id].kept - stays;
            let bound = *bound.get_or_insert(PartitionBound { count, moves, crossings: 0 });
            let placement = chosen.and_then(|chosen| self.build_placement(id, &chosen));
            let placement = placement.or_else(|| self.place_if_loose(id, count, &candidates));
            if let Some(replicas) = placement.or_else(|| self.place_with_forced_primary(id, count, &candidates)) {
                self.assign(id, &replicas);
                return Some((bound, true));
            }
        }
        bound.map(|bound| (bound, false))
    }

    /// Where a flow can keep the domain limits and still break the rule: the best placement within the plain limits,
    /// or else the warm start's or today's.
    fn place_if_loose(&mut self, id: PartitionId, count: u32, candidates: &[Candidate]) -> Option<Placement> {
        self.domain_limits_at(id, count).is_loose.then_some(())?;
        let (problem, shared) = (self.dense.problem, self.shared);
        let chosen =
            flow::choose(problem, &DomainLimits::plain(self.dense, id, count), candidates, &|| shared.is_over());
        chosen.and_then(|chosen| self.build_placement(id, &chosen)).or_else(|| {
            let warm = shared.options.warm_start.as_ref().map(|layout| layout.placements[id].clone());
            let mut given = warm.into_iter().chain([problem.partitions[id].today()]);
            given.find(|replicas| replicas.len() == count as usize && self.is_legal(id, replicas))
        })
    }

    /// The flow's choice, or if that breaks a quota the best that a search finds, and the most replicas that can stay.
    /// `None` if the quotas rule `count` out.
    fn keep_quotas(
        &mut self,
        id: PartitionId,
        count: u32,
        chosen: Vec<Candidate>,
        candidates: &[Candidate],
    ) -> Option<(Option<Vec<Candidate>>, u32)> {
        let stays = chosen.iter().filter(|each| each.origin.is_some()).count() as u32;
        if self.keeps_quotas(id, &chosen) {
            return Some((Some(chosen), stays));
        }
        // Only arrivals cost anything, which keeps the proof short. The order breaks ties as the flow's costs do.
        let mut preferred = candidates.to_vec();
        preferred.sort_by_key(|candidate| candidate.cost);
        let (chosen, arrivals) =
            self.choose_by_search(id, count, &preferred, |each| each.origin.is_none().into(), BOUND_EFFORT);
        Some((chosen, stays.min(count - arrivals? as u32)))
    }

    /// Candidates in every cell, whose costs put first the replicas that stay, then the dearer ones, then today's
    /// primary, then nodes that have room and to which no coupling objects.
    fn candidates_for_fewest_moves(&mut self, id: PartitionId, count: u32) -> Vec<Candidate> {
        let partition = &self.dense.problem.partitions[id];
        let (load, nodes) = (partition.fresh.secondary, self.sample_nodes_by_cell(id, count, usize::MAX));
        let mut candidates = self.candidates(id, count, &nodes);
        let ranked = if partition.running.len() > WIDE { &[] } else { &partition.running[..] };
        let rank = |price: MovePrice| ranked.iter().filter(|other| other.price < price).count() as i64;
        let all_ranks: i64 = ranked.iter().map(|running| rank(running.price)).sum();
        for Candidate { node, origin, cost, .. } in &mut candidates {
            let is_poor =
                self.penalty_delta(*node, load, self.dense.no_load) > 0.0 || self.coupling_objects(id, load, *node);
            // The bound rests on this: one more stay saves more than all ranks, the primary's 2 and all `count` poor nodes.
            let worth = |at| 4 * i64::from(count) * (1 + all_ranks + rank(partition.price(Some(at))));
            let saving = origin.map_or(0, |at| worth(at) + 2 * i64::from(*origin == partition.primary));
            *cost = i64::from(is_poor) - saving;
        }
        candidates
    }

    fn place_on_every_node(&mut self, id: PartitionId) -> PartitionBound {
        let mut free = self.dense.problem.pool_of(id).arrive.clone();
        let mut replicas = self.placement(id);
        replicas.iter().for_each(|replica| free.remove(replica.node.index()));
        replicas.extend(free.ones().map(|node| Replica { node: NodeId::new(node), origin: None, primary: false }));
        self.assign(id, &replicas);
        PartitionBound { count: replicas.len() as u32, ..PartitionBound::default() }
    }

    /// Forces the flow through a node where the primary may be, and if need be evicts a running replica to go there.
    fn place_with_forced_primary(
        &mut self,
        id: PartitionId,
        count: u32,
        candidates: &[Candidate],
    ) -> Option<Placement> {
        let (problem, shared) = (self.dense.problem, self.shared);
        let mut hosts = self.candidates(id, count, &Vec::from_iter(problem.node_ids()));
        hosts.retain(|candidate| problem.may_lead_on(id, candidate.node));
        let evictable =
            candidates.iter().filter(|each| each.origin.is_some() && !each.required).map(|each| each.origin);
        for evicted in std::iter::once(None).chain(evictable).take_while(|_| !shared.is_over()) {
            for host in hosts.iter().take(FORCED_PRIMARY_NODES) {
                let is_kept =
                    |each: &&Candidate| each.node != host.node && (evicted.is_none() || each.origin != evicted);
                let mut forced: Vec<Candidate> = candidates.iter().filter(is_kept).copied().collect();
                forced.push(Candidate { required: true, ..*host });
                let chosen = self.choose(id, count, &forced);
                if let Some(replicas) = chosen.and_then(|chosen| self.build_placement(id, &chosen)) {
                    return Some(replicas);
                }
            }
        }
        None
    }
}
