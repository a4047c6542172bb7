//! What `solve` and `why` say of quotas.

use serde_json::{Value, json};

use crate::clusters::{diagonal, each, folder, new, running, solve};

/// `service`, with at least one replica of each partition on `m0`.
fn on_first(mut service: Value) -> Value {
    service["quotas"] =
        json!([{"constraint": "NodeName == m3", "atMost": 1}, {"constraint": "NodeName == m0", "atLeast": 1}]);
    service
}

#[test]
fn the_place_on_a_matching_node_stays_open_and_only_that_quota_is_named() {
    let mut cluster = diagonal(4, 10);
    cluster[0]["state"] = "down".into();
    let (run, plan) = solve(&folder(cluster, &[on_first(new("Index", 3, 1, 1))]), "", 1);
    assert_eq!((&plan["status"], &plan["objectives"][0]["value"]), (&json!("optimal"), &json!(1)));
    assert_eq!(each(&plan["causes"][0]["rules"], "rule"), ["target", "eligibility", "quota"]);
    run.says(&[
        "at least 1 replica on nodes that match `NodeName == m0`",
        "lower `atLeast` by 1 in quotas[1] of Index",
    ]);
}

#[test]
fn the_load_that_a_quota_forces_on_its_nodes_is_summed() {
    let plan = solve(&folder(diagonal(4, 10), &[on_first(new("Index", 2, 3, 4))]), "", 1).1;
    let expected = json!({"of": "load", "metric": "Memory", "needed": 12, "available": 10});
    assert_eq!(plan["causes"][0]["shortfall"], expected);
}

#[test]
fn why_names_the_quota_behind_a_move() {
    let folder = folder(diagonal(4, 10), &[on_first(running("Index", 1, &[&[1]]))]);
    folder.run("why p.json --service Index", 0).says(&["gets a replica from m1, because today", "blocked by quota"]);
}
