//! Partitions with so many replicas that the search takes its short cuts for them, held to HiGHS.

use fastrand::Rng;
use quorate_models::{Description, Problem};
use quorate_solver::{Backend, Options, Status, solve};
use serde_json::{Value, json};

/// A wide service on an uneven grid with draining and small nodes. It may have a follower, or belong to an application.
fn draw(seed: u64) -> Problem {
    let rng = &mut Rng::with_seed(seed);
    let (nodes, faults, upgrades) = (rng.usize(100..130), rng.usize(1..4), rng.usize(1..4));
    let node = |index| {
        json!({"name": format!("n{index}"), "faultDomain": format!("fd:/{}", rng.usize(..faults)),
               "upgradeDomain": rng.usize(..upgrades).to_string(), "state": if rng.u8(..20) == 0 { "draining" } else { "up" },
               "capacities": {"Cpu": if rng.u8(..20) == 0 { 1 } else { 4 }}})
    };
    let nodes = Vec::from_iter((0..nodes).map(node));
    let (running, target) = (rng.usize(66..75), if seed.is_multiple_of(3) { 200 } else { 75 });
    let service = |name: &str, first: usize| {
        let replicas = Value::from_iter((first..first + running).map(|node| json!({"node": format!("n{node}")})));
        json!({"name": name, "kind": "stateless", "target": target, "domainRule": "max-difference", "load": {"Cpu": 2},
               "partitions": [{"id": "0", "replicas": replicas}]})
    };
    let mut services = vec![service("wide", 0), service("other", 2)];
    match seed % 3 {
        1 => services[1]["affinity"] = json!({"parent": "wide"}),
        2 => services.iter_mut().for_each(|service| service["application"] = "app".into()),
        _ => {}
    }
    let applications = json!([{"name": "app", "maximumNodes": 76}]);
    let written = json!({"version": 1, "nodes": nodes, "services": services, "applications": applications});
    Problem::new(serde_json::from_value::<Description>(written).unwrap()).unwrap()
}

#[test]
fn wide_partitions_get_the_optimum() {
    let mut optima = 0;
    for case in crate::Case::many(12) {
        let problem = draw(case.seed);
        let [fast, exact] = [Backend::Auto, Backend::Ilp].map(|backend| {
            solve(&problem, &Options { minimize: Vec::new(), max_move_cost: None, ..case.options(backend) }).unwrap()
        });
        assert_eq!((fast.status, &fast.objectives), (exact.status, &exact.objectives), "seed {}", case.seed);
        optima += usize::from(fast.status == Status::Optimal);
    }
    crate::assert_tested(optima);
}
