//! Turns the patterns of the relaxation into a layout.

use quorate_models::{NodeId, Objective, PartitionId, Target, Values};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Searcher;
use crate::dense::WIDE;
use crate::dense::limits::Limits;
use crate::dense::pattern::{Change, ReplicaDecision};
use crate::dense::slots::{NOWHERE, SlotId};
use crate::search::state::State;

const EFFORT_PER_CHANGE: u64 = 500;
/// Up to this many nodes, annealing all of them is often the better repair.
const SMALL_CLUSTER: usize = 128;
const STEPS_PER_NODE: usize = 200;

/// One pattern for each node. They need not agree with each other.
pub(crate) struct Suggestion {
    pub(crate) ceilings: Values,
    /// Sorted by partition.
    changes: Vec<Change>,
}

impl Suggestion {
    pub(crate) fn new(ceilings: Values, mut changes: Vec<Change>) -> Self {
        changes.sort_by_key(|change| change.partition);
        Self { ceilings, changes }
    }

    pub(crate) fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        self.changes.iter().map(|change| change.partition)
    }

    fn of(&self, partition: PartitionId) -> &[Change] {
        let from = &self.changes[self.changes.partition_point(|change| change.partition < partition)..];
        &from[..from.partition_point(|change| change.partition == partition)]
    }
}

impl Searcher<'_> {
    /// Makes the suggested changes to today's layout and finds nodes for what leaves, the largest first.
    /// Returns the partitions for which that took an overload or further moves.
    pub(crate) fn round_suggestion(&mut self, suggestion: &Suggestion) -> Vec<PartitionId> {
        self.begin_afresh(&suggestion.ceilings);
        let (context, state) = (self.context, &mut self.state);
        let mut touched: Vec<PartitionId> =
            suggestion.partitions().chain(context.presolve.must_change.iter().copied()).collect();
        touched.sort_unstable();
        touched.dedup();
        touched.retain(|&id| state.dense.problem.service_of(id).target != Target::EveryNode && state.counts[id] > 0);
        let mut jobs = Vec::new();
        for id in touched {
            let fallback = state.placement(id);
            let dropped = state.depart(id, suggestion.of(id), fallback.len() as u32);
            let pending = state.slots[state.slots_of(id)].iter().filter(|slot| slot.node == NOWHERE);
            jobs.push((pending.map(|slot| state.dense.size(slot.load())).fold(0.0, f64::max), id, fallback, dropped));
        }
        jobs.sort_by(|a, b| b.0.total_cmp(&a.0));
        let zone_of =
            |change: &Change| Some((state.slots_of(change.partition).start + change.origin? as usize, change.zone?));
        let zones: FxHashMap<SlotId, u8> = suggestion.changes.iter().filter_map(zone_of).collect();
        let prefers = |slot: SlotId, node: NodeId| zones.get(&slot).is_none_or(|&zone| zone == context.zones.of(node));
        let mut troubled = Vec::new();
        for (_, id, fallback, dropped) in jobs {
            let count = fallback.len() as u32;
            state.begin();
            let is_filled = state.fill(id, count, &dropped, &prefers);
            let overloads = |slot: SlotId| {
                state.slots[slot].node != state.slots[slot].home && state.penalties[state.slots[slot].node] > 0.0
            };
            if !is_filled || state.changed_since(0).any(overloads) {
                troubled.push(id);
            }
            if !is_filled && state.place_by_flow(id, count, None).is_none() {
                state.assign(id, &fallback);
            }
        }
        troubled
    }

    /// Goes back to the start, under the limits that `ceilings` allow.
    pub(crate) fn begin_afresh(&mut self, ceilings: &Values) {
        let (context, state) = (self.context, &mut self.state);
        (self.held, self.annealing) = (None, None);
        state.restart(&context.start);
        state.set_limits(&Limits::implied(state.dense, ceilings));
        if let Some(best) = context.shared.best_within(ceilings) {
            state.freeze(ceilings, &best.report.loads);
            for id in state.dense.problem.partition_ids() {
                let placement = &best.layout.placements[id];
                if placement.len() != state.counts[id] as usize
                    || state.placed(id).any(|slot| !state.open[state.slots[slot].node.index()])
                {
                    state.assign(id, placement);
                }
            }
        }
        state.reset_weights_for_breakout(true, context.prices);
    }

    /// Repairs what [`Searcher::follow`] left, anneals it, and offers it. Returns its cost, if it became feasible.
    ///
    /// The more `patience`, the lower the weights start and the slower they rise, which finds cheaper repairs.
    pub(crate) fn repair_rounding(&mut self, suggestion: &Suggestion, patience: u32) -> Option<f64> {
        let (shared, prices) = (self.context.shared, self.context.prices);

        self.state.reset_weights_for_repair(patience, prices);
        // Patterns are at their best where they relieve today's overloads, so those should not come back lightly.
        self.state.guard_overloads_of(&self.context.start, 0.4 * prices.cheap_move);
        let effort = 5_000 + EFFORT_PER_CHANGE * suggestion.changes.len() as u64;
        let nodes = self.state.residents.len();
        if nodes <= SMALL_CLUSTER && patience > 0 && self.state.rng.f64() < 0.6 {
            self.state.commit();
            self.state.anneal((0..nodes as u32).collect(), (nodes * STEPS_PER_NODE) << patience, &prices);
        }
        let is_feasible = self.state.repair((5 * effort) << patience, prices);
        if !is_feasible {
            return None;
        }
        self.state.commit();
        let end = self.state.work + (effort << (patience / 2));
        let bound = shared.bound(Objective::MoveCost, &suggestion.ceilings) as f64;
        while self.state.work < end && !shared.is_over() && self.state.cost > bound + 0.5 {
            self.episode();
        }
        let to_beat = shared.best().map_or(u64::MAX, |best| best.report.values[Objective::MoveCost]) as f64;
        if self.state.cost < to_beat
            || self.state.very_high_surcharge > 0.0
            || shared.stage().is_some_and(|stage| stage.objective != Objective::MoveCost)
        {
            self.submit();
        }
        Some(self.state.cost)
    }
}

