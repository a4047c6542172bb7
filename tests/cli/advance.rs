use quorate::models::NodeLoads;
use quorate::solver::heuristics::Heuristic;
use quorate::{Family, Layout, Options, Problem};
use serde_json::json;

use crate::support::Folder;

#[test]
fn the_next_problem_carries_the_loads_that_the_plan_promised() {
    for family in [Family::Ragged, Family::Outage, Family::Grow, Family::Empty] {
        let problem = Problem::new(quorate::generate(family, 15, 20, 1).unwrap()).unwrap();
        let layout = Heuristic::LeastLoaded.schedule(&problem, &Options::default());
        let next = Problem::new(quorate::advance(&problem, &layout)).unwrap();
        let (planned, today) = (NodeLoads::new(&problem, &layout), NodeLoads::new(&next, &Layout::today(&next)));
        assert_eq!(format!("{planned:?}"), format!("{today:?}"), "{family}");
    }
}

#[test]
fn a_replicas_own_load_follows_it_past_a_lost_one() {
    let folder = Folder::new();
    let replicas = json!([{"node": "a", "load": {"Cpu": 1}}, {"node": "b", "load": {"Cpu": 2}}]);
    let service =
        json!({"name": "s", "kind": "stateless", "target": 1, "partitions": [{"id": "p", "replicas": replicas}]});
    let nodes = ["a", "b", "c"].map(|name| json!({"name": name}));
    folder.write("now.json", json!({"version": 1, "nodes": nodes, "services": [service]}));
    folder.run("solve now.json --down a --drain b -o plan.json", 0);
    let next = folder.run("advance now.json plan.json", 0).json();
    assert_eq!(
        next["services"][0]["partitions"],
        json!([{"id": "p", "replicas": [{"node": "c", "load": {"Cpu": 2}}]}])
    );
    assert_eq!((&next["nodes"][0]["state"], &next["nodes"][1]["state"]), (&json!("down"), &json!("draining")));
}

#[test]
fn a_cluster_without_replicas_can_be_drained_after_its_first_plan() {
    let folder = Folder::new();
    let nodes = ["a", "b"].map(|name| json!({"name": name}));
    let service = json!({"name": "s", "kind": "stateless", "target": 1});
    folder.write("new.json", json!({"version": 1, "nodes": nodes, "services": [service]}));
    assert!(folder.run("solve new.json --drain a -o first.json", 0).stderr.contains("quorate advance"));
    folder.run("solve new.json -o first.json", 0);
    folder.run("advance new.json first.json -o next.json", 0).says(&["1 replica running"]);
    let node = &folder.json("first.json")["layout"][0]["replicas"][0]["node"];
    folder.run(&format!("solve next.json --drain {node}"), 0).says(&["Changes: 1 move"]);
}

#[test]
fn only_a_legal_layout_is_a_success() {
    let folder = Folder::new();
    folder.refuse("advance shop.json", "needs a plan");
    folder.run("solve shop.json --max-move-cost 0 -o plan.json", 1);
    folder.refuse("advance shop.json plan.json", "no layout");
    folder.run("solve shop.json --max-move-cost 0 --best-effort -o plan.json", 1);
    assert!(folder.run("advance shop.json plan.json -o next.json", 1).stderr.contains("not legal"));
}
