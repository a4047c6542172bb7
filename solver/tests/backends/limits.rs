//! Size, stopping and counting.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use quorate_explain as explain;
use quorate_models::description::{Kind, Node, Partitions, Service};
use quorate_models::{Description, Layout, NodeId, Objective, PartitionId, Problem, Replica, Subproblem};
use quorate_solver::{Backend, Options, Progress, SolveError, Status, linear, solve};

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

#[test]
fn a_warm_start_of_another_problem_is_refused() {
    let problem = packing(2, 10, [1], 2);
    let with = |node, origin| {
        let mut layout = Layout::today(&problem);
        layout.placements[1].push(Replica { node: NodeId(node), origin, primary: false });
        layout
    };
    let misfits = [
        (Layout::default(), "it places 0 partitions, and the problem has 2"),
        (Layout::today(&packing(2, 10, [1], 3)), "it places 3 partitions"),
        (with(2, None), "a replica of s0 partition 1 is on node number 2, and there are 2 nodes"),
        (with(0, Some(0)), "comes from running replica number 0, and 0 are running"),
    ];
    for ((layout, words), backend) in misfits.iter().flat_map(|misfit| crate::BACKENDS.map(|backend| (misfit, backend)))
    {
        let options = Options { backend, warm_start: Some(layout.clone()), ..Options::default() };
        let results = [
            solve(&problem, &options).map(drop),
            explain::solve(&problem, &options, &|_| ()).map(drop),
            explain::solve_best_effort(&problem, &options, &|_| ()).map(drop),
            explain::solve_with_replica_on(&problem, PartitionId(0), NodeId(0), &options).map(drop),
            linear::export(&problem, &options, linear::Format::Lp, &mut String::new()),
        ];
        for result in results {
            assert!(matches!(&result, Err(SolveError::WarmStart(why)) if why.contains(words)), "{result:?}");
        }
    }
}

/// An explanation that supposes a paused node to be up leaves its replica there, though the node is not eligible.
#[test]
fn a_replica_outside_the_live_domains_is_not_counted_into_them() {
    let nodes = ["a", "b"].map(|name| serde_json::json!({"name": name, "capacities": {"Cpu": 5}}));
    let running = serde_json::json!([{"id": "0", "replicas": [{"node": "a"}, {"node": "b"}]}]);
    let services = serde_json::json!([
        {"name": "old", "kind": "stateless", "target": 2, "load": {"Cpu": 5}, "constraint": "NodeName == a",
         "domainRule": "none", "policies": [{"kind": "multiple-per-node"}], "partitions": running},
        {"name": "new", "kind": "stateless", "target": 1, "load": {"Cpu": 1}},
    ]);
    let written = serde_json::json!({"version": 1, "nodes": nodes, "services": services});
    let problem = Problem::new(serde_json::from_value::<Description>(written).unwrap()).unwrap();
    let (pool, mut problem) = (problem.services[0].pool, Subproblem::from(problem));
    problem.pools_mut()[pool].stay.insert(1);
    let outcome = solve(&problem.build(), &Options::default()).unwrap();
    assert_eq!((outcome.status, outcome.objectives[0].value), (Status::Optimal, 1));
}

#[test]
fn a_cause_does_not_take_a_partition_that_loses_its_instance_for_a_new_one() {
    let nodes = [("old", 9), ("roomy", 9), ("tiny", 1)]
        .map(|(name, capacity)| serde_json::json!({"name": name, "capacities": {"Cpu": capacity}}));
    let service = serde_json::json!({"name": "s", "kind": "stateless", "target": -1, "load": {"Cpu": 2},
        "blockedNodes": ["old"], "policies": [{"kind": "all-or-nothing"}],
        "partitions": [{"id": "0", "replicas": [{"node": "old"}]}]});
    let written = serde_json::json!({"version": 1, "nodes": nodes, "services": [service]});
    let problem = Problem::new(serde_json::from_value::<Description>(written).unwrap()).unwrap();
    let (outcome, explanation) = explain::solve(&problem, &Options::default(), &|_| ()).unwrap();
    assert_eq!((outcome.objectives[0].value, explanation.least_unplaced), (1, 1));
}
