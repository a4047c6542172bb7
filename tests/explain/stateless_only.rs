//! Nodes that take only stateless services.

use serde_json::json;

use crate::clusters::each;
use crate::support::Folder;

/// Two ordinary nodes, and three of a stateless type. `Db` asks for three replicas, and `Web` for five instances.
fn cluster(change: impl FnOnce(&mut serde_json::Value)) -> Folder {
    let node = |(index, kind)| json!({"name": format!("n{index}"), "type": kind});
    let nodes: Vec<_> = ["Core", "Core", "Burst", "Burst", "Burst"].into_iter().enumerate().map(node).collect();
    let mut problem = json!({"version": 1, "nodes": nodes,
        "nodeTypes": [{"name": "Core"}, {"name": "Burst", "statelessOnly": true}],
        "services": [{"name": "Web", "kind": "stateless", "target": 5}, {"name": "Db", "kind": "stateful", "target": 3}]});
    change(&mut problem);
    let folder = Folder::new();
    folder.write("p.json", problem);
    folder
}

#[test]
fn a_stateful_service_stays_off_them_and_the_cause_says_why() {
    let folder = cluster(|_| {});
    let plan = folder.run("solve p.json --json", 1).json();
    assert_eq!(plan["layout"][0]["replicas"].as_array().unwrap().len(), 5);
    let hosts = each(&plan["layout"][1]["replicas"], "node");
    assert!(hosts == ["n0", "n1"] || hosts == ["n1", "n0"], "{hosts:?}");
    let rules = plan["causes"][0]["rules"].as_array().unwrap();
    let cited: Vec<_> = rules.iter().filter(|rule| rule["rule"] == "eligibility").collect();
    assert_eq!((cited.len(), &cited[0]["reason"]), (1, &json!("stateless-only")));
    assert_eq!(cited[0]["nodes"], json!(["n2", "n3", "n4"]));
    folder.run("why p.json --service Db", 0).says(&["n2: takes only stateless services"]);
}

#[test]
fn a_node_overrides_its_type() {
    cluster(|problem| problem["nodes"][2]["statelessOnly"] = false.into()).run("solve p.json", 0);
    let folder = cluster(|problem| {
        problem["nodes"][0]["statelessOnly"] = true.into();
        problem["services"][1]["partitions"] = json!([{"id": "0", "replicas": [{"node": "n0", "primary": true}]}]);
    });
    folder.run("check p.json", 1).says(&["on n0, which takes only stateless services"]);
}

#[test]
fn added_nodes_inherit_it() {
    let by_node = cluster(|problem| {
        problem["nodeTypes"][1] = json!({"name": "Burst"});
        (2..5).for_each(|index| problem["nodes"][index]["statelessOnly"] = true.into());
    });
    for folder in [cluster(|_| {}), by_node] {
        folder.run("solve p.json --add-nodes Burst=2", 1);
        folder.run("solve p.json --add-nodes Core=1", 0);
        folder.run("solve p.json", 1).says(&["of type Core"]);
    }
}
