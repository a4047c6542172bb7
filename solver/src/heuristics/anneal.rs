//! Simulated annealing on Service Fabric's schedule.
//!
//! As there, a chain runs in rounds, cools only after a round that brings no new best, and ends once
//! it is frozen; several chains run in turn and the best wins. Steps that break a partition's rules
//! are discarded. Unlike there, a node may be overloaded on the way, at a price that rises while it is.

use quorate_models::{Layout, Objective, PartitionId};
use rustc_hash::FxHashSet;

use super::Task;
use super::energy::Energy;
use super::place::{Placer, Request};
use super::state::Room;
use super::steps::Stepper;
use crate::parameters::baselines as tuning;

/// The best legal layout so far.
struct Best {
    layout: Layout,
    rank: Option<Vec<u64>>,
    /// The partitions that may differ between it and the chain.
    stale: FxHashSet<PartitionId>,
}

pub(super) fn run(mut placer: Placer, task: &Task) -> Layout {
    if !placer.state.problem.partition_ids().all(|id| placer.state.is_sound(id)) {
        return placer.state.layout;
    }
    let mut best = Best { layout: placer.state.layout.clone(), rank: None, stale: FxHashSet::default() };
    for (index, (temperature, cooling)) in tuning::CHAINS.into_iter().enumerate() {
        let mut chain = Chain {
            energy: Energy::new(&placer.state, task),
            stepper: Stepper::new(&placer, task.goal()),
            placer: &mut placer,
            best: &mut best,
            task,
            lowest: f64::INFINITY,
        };
        chain.record();
        if index % 2 == 1 && chain.best.rank.is_some() {
            chain.force_missing();
        }
        chain.cool(temperature, cooling);
        if best.rank.is_some() {
            best.stale.drain().for_each(|id| placer.state.replace(id, best.layout.placements[id].clone()));
            placer.state.commit();
        }
    }
    placer.state.layout
}

struct Chain<'a, 'p> {
    placer: &'a mut Placer<'p>,
    best: &'a mut Best,
    task: &'a Task,
    energy: Energy,
    stepper: Stepper,
    /// The lowest energy of a legal layout in this chain.
    lowest: f64,
}

impl Chain<'_, '_> {
    /// Places missing replicas on nodes without room, for the chain to make some.
    fn force_missing(&mut self) {
        for id in self.placer.state.problem.partition_ids() {
            if self.placer.state.shortfall(id) > 0 && !self.task.is_over() {
                let least = self.placer.state.layout.placements[id].len() + 1;
                self.placer.place(id, Request { least, ..Request::within(Room::Any) });
            }
        }
        self.energy.update(&mut self.placer.state);
        self.accept();
    }

    fn cool(&mut self, mut temperature: f64, cooling: f64) {
        let mut frozen = 0;
        while frozen < tuning::FROZEN_ROUNDS && !self.is_done() {
            let improved = self.run_round(temperature);
            self.energy.reprice(&self.placer.state);
            if improved {
                frozen = 0;
            } else if temperature < tuning::FROZEN_BELOW {
                frozen += 1;
            } else {
                temperature *= cooling;
            }
        }
    }

    fn is_done(&self) -> bool {
        self.task.is_over() || self.best.rank.as_ref().is_some_and(|rank| rank.iter().all(|&value| value == 0))
    }

    /// Returns whether the round found a new best.
    fn run_round(&mut self, temperature: f64) -> bool {
        let steps = tuning::ROUND.max(self.placer.state.problem.partitions.len());
        let mut improved = false;
        for step in 0..steps {
            if step % tuning::STEPS_PER_CLOCK == 0 && self.task.is_over() {
                break;
            }
            let allowed = self.energy.total(&self.placer.state) - temperature * self.placer.rng.f64().ln();
            let stepped = self.stepper.step(self.placer, &mut self.energy).is_some();
            if stepped {
                self.energy.update(&mut self.placer.state);
            }
            if stepped && self.energy.total(&self.placer.state) <= allowed {
                self.accept();
                improved |= self.record();
            } else {
                self.placer.state.roll_back(0);
                self.energy.update(&mut self.placer.state);
            }
        }
        improved
    }

    fn accept(&mut self) {
        for (id, _) in self.placer.state.journal.drain(..) {
            self.best.stale.insert(id);
            self.stepper.note_change(id);
        }
    }

    /// Keeps the layout if it is legal and the best so far.
    fn record(&mut self) -> bool {
        let state = &self.placer.state;
        if !self.energy.is_legal(state) {
            return false;
        }
        // These two take a pass over the nodes, which is worth it only at a new low.
        if matches!(self.task.goal(), Objective::Peak | Objective::Imbalance) {
            let energy = self.energy.total(state);
            if energy >= self.lowest {
                return false;
            }
            self.lowest = energy;
        }
        let rank = self.energy.rank(state, &self.task.order);
        if self.best.rank.as_ref().is_some_and(|best| rank >= *best) {
            return false;
        }
        self.best.rank = Some(rank);
        let Best { layout, stale, .. } = self.best;
        stale.drain().for_each(|id| layout.placements[id].clone_from(&state.layout.placements[id]));
        true
    }
}
