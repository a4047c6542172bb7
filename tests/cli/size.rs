//! `quorate size`, and what other commands say of the nodes that can be given back.

use serde_json::{Value, json};

use crate::support::Folder;

/// Twelve nodes of 10 on three zones and four upgrade domains, with twelve replicas of 5 on the first six.
fn roomy() -> Value {
    let node = |at: usize| json!({"name": format!("_Big_{at}"), "type": "Big", "faultDomain": format!("fd:/{}", at % 3), "upgradeDomain": (at % 4).to_string()});
    let partition = |at: usize| json!({"id": at.to_string(), "replicas": [{"node": format!("_Big_{}", at / 2)}]});
    json!({"version": 1, "nodeTypes": [{"name": "Big", "price": 2.5, "capacities": {"M": 10}}],
        "nodes": Vec::from_iter((0..12).map(node)),
        "services": [{"name": "S", "kind": "stateless", "target": 1, "load": {"M": 5}, "partitions": Vec::from_iter((0..12).map(partition))}]})
}

fn with(problem: &Value) -> Folder {
    let folder = Folder::new();
    folder.write("p.json", problem);
    folder
}

/// The number of nodes of the proved cheapest fleet.
#[track_caller]
fn count(folder: &Folder, flags: &str) -> u64 {
    let answer = folder.run(&format!("size p.json --json {flags}"), 0).json();
    assert_eq!((&answer["status"], &answer["bound"]), (&json!("optimal"), &answer["price"]), "{answer}");
    answer["types"].as_array().unwrap().iter().map(|own| own["after"].as_u64().unwrap()).sum()
}

#[test]
fn each_kind_of_loss_takes_its_own_room() {
    let folder = with(&roomy());
    for (losses, nodes) in
        [("none", 6), ("node", 7), ("upgrade-domain", 8), ("Fault-Domain", 9), ("fault-during-upgrade", 12)]
    {
        assert_eq!(count(&folder, &format!("--survive {losses}")), nodes, "{losses}");
    }
    folder.run("size p.json", 0).says(&[
        "costs 20, against 30 today: proved optimal",
        "Big 12 8 30 20",
        "Remove 4 nodes",
        "M takes 100.0% of the room on the Big nodes",
    ]);
}

#[test]
fn growth_ceilings_and_buffers_leave_less_room() {
    let mut problem = roomy();
    problem["nodeTypes"][0]["capacities"]["M"] = 11.into();
    let folder = with(&problem);
    for (flags, nodes) in
        [("--growth 10%", 7), ("--growth M=11%", 13), ("--growth 50% --growth M=0%", 7), ("--max-utilisation 50%", 12)]
    {
        assert_eq!(count(&folder, &format!("--survive node {flags}")), nodes, "{flags}");
    }
    // The buffer stays free until a loss.
    problem["metrics"] = json!([{"name": "M", "buffer": 0.5}]);
    assert_eq!(count(&with(&problem), "--survive fault-domain"), 12);
}

#[test]
fn a_cheaper_type_replaces_all_but_the_nodes_that_must_stay() {
    let mut problem = roomy();
    problem["nodeTypes"].as_array_mut().unwrap().push(json!({"name": "Huge", "price": 3, "capacities": {"M": 20}}));
    problem["nodes"][11]["seed"] = true.into();
    problem["services"][0]["partitions"][0]["replicas"][0]["pinned"] = true.into();
    let answer = with(&problem).run("size p.json --survive node --json", 0).json();
    assert_eq!([&answer["price"], &answer["types"][0]["after"], &answer["types"][1]["after"]], [14, 2, 3]);
    let removed = answer["remove"].as_array().unwrap();
    assert!(removed.len() == 10 && !removed.contains(&"_Big_0".into()) && !removed.contains(&"_Big_11".into()));
    assert!(
        answer["add"].as_array().unwrap().iter().all(|node| node["type"] == "Huge" && node["faultDomain"].is_string())
    );
    problem["nodeTypes"][0]["atLeast"] = 7.into();
    assert_eq!(count(&with(&problem), "--survive node"), 7);
}

