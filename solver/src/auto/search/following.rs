//! Turns the patterns of the relaxation into a layout.

use quorate_models::{PartitionId, Values};

use super::Searcher;
use super::state::{NOWHERE, SlotId, State};
use crate::auto::limits::Limits;
use crate::auto::patterns::{Change, Fate};

impl Searcher<'_> {
    /// Makes `changes` to today's layout and finds nodes for what leaves. Returns the partitions for which that
    /// took an overload or further moves.
    pub(in crate::auto) fn follow(&mut self, ceilings: &Values, changes: &mut [Change]) -> Vec<PartitionId> {
        let (context, state) = (self.context, &mut self.state);
        let problem = state.frame.problem;
        (self.held, self.annealing) = (None, None);
        state.restart(&context.start);
        if let Some(best) = context.board.best().filter(|_| context.slack(ceilings) > 0) {
            context.survey.unsettled.iter().for_each(|&id| _ = state.assign(id, &best.layout.placements[id]));
        }
        state.set_limits(&Limits::implied(state.frame, ceilings));
        state.prepare(true, context.prices);
        changes.sort_by_key(|change| change.partition);
        let mut touched: Vec<PartitionId> =
            changes.iter().map(|change| change.partition).chain(context.survey.unsettled.iter().copied()).collect();
        touched.sort_unstable();
        touched.dedup();
        touched
            .retain(|&id| problem.service_of(id).target != quorate_models::Target::EveryNode && state.counts[id] > 0);
        let mut jobs: Vec<_> = touched
            .into_iter()
            .map(|id| {
                let own = &changes[changes.partition_point(|change| change.partition < id)
                    ..changes.partition_point(|change| change.partition <= id)];
                let fallback = state.placement(id);
                let dropped = state.depart(id, own, fallback.len() as u32);
                let size = state
                    .slots_of(id)
                    .filter(|&slot| state.slots[slot].node == NOWHERE)
                    .map(|slot| state.frame.size(state.slots[slot].load()))
                    .fold(0.0, f64::max);
                (size, id, fallback, dropped)
            })
            .collect();
        jobs.sort_by(|a, b| b.0.total_cmp(&a.0));
        let zoned = changes.iter().filter_map(|change| {
            Some((state.slots_of(change.partition).start + change.origin? as usize, change.zone?))
        });
        let zones: rustc_hash::FxHashMap<SlotId, u8> = zoned.collect();
        let mut troubled = Vec::new();
        for (_, id, fallback, dropped) in jobs {
            let count = fallback.len() as u32;
            state.begin();
            let is_filled = state.fill(id, count, &dropped, &|slot, node| {
                zones.get(&slot).is_none_or(|&zone| zone == context.zones.of(node))
            });
            if !is_filled
                || state.changed_since(0).any(|slot| {
                    state.penalties[state.slots[slot].node] > 0.0 && state.slots[slot].node != state.slots[slot].home
                })
            {
                troubled.push(id);
            }
            if !is_filled && state.replace(id, count, None).is_none() {
                state.assign(id, &fallback);
            }
        }
        troubled
    }

    /// Repairs what [`Searcher::follow`] left, anneals it, and offers it. Returns whether it beat the incumbent.
    ///
    /// The more `patience`, the lower the weights start and the slower they rise, which finds cheaper repairs.
    pub(in crate::auto) fn finish_following(&mut self, effort: u64, patience: u32) -> bool {
        let board = self.context.board;
        let (c0, w0, o0) = (self.state.cost, self.state.work, self.state.overloaded.members().len());
        self.state.melt(patience, self.context.prices);
        // The patterns are at their best where they relieve today's overloads, so those should not come back lightly.
        for &node in self.context.start.overloaded.members() {
            let lanes = self.state.lanes(quorate_models::NodeId(node));
            let today = self.context.start.excess[lanes.clone()].as_flattened().iter().zip(self.state.frame.units.as_flattened());
            for (weight, (&excess, unit)) in self.state.weights[lanes].as_flattened_mut().iter_mut().zip(today) {
                if excess > 0.0 {
                    *weight = weight.max(tune!("FH", 0.1) * self.context.prices.cheap_move / unit);
                }
            }
            self.state.refresh(quorate_models::NodeId(node));
        }
        let ok = self.state.squeeze(tune!("FQ", 10.0) as u64 * effort << patience, board);
        if tune!("LOG", 0.0) > 0.0 { eprintln!("   from {c0:.0} over {o0} patience {patience} to {:.0} {ok} work {}", self.state.cost, (self.state.work - w0) / 100000); }
        if tune!("EXIT", 0.0) > 0.0 && c0 < 30000.0 { std::process::exit(0); }
 if !ok {
            return false;
        }
        self.state.commit();
        let end = self.state.work + effort;
        let to_beat = board.best().map_or(u64::MAX, |best| best.report.values[quorate_models::Objective::MoveCost]) as f64;
        let bound = board.stage().map_or(0, |stage| stage.bound) as f64;
        while self.state.work < end && !board.is_over() && self.state.cost > bound + 0.5 {
            self.episode();
        }
        let is_better = self.state.cost < to_beat;
        (is_better || self.state.very_high_price > 0.0) && self.submit() && is_better
    }
}

impl State<'_> {
    /// Becomes `start` again, but keeps its own work and random numbers.
    pub(super) fn restart(&mut self, start: &Self) {
        let (work, rng) = (self.work, self.rng.clone());
        self.clone_from(start);
        (self.work, self.rng) = (work + 2 * self.slots.len() as u64, rng);
    }

    /// Gives the running replicas their fates, and seats those arrivals that keep the domain limits. Returns the dropped ones.
    fn depart(&mut self, id: PartitionId, changes: &[Change], count: u32) -> Vec<SlotId> {
        let (partition, slots) = (&self.frame.problem.partitions[id], self.slots_of(id));
        let fate = |origin: u32| {
            let change = changes.iter().find(|change| change.origin == Some(origin));
            change.map_or(Fate::Stay { primary: partition.primary == Some(origin) }, |change| change.fate)
        };
        let origins = 0..partition.running.len() as u32;
        let leader = partition.primary.into_iter().chain(origins.clone()).find(|&origin| fate(origin).leads());
        let leader = leader.or((origins.is_empty() && self.slots[slots.start].stateful).then_some(0));
        let mut dropped = Vec::new();
        for (origin, slot) in (0..).zip(slots.clone()) {
            let fate = origins.contains(&origin).then(|| fate(origin));
            let stays = matches!(fate, Some(Fate::Stay { .. }));
            self.put(slot, if stays { self.slots[slot].home } else { NOWHERE }, leader == Some(origin));
            dropped.extend((fate == Some(Fate::Drop)).then_some(slot));
        }
        for change in changes {
            let Fate::Arrive(class) = change.fate else { continue };
            let suits = |&slot: &SlotId| {
                let own = &self.slots[slot];
                own.node == NOWHERE
                    && own.load() == class.load
                    && (own.primary || !class.primary)
                    && !dropped.contains(&slot)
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
        dropped
    }

    fn has_domain_room(&mut self, id: PartitionId, count: u32, node: quorate_models::NodeId) -> bool {
        let (frame, shape) = (self.frame, self.shape_at(id, count).clone());
        shape.levels.iter().all(|&level| {
            let domain = frame.path(node)[level];
            let held = self.placed(id).filter(|&slot| frame.path(self.slots[slot].node)[level] == domain).count();
            held < shape.range(frame.problem, frame.levels[level], domain).high as usize
        })
    }
}
