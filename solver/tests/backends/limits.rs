//! Size, stopping and counting.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use quorate_models::description::{Kind, Node, Partitions, Service};
use quorate_models::{Description, Objective, Problem};
use quorate_solver::{Backend, Options, Progress, SolveError, Status, solve};

/// New stateless services, one for each load, on nodes of one capacity.
fn packing(nodes: usize, capacity: u64, loads: impl IntoIterator<Item = u64>, partitions: u64) -> Problem {
    let amounts = |amount| [("Memory", amount)].into_iter().collect();
    let node = |index| Node { name: format!("n{index}").into(), capacities: amounts(capacity), ..Node::default() };
    let service = |(index, load)| Service {
        name: format!("s{index}").into(),
        kind: Kind::Stateless,
        target: 1,
        load: Some(amounts(load)),
        partitions: Partitions::Count(partitions),
        ..Service::default()
    };
    let (nodes, services) = ((0..nodes).map(node).collect(), loads.into_iter().enumerate().map(service).collect());
    Problem::new(Description { nodes, services, ..Description::default() }).expect("a valid problem")
}

#[test]
fn a_problem_that_is_too_large_is_refused() {
    let problem = packing(2_000, 100, [1], 20_000);
    for backend in [Backend::Ilp, Backend::Sat] {
        let result = solve(&problem, &Options { backend, ..Options::default() });
        assert!(matches!(result, Err(SolveError::TooLarge(_))), "{backend:?}");
    }
}

#[test]
fn a_stop_keeps_the_best_layout() {
    let problem = packing(12, 100_000, (0..60).map(|index| 9_000 + index * index * 7 % 9_973), 1);
    for backend in [Backend::Ilp, Backend::Sat] {
        let mut options = Options { backend, minimize: vec![Objective::Peak], ..Options::default() };
        let stop = Arc::clone(&options.stop);
        let hook = move |progress: &Progress| _ = stop.fetch_or(progress.objective == Objective::Peak, Relaxed);
        options.on_progress = Some(Arc::new(hook));
        let outcome = solve(&problem, &options).expect("an outcome");
        assert_eq!((outcome.status, outcome.objectives[0].value), (Status::Feasible, 0), "{backend:?}");
    }
}

#[test]
fn pigeons_are_counted() {
    let problem = packing(20, 1, [1], 21);
    for backend in [Backend::Ilp, Backend::Sat] {
        let outcome = solve(&problem, &Options { backend, ..Options::default() }).expect("an outcome");
        assert_eq!((outcome.status, outcome.objectives[0].value), (Status::Optimal, 1), "{backend:?}");
    }
}

#[test]
fn one_unit_decides_among_the_largest_loads() {
    let (capacity, half) = (u64::from(u32::MAX), 1 << 31);
    for (second, nodes) in [(half - 1, 1), (half, 2)] {
        let problem = packing(2, capacity, [half, second], 1);
        for backend in crate::BACKENDS {
            let options = Options { backend, minimize: vec![Objective::Nodes], ..Options::default() };
            let last = *solve(&problem, &options).expect("an outcome").objectives.last().expect("objectives");
            assert_eq!((last.value, last.bound), (nodes, nodes), "{backend:?}");
        }
    }
}
