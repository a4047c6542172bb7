//! Exact solvers, bounds and search for replica placement. Nothing here does I/O or prints.

mod bound;
mod bounds;
mod breach;
mod certify;
mod context;
mod counting;
mod deadline;
mod dense;
#[cfg(test)]
mod faults;
mod formulation;
pub mod heuristics;
mod improvers;
pub mod linear;
mod load_tracker;
mod numbers;
mod objectives;
mod options;
mod outcome;
mod pace;
mod parameters;
mod portfolio;
mod records;
mod relay;
mod rules;
mod search;
mod shared;
mod watch;

/// What explanations and operations build on. It is no part of the library's promised surface.
#[doc(hidden)]
pub mod engine {
    pub use crate::counting::crowding::{Crowding, Oversize, find_crowding, involved};
    pub use crate::counting::table::{DemandTable, Overload, SetKind};
    pub use crate::deadline::Deadline;
    pub use crate::load_tracker::*;
    pub use crate::numbers::least;
    pub use crate::parameters::counting::THOROUGH;
    pub use crate::parameters::stalls::{POLL, UNTIMED_GAP};
    pub use crate::shared::*;
    pub use crate::watch::*;
    pub use crate::work;
}

use quorate_models::run::{statistics, technique};
use quorate_models::{Layout, Problem};

pub use bound::{Bound, Evidence};
pub use certify::Certifier;
pub use options::{Backend, Options, ProgressHook};
pub use outcome::{Ending, Measured, Outcome, Progress, SolveError, Status};
pub use records::Records;
use shared::SharedState;
pub use statistics::{Statistics, Tally};
pub use technique::Technique;

/// Finds the best legal layout of `problem` that the time allows, with a proved bound on each objective.
pub fn solve(problem: &Problem, options: &Options) -> Result<Outcome, SolveError> {
    let shared = SharedState::new(problem, options);
    work(&shared)?;
    shared.finish()
}

/// Runs the chosen back end until the shared state is over.
#[doc(hidden)]
pub fn work(shared: &SharedState) -> Result<(), SolveError> {
    shared.options.check_warm_start(shared.problem)?;
    let run = || {
        if shared.problem.leniency.allows_breach() {
            offer_given(shared);
            return breach::solve(shared);
        }
        work_within_limits(shared)
    };
    if !shared.options.is_untimed || shared.options.gap.is_some() {
        return run();
    }
    let mut stall = watch::Stall::for_untimed(1);
    watch::poll(|| _ = stall.has_come(shared).then(|| shared.end(Ending::Stall)), run)
}

fn offer_given(shared: &SharedState) {
    shared.offer(Layout::today(shared.problem), Technique::Given);
    if let Some(layout) = &shared.options.warm_start {
        shared.offer(layout.clone(), Technique::Given);
    }
}

/// Like [`work`], for a problem without soft rules. Only the `ilp` and `sat` back ends can minimise its `breach`.
fn work_within_limits(shared: &SharedState) -> Result<(), SolveError> {
    offer_given(shared);
    match shared.options.backend {
        Backend::Auto => portfolio::solve(shared),
        Backend::Ilp => shared.time(Technique::Highs, || linear::solve_ilp(shared))?,
        Backend::Sat => shared.time(Technique::Varisat, || linear::solve_sat(shared))?,
    }
    if shared.uses(Technique::Tidying) && !shared.problem.leniency.allows_breach() {
        shared.time(Technique::Tidying, || improvers::tidy(shared));
    }
    Ok(())
}

/// Does `work` with a pool of `threads` that have all ended when this returns; `None` if they cannot be started.
fn with_pool<T>(threads: usize, work: impl FnOnce(&rayon::ThreadPool) -> T) -> Option<T> {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build_scoped(rayon::ThreadBuilder::run, work).ok()
}
