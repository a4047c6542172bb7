//! Finds a first legal layout: at the bounds if it can, then in the reserve, then with replicas left out.

use quorate_models::{Objective, Values};

use super::searcher::Searcher;
use crate::Technique;
use crate::dense::limits::Limits;
use crate::parameters::searcher::{ATTEMPT_WORK, MOST_DOUBLINGS};
use crate::search::descent::Descent;

#[derive(Default)]
pub(crate) struct Construction {
    attempts: u32,
}

impl Construction {
    /// One attempt. Attempts heed the cost and ignore it in turns, and each pair gets twice the effort of the last.
    pub(crate) fn step(&mut self, searcher: &mut Searcher) {
        let context = searcher.context;
        if let Some(layout) = context.shared.options.warm_start.as_ref().filter(|_| self.attempts == 0) {
            searcher.state.take_legal_parts(layout);
        }
        let attempt = Attempt {
            heeds_cost: self.attempts.is_multiple_of(2),
            descends: self.attempts % 4 == 1,
            effort: searcher.base_effort() << (self.attempts / 2).min(MOST_DOUBLINGS),
        };
        let open = context.shared.open_ceilings();
        let is_limited = |objective| open.ceiling(objective).is_some();
        let is_minimised =
            context.shared.order.iter().find(|each| matches!(each, Objective::MoveCost | Objective::Moves));
        let counts = match (is_limited(Objective::Moves), is_limited(Objective::MoveCost)) {
            // Either of two budgets may be the one in the way, so pairs of attempts take turns.
            (true, true) => self.attempts % 4 < 2,
            (false, false) => is_minimised == Some(&Objective::Moves),
            (counts, _) => counts,
        };
        searcher.measure_in(if counts { Objective::Moves } else { Objective::MoveCost }, &open);
        self.attempts += 1;
        searcher.state.work += ATTEMPT_WORK;
        let hopeful = context.hopeful_ceilings(Objective::MoveCost);
        let may_all_fit = hopeful[Objective::Unplaced] == context.least_unplaced;
        let has_reserve = Limits::implied(context.dense, &hopeful) != Limits::implied(context.dense, &open);
        let may_spare_reserve = has_reserve && hopeful[Objective::Reserve] == 0;
        if may_all_fit && ((may_spare_reserve && attempt.reach(searcher, &hopeful)) || attempt.reach(searcher, &open)) {
            return;
        }
        let whole = searcher.state.clone();
        searcher.copy(&context.start);
        if (searcher.state.leave_out_all() || !may_all_fit) && attempt.reach(searcher, &open) {
            searcher.state.admit_what_fits(&context.presolve.partition_bounds);
            searcher.submit(Technique::Construction);
        } else {
            searcher.copy(if attempt.heeds_cost { &whole } else { &context.start });
        }
    }
}

struct Attempt {
    heeds_cost: bool,
    /// Whether a descent comes before the breakout search, where that ignores the cost.
    descends: bool,
    effort: u64,
}

impl Attempt {
    /// Tries to bring the state within the limits of `ceilings` and within the budget, and submits it.
    fn reach(&self, searcher: &mut Searcher, ceilings: &Values) -> bool {
        let (state, scale) = (&mut searcher.state, searcher.context.cost_scale);
        state.set_limits(&Limits::implied(state.dense, ceilings));
        let is_feasible = if self.heeds_cost {
            state.reset_weights_for_repair(0, scale);
            state.repair(self.effort / 2, scale)
        } else {
            state.reset_weights_for_breakout(false, scale);
            searcher.restore_feasibility(ceilings, Descent::with_slowness(self.descends.into()), self.effort)
        };
        is_feasible && searcher.meet_budget(ceilings, self.effort, Technique::Construction)
    }
}
