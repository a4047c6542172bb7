use serde_json::{Value, json};

use crate::support::Folder;

/// Another tool's plan for the six-node grid, which mends it by one move.
fn foreign_plan(from: &str) -> Value {
    let mut replicas =
        ["N1", "N3", "N4", "N5"].map(|node| json!({"node": node, "from": node, "primary": node == "N1"})).to_vec();
    replicas.push(json!({"node": "N2", "from": from, "reason": "spread"}));
    json!({"layout": [{"service": "fabric:/Demo/Store", "partition": "0", "replicas": replicas}]})
}

fn broken(plan: &Value, flags: &str) -> Vec<String> {
    let folder = Folder::new();
    folder.write("plan.json", plan);
    let verdict = folder.run(&format!("check grid-6.json plan.json --json {flags}"), 1).json();
    let mut rules: Vec<String> =
        verdict["violations"].as_array().unwrap().iter().map(|found| found["rule"].as_str().unwrap().into()).collect();
    rules.dedup();
    rules
}

#[test]
fn todays_violations_come_with_their_subjects() {
    let verdict = Folder::new().run("check shop.json --json", 1).json();
    let message = "node0 carries 410 of Cpu; its limit is 400";
    let expected =
        json!({"rule": "capacity", "node": "node0", "metric": "Cpu", "found": 410, "limit": 400, "message": message});
    assert_eq!(verdict["violations"][2], expected);
    assert_eq!((&verdict["objectives"]["unplaced"], &verdict["objectives"]["peak"]), (&json!(2), &json!(1025)));
}

#[test]
fn a_plan_needs_only_a_layout() {
    let folder = Folder::new();
    folder.write("plan.json", foreign_plan("N6"));
    let verdict = folder.run("check grid-6.json plan.json --json", 0).json();
    assert_eq!((&verdict["violations"], &verdict["objectives"]["move-cost"]), (&json!([]), &json!(1)));
}

#[test]
fn a_wrong_origin_or_a_missing_partition_breaks_survival() {
    assert_eq!(broken(&foreign_plan("N2"), ""), ["survival"]);
    assert_eq!(broken(&json!({"layout": []}), ""), ["survival"]);
}

#[test]
fn the_budget_comes_from_the_flag_or_the_plan() {
    let mut plan = foreign_plan("N6");
    assert_eq!(broken(&plan, "--max-move-cost 0.9"), ["budget"]);
    plan["maxMoveCost"] = json!(0.5);
    assert_eq!(broken(&plan, ""), ["budget"]);
}

#[test]
fn false_claims_are_reported() {
    for (status, value, bound) in [("feasible", 0.9, 0.0), ("feasible", 1.0, 2.0), ("optimal", 1.0, 0.5)] {
        let mut plan = foreign_plan("N6");
        plan["status"] = status.into();
        plan["objectives"] =
            json!([{"name": "move-cost", "value": value, "bound": bound}, {"name": "own", "value": 7}]);
        assert_eq!(broken(&plan, ""), ["claim"]);
    }
}

#[test]
fn the_summary_of_a_large_problem_stays_short_and_names_every_rule() {
    let folder = Folder::new();
    folder.run("generate outage --nodes 300 --partitions 3000 -o large.json", 0);
    let run = folder.run("check large.json", 1);
    run.says(&["which is draining", "its limit is", "more"]);
    assert!(run.stdout.lines().count() < 90, "{}", run.stdout);
}