impl State<'_> {
    /// Becomes `start` again, but keeps its own work and random numbers.
    pub(crate) fn restart(&mut self, start: &Self) {
        let (work, rng) = (self.work, self.rng.clone());
        self.clone_from(start);
        (self.work, self.rng) = (work + 2 * self.slots.len() as u64, rng);
    }

    /// Makes each overload that `other` has weigh at least `price` for a typical load.
    fn guard_overloads_of(&mut self, other: &Self, price: f64) {
        for node in other.overloaded.members().iter().copied().map(NodeId) {
            let lanes = self.lanes(node);
            let dimensions = other.excess[lanes.clone()].as_flattened().iter().zip(self.dense.units.as_flattened());
            for (weight, (_, unit)) in self.weights[lanes]
                .as_flattened_mut()
                .iter_mut()
                .zip(dimensions)
                .filter(|(_, (excess, _))| **excess > 0.0)
            {
                *weight = weight.max(price / unit);
            }
            self.refresh(node);
        }
    }

    /// Gives the running replicas their fates, and seats those arrivals that keep the domain limits. Returns the dropped ones, in order.
    fn depart(&mut self, id: PartitionId, changes: &[Change], count: u32) -> Vec<SlotId> {
        let (partition, slots) = (&self.dense.problem.partitions[id], self.slots_of(id));
        let origins = 0..partition.running.len() as u32;
        let mut fates: SmallVec<[ReplicaDecision; 8]> = origins
            .clone()
            .map(|origin| ReplicaDecision::Stay { primary: partition.primary == Some(origin) })
            .collect();
        for change in changes.iter().rev() {
            change.origin.into_iter().for_each(|origin| fates[origin as usize] = change.decision);
        }
        let fate = |origin: u32| fates[origin as usize];
        let leader = partition.primary.into_iter().chain(origins.clone()).find(|&origin| fate(origin).leads());
        let leader = leader.or((origins.is_empty() && self.slots[slots.start].stateful).then_some(0));
        let (mut dropped, batch) = (Vec::new(), self.open_batch(slots.len()));
        for (origin, slot) in (0..).zip(slots.clone()) {
            let fate = origins.contains(&origin).then(|| fate(origin));
            let stays = matches!(fate, Some(ReplicaDecision::Stay { .. }));
            self.put(slot, if stays { self.slots[slot].home } else { NOWHERE }, leader == Some(origin));
            dropped.extend((fate == Some(ReplicaDecision::Drop)).then_some(slot));
        }
        for change in changes {
            let ReplicaDecision::Arrive(class) = change.decision else { continue };
            if slots.len() > WIDE && self.shared.is_over() {
                break;
            }
            let suits = |&slot: &SlotId| {
                let own = &self.slots[slot];
                own.node == NOWHERE
                    && own.load() == class.load
                    && (own.primary || !class.primary)
                    && dropped.binary_search(&slot).is_err()
                    && self.may_hold(slot, change.node)
            };
            if let Some(slot) = slots
                .clone()
                .find(suits)
                .filter(|_| self.counts[id] < count && self.has_domain_room(id, count, change.node))
            {
                self.put(slot, change.node, self.slots[slot].primary);
            }
        }
        self.close_batch(batch);
        dropped
    }

    fn has_domain_room(&mut self, id: PartitionId, count: u32, node: quorate_models::NodeId) -> bool {
        let (dense, shape) = (self.dense, self.domain_limits_at(id, count).clone());
        shape.levels.iter().all(|&level| {
            let domain = dense.path(node)[level];
            let held = self.placed(id).filter(|&slot| dense.path(self.slots[slot].node)[level] == domain).count();
            held < shape.range(dense.problem, dense.levels[level], domain).high as usize
        })
    }
}
