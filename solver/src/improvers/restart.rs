//! Lowers `move-cost` or `moves` by descending from today's layout again, each time more slowly.
//!
//! Where the nodes end up nearly full, annealing finds too little room to change much, and starting over does better.

use super::improver::Improver;
use super::searcher::Searcher;
use crate::Technique;
use crate::pace::{Pace, Payoff};
use crate::parameters::portfolio::RESTART;
use crate::parameters::searcher::{
    MOST_RESTART_DOUBLINGS, PROMISING_RESTART, RESTART_ANNEALING_PARTS, RESTART_GAP, RESTART_GAP_MOVES,
    RESTART_HEAD_START_PARTS,
};
use crate::search::descent::Descent;
use crate::shared::Stage;

#[derive(Default)]
pub(super) struct Restart {
    restarts: u32,
}

impl Improver for Restart {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::Restart, RESTART)
    }

    fn head_start(&self, searcher: &Searcher, stage: &Stage) -> Option<u64> {
        let (weights, cheap_move) = (searcher.state.move_weights, searcher.context.cost_scale.cheap_move);
        let (value, bound) = (weights.weigh(stage.value?), weights.weigh(stage.bound));
        let is_gap_wide = value - bound > (RESTART_GAP * value).max(RESTART_GAP_MOVES * cheap_move);
        // Under a ceiling on `nodes`, reselection does the same on a better choice of them.
        // Only the unit of the search's cost has a gap to measure it by.
        (stage.objective == weights.unit() && is_gap_wide && !stage.hides_from_trees() && searcher.may_descend())
            .then(|| searcher.base_effort() / RESTART_HEAD_START_PARTS)
    }

    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) -> Payoff {
        searcher.publish();
        let (slowness, started) = (2 << self.restarts.min(MOST_RESTART_DOUBLINGS), searcher.work());
        self.restarts += 1;
        searcher.begin_afresh(&stage.ceilings);
        searcher.finish_restart(stage, (slowness, started), Technique::Restart)
    }
}

impl Searcher<'_> {
    /// Descends with this `slowness` on a state that was begun afresh when the work was at `started`. If that ends near
    /// the incumbent's cost, it anneals the layout and submits it.
    pub(super) fn finish_restart(
        &mut self,
        stage: &Stage,
        (slowness, started): (u32, u64),
        source: Technique,
    ) -> Payoff {
        let value = stage.value.unwrap_or(0);
        let near = stage.ceilings.with(stage.objective, (value as f64 * PROMISING_RESTART) as u64);
        if !self.restore_feasibility(&near, Descent::with_slowness(slowness), self.base_effort())
            || self.state.cost >= self.most_cost(&near)
        {
            return Payoff::Ended;
        }
        let effort = (self.work() - started) / RESTART_ANNEALING_PARTS;
        self.meet_budget(&stage.ceilings.with(stage.objective, value), effort, source);
        Payoff::Promising
    }
}
