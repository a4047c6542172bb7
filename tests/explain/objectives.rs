//! Objectives and figures that could say all is well when it is not.

use quorate::{Objective, Options};
use serde_json::json;

use crate::clusters::{diagonal, folder, new, running, solve};

#[test]
fn peak_needs_capacities() {
    let services = [running("Api", 4, &[&[0]]), new("Next", 1, 1, 1)];
    for (capacities, lack) in
        [(json!({}), "no node has any"), (json!({"Disk": 5}), "no node has one for the load on Memory")]
    {
        let folder = folder(json!([{"name": "m0", "capacities": capacities}, {"name": "m1"}]), &services);
        for command in ["why p.json --service Api", "admit p.json Next", "export p.json"] {
            folder.refuse(&format!("{command} --minimize peak"), &format!("`peak` needs capacities, and {lack}"));
        }
        let problem = quorate::load([folder.path("p.json")]).unwrap().problem;
        let plan =
            quorate::solve(&problem, &Options { minimize: vec![Objective::Peak], ..Options::default() }).unwrap();
        assert!(plan.notes[0].contains(lack), "{:?}", plan.notes);
    }
}

#[test]
fn what_an_objective_or_the_budget_leaves_out_is_noted() {
    let (mut cluster, mut services) = (diagonal(2, 10), [running("Api", 4, &[&[0]]), new("Agent", 1, 0, 1)]);
    (cluster[1]["capacities"], cluster[1]["type"]) = (json!({}), "Other".into());
    (services[0]["moveCost"], services[1]["target"]) = ("zero".into(), (-1).into());
    let folder = folder(cluster, &services);
    solve(&folder, "--minimize peak", 0).0.says(&["`peak` needs capacities, and leaves out the Memory on m1"]);
    solve(&folder, "--minimize nodes", 0).0.says(&["the 2 nodes on which a target of -1 keeps an instance of Agent"]);
    solve(&folder, "--drain m0 --max-move-cost 0", 0).0.says(&["--max-move-cost does not limit 1 move"]);
    assert!(solve(&folder, "", 0).1["notes"].is_null());
    let weightless = crate::clusters::folder(diagonal(2, 10), &[new("Idle", 1, 0, 1)]);
    solve(&weightless, "--minimize imbalance", 0).0.says(&["`imbalance` is 0 for every layout"]);
}

#[test]
fn utilisation_before_counts_the_nodes_that_ran_before() {
    let mut cluster = diagonal(5, 10);
    cluster[4]["state"] = "down".into();
    let services = [running("Api", 4, &[&[0], &[1]]), running("Big", 8, &[&[2]])];
    let usual = folder(cluster.clone(), &services);
    for (flags, figures) in [
        ("--drain m0", "40.0% -> 53.3% 0% -> 40% 80% (m2) ->"),
        ("--drain m3", "40.0% -> 53.3% 0% -> 40% 80% (m2) ->"),
        ("--down m2", "40.0% -> 53.3% 0% -> 40% 80% (m2) -> 80% (m3)"),
        ("--add-nodes 4", "40.0% -> 20.0%"),
    ] {
        solve(&usual, flags, 0).0.says(&[figures]);
    }
    solve(&usual, "--drain m0,m1,m2", 1).0.says(&["Utilisation today", "Memory 40.0%"]);
    cluster[0]["state"] = "draining".into();
    let draining = folder(cluster, &services);
    solve(&draining, "", 0).0.says(&["40.0% -> 53.3%"]);
    draining.run("check p.json", 1).says(&["Memory 40.0%"]);
    draining.run("check p.json plan.json", 0).says(&["Memory 53.3%"]);
}
