//! Lowers `cost` by runs of [annealing](crate::search::cost_annealing), each several times as long as the last.
//!
//! A run gives its best layout only as it cools, so one that the time limit would cut short cools by the clock.

use std::time::{Duration, Instant};

use super::improver::Improver;
use super::searcher::Searcher;
use crate::Technique;
use crate::pace::{Pace, Payoff};
use crate::parameters::cost_annealing as tuning;
use crate::parameters::portfolio::WITHOUT_REST;
use crate::parameters::searcher::PUBLISHING_INTERVAL;
use crate::search::cost_annealing::CostAnnealer;
use crate::shared::Stage;

#[derive(Default)]
pub(super) struct CostAnnealing {
    /// The work and the time of the last run.
    last: (u64, Duration),
}

impl Improver for CostAnnealing {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::CostAnnealing, WITHOUT_REST)
    }

    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) -> Payoff {
        let (shared, slots, started) = (searcher.context.shared, searcher.state.slots.len() as u64, Instant::now());
        let (work, time) = (self.next_work(searcher, stage), shared.time_left().mul_f64(tuning::TIME_SHARE));
        let value = searcher.begin_from_incumbent(&stage.ceilings).report.values[stage.objective];
        let (begun, most_cost) = (searcher.work(), searcher.most_cost(&stage.ceilings));
        let Some(mut annealer) = CostAnnealer::new(&mut searcher.state, &stage.ceilings, most_cost) else {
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
            if is_best && searcher.state.is_feasible() && searcher.work() > published + PUBLISHING_INTERVAL * slots {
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
    /// The work of the next run. One long run beats two short ones, so a thread with no other duty may take all the time.
    fn next_work(&self, searcher: &Searcher, stage: &Stage) -> f64 {
        let (shared, (work, time)) = (searcher.context.shared, self.last);
        let is_free = searcher.is_dedicated && !shared.options.is_untimed && shared.stage() == Some(*stage);
        if is_free && time.mul_f64(tuning::GROWTH as f64 * tuning::STRETCH) > shared.time_left() {
            return f64::INFINITY;
        }
        (tuning::GROWTH * work).max(tuning::FIRST_WORK_PER_REPLICA * searcher.state.slots.len() as u64) as f64
    }
}
