//! Exact solvers, bounds and search for replica placement. Nothing here does I/O or prints.

mod auto;
mod board;
mod certify;
mod deadline;
pub mod exact;
pub mod explain;
#[cfg(test)]
mod faults;
pub mod heuristics;
mod ledger;
pub mod multicluster;
pub mod operate;
mod options;
mod outcome;
mod watch;

use quorate_models::{Layout, Problem};

use board::Board;
pub use certify::{Certifier, Records};
pub use options::{Backend, Options, ProgressHook};
pub use outcome::{Measured, Outcome, Progress, SolveError, Status};

/// Finds the best legal layout of `problem` that the time allows, with a proved bound on each objective.
pub fn solve(problem: &Problem, options: &Options) -> Result<Outcome, SolveError> {
    let board = Board::new(problem, options);
    work(&board)?;
    board.finish()
}

/// Runs the chosen back end until the board is over.
fn work(board: &Board) -> Result<(), SolveError> {
    board.options.check_warm_start(board.problem)?;
    board.offer(Layout::today(board.problem));
    if let Some(layout) = &board.options.warm_start {
        board.offer(layout.clone());
    }
    match board.options.backend {
        Backend::Auto => auto::solve(board),
        Backend::Ilp => exact::solve_ilp(board)?,
        Backend::Sat => exact::solve_sat(board)?,
    }
    auto::tidy(board);
    Ok(())
}

/// Does `work` with a pool of `threads` that have all ended when this returns; `None` if they cannot be started.
fn with_pool<T>(threads: usize, work: impl FnOnce(&rayon::ThreadPool) -> T) -> Option<T> {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build_scoped(rayon::ThreadBuilder::run, work).ok()
}