#[test]
fn the_resized_cluster_is_resilient_and_its_plan_can_be_scheduled() {
    let mut problem = roomy();
    problem["services"][0]["blockedNodes"] = json!(["_Big_11"]);
    problem["settings"] = json!({"maxMoves": 0});
    let folder = with(&problem);
    folder.run(
        "size p.json --survive fault-domain --drain _Big_0 --add-nodes 9 -o r.json --plan plan.json --report r.html",
        0,
    );
    assert_eq!(folder.json("r.json")["nodes"].as_array().unwrap().len(), 9);
    let losses = folder.run("resilience r.json --json", 0).json();
    assert!(
        losses["scenarios"]
            .as_array()
            .unwrap()
            .iter()
            .all(|own| own["takesLoad"] == "yes" || own["kind"] == "fault-during-upgrade")
    );
    folder.run("check p.json plan.json", 0);
    folder.run("schedule p.json plan.json", 0);
    assert!(folder.read("r.html").contains("<td>Big</td><td>21</td><td>9</td>"));
}

#[test]
fn survivors_stay_unless_they_may_be_shuffled() {
    // Two nodes of 10 hold these loads only as 7 + 3 and 5 + 5.
    let service = |(at, load): (usize, u32)| json!({"name": format!("s{at}"), "kind": "stateless", "target": 1, "load": {"M": load}});
    let nodes = Vec::from_iter((0..3).map(|at| json!({"name": format!("n{at}"), "capacities": {"M": 10}})));
    let folder = with(
        &json!({"version": 1, "nodes": nodes, "services": Vec::from_iter([7, 5, 5, 3].into_iter().enumerate().map(service))}),
    );
    assert_eq!(count(&folder, "--survive node --allow-shuffle"), 3);
    let answer = folder.run("size p.json --survive node --json -o r.json", 0).json();
    let resized = folder.json("r.json");
    for node in resized["nodes"].as_array().unwrap() {
        folder.run(&format!("solve r.json --down {} --max-moves 0", node["name"]), 0);
    }
    assert_eq!(answer["bound"], 3);
}

#[test]
fn a_scale_set_shrinks_from_its_highest_instance() {
    let mut problem = roomy();
    problem["services"][0]["partitions"][0]["replicas"][0]["node"] = "_Big_11".into();
    let folder = with(&problem);
    folder.run("size p.json --survive node", 0).says(&["--highest-first"]);
    let answer = folder.run("size p.json --survive node --highest-first --json", 0).json();
    assert_eq!(answer["remove"], json!(["_Big_7", "_Big_8", "_Big_9", "_Big_10", "_Big_11"]));
}

#[test]
fn a_service_keeps_its_domains_and_is_sized_for_what_its_rules_can_place() {
    let mut problem = roomy();
    problem["services"] = json!([{"name": "S", "kind": "stateful", "target": 3, "load": {"M": 10}, "partitions": 2}]);
    problem["settings"] = json!({"upgradeDomainRule": "none"});
    let folder = with(&problem);
    assert_eq!([count(&folder, "--survive node"), count(&folder, "--survive node --allow-fewer-domains")], [9, 7]);
    problem["services"][0]["policies"] = json!([{"kind": "non-packing"}]);
    let folder = with(&problem);
    assert_eq!(count(&folder, "--survive fault-domain"), 6);
    folder.run("size p.json --survive fault-domain", 0).says(&["the rules of S cannot be met on any fleet"]);
}

