//! Lowers the cost of moves: by annealing the incumbent, and by starting over from the prover's patterns.

use quorate_models::{NodeId, Objective, Values};

use super::Searcher;
use super::index_set::pick;
use super::state::{NOWHERE, State};
use crate::board::Stage;

impl Searcher<'_> {
    /// Follows the prover's latest suggestion if one is due. The better they do, the sooner the next.
    fn try_suggestion(&mut self, stage: &Stage) -> bool {
        let (count, due) = self.followed;
        let Some(suggestion) = (self.state.work >= due).then(|| self.context.take_suggestion()).flatten() else {
            return false;
        };
        self.publish();
        let started = self.state.work;
        self.follow(&suggestion);
        let patience = count.min(self.state.rng.u32(2..7));
        let cost = self.finish_following(&suggestion, patience);
        let gap = stage.value.map_or(f64::MAX, |value| (value - stage.bound) as f64);
        let pause = if cost.is_some_and(|cost| cost - (stage.bound as f64) < 1.2 * gap) { 0.2 } else { 1.5 };
        self.followed = (count + 1, self.state.work + ((self.state.work - started) as f64 * pause) as u64);
        true
    }

    pub(super) fn lower_cost(&mut self, stage: &Stage) {
        if self.try_suggestion(stage) {
            return;
        }
        let best = self.catch_up();
        if self.annealing.replace(stage.ceilings) != Some(stage.ceilings) {
            self.state.freeze(&stage.ceilings, &best.report.loads);
            self.state.reset_weights(self.context.prices.cheap_move * 0.5);
        }
        self.episode();
        // Checking a layout takes time in proportion to its size, so gains are published in batches.
        let meets_bound = self.state.cost < stage.bound as f64 + 0.5;
        if meets_bound || self.state.work > self.published.1 + 200 * self.state.slots.len() as u64 {
            self.publish();
        }
    }

    /// Anneals around a random node that has changes.
    pub(super) fn episode(&mut self) {
        let state = &mut self.state;
        let nodes = state.residents.len();
        let mut centre = 0;
        for _ in 0..nodes.min(64) {
            centre = state.rng.usize(..nodes);
            if state.has_avoidable_change(centre) {
                break;
            }
        }
        state.thrift = 1.0;
        state.anneal_around(NodeId::new(centre), &self.context.prices);
    }

    /// Anneals a feasible state until its cost is within `ceilings`, and offers it. Returns whether it is legal.
    pub(super) fn meet_budget(&mut self, ceilings: &Values, effort: u64) -> bool {
        let very_high = if self.state.very_high_price > 0.0 {
            ceilings[Objective::VeryHighMoves] as f64 * self.state.very_high_price
        } else {
            0.0
        };
        let (ceiling, end) = (very_high + ceilings[Objective::MoveCost] as f64 + 0.5, self.state.work + effort);
        self.state.commit();
        while self.state.cost > ceiling && self.state.work < end && !self.context.board.is_over() {
            self.episode();
        }
        self.submit()
    }
}

impl State<'_> {
    fn has_avoidable_change(&mut self, node: usize) -> bool {
        pick(&self.deviants[node], &mut self.rng)
            .map(|id| &self.slots[id])
            .is_some_and(|slot| slot.home != NOWHERE && self.frame.problem.may_stay(slot.partition, slot.home))
    }
}
