//! Balancing, and the choice among equally cheap plans.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::Folder;

fn nodes(count: usize, node_type: &str) -> Vec<Value> {
    let node = |index| json!({"name": format!("{node_type}{index}"), "type": node_type, "faultDomain": format!("fd:/{index}")});
    (0..count).map(node).collect()
}

fn solve(problem: Value, flags: &str) -> Value {
    let folder = Folder::new();
    folder.write("problem.json", problem);
    folder.run(
        &format!("solve problem.json {flags} --threads 1 --time-limit 60 -o plan.json --certificate proof.json"),
        0,
    );
    folder.run("verify problem.json plan.json proof.json --accept-weaker", 0);
    folder.json("plan.json")
}

/// How many of the plan's replicas that pass `test` each node has, by node name.
fn counts(plan: &Value, test: impl Fn(&Value, &Value) -> bool) -> Vec<u32> {
    let mut counts = BTreeMap::new();
    for entry in plan["layout"].as_array().unwrap() {
        for replica in entry["replicas"].as_array().unwrap() {
            *counts.entry(replica["node"].as_str().unwrap()).or_insert(0) += u32::from(test(entry, replica));
        }
    }
    counts.into_values().collect()
}

fn values(plan: &Value) -> Vec<f64> {
    assert_eq!(plan["status"], "optimal");
    plan["objectives"].as_array().unwrap()[2..].iter().map(|objective| objective["value"].as_f64().unwrap()).collect()
}

/// Ten single instances on each of the first `used` nodes of the type `old`.
fn packed(used: usize) -> Value {
    let partition = |index| json!({"id": format!("{index}"), "replicas": [{"node": format!("old{}", index % used)}]});
    json!({"name": "Web", "kind": "stateless", "target": 1, "load": {"Memory": 10}, "partitions": Vec::from_iter((0..10 * used).map(partition))})
}

#[test]
fn balancing_crosses_node_types_and_needs_no_capacities() {
    let cluster = [nodes(5, "old"), nodes(5, "new")].concat();
    let plan = solve(json!({"version": 1, "nodes": cluster, "services": [packed(5)]}), "--balance");
    assert_eq!((values(&plan), counts(&plan, |_, _| true)), (vec![0.0, 25.0], vec![5; 10]));
}

#[test]
fn a_budget_goes_to_the_furthest_nodes() {
    let problem = json!({"version": 1, "nodes": nodes(4, "old"), "services": [packed(2)]});
    let plan = solve(problem.clone(), "--balance --max-move-cost 4");
    assert_eq!((values(&plan)[1], counts(&plan, |_, _| true)), (4.0, vec![8, 8, 2, 2]));
    assert_eq!(values(&solve(problem, "--balance 40%")), [0.0, 6.0]);
}

#[test]
fn spread_parts_the_primaries_of_one_service() {
    let service = |first: usize, spread: bool| {
        let replicas = (0..3).map(|index| json!({"node": format!("n{}", (first + index) % 3), "primary": index == 0}));
        let partitions = ["0", "1", "2"].map(|id| json!({"id": id, "replicas": Vec::from_iter(replicas.clone())}));
        json!({"name": format!("Tenant{first}"), "kind": "stateful", "target": 3, "spread": spread, "partitions": partitions})
    };
    let problem = |spread| json!({"version": 1, "nodes": nodes(3, "n"), "services": ([0, 1, 2].map(|first| service(first, spread)))});
    assert_eq!(values(&solve(problem(false), "--balance")), [0.0, 0.0]);
    let plan = solve(problem(true), "--balance");
    let leads = |entry: &Value, replica: &Value| entry["service"] == "Tenant0" && replica["primary"] == true;
    assert_eq!((values(&plan), counts(&plan, leads)), (vec![0.0, 0.6], vec![1; 3]));
}

#[test]
fn new_replicas_and_primaries_are_spread_evenly_by_default() {
    for (seed, load) in (0..4).flat_map(|seed| [json!(null), json!({"Memory": 10})].map(|load| (seed, load))) {
        let service = |name| json!({"name": name, "kind": "stateful", "target": 3, "partitions": 5, "load": load});
        let problem = json!({"version": 1, "nodes": nodes(5, "n"), "services": (["A", "B", "C"].map(service))});
        let plan = solve(problem, &format!("--seed {seed}"));
        assert_eq!(counts(&plan, |_, replica| replica["primary"] == true), [3; 5], "{seed} {load}");
        assert_eq!(counts(&plan, |_, _| true), [9; 5], "{seed} {load}");
    }
}

#[test]
fn a_replica_that_must_move_goes_where_there_is_most_headroom() {
    let mut cluster = nodes(40, "n");
    cluster.iter_mut().for_each(|node| node["capacities"] = json!({"Memory": 1000, "Cpu": 1000}));
    let resident = |index: usize, memory: u32, cpu: u32| {
        let partitions = [json!({"id": "0", "replicas": [{"node": format!("n{index}")}]})];
        json!({"name": format!("s{index}"), "kind": "stateless", "target": 1, "load": {"Memory": memory, "Cpu": cpu}, "partitions": partitions})
    };
    let services = (0..40).map(|index| match index {
        0 => resident(index, 100, 100),
        17 => resident(index, 500, 500),
        _ if index % 2 == 0 => resident(index, 10, 870),
        _ => resident(index, 870, 10),
    });
    let problem = json!({"version": 1, "nodes": cluster, "services": Vec::from_iter(services)});
    for backend in ["auto", "ilp"] {
        let plan = solve(problem.clone(), &format!("--drain n0 --backend {backend}"));
        assert_eq!((values(&plan), &plan["layout"][0]["replicas"][0]["node"]), (vec![1.0], &json!("n17")), "{backend}");
    }
}
