//! What a person reads after `solve` and `check`.

use serde_json::{Value, json};

use crate::support::Folder;

/// Three back nodes in as many upgrade domains, with two partitions of which `b0` leads both, and one front node.
fn cluster() -> Value {
    let back = |index: u32| json!({"name": format!("b{index}"), "type": "Back", "upgradeDomain": index});
    let partition = |id: u32| json!({"id": id, "replicas": [{"node": "b0", "primary": true}, {"node": "b1"}]});
    json!({
        "version": 1,
        "nodeTypes": [{"name": "Back", "capacities": {"Disk": 1000}}, {"name": "Front", "capacities": {"Cpu": 1000}}],
        "nodes": [back(0), back(1), back(2), {"name": "f", "type": "Front", "upgradeDomain": 0}],
        "services": [
            {"name": "Store", "kind": "stateful", "target": 2, "constraint": "NodeType == Back", "load": {"Disk": 200},
             "partitions": [partition(0), partition(1)]},
            {"name": "Web", "kind": "stateless", "target": 1, "constraint": "NodeType == Front", "load": {"Cpu": 973},
             "partitions": [{"id": 0, "replicas": [{"node": "f"}]}]},
        ],
    })
}

fn with(cluster: Value) -> Folder {
    let folder = Folder::new();
    folder.write("p.json", cluster);
    folder
}

#[test]
fn a_drain_is_told_in_what_moves_and_is_not_called_broken() {
    let run = with(cluster()).run("solve p.json --drain b0 --minimize move-cost,peak", 0);
    run.says(&[
        "peak 97.3% 97.3% 0%",
        "Draining: 2 replicas have to leave b0",
        "Copied by the moves: 400 of Disk (50.0% of all)",
        "Emptied, 1 node: b0",
        "Back (3 -> 2 nodes) Disk 26.7% -> 40.0% 0% -> 40% 40% (b0) -> 40% (b1)",
        "primaries 0.7 a node -> 1.0 a node 0 -> 0 2 (b0) -> 2 (b2)",
        "Front (1 node) Cpu 97.3% -> 97.3%",
    ]);
    assert!(!run.stdout.contains("Broken"), "{}", run.stdout);
}

#[test]
fn what_was_broken_before_the_drain_still_is_and_names_the_kind_of_its_domain() {
    let mut cluster = cluster();
    cluster["nodes"][1]["upgradeDomain"] = 0.into();
    let run = with(cluster).run("solve p.json --drain b0", 0);
    run.says(&["Broken today: 2 upgrade-domain", "has 2 replicas in upgrade domain 0,"]);
}

#[test]
fn a_nearly_full_node_is_named_with_the_flag_that_helps() {
    let mut cluster = cluster();
    with(cluster.clone()).run("check p.json", 0).says(&["nearly full: f uses 97.3% of its Cpu", "--add-nodes"]);
    cluster["services"][1]["load"]["Cpu"] = 100.into();
    assert!(!with(cluster.clone()).run("solve p.json", 0).stdout.contains("nearly full"));
    cluster["services"][0]["load"]["Disk"] = 475.into();
    let folder = with(cluster);
    folder.run("solve p.json", 0).says(&["b0 uses 95% of its Disk, with 1 other node", "--max-utilisation 90%"]);
    assert!(!folder.run("solve p.json --minimize peak", 0).stdout.contains("nearly full"));
}

#[test]
fn a_lopsided_cluster_is_told_of_balance_unless_that_was_asked_for() {
    let folder = crate::settings::lopsided();
    folder.run("check p.json", 0).says(&["lopsided: a has 80 of M", "--balance"]);
    folder.run("solve p.json", 0).says(&["lopsided: a has 80 of M"]);
    for flags in ["--balance --max-moves 0", "--minimize nodes", "--max-utilisation 40%"] {
        assert!(!folder.run(&format!("solve p.json {flags}"), 0).stdout.contains("lopsided"), "{flags}");
    }
}
