//! Each partition taken alone, as if the nodes were empty: a first layout, and the first bounds.
//!
//! No layout gives a partition more replicas than its domain rules allow on its own nodes, nor moves
//! fewer of them at that count than the flow that keeps most in place. The flow ignores roles, so it
//! is a relaxation; a count that it rules out is impossible.

use quorate_models::{NodeId, PartitionId, Target};
use quorate_proof::fewest_crossings;

use super::placing::Preference;
use super::state::State;
use crate::dense::WIDE;
use crate::dense::flow::Candidate;
use crate::dense::slots::{NOWHERE, SlotId};
use crate::linear::TreeRoom;
use crate::{Evidence, Technique};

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
        let mut presolve = Presolve {
            partition_bounds: vec![PartitionBound::default(); problem.partitions.len()],
            must_change: Vec::new(),
            is_placed: true,
        };
        let (mut unsettled, batch) = (Vec::new(), self.open_batch(self.slots.len()));
        for (id, partition) in problem.partition_ids().zip(&problem.partitions) {
            let mut today = partition.today();
            presolve.partition_bounds[id].count = partition.wanted;
            let fits = partition.running.iter().all(|running| self.dense.may_fit([running.loads], running.node));
            if today.len() != partition.wanted as usize || !fits || !self.is_legal(id, &today) {
                today.retain(|replica| problem.may_stay(id, replica.node));
                unsettled.push((self.dense.size(partition.fresh.primary), id));
            }
            self.assign(id, &today);
            self.commit();
        }
        // Children come last, so that they can follow their parents.
        let is_child = |id: PartitionId| problem.service_of(id).affinity.is_some();
        unsettled.sort_by(|a, b| is_child(a.1).cmp(&is_child(b.1)).then(b.0.total_cmp(&a.0)));
        for (_, id) in unsettled {
            // A flow that the clock cut short rules nothing out, so the clock is read after it.
            let Some((partition_bounds, is_placed)) = Some(self.settle(id)).filter(|_| !self.shared.is_over())? else {
                self.shared.refute(&self.shared.open_ceilings(), Technique::Presolve, Evidence::WholeNumbers);
                return None;
            };
            presolve.partition_bounds[id] =
                PartitionBound { crossings: fewest_crossings(problem, id, partition_bounds.count), ..partition_bounds };
            presolve.must_change.push(id);
            presolve.is_placed &= is_placed;
            self.commit();
        }
        self.close_batch(batch);
        Some(presolve)
    }

    /// Places a partition whose replicas that may stay are in place.
    fn settle(&mut self, id: PartitionId) -> Option<(PartitionBound, bool)> {
        let problem = self.dense.problem;
        let partition = &problem.partitions[id];
        if problem.service_of(id).target == Target::EveryNode {
            return Some((self.settle_on_every_node(id), true));
        }
        let most = partition.kept + (self.slots_of(id).len() - partition.running.len()) as u32;
        let forced = partition.kept.saturating_sub(self.counts[id]);
        if most == partition.wanted
            && partition.running.len() <= most as usize
            && self.fill(id, most, &[], &|_, _| true)
            && self.placed(id).all(|slot| self.dense.may_fit([self.slots[slot].loads], self.slots[slot].node))
        {
            return Some((PartitionBound { count: most, moves: forced, crossings: 0 }, true));
        }
        self.assign(id, &[]);
        let mut best = None;
        let seats = self.candidates(id, most, &problem.node_ids().collect::<Vec<_>>());
        let places = Vec::from_iter(seats.iter().map(|seat| (seat.node, seat.room)));
        let usable = places.iter().fold(0u32, |sum, &(_, room)| sum.saturating_add(room));
        // A wide partition has too many counts for a flow each, and the trees alone rule most of them out.
        let room = (most as usize > WIDE).then(|| TreeRoom::new(problem, id, &places));
        let counts = problem.counts_up_to(id, most.min(usable));
        let shared = self.shared;
        let counts = counts.take_while(|_| !shared.is_over());
        for count in counts.filter(|&count| room.as_ref().is_none_or(|room| room.holds(count))) {
            let nodes = self.sample_nodes_by_cell(id, count, usize::MAX);
            let mut seats = self.candidates(id, count, &nodes);
            // Any replica that stays outweighs all else: keeping the primary, then finding room.
            for seat in &mut seats {
                let is_full = self.penalty_delta(seat.node, partition.fresh.secondary, self.dense.no_load) > 0.0;
                let stays = seat
                    .origin
                    .map_or(0, |origin| 4 * i64::from(count) + 2 * i64::from(Some(origin) == partition.primary));
                seat.price = i64::from(is_full) - stays;
            }
            let Some(chosen) =
                self.choose_by_flow(id, count, &seats).filter(|chosen| self.keeps_domain_rules(id, chosen))
            else {
                continue;
            };
            let stays = chosen.iter().filter(|seat| seat.origin.is_some()).count() as u32;
            let partition_bounds =
                *best.get_or_insert(PartitionBound { count, moves: partition.kept - stays, crossings: 0 });
            if let Some(replicas) =
                self.build_placement(id, &chosen).or_else(|| self.cast_with_preferred_primary(id, count, &seats))
            {
                self.assign(id, &replicas);
                return Some((partition_bounds, true));
            }
        }
        best.map(|partition_bounds| (partition_bounds, false))
    }

    /// Completes a partition to `count` replicas without touching those that are placed. `dropped` is in order.
    pub(crate) fn fill(&mut self, id: PartitionId, count: u32, dropped: &[SlotId], prefers: Preference) -> bool {
        let missing = count.saturating_sub(self.counts[id]) as usize;
        let pending: Vec<SlotId> = self
            .slots_of(id)
            .filter(|&slot| self.slots[slot].node == NOWHERE && dropped.binary_search(&slot).is_err())
            .take(missing)
            .collect();
        let slots = self.slots_of(id);
        if self.slots[slots.start].stateful && !slots.clone().any(|slot| self.slots[slot].primary) {
            let today = self.dense.problem.partitions[id].primary.map(|origin| slots.start + origin as usize);
            let penalty_delta = |slot: SlotId| {
                let slot = &self.slots[slot];
                if slot.node == NOWHERE {
                    f64::MAX
                } else {
                    self.penalty_delta(slot.node, slot.loads.primary, slot.loads.secondary)
                }
            };
            let roomiest = slots
                .clone()
                .filter(|&slot| self.slots[slot].home != NOWHERE)
                .min_by(|&a, &b| penalty_delta(a).total_cmp(&penalty_delta(b)));
            let leader = today.or(roomiest).unwrap_or(slots.start);
            self.put(leader, self.slots[leader].node, true);
        }
        self.place_greedily(id, count, &pending, prefers)
    }

    fn settle_on_every_node(&mut self, id: PartitionId) -> PartitionBound {
        let mut free = self.dense.problem.pool_of(id).arrive.clone();
        let mut replicas = self.placement(id);
        replicas.iter().for_each(|replica| free.remove(replica.node.index()));
        replicas.extend(free.ones().map(|node| quorate_models::Replica {
            node: NodeId::new(node),
            origin: None,
            primary: false,
        }));
        self.assign(id, &replicas);
        PartitionBound { count: replicas.len() as u32, ..PartitionBound::default() }
    }

    /// Forces a seat in a preferred domain, and if need be frees a running replica to take it.
    fn cast_with_preferred_primary(
        &mut self,
        id: PartitionId,
        count: u32,
        seats: &[Candidate],
    ) -> Option<quorate_models::Placement> {
        const ATTEMPTS: usize = 64;
        let problem = self.dense.problem;
        let leads = |seat: &Candidate| problem.pool_of(id).primary[seat.node.index()];
        let everywhere = self.candidates(id, count, &problem.node_ids().collect::<Vec<_>>());
        let leavers = seats.iter().filter(|seat| seat.origin.is_some() && !seat.required).map(|seat| seat.origin);
        let shared = self.shared;
        for leaver in std::iter::once(None).chain(leavers).take_while(|_| !shared.is_over()) {
            for leader in everywhere.iter().filter(|seat| leads(seat)).take(ATTEMPTS) {
                let others =
                    seats.iter().filter(|seat| seat.node != leader.node && (leaver.is_none() || seat.origin != leaver));
                let forced: Vec<Candidate> = others.copied().chain([Candidate { required: true, ..*leader }]).collect();
                if let Some(replicas) =
                    self.choose_by_flow(id, count, &forced).and_then(|chosen| self.build_placement(id, &chosen))
                {
                    return Some(replicas);
                }
            }
        }
        None
    }
}
