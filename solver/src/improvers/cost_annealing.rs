//! Lowers `cost`, or an objective on moves, by runs of [annealing](crate::search::cost_annealing) that grow in length.
//!
//! A run gives its best layout only as it cools, so one that the time limit would cut short cools by the clock.

use std::time::{Duration, Instant};

use quorate_models::{CostFunction, Objective};

use super::improver::Improver;
use super::searcher::Searcher;
use crate::Technique;
use crate::pace::{Pace, Payoff};
use crate::parameters::cost_annealing::{self as tuning, Runs};
use crate::parameters::searcher::PUBLISHING_INTERVAL;
use crate::search::cost_annealing::CostAnnealer;
use crate::shared::Stage;

pub(super) struct CostAnnealing {
    runs: Runs,
    /// The work and the time of the last run.
    last: (u64, Duration),
}

impl Improver for CostAnnealing {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::CostAnnealing, self.runs.pace)
    }

    /// On moves it pays only where no tree suggests layouts, and where the time allows many proposals for each replica.
    fn head_start(&self, searcher: &Searcher, stage: &Stage) -> Option<u64> {
        if stage.objective.move_rates().is_none() {
            return Some(0);
        }
        let (slots, value) = (searcher.state.slots.len() as u64, stage.value?);
        let suits = stage.hides_from_trees()
            && stage.ceilings.ceiling(Objective::Imbalance).is_none_or(|most| most == 0)
            && (value - stage.bound) as f64 > tuning::LEAST_GAP_ON_MOVES * value as f64;
        (suits && slots <= tuning::MOST_REPLICAS_ON_MOVES).then_some(tuning::HEAD_START_PER_REPLICA * slots)
    }

    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) -> Payoff {
        let (shared, slots, started) = (searcher.context.shared, searcher.state.slots.len() as u64, Instant::now());
        let (work, time) = (self.next_work(searcher, stage), shared.time_left().mul_f64(tuning::TIME_SHARE));
        let function = match stage.objective.move_rates() {
            Some(rates) => CostFunction { moves: vec![(rates, 1)], ..CostFunction::default() },
            None => shared.problem.cost.clone().unwrap_or_default(),
        };
        searcher.publish();
        let best = searcher.begin_from_incumbent(&stage.ceilings);
        // Where emptying nodes has paid, overloads would only open them again.
        if function.per_node > 0 && shared.gains(Technique::Consolidation) > 0 {
            let used = best.report.values[Objective::Nodes];
            searcher.preserve(&stage.ceilings.with(Objective::Nodes, used), &best.report.loads);
        }
        let value = best.report.values[stage.objective];
        let (begun, most_cost) = (searcher.work(), searcher.most_cost(&stage.ceilings));
        let Some(mut annealer) = CostAnnealer::new(&mut searcher.state, function, &stage.ceilings, most_cost) else {
            return Payoff::Ended;
        };
        let (heat, mut published) = (annealer.first_temperature(value.saturating_sub(stage.bound)), begun);
        // The run is of use for as long as its objective is open under the same ceilings.
        let is_same = |now: &Stage| (now.objective, now.ceilings) == (stage.objective, stage.ceilings);
        while let Some(now) = shared.open_stages().into_iter().find(is_same).filter(|_| !shared.is_over()) {
            let progress = ((searcher.work() - begun) as f64 / work).max(started.elapsed().div_duration_f64(time));
            if progress >= 1.0 {
                break;
            }
            annealer.sweep(&mut searcher.state, heat, progress);
            let is_best = annealer.value == annealer.best && Some(annealer.best as u64) < now.value;
            if is_best
                && annealer.is_legal(&searcher.state)
                && searcher.work() > published + PUBLISHING_INTERVAL * slots
            {
                searcher.submit(Technique::CostAnnealing);
                published = searcher.work();
            }
        }
        searcher.state.roll_back();
        searcher.submit(Technique::CostAnnealing);
        self.last = (searcher.work() - begun, started.elapsed());
        Payoff::Ended
    }
}

impl CostAnnealing {
    pub(super) fn new(runs: Runs) -> Self {
        Self { runs, last: Default::default() }
    }

    /// The work of the next run. One long run beats two short ones, so a thread with no other duty may take all the time.
    fn next_work(&self, searcher: &Searcher, stage: &Stage) -> f64 {
        let (shared, (work, time)) = (searcher.context.shared, self.last);
        let is_free = searcher.is_dedicated && !shared.options.is_untimed && shared.stage() == Some(*stage);
        if is_free && time.mul_f64(self.runs.stretch) > shared.time_left() {
            return f64::INFINITY;
        }
        (self.runs.growth * work).max(self.runs.first_work_per_replica * searcher.state.slots.len() as u64) as f64
    }
}
