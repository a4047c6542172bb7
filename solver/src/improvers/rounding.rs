//! Rounding and repair: turns one pattern for each node, which need not agree with each other, into a layout.

use quorate_models::{NodeId, PartitionId, Target};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::improver::Improver;
use super::searcher::Searcher;
use crate::Technique;
use crate::dense::WIDE;
use crate::dense::pattern::{Change, ReplicaDecision};
use crate::dense::slots::{NOWHERE, SlotId};
use crate::dense::suggestion::Suggestion;
use crate::pace::{Pace, Payoff};
use crate::parameters::portfolio::ROUNDING;
use crate::parameters::rounding::{
    ANNEALED_SHARE, BASE_EFFORT, EFFORT_PER_CHANGE, GUARD_WEIGHT, PATIENCE, PROMISING_GAP, REPAIR_FACTOR,
    SMALL_CLUSTER, STEPS_PER_NODE,
};
use crate::parameters::searcher::COST_TOLERANCE;
use crate::search::state::State;
use crate::shared::Stage;

/// Rounds the latest suggestion of branch and price, with more patience than the tree itself can afford.
#[derive(Default)]
pub(super) struct Rounding {
    roundings: u32,
}

impl Improver for Rounding {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::Rounding, ROUNDING)
    }

    fn head_start(&self, searcher: &Searcher, stage: &Stage) -> Option<u64> {
        (searcher.context.has_suggestion() && !stage.heeds_bands()).then_some(0)
    }

    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) -> Payoff {
        let Some(suggestion) = searcher.context.take_suggestion() else { return Payoff::Continues };
        searcher.publish();
        searcher.round_suggestion(&suggestion);
        let patience = self.roundings.min(searcher.state.rng.u32(PATIENCE));
        self.roundings += 1;
        let weights = searcher.state.move_weights;
        let gap = stage.value.map_or(f64::MAX, |value| weights.weigh(value - stage.bound));
        match searcher.repair_rounding(&suggestion, patience, Technique::Rounding) {
            Some(cost) if cost - weights.weigh(stage.bound) < PROMISING_GAP * gap => Payoff::Promising,
            _ => Payoff::Ended,
        }
    }
}

impl Searcher<'_> {
    /// Makes the suggested changes to today's layout and finds nodes for what leaves, the largest first.
    /// Returns the partitions for which that took an overload or further moves.
    pub(crate) fn round_suggestion(&mut self, suggestion: &Suggestion) -> Vec<PartitionId> {
        self.begin_afresh(&suggestion.ceilings);
        let (context, state) = (self.context, &mut self.state);
        let mut changed: Vec<PartitionId> =
            suggestion.partitions().chain(context.presolve.must_change.iter().copied()).collect();
        changed.sort_unstable();
        changed.dedup();
        changed.retain(|&id| state.dense.problem.service_of(id).target != Target::EveryNode && state.counts[id] > 0);
        let mut jobs = Vec::new();
        for id in changed {
            let fallback = state.placement(id);
            let dropped = follow_decisions(state, id, suggestion.of(id), fallback.len() as u32);
            let pending = state.slots[state.slots_of(id)].iter().filter(|slot| slot.node == NOWHERE);
            jobs.push((pending.map(|slot| state.dense.size(slot.load())).fold(0.0, f64::max), id, fallback, dropped));
        }
        jobs.sort_by(|a, b| b.0.total_cmp(&a.0));
        let zone_of =
            |change: &Change| Some((state.slots_of(change.partition).start + change.origin? as usize, change.zone?));
        let zones: FxHashMap<SlotId, u8> = suggestion.changes.iter().filter_map(zone_of).collect();
        let prefers = |slot: SlotId, node: NodeId| zones.get(&slot).is_none_or(|&zone| zone == context.zones.of(node));
        let mut hard_to_place = Vec::new();
        for (_, id, fallback, dropped) in jobs {
            let count = fallback.len() as u32;
            state.begin();
            let is_filled = state.fill(id, count, &dropped, &prefers);
            let overloads = |slot: SlotId| {
                state.slots[slot].node != state.slots[slot].home && state.penalties[state.slots[slot].node] > 0.0
            };
            if !is_filled || state.changed_since(0).any(overloads) {
                hard_to_place.push(id);
            }
            if !is_filled && state.place_by_flow(id, count, None).is_none() {
                state.assign(id, &fallback);
            }
        }
        hard_to_place
    }

    /// Repairs what [`Searcher::round_suggestion`] left, anneals it, and submits it. Returns its cost, if it became feasible.
    ///
    /// The more `patience`, the lower the weights start and the slower they rise, which finds cheaper repairs.
    pub(crate) fn repair_rounding(&mut self, suggestion: &Suggestion, patience: u32, source: Technique) -> Option<f64> {
        let (context, state) = (self.context, &mut self.state);
        let (shared, scale) = (context.shared, context.cost_scale);
        state.reset_weights_for_repair(patience, scale);
        // Patterns are at their best where they relieve today's overloads, so those should not come back lightly.
        guard_overloads(state, &context.start, GUARD_WEIGHT * scale.cheap_move);
        let effort = BASE_EFFORT + EFFORT_PER_CHANGE * suggestion.changes.len() as u64;
        let nodes = state.residents.len();
        if nodes <= SMALL_CLUSTER && patience > 0 && state.rng.f64() < ANNEALED_SHARE {
            state.commit();
            state.anneal((0..nodes as u32).collect(), (nodes * STEPS_PER_NODE) << patience, &scale);
        }
        state.repair((REPAIR_FACTOR * effort) << patience, scale).then_some(())?;
        let (weights, unit) = (state.move_weights, state.move_weights.unit());
        let bound = weights.weigh(shared.bound(unit, &suggestion.ceilings));
        self.anneal_down_to(bound + COST_TOLERANCE, effort << (patience / 2));
        // Checking a layout takes time, so one that plainly costs more than the incumbent is not submitted.
        let is_cost_decisive = weights.is_plain() && shared.stage().is_none_or(|stage| stage.objective == unit);
        let to_beat = weights.weigh(shared.best().map_or(u64::MAX, |best| best.report.values[unit]));
        if self.state.cost < to_beat || !is_cost_decisive {
            self.submit(source);
        }
        Some(self.state.cost)
    }
}

