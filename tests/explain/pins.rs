//! What `solve` and `why` say of pinned replicas.

use serde_json::{Value, json};

use crate::clusters::{diagonal, each, folder, running, solve};

/// One partition on `homes`, all pinned.
fn pinned(name: &str, load: u64, homes: &[u32]) -> Value {
    let mut service = running(name, load, &[homes]);
    let replicas = service["partitions"][0]["replicas"].as_array_mut().unwrap();
    replicas.iter_mut().for_each(|replica| replica["pinned"] = true.into());
    service
}

#[test]
fn a_pin_on_a_blocked_node_is_named_and_only_that_one_is_unpinned() {
    let mut service = pinned("Ledger", 1, &[0, 1]);
    service["blockedNodes"] = json!(["m1"]);
    let (run, plan) = solve(&folder(diagonal(4, 10), &[service]), "", 1);
    assert_eq!(plan["status"], "infeasible");
    assert_eq!(each(&plan["causes"][0]["rules"], "rule"), ["survival", "eligibility", "pinned"]);
    run.says(&["a pinned replica stays on its node", "unpin Ledger on m1"]);
}

#[test]
fn pins_that_overload_a_node_or_pass_the_target_are_named() {
    let services = [pinned("A", 6, &[0]), pinned("B", 6, &[0])];
    let (run, plan) = solve(&folder(diagonal(3, 10), &services), "", 1);
    assert_eq!(each(&plan["causes"][0]["rules"], "rule"), ["survival", "capacity", "pinned"]);
    run.says(&["unpin A and B on m0"]);
    let mut service = pinned("C", 1, &[0, 1]);
    service["target"] = 1.into();
    solve(&folder(diagonal(3, 10), &[service]), "", 1).0.says(&["2 replicas must stay, though the target is 1"]);
}

#[test]
fn why_says_that_a_replica_is_pinned() {
    let folder = folder(diagonal(2, 10), &[pinned("Ledger", 1, &[0])]);
    folder.run("why p.json --service Ledger", 0).says(&["which is pinned there", "m1: blocked by pinned"]);
}
