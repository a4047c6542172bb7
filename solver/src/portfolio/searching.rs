//! One thread's search: it chooses an open objective, and then the first of its improvers that is due.

use std::time::Instant;

use quorate_models::Objective;

use crate::Technique;
use crate::context::Context;
use crate::dense::move_weights::choose_unit;
use crate::improvers::{self, Construction, Improver, Searcher};
use crate::pace::Paced;
use crate::parameters::portfolio::{PRECEDENCE, TURN_WORK};
use crate::shared::Stage;

pub(super) struct Searching<'a> {
    searcher: Searcher<'a>,
    construction: Construction,
    /// There is one for each objective.
    teams: [Team; Objective::ALL.len()],
}

/// The improvers of one objective. Their clock is the work that they have done together.
struct Team {
    improvers: Vec<Paced<dyn Improver>>,
    clock: u64,
}

impl<'a> Searching<'a> {
    pub(super) fn new(context: &'a Context<'a>, seed: u64, is_dedicated: bool) -> Self {
        let team = |objective| {
            let used =
                improvers::for_objective(objective).into_iter().filter(|each| context.shared.uses(each.profile().0));
            Team { improvers: used.map(Paced::new).collect(), clock: 0 }
        };
        Self {
            searcher: Searcher::new(context, seed, is_dedicated),
            construction: Construction::default(),
            teams: Objective::ALL.map(team),
        }
    }

    pub(super) fn work(&self) -> u64 {
        self.searcher.work()
    }

    /// Does a slice of work.
    pub(super) fn step(&mut self) {
        let (context, started, before) = (self.searcher.context, Instant::now(), self.work());
        let Some(best) = context.shared.best() else {
            self.construction.step(&mut self.searcher);
            return context.shared.tally(Technique::Construction, self.work() - before, started);
        };
        self.searcher.publish_if_overtaken(&best);
        let stages = context.shared.open_stages();
        let turn = |&(position, stage): &(i32, &Stage)| {
            (self.teams[stage.objective as usize].clock as f64 * PRECEDENCE.powi(position)) as u64
        };
        let Some((_, stage)) = (0..).zip(&stages).min_by_key(turn) else { return };
        // Tightening aims at the bound, and one that is far too low would move replicas for nothing.
        if stage.objective.move_rates().is_none() {
            context.count(stage.objective, &stage.ceilings);
        }
        if context.shared.bound(stage.objective, &stage.ceilings) == stage.bound {
            let unit = choose_unit(stage.objective, &stage.ceilings, &best.report.values);
            self.searcher.measure_in(unit, &stage.ceilings);
            self.teams[stage.objective as usize].step(&mut self.searcher, stage);
        }
    }

    pub(super) fn finish(&mut self) {
        self.searcher.publish();
    }
}

impl Team {
    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) {
        searcher.state.work += TURN_WORK;
        let (shared, clock, before) = (searcher.context.shared, self.clock, searcher.work());
        self.clock += TURN_WORK;
        let is_due = |each: &&mut Paced<dyn Improver>| {
            each.due <= clock && each.technique.head_start(searcher, stage).is_some_and(|wait| wait <= clock)
        };
        let Some(chosen) = self.improvers.iter_mut().find(is_due) else { return };
        let (technique, pace) = chosen.technique.profile();
        let (started, gains) = (Instant::now(), shared.gains(technique));
        let payoff = chosen.technique.step(searcher, stage);
        let work = searcher.work() - before;
        self.clock += work;
        chosen.rest(pace, (payoff, shared.gains(technique) > gains), work, self.clock);
        shared.tally(technique, work, started);
    }
}
