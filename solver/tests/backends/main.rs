//! Holds the three back ends and the exported models to exhaustive search.
//!
//! `QUORATE_CASES` sets how many problems each test draws, and `QUORATE_SEED` the first seed.

#[path = "../support/exhaustive.rs"]
mod exhaustive;
mod export;
mod extremes;
mod leniency;
mod limits;
mod neighbourhoods;
mod optimum;
mod relations;
#[path = "../support/tiny.rs"]
mod tiny;
mod wide;

use std::num::NonZeroUsize;

use quorate_models::{Objective, Problem};
use quorate_solver::{Backend, Options, Outcome, Status};
use tiny::Case;

const BACKENDS: [Backend; 3] = [Backend::Auto, Backend::Ilp, Backend::Sat];

impl Case {
    fn problem(&self) -> Problem {
        Problem::new(self.description.clone()).unwrap_or_else(|finding| panic!("{finding:?}\n{self}"))
    }

    fn options(&self, backend: Backend) -> Options {
        let (minimize, threads) = (self.minimize.clone(), Some(NonZeroUsize::MIN));
        Options { minimize, max_move_cost: self.budget, threads, seed: self.seed, backend, ..Options::default() }
    }

    /// The back ends that suit it. Clauses take up to a minute to add up `imbalance` from large loads.
    fn backends(&self, problem: &Problem) -> impl Iterator<Item = Backend> + use<> {
        let mut bands = problem.balance.iter().flat_map(|term| problem.node_ids().filter_map(|node| term.band(node)));
        let is_slow = self.minimize.contains(&Objective::Imbalance) && bands.any(|band| band.share > 100);
        BACKENDS.into_iter().filter(move |&backend| !(is_slow && backend == Backend::Sat))
    }

    fn order(&self, problem: &Problem) -> Vec<Objective> {
        Objective::order(problem, &self.minimize)
    }

    fn solve(&self, problem: &Problem, backend: Backend) -> Outcome {
        let outcome = quorate_solver::solve(problem, &self.options(backend));
        let outcome = outcome.unwrap_or_else(|error| panic!("{backend:?}: {error}\n{self}"));
        assert!(matches!(outcome.status, Status::Optimal | Status::Infeasible), "{backend:?} did not finish: {self}");
        outcome
    }
}

/// A test that passes over the cases that do not suit it must still have had some that did.
#[track_caller]
fn assert_tested(cases: usize) {
    assert!(cases > 0 || std::env::var_os("QUORATE_CASES").is_some(), "no case put the claim to the test");
}
