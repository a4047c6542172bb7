//! The flags that replace a problem file's settings.

use serde_json::{Value, json};

use crate::support::Folder;

fn names(plan: &Value) -> Vec<&str> {
    plan["objectives"].as_array().unwrap().iter().skip(2).map(|claim| claim["name"].as_str().unwrap()).collect()
}

/// Four like replicas on the first of two nodes.
fn lopsided() -> Folder {
    let folder = Folder::new();
    let partitions = Vec::from_iter((0..4).map(|id| json!({"id": id, "replicas": [{"node": "a"}]})));
    let cluster = json!({
        "version": 1,
        "settings": {"swapCost": 2},
        "nodes": [{"name": "a", "capacities": {"M": 100}}, {"name": "b", "capacities": {"M": 100}}],
        "services": [{"name": "S", "kind": "stateless", "target": 1, "load": {"M": 20}, "partitions": partitions}],
    });
    folder.write("p.json", cluster);
    folder
}

#[test]
fn balance_takes_a_percentage_but_not_a_file() {
    let folder = lopsided();
    for (flags, what_if) in [
        ("--balance p.json", Value::Null),
        ("p.json --balance", Value::Null),
        ("--balance 7% p.json", json!({"settings": {"band": 0.07}})),
        ("p.json --balance=12.3", json!({"settings": {"band": 0.123}})),
        ("p.json --balance --minimize imbalance", Value::Null),
    ] {
        let plan = folder.run(&format!("solve {flags} --json"), 0).json();
        assert_eq!((names(&plan), &plan["whatIf"]), (vec!["imbalance", "move-cost"], &what_if), "{flags}");
    }
    folder.refuse("solve p.json --balance --minimize nodes", "--minimize puts nodes first");
    folder.refuse("solve p.json --balance -5%", "a percentage from 0% up");
    folder.refuse("solve p.json --balance lots%", "a percentage from 0% up");
    folder.refuse("solve p.json --balance 150%", "at most 100%");
    folder.refuse("solve p.json --balance 0.1", "could mean 10% or 0.1%");
}

#[test]
fn whatever_reads_the_plan_sees_its_settings() {
    let folder = lopsided();
    folder.run("solve p.json --balance 10% -o plan.json", 0);
    assert_eq!(folder.run("check p.json plan.json", 0).stderr, "");
    folder.run("check p.json plan.json --balance 50%", 0);
    folder.run("schedule p.json plan.json", 0);
    folder.run("report p.json plan.json", 0).says(&["What if: band 0.1"]);
    folder.run("why p.json plan.json --service S --balance 10%", 0);
    folder.refuse("why p.json plan.json --service S --balance 20%", "other settings");
    assert_eq!(folder.run("advance p.json plan.json", 0).json()["settings"], json!({"swapCost": 2.0, "band": 0.1}));
}

#[test]
fn a_scenario_replaces_the_settings_of_its_batch() {
    let folder = lopsided();
    let scenarios = json!([{"name": "same"}, {"name": "wide", "balance": "30%"}, {"name": "off", "balance": false}]);
    folder.write("s.json", json!({"scenarios": scenarios}));
    folder.run("batch p.json --scenarios s.json --balance 10% -o out", 0);
    let plan = |name: &str| folder.json(&format!("out/plans/p--{name}.json"));
    assert_eq!(["same", "wide"].map(|name| plan(name)["whatIf"]["settings"]["band"].take()), [0.1, 0.3]);
    assert_eq!(names(&plan("off")), ["move-cost"]);
    folder.write("s.json", json!({"scenarios": [{"name": "both", "balance": true, "minimize": "peak"}]}));
    folder.refuse("batch p.json --scenarios s.json -o out", "puts peak first");
}
