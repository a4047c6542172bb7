//! Finds a first legal layout: at the bounds if it can, then in the reserve, then with replicas left out.

use quorate_models::{Layout, Objective, Values};

use super::Searcher;
use crate::dense::limits::Limits;
use crate::search::state::State;

impl Searcher<'_> {
    /// One attempt. Attempts heed the cost and ignore it in turns, and each pair gets twice the effort of the last.
    pub(crate) fn establish(&mut self) {
        let context = self.context;
        let (thrifty, effort) = (self.attempts.is_multiple_of(2), self.base_effort() << (self.attempts / 2).min(20));
        if let Some(layout) = context.shared.options.warm_start.as_ref().filter(|_| self.attempts == 0) {
            self.state.take_legal_parts(layout);
        }
        // An attempt with nothing to move must count too, or the prover would wait for ever.
        (self.attempts, self.state.work) = (self.attempts + 1, self.state.work + 1_000);
        let (hopeful, open) = (context.hopeful_ceilings(Objective::MoveCost), context.shared.open_ceilings());
        let may_all_fit = hopeful[Objective::Unplaced] == context.least_unplaced;
        let has_reserve = Limits::implied(context.dense, &hopeful) != Limits::implied(context.dense, &open);
        let may_spare_reserve = has_reserve && hopeful[Objective::Reserve] == 0;
        if may_all_fit
            && ((may_spare_reserve && self.reach(&hopeful, thrifty, effort)) || self.reach(&open, thrifty, effort))
        {
            return;
        }
        let whole = self.state.clone();
        self.state.restart(&context.start);
        if (self.state.leave_out_all() || !may_all_fit) && self.reach(&open, thrifty, effort) {
            self.state.admit_what_fits(&context.presolve.partition_bounds);
            self.submit();
        } else {
            self.state.restart(if thrifty { &whole } else { &context.start });
        }
    }

    /// Tries to bring the state within the limits of `ceilings` and within the budget, and into the shared state.
    fn reach(&mut self, ceilings: &Values, thrifty: bool, effort: u64) -> bool {
        let (state, prices) = (&mut self.state, self.context.prices);
        state.set_limits(&Limits::implied(state.dense, ceilings));
        let is_feasible = if thrifty {
            state.reset_weights_for_repair(0, prices);
            state.repair(effort / 2, prices)
        } else {
            state.reset_weights_for_breakout(false, prices);
            self.fit(ceilings, u32::from(self.attempts % 4 == 2), effort)
        };
        is_feasible && self.meet_budget(ceilings, effort)
    }
}

impl State<'_> {
    /// Takes from `layout` each placement that is legal on its own and as large as the present one.
    fn take_legal_parts(&mut self, layout: &Layout) {
        for (id, replicas) in self.dense.problem.partition_ids().zip(&layout.placements) {
            if replicas.len() == self.counts[id] as usize && self.is_legal(id, replicas) {
                self.assign(id, replicas);
            }
        }
        self.commit();
    }
}