#[test]
fn where_no_fleet_can_work_the_cause_is_named() {
    let change = |edit: &dyn Fn(&mut Value), cause: &str| {
        let mut problem = roomy();
        edit(&mut problem);
        let folder = with(&problem);
        folder.run("size p.json -o r.json", 1).says(&["No fleet can work", cause]);
        assert!(!folder.path("r.json").exists());
    };
    change(&|it| it["nodeTypes"][0]["atMost"] = 7.into(), "8 of Big, where `atMost` is 7");
    change(&|it| it["services"][0]["load"]["M"] = 11.into(), "it has 11 of M");
    change(&|it| it["services"][0]["constraint"] = "NodeType == Small".into(), "S may use no node of any type");
    change(
        &|it| it["nodes"].as_array_mut().unwrap().iter_mut().for_each(|node| node["upgradeDomain"] = "0".into()),
        "upgrade domain 0 takes every node",
    );
    let pair = json!([{"name": "P", "kind": "stateless", "target": 1, "load": {"M": 6}},
        {"name": "C", "kind": "stateless", "target": 1, "load": {"M": 6}, "affinity": {"parent": "P"}}]);
    change(&|it| it["services"] = pair.clone(), "The rules that join P and C");
}

#[test]
fn bad_requests_are_refused() {
    let folder = with(&roomy());
    folder.refuse("size p.json --survive zone", "choose from node, fault-domain");
    folder.refuse("size p.json --survive none,node", "`none` cannot stand beside");
    folder.refuse("size p.json --growth -5%", "a percentage from 0% up");
    folder.refuse("size p.json --growth N=5%", "no metric named `N`");
    folder.refuse("size p.json --growth 5% --growth 6%", "given twice");
    folder.refuse("size p.json -o a.json --plan ./a.json", "the same file");
    folder.refuse("size p.json -o - --json", "only one output");
    for (field, value, cause) in [
        ("price", json!(-1), "a price runs from 0"),
        ("price", json!(0.00001), "four decimals"),
        ("atLeast", json!(13), "below the 13"),
    ] {
        let mut problem = roomy();
        (problem["nodeTypes"][0]["atMost"], problem["nodeTypes"][0][field]) = (12.into(), value);
        with(&problem).refuse("size p.json", cause);
    }
}

#[test]
fn minimising_nodes_keeps_the_seeds_and_resilience_says_where_its_room_lies() {
    let mut problem = roomy();
    problem["services"][0]["load"]["M"] = 2.into();
    (0..3).for_each(|at| problem["nodes"][at + 3]["seed"] = true.into());
    problem["nodes"].as_array_mut().unwrap().truncate(6);
    let folder = with(&problem);
    folder
        .run("solve p.json --minimize nodes -o plan.json --certificate c.json", 0)
        .says(&["Emptied, 3 nodes: _Big_0, _Big_1, _Big_2"]);
    folder.run("verify p.json plan.json c.json", 0);
    folder.run("resilience p.json plan.json", 0).says(&["room lies on 3 nodes that the plan empties", "quorate size"]);
    assert_eq!(
        folder.run("resilience p.json plan.json --json", 0).json()["emptied"]["nodes"],
        json!(["_Big_0", "_Big_1", "_Big_2"])
    );
}

#[test]
fn the_remedy_that_adds_nodes_may_mix_types() {
    let kind = |name: &str, a: u32, b: u32| json!({"name": name, "capacities": {"A": a, "B": b}});
    let service =
        |metric: &str| json!({"name": metric, "kind": "stateless", "target": 1, "load": {metric: 10}, "partitions": 6});
    let folder =
        with(&json!({"version": 1, "nodeTypes": [kind("Wide", 40, 10), kind("Deep", 10, 40), kind("Small", 10, 10)],
        "nodes": [{"name": "n", "type": "Small"}], "services": [service("A"), service("B")]}));
    let plan = folder.run("solve p.json --json", 1).json();
    let mut remedies =
        plan["causes"].as_array().unwrap().iter().flat_map(|cause| cause["remedies"].as_array().unwrap());
    let remedy = remedies.find(|remedy| remedy["change"] == "add-nodes" && remedy["placesAll"] == true).unwrap();
    assert_eq!(remedy["amount"], 2, "{plan}");
}
