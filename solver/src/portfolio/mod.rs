//! The `auto` back end: local search and lower bounds side by side, until they meet.

mod prover;

use std::time::{Duration, Instant};

use quorate_models::Objective;

use prover::Prover;

use crate::SharedState;
use crate::context::Context;
use crate::dense::DenseProblem;
use crate::improvers::Searcher;

/// The most replicas that all searchers together hold, unless one alone holds more.
const SEARCHED_REPLICAS: usize = 1_000_000;

pub(crate) fn solve(shared: &SharedState) {
    if shared.is_over() {
        return;
    }
    let dense = DenseProblem::new(shared.problem, &shared.order);
    let Some(context) = Context::new(shared, &dense) else { return };
    // The search begins differently if not everything can fit.

    for objective in [Objective::Unplaced, Objective::Reserve] {
        context.count(objective, &context.hopeful_ceilings(objective));
    }
    // Each searcher has its own copy of the layout. Threads beyond them only help with pricing.
    let searchers = (SEARCHED_REPLICAS / context.start.slots.len().max(1)).max(1);
    let side_by_side = |pool: &rayon::ThreadPool| {
        pool.broadcast(|thread| {
            let _guard = AbortOnPanic(shared);
            match thread.index() {
                0 => context.prove_and_search(false),
                index if index <= searchers => context.search(index as u64),
                _ => {}
            }
        });
    };
    if context.threads == 1 || crate::with_pool(context.threads, side_by_side).is_none() {
        context.prove_and_search(true);
    }
}

/// A panic in one thread would otherwise show only once the others have run to the time limit.
struct AbortOnPanic<'a>(&'a SharedState<'a>);

impl Drop for AbortOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.abort();
        }
    }
}

impl Context<'_> {
    fn search(&self, helper: u64) {
        if self.presolve.is_placed {
            let mut searcher = Searcher::new(self, self.shared.options.seed.wrapping_add(helper));
            let (born, mut lent) = (Instant::now(), Duration::ZERO);
            while !self.shared.is_over() {
                searcher.step();
                // Lends the thread to the prover's pricing, for up to half of the time.
                let started = Instant::now();
                if lent < born.elapsed() / 2 && rayon::yield_now() == Some(rayon::Yield::Executed) {
                    lent += started.elapsed();
                }
            }
            searcher.publish();
        }
    }

    /// Proves, and searches whenever there is nothing to prove. If `shares`, the two get equal work.
    fn prove_and_search(&self, shares: bool) {
        let mut prover = Prover::new(self);
        let mut searcher = None;
        while !self.shared.is_over() {
            let searched = searcher.as_ref().map_or(0, Searcher::work);
            let may_search = self.presolve.is_placed || self.shared.best().is_some();
            let is_searchers_turn = may_search && shares && searched < prover.work();
            if is_searchers_turn || !prover.step(if shares { searched } else { 2 * searched + prover.work() / 2 }) {
                if !may_search {
                    return;
                }
                searcher.get_or_insert_with(|| Searcher::new(self, self.shared.options.seed)).step();
            }
        }
        searcher.iter_mut().for_each(Searcher::publish);
        if self.shared.options.certify {
            prover.certify();
        }
    }
}
