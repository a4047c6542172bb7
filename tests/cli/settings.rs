//! The flags that replace a problem file's settings.

use serde_json::{Value, json};

use crate::support::{Folder, Run};

fn names(plan: &Value) -> Vec<&str> {
    plan["objectives"].as_array().unwrap().iter().skip(2).map(|claim| claim["name"].as_str().unwrap()).collect()
}

/// Four like replicas on the first of two nodes.
pub(crate) fn lopsided() -> Folder {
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

#[test]
fn moves_are_counted_whatever_they_cost() {
    let folder = lopsided();
    let mut cluster = folder.json("p.json");
    // One dear replica relieves the node as well as two cheap ones do.
    let large = json!({"id": "large", "load": {"M": 50}, "moveCost": "high", "replicas": [{"node": "a"}]});
    cluster["services"][0]["partitions"].as_array_mut().unwrap().push(large);
    folder.write("p.json", cluster);
    for backend in ["auto", "ilp", "sat"] {
        let values = |flags: &str| {
            folder.run(&format!("solve p.json --backend {backend} {flags} -o plan.json --certificate proof.json"), 0);
            folder.run("verify p.json plan.json proof.json", 0);
            let objectives = folder.run("check p.json plan.json --json", 0).json()["objectives"].take();
            ["moves", "move-cost"].map(|name| objectives[name].as_u64().unwrap())
        };
        assert_eq!(["", "--minimize moves", "--max-moves 1"].map(values), [[2, 2], [1, 40], [1, 40]], "{backend}");
    }
    let broken = folder.run("check p.json plan.json --max-moves 0 --json", 1).json()["violations"].take();
    assert_eq!((&broken[0]["rule"], &broken[0]["objective"]), (&json!("budget"), &json!("moves")));
}

#[test]
fn a_ceiling_that_binds_is_named_with_one_that_would_do() {
    let folder = lopsided();
    folder.run("solve p.json --max-utilisation 60%", 0).says(&["within 60% utilisation", "Changes: 1 move"]);
    folder.run("check p.json --max-utilisation 60%", 1).says(&["a uses 80% of its M; the ceiling is 60%"]);
    for (flags, phrases) in [
        ("--max-utilisation 35%", ["no node may use more than 35% of a capacity", "raise --max-utilisation to 40%"]),
        ("--drain a --max-moves 3", ["The budget of 3 moves is too small: 4 replicas", "raise --max-moves to 4"]),
        ("--max-utilisation 40% --max-moves 1", ["raise --max-moves to 2", "raise --max-utilisation to 60%"]),
    ] {
        folder.run(&format!("solve p.json {flags} -o plan.json --certificate proof.json"), 1).says(&phrases);
        folder.run("verify p.json plan.json proof.json", 0);
    }
}

#[test]
fn best_effort_comes_as_near_to_a_ceiling_as_the_budget_allows() {
    let folder = lopsided();
    let run = folder.run("solve p.json --max-utilisation 40% --max-moves 1 --best-effort -o plan.json", 1);
    run.says(&["breach 200 proved least", "a uses 60% of its M; the ceiling is 40%"]);
    folder.run("schedule p.json plan.json", 0);
}

#[test]
fn a_ceiling_on_a_plan_does_not_hold_after_a_loss() {
    let folder = lopsided();
    folder.run("solve p.json --max-utilisation 40% --max-moves 2 -o plan.json", 0);
    folder.run("schedule p.json plan.json", 0);
    let rooms = |files: &str| {
        let found = Run::from(folder.command(&format!("resilience {files} --json")).output().unwrap()).json();
        Vec::from_iter(found["scenarios"].as_array().unwrap().iter().map(|scenario| scenario["room"].clone()))
    };
    assert_eq!(rooms("p.json plan.json"), rooms("p.json"));
}

#[test]
fn a_bad_ceiling_is_refused() {
    let folder = lopsided();
    folder.refuse("solve p.json --max-moves -1", "a whole number of moves");
    folder.refuse("solve p.json --max-moves 2.5", "a whole number of moves");
    folder.refuse("solve p.json --max-utilisation 0.9", "could mean 90% or 0.9%");
    folder.refuse("solve p.json --max-utilisation 0%", "from 0.1% to 100%");
    folder.refuse("solve p.json --max-utilisation 120%", "unless a metric has overbooking");
    let mut cluster = folder.json("p.json");
    cluster["nodes"] = json!([{"name": "a"}]);
    folder.write("uncapped.json", &cluster);
    folder.refuse("solve uncapped.json --max-utilisation 90%", "would limit nothing");
    cluster["settings"]["maxUtilisation"] = 90.into();
    folder.write("p.json", cluster);
    folder.refuse("solve p.json", "writes 90% as 0.9");
}
