//! `resilience` as the gate of a pipeline.

use serde_json::{Value, json};

use crate::{Desk, grid, row, stateful};

fn stateless(name: &str, load: u32, nodes: &[&str]) -> Value {
    let replicas: Vec<_> = nodes.iter().map(|node| json!({"node": node})).collect();
    json!({"name": name, "kind": "stateless", "target": nodes.len(), "load": {"M": load},
        "partitions": [{"id": "0", "replicas": replicas}]})
}

#[test]
fn it_fails_on_todays_layout_and_passes_on_the_plans() {
    let desk = Desk::with(grid(3), vec![stateful("Cart", 1, &["n00", "n01", "n22"])]);
    desk.quorate("resilience problem.json").exits(1).says("fault domain fd:/0 while upgrade domain U0 upgrades");
    let file = desk.quorate("resilience problem.json --json --quorum-only").exits(1).json();
    let rack = file["scenarios"].as_array().unwrap().iter().find(|scenario| scenario["name"] == "fd:/0").unwrap();
    assert_eq!(rack["loseQuorum"], json!([{"service": "Cart", "partition": "0"}]));
    assert_eq!(rack["takesLoad"], "unknown");
    desk.quorate("solve problem.json -o plan.json").exits(0);
    let file = desk.quorate("resilience problem.json plan.json --json").exits(0).json();
    assert!(file["scenarios"].as_array().unwrap().iter().all(|scenario| scenario["takesLoad"] == "yes"));
    assert_eq!((&file["verdict"], &file["survivesSingleLosses"]), (&json!("safe"), &json!(true)));
}

#[test]
fn lack_of_room_fails_and_unknown_room_does_not_pass() {
    let desk = Desk::with(grid(2), ["n00", "n01", "n10"].map(|node| stateless(node, 8, &[node])).into());
    desk.quorate("resilience problem.json").exits(1).says("24 of M is needed, and 20 is left on 2 nodes");
    assert_eq!(desk.quorate("resilience problem.json --json").exits(1).json()["survivesSingleLosses"], false);
    desk.quorate("resilience problem.json --quorum-only").exits(0).says("the room after a loss was not tried");
    let file = desk.quorate("resilience problem.json --time-limit 0 --json").exits(3).json();
    assert_eq!((&file["verdict"], &file["survivesSingleLosses"]), (&json!("unknown"), &json!(false)));
}

#[test]
fn what_is_not_placed_does_not_pass() {
    let new = json!({"name": "New", "kind": "stateful", "target": 3});
    Desk::with(row(5), vec![]).quorate("resilience problem.json").exits(1).says("No replica is placed");
    let desk = Desk::with(row(5), vec![stateful("Cart", 1, &["n0", "n1", "n2"]), new]);
    desk.quorate("resilience problem.json --quorum-only").exits(1).says("No replica of New is placed");
    desk.quorate("solve problem.json -o plan.json").exits(0);
    desk.quorate("resilience problem.json plan.json").exits(0);
}

#[test]
fn seeds_that_are_not_marked_are_unknown() {
    let ran = Desk::with(row(5), vec![stateful("Cart", 1, &["n0", "n1", "n2"])]).quorate("resilience problem.json");
    let ran = ran.exits(0).says("The seed nodes are unknown");
    let row = ran.out.lines().find(|line| line.starts_with("  node ")).unwrap();
    assert_eq!(Vec::from_iter(row.split_whitespace()), ["node", "5", "0", "0", "unknown", "0", "0"]);
}

#[test]
fn taking_nodes_out_is_judged_by_quorum_minimum_seeds_and_room() {
    let mut nodes = row(9);
    nodes[4..].iter_mut().for_each(|node| node["seed"] = true.into());
    let mut web = stateless("Web", 1, &["n3", "n4"]);
    web["minimum"] = 2.into();
    let desk = Desk::with(nodes, vec![stateful("Cart", 10, &["n0", "n1", "n2"]), web]);
    let verdict = |flags: &str, code| desk.quorate(&format!("resilience problem.json {flags}")).exits(code);
    verdict("--down n0", 0).says("With n0 down, every quorum and minimum holds");
    verdict("--drain n0,n1", 0);
    verdict("--drain n3", 0);
    verdict("--down n0,n1", 1).says("Partitions that lose their quorum: Cart");
    verdict("--down n3", 1).says("Partitions that fall below their minimum: Web");
    verdict("--drain n5,n6 --down n7", 1).says("The seed nodes lose their majority: 2 of 5 left");
    verdict("--drain n5,n6", 1).says("Once their replicas are placed anew, the seed nodes lose their majority");
    verdict("--drain n0,n1,n2,n3", 1).says("Once their replicas are placed anew, the rest cannot take the load");
    verdict("--drain n0,n1,n2,n3 --add-nodes 2", 0);
    let file = verdict("--drain n0,n1,n2,n3,n4 --json", 1).json();
    assert_eq!((&file["removal"]["takesLoad"], &file["scenarios"]), (&json!("no"), &json!([])));
}
