//! The `auto` back end: techniques that find layouts and techniques that prove bounds, side by side until they meet.
//!
//! One thread proves and the others search. With one thread, the two sides take turns by counted work, so a run repeats.

mod proving;
mod searching;

use std::time::{Duration, Instant};

use quorate_models::Objective;

use proving::Proving;
use searching::Searching;

use crate::SharedState;
use crate::context::Context;
use crate::dense::DenseProblem;
use crate::parameters::portfolio::{LENDING_PARTS, OTHER_SEARCH_PARTS, OWN_SEARCH_FACTOR, SEARCHED_REPLICAS};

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
    // Each searching thread has its own copy of the layout. Threads beyond them only help with pricing.
    let searchers = (SEARCHED_REPLICAS / context.start.slots.len().max(1)).max(1);
    let side_by_side = |pool: &rayon::ThreadPool| {
        pool.broadcast(|thread| {
            let _guard = AbortOnPanic(shared);
            match thread.index() {
                0 => prove_and_search(&context, false),
                index if index <= searchers => search(&context, index as u64),
                _ => {}
            }
        });
    };
    if context.threads == 1 || crate::with_pool(context.threads, side_by_side).is_none() {
        prove_and_search(&context, true);
    }
}

/// Searches until the run is over, and lends the thread to the pricing of branch and price in between.
fn search<'a>(context: &'a Context<'a>, thread: u64) {
    if !context.presolve.is_placed {
        return;
    }
    let mut searching = Searching::new(context, context.shared.options.seed.wrapping_add(thread), true);
    let (born, mut lent) = (Instant::now(), Duration::ZERO);
    while !context.shared.is_over() {
        searching.step();
        let started = Instant::now();
        if lent < born.elapsed() / LENDING_PARTS && rayon::yield_now() == Some(rayon::Yield::Executed) {
            lent += started.elapsed();
        }
    }
    searching.finish();
}

/// Proves, and searches whenever no bounder is due. If the thread `is_alone`, the search gets at least equal work.
fn prove_and_search<'a>(context: &'a Context<'a>, is_alone: bool) {
    let (shared, mut proving, mut searching) = (context.shared, Proving::new(context), None);
    while !shared.is_over() {
        let own = searching.as_ref().map_or(0, Searching::work);
        let searched = if is_alone { own } else { OWN_SEARCH_FACTOR * own + proving.work / OTHER_SEARCH_PARTS };
        let may_search = context.presolve.is_placed || shared.best().is_some();
        if (may_search && is_alone && own < proving.work) || !proving.step(searched, may_search) {
            if !may_search {
                return;
            }
            searching.get_or_insert_with(|| Searching::new(context, shared.options.seed, false)).step();
        }
    }
    searching.iter_mut().for_each(Searching::finish);
    proving.finish();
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
