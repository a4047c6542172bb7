//! The proving side: it counts each new stage, and then gives the turn to the first bounder that is due.

use std::time::Instant;

use quorate_models::Objective;

use crate::bounds::{self, Bounder, Turn};
use crate::context::Context;
use crate::pace::Paced;
use crate::shared::Stage;

pub(super) struct Proving<'a> {
    context: &'a Context<'a>,
    bounders: Vec<Paced<dyn Bounder + 'a>>,
    pub(super) work: u64,
}

impl<'a> Proving<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        let used = bounds::all(context).into_iter().filter(|each| context.shared.uses(each.profile().0));
        Self { context, bounders: used.map(Paced::new).collect(), work: 0 }
    }

    /// Does a slice of work, or returns false if no bounder is due. `searched` is the work of the search so far.
    /// Unless the thread `may_search` in the meantime, nothing is gained by waiting, so the next bounder is due at once.
    pub(super) fn step(&mut self, searched: u64, may_search: bool) -> bool {
        let (context, shared) = (self.context, self.context.shared);
        let stages = if shared.best().is_some() { shared.open_stages() } else { self.hopeful_stages() };
        let mut counts = stages.iter().map(|stage| context.count(stage.objective, &stage.ceilings));
        if let Some(work) = counts.find(|&work| work > 0) {
            self.work += work;
            return true;
        }
        let Some(first) = shared.stage() else { return false };
        let is_covered = self.bounders.iter().any(|each| each.technique.can_close(&first));
        let (turn, clock) = (Turn { first, stages: &stages, searched, is_covered }, searched + self.work);
        let dues = self
            .bounders
            .iter_mut()
            .filter_map(|each| Some((each.technique.head_start(&turn)?.max(each.due).max(clock), each)));
        let Some((_, chosen)) = dues.min_by_key(|&(due, _)| due).filter(|&(due, _)| due == clock || !may_search) else {
            return false;
        };
        let (technique, pace) = chosen.technique.profile();
        let (started, gains) = (Instant::now(), shared.gains(technique));
        let (payoff, work) = chosen.technique.step(&turn);
        self.work += work;
        chosen.rest(pace, (payoff, shared.gains(technique) > gains), work, clock + work);
        shared.tally(technique, work, started);
        true
    }

    pub(super) fn finish(&mut self) {
        if self.context.shared.options.certify {
            // The records keep the first tree that they get, and the last bounder's is the one for the moves themselves.
            self.bounders.iter_mut().rev().for_each(|each| each.technique.keep_for_certificate());
        }
    }

    /// With no layout yet: each objective as if those before it will meet their bounds, then the moves with no such hope.
    fn hopeful_stages(&self) -> Vec<Stage> {
        let shared = self.context.shared;
        let stage = |objective, ceilings| Stage { objective, ceilings, value: None, bound: 0 };
        let early =
            shared.order.iter().take_while(|objective| matches!(objective, Objective::Unplaced | Objective::Reserve));
        let mut stages: Vec<Stage> =
            early.map(|&objective| stage(objective, self.context.hopeful_ceilings(objective))).collect();
        let hopeful = self.context.hopeful_ceilings(Objective::MoveCost);
        let was_refuted = hopeful[Objective::Unplaced] > self.context.least_unplaced || hopeful[Objective::Reserve] > 0;
        let (open, next) = (shared.open_ceilings(), shared.order.get(stages.len()).copied());
        for moves in [Objective::Moves, Objective::MoveCost] {
            if next == Some(moves) || open.ceiling(moves).is_some() {
                stages.push(stage(moves, if was_refuted { open } else { hopeful }));
            }
        }
        stages
    }
}
