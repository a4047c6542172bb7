use quorate_models::{NodeState, Objective, Problem};
use serde_json::json;

use super::*;
use crate::testing::{grid, problem, random_case};
use quorate_solver::{Backend, Options, solve};

fn of(found: &Resilience, problem: &Problem, name: &str) -> Scenario {
    found.scenarios.iter().find(|scenario| scenario.loss.describe(problem) == name).unwrap().clone()
}

fn today(problem: &Problem) -> Resilience {
    resilience(problem, &Layout::today(problem), &ResilienceOptions::default()).unwrap()
}

fn cart(nodes: [&str; 3]) -> serde_json::Value {
    json!([{"name": "Cart", "kind": "stateful", "target": 3, "minimum": 3, "load": {"M": 1}, "partitions": [{"id": "0",
        "replicas": [{"node": nodes[0], "primary": true}, {"node": nodes[1]}, {"node": nodes[2]}]}]}])
}

#[test]
fn a_diagonal_survives_each_domain_but_not_a_fault_during_an_upgrade() {
    let problem = problem(json!({"nodes": grid(3, 3), "services": cart(["n00", "n11", "n22"])}));
    let found = today(&problem);
    assert_eq!(found.scenarios.len(), 9 + 3 + 3 + 9);
    assert_eq!(found.single_points_of_failure().count(), 0);
    assert_eq!(found.scenarios.iter().filter(|scenario| scenario.harm.costs_quorum()).count(), 6);
    assert_eq!(of(&found, &problem, "fd:/1").harm.below_minimum, [PartitionId(0)]);
    assert_eq!(of(&found, &problem, "n01").harm.below_minimum, []);
    assert_eq!(of(&found, &problem, "n11").harm.room, Room::Yes);
}

#[test]
fn two_replicas_in_one_rack_and_the_seeds_in_another_are_found() {
    let mut nodes = grid(3, 3);
    for seed in [0, 6, 7] {
        nodes[seed]["seed"] = true.into();
    }
    let problem = problem(json!({"nodes": nodes, "services": cart(["n00", "n01", "n22"])}));
    let found = today(&problem);
    let names: Vec<_> = found.single_points_of_failure().map(|scenario| scenario.loss.describe(&problem)).collect();
    assert_eq!(names, ["fd:/0", "fd:/2", "U0"]);
    assert_eq!(of(&found, &problem, "fd:/2").harm.seeds, Some(Seeds { left: 1, total: 3 }));
}

#[test]
fn a_domain_that_wraps_every_rack_is_no_finding() {
    let node = |at| json!({"name": format!("n{at}"), "faultDomain": format!("fd:/dc/r{at}")});
    let problem = problem(json!({"nodes": [node(0), node(1), node(2)], "services": cart(["n0", "n1", "n2"])}));
    let found = today(&problem);
    assert!(of(&found, &problem, "fd:/dc").harm.costs_quorum());
    assert!(!found.single_losses().any(|scenario| scenario.harm.costs_quorum()));
    assert_eq!(of(&found, &problem, "n0").harm.room, Room::No(Lack::Nodes(PartitionId(0))));
}

#[test]
fn a_node_with_an_avoided_service_is_no_room_for_a_lost_replica() {
    let room = |at_most: u32| {
        let single = |name, node| json!({"name": name, "kind": "stateless", "target": 1, "partitions": [{"id": "0", "replicas": [{"node": node}]}]});
        let mut services = [single("a", "n00"), single("b", "n10")];
        services[0]["avoid"] = json!([{"service": "b", "atMost": at_most}]);
        let problem = problem(json!({"nodes": grid(2, 1), "services": services}));
        ["n00", "n10"].map(|lost| of(&today(&problem), &problem, lost).harm.room)
    };
    assert!(matches!(room(0), [Room::No(_), Room::No(_)]));
    assert_eq!(room(1), [Room::Yes, Room::Yes]);
}

#[test]
fn a_loss_within_its_margin_changes_no_rule() {
    let mut covered = 0;
    for seed in 0..1500 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut nodes = Vec::new();
        for at in 0..random.usize(2..30) {
            let (faults, upgrades) = (1 + seed % 7, 1 + seed / 7 % 7);
            nodes.push(json!({"name": format!("n{at}"), "properties": {"Big": random.u8(..4) > 0},
                "faultDomain": format!("fd:/{}/{}", random.u64(..faults), random.u8(..2)),
                "upgradeDomain": format!("U{}", random.u64(..upgrades)),
                "state": random.choice(["up", "up", "up", "up", "draining", "paused"])}));
        }
        let service = json!({"name": "s", "kind": "stateless", "target": random.u8(1..13),
            "domainRule": random.choice(["adaptive", "adaptive", "quorum-safe"]),
            "constraint": random.choice(["", "Big == true", "Big == true && FDPolicy ~ Ignore"])});
        let before = problem(json!({"nodes": nodes, "services": [service]}));
        let margins = margin::margins(&before);
        for size in [1, 1, 1, 2, 2, 3, 5] {
            let lost = random.choose_multiple(0..margins.len(), size);
            if lost.iter().all(|&node| lost.len() <= margins[node]) {
                let mut description = quorate_models::Description::clone(&before.description);
                lost.iter().for_each(|&node| description.nodes[node].state = NodeState::Down);
                assert_eq!(
                    Problem::new(description).unwrap().services[0].spread,
                    before.services[0].spread,
                    "seed {seed}"
                );
                covered += 1;
            }
        }
    }
    assert!(covered > 1000, "{covered}");
}

#[test]
fn every_answer_on_room_agrees_with_the_exact_solver() {
    let mut answers = [0, 0];
    let read = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    for seed in (read("QUORATE_SEED", 0)..).take(read("QUORATE_CASES", 25) as usize) {
        let (before, layout) = random_case(seed);
        let found = resilience(&before, &layout, &ResilienceOptions::default()).unwrap();
        for scenario in found.scenarios.iter().step_by(4) {
            let mut description = quorate_models::advance(&before, &layout);
            scenario.nodes.iter().for_each(|&node| description.nodes[node].state = NodeState::Down);
            let options = Options { backend: Backend::Ilp, ..Options::default() };
            let outcome = solve(&Problem::new(description).unwrap(), &options).unwrap();
            let fits = outcome.report.is_some_and(|report| report.values[Objective::Unplaced] == 0);
            assert_ne!(scenario.harm.room, Room::Unknown);
            assert_eq!(scenario.harm.room == Room::Yes, fits, "seed {seed}, {:?}", scenario.loss);
            answers[usize::from(fits)] += 1;
        }
    }
    assert!(answers.iter().all(|&count| count > 10), "{answers:?}");
}
