//! The fast path on problems too large for exhaustive search: against HiGHS, and against itself.
//!
//! `QUORATE_CASES` and `QUORATE_SEED` set how many problems of each family are tried, and the first seed.

mod emptying;
#[path = "../../solver/tests/support/exhaustive.rs"]
mod exhaustive;
#[path = "../../solver/tests/support/tiny.rs"]
mod tiny;
mod tradeoff;

use std::num::NonZeroUsize;
use std::time::Duration;

use quorate::{Family, generate};
use quorate_models::{Cost, Objective, Problem};
use quorate_solver::{Backend, Options, Outcome, Status, solve};

fn seeds() -> std::ops::Range<u64> {
    let setting = |name, default| std::env::var(name).map_or(default, |text: String| text.parse().expect("a number"));
    let first = setting("QUORATE_SEED", 1);
    first..first + setting("QUORATE_CASES", 1)
}

fn problem(family: Family, nodes: usize, partitions: usize, seed: u64) -> Problem {
    Problem::new(generate(family, nodes, partitions, seed).unwrap()).expect("generated problems are valid")
}

fn options(family: Family, backend: Backend, seconds: f64) -> Options {
    let time_limit = Duration::from_secs_f64(seconds);
    Options {
        minimize: vec![family.objective()],
        backend,
        time_limit,
        threads: NonZeroUsize::new(1),
        ..Options::default()
    }
}

/// Solves, with twice the time whenever a run ends without an answer, as one may on a slow machine.
fn answer(problem: &Problem, options: &Options) -> Outcome {
    let mut runs = (0..10).map(|doublings| {
        solve(problem, &Options { time_limit: options.time_limit * (1 << doublings), ..options.clone() }).unwrap()
    });
    runs.find(|outcome| outcome.status != Status::Unknown).expect("some run has an answer")
}

/// Neither's bound is above the other's value, for as long as their earlier objectives are equal.
///
/// Each run must have an answer, as one without would agree with anything.
fn assert_consistent(first: &Outcome, second: &Outcome, case: &str) {
    let statuses = [first.status, second.status];
    assert!(!statuses.contains(&Status::Unknown), "{case}: {statuses:?}");
    assert_eq!(first.layout.is_some(), second.layout.is_some(), "{case}: {statuses:?}");
    for (a, b) in first.objectives.iter().zip(&second.objectives) {
        assert!(a.bound <= b.value && b.bound <= a.value, "{case}: {a:?} against {b:?}");
        if a.value != b.value {
            break;
        }
    }
}

#[test]
fn bounds_agree_with_highs() {
    let mut proofs = 0;
    for (family, seed) in Family::ALL.into_iter().flat_map(|family| seeds().map(move |seed| (family, seed))) {
        let problem = problem(family, 15, 12, seed);
        let [fast, exact] =
            [Backend::Auto, Backend::Ilp].map(|backend| answer(&problem, &options(family, backend, 0.5)));
        assert_consistent(&fast, &exact, &format!("{family:?} {seed}"));
        proofs += usize::from(fast.status == Status::Optimal && exact.status == Status::Optimal);
    }
    assert!(proofs > 0, "nothing was compared");
}

#[test]
fn bounds_that_rest_on_a_budget_or_on_fewer_nodes_agree_with_highs() {
    use Objective::{MoveCost, Nodes, Peak};
    let asks = [
        (Family::Balance, vec![Peak], Some(Cost(40))),
        (Family::Balance, vec![MoveCost, Peak], None),
        (Family::Pack, vec![Nodes], Some(Cost(300))),
        (Family::Pack, vec![Nodes, MoveCost], None),
    ];
    for ((family, minimize, max_move_cost), seed) in asks.iter().flat_map(|ask| seeds().map(move |seed| (ask, seed))) {
        let problem = problem(*family, 15, 12, seed);
        let ask = |backend| Options {
            minimize: minimize.clone(),
            max_move_cost: *max_move_cost,
            ..options(*family, backend, 0.5)
        };
        let [fast, exact] = [Backend::Auto, Backend::Ilp].map(|backend| answer(&problem, &ask(backend)));
        assert_consistent(&fast, &exact, &format!("{minimize:?} {max_move_cost:?} {seed}"));
    }
}

/// Loads near 2^32 stand beside small ones, so the knapsacks' simplex meets pivots that are only rounding.
#[test]
fn loads_of_mixed_scales_do_not_derail_the_knapsacks() {
    let problem =
        quorate::load([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/solver/mixed-scales.json")]).unwrap().problem;
    let [fast, exact] =
        [Backend::Auto, Backend::Ilp].map(|backend| answer(&problem, &options(Family::Spike, backend, 2.0)));
    assert_consistent(&fast, &exact, "mixed scales");
}

/// Debug builds test each row against the incumbent, which here is the first run's best from the start.
#[test]
fn no_bound_passes_a_known_layout() {
    let costly = Family::ALL.into_iter().filter(|family| family.objective() == Objective::MoveCost);
    for (family, seed) in costly.flat_map(|family| seeds().map(move |seed| (family, seed))) {
        let problem = problem(family, 15, 40, seed);
        let first = answer(&problem, &options(family, Backend::Auto, 0.3));
        let again = Options { warm_start: first.layout.clone(), seed: 1, ..options(family, Backend::Auto, 0.3) };
        assert_consistent(&first, &answer(&problem, &again), &format!("{family:?} {seed}"));
    }
}

#[test]
fn a_finished_run_repeats() {
    let problem = problem(Family::Spike, 15, 60, 1);
    let [first, second] = [(); 2].map(|()| solve(&problem, &options(Family::Spike, Backend::Auto, 600.0)).unwrap());
    assert_eq!(first.status, Status::Optimal);
    assert_eq!(first.layout, second.layout);
}

#[test]
fn several_threads_prove_the_same_optimum() {
    let problem = problem(Family::Routine, 30, 200, 1);
    let with_threads =
        |threads| Options { threads: NonZeroUsize::new(threads), ..options(Family::Routine, Backend::Auto, 600.0) };
    let [one, four] = [1, 4].map(|threads| solve(&problem, &with_threads(threads)).unwrap());
    assert_eq!((one.status, &one.objectives), (Status::Optimal, &four.objectives));
}