/// Makes each overload that `other` has weigh at least `price` for a typical load.
fn guard_overloads(state: &mut State, other: &State, price: f64) {
    for node in other.overloaded.members().iter().copied().map(NodeId) {
        let lanes = state.lanes(node);
        let dimensions = other.excess[lanes.clone()].as_flattened().iter().zip(state.dense.units.as_flattened());
        for (weight, (_, unit)) in
            state.weights[lanes].as_flattened_mut().iter_mut().zip(dimensions).filter(|(_, (excess, _))| **excess > 0.0)
        {
            *weight = weight.max(price / unit);
        }
        state.refresh(node);
    }
}

/// Gives the running replicas their decisions, and places those arrivals that keep the domain limits.
/// Returns the dropped replicas, in order.
fn follow_decisions(state: &mut State, id: PartitionId, changes: &[Change], count: u32) -> Vec<SlotId> {
    let (partition, slots) = (&state.dense.problem.partitions[id], state.slots_of(id));
    let origins = 0..partition.running.len() as u32;
    let mut decisions: SmallVec<[ReplicaDecision; 8]> =
        origins.clone().map(|origin| ReplicaDecision::Stay { primary: partition.primary == Some(origin) }).collect();
    for change in changes.iter().rev() {
        change.origin.into_iter().for_each(|origin| decisions[origin as usize] = change.decision);
    }
    let decision = |origin: u32| decisions[origin as usize];
    let leader = partition.primary.into_iter().chain(origins.clone()).find(|&origin| decision(origin).leads());
    let leader = leader.or((origins.is_empty() && state.slots[slots.start].stateful).then_some(0));
    let (mut dropped, batch) = (Vec::new(), state.open_batch(slots.len()));
    for (origin, slot) in (0..).zip(slots.clone()) {
        let decision = origins.contains(&origin).then(|| decision(origin));
        let stays = matches!(decision, Some(ReplicaDecision::Stay { .. }));
        state.put(slot, if stays { state.slots[slot].home } else { NOWHERE }, leader == Some(origin));
        dropped.extend((decision == Some(ReplicaDecision::Drop)).then_some(slot));
    }
    for change in changes {
        let ReplicaDecision::Arrive(class) = change.decision else { continue };
        if slots.len() > WIDE && state.shared.is_over() {
            break;
        }
        let suits = |&slot: &SlotId| {
            let own = &state.slots[slot];
            own.node == NOWHERE
                && own.load() == class.load
                && (own.primary || !class.primary)
                && dropped.binary_search(&slot).is_err()
                && state.may_hold(slot, change.node)
        };
        if let Some(slot) = slots
            .clone()
            .find(suits)
            .filter(|_| state.counts[id] < count && has_domain_room(state, id, count, change.node))
        {
            state.put(slot, change.node, state.slots[slot].primary);
        }
    }
    state.close_batch(batch);
    dropped
}

fn has_domain_room(state: &mut State, id: PartitionId, count: u32, node: NodeId) -> bool {
    let (dense, limits) = (state.dense, state.domain_limits_at(id, count).clone());
    limits.levels.iter().all(|&level| {
        let domain = dense.path(node)[level];
        let held = state.placed(id).filter(|&slot| dense.path(state.slots[slot].node)[level] == domain).count();
        held < limits.range(dense.problem, dense.levels[level], domain).high as usize
    })
}
