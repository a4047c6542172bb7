use serde_json::{Value, json};

use crate::support::{Folder, examples};

fn plain(nodes: Value, service: Value) -> Value {
    json!({"version": 1, "nodes": nodes, "services": [service]})
}

#[test]
fn every_example_is_solved_to_a_proved_optimum_that_checks() {
    let folder = Folder::new();
    for example in examples() {
        let name = example.file_name().unwrap().to_str().unwrap();
        folder.run(&format!("solve {name} -o plan.json"), 0).says(&["Status: optimal"]);
        folder.run(&format!("check {name} plan.json"), 0).says(&["The plan is legal"]);
    }
}

#[test]
fn the_back_ends_agree() {
    let folder = Folder::new();
    let objectives =
        |backend| folder.run(&format!("solve shop.json --json --backend {backend}"), 0).json()["objectives"].take();
    let expected = json!([
        {"name": "unplaced", "value": 0, "bound": 0},
        {"name": "reserve", "value": 0, "bound": 0},
        {"name": "move-cost", "value": 2.1, "bound": 2.1},
    ]);
    assert_eq!(["auto", "ilp", "sat"].map(objectives), [(); 3].map(|()| expected.clone()));
}

#[test]
fn a_plan_says_when_its_bound_rests_on_highs() {
    let folder = Folder::new();
    let sentence = "The bound on move-cost rests on HiGHS";
    folder.run("solve shop.json --backend ilp -o plan.json", 0).says(&[sentence]);
    assert_eq!(folder.json("plan.json")["restsOnHighs"], json!(["move-cost"]));
    for backend in ["auto", "sat"] {
        assert!(!folder.run(&format!("solve shop.json --backend {backend} -o plan.json"), 0).stdout.contains("HiGHS"));
        assert_eq!(folder.json("plan.json")["restsOnHighs"], Value::Null);
    }
}

#[test]
fn statistics_credit_the_technique_that_proves_the_bound() {
    let folder = Folder::new();
    let bounds_of = |flags: &str, technique: &str| {
        let run = folder.run(&format!("solve shop.json --threads 1 --stats {flags}"), 0);
        let row = run.stderr.lines().find(|line| line.starts_with(technique))?;
        row.split_whitespace().last()?.parse::<u64>().ok()
    };
    assert!(bounds_of("", "branch-and-price") > Some(0));
    assert_eq!(bounds_of("--without Branch-And-Price", "branch-and-price"), None);
    assert!(bounds_of("--without branch-and-price", "highs") > Some(0));
    folder.refuse("solve shop.json --without anealing", "annealing");
    folder.refuse("solve shop.json --without presolve", "optional technique");
}

#[test]
fn a_certificate_shows_how_few_nodes_a_budget_can_empty() {
    let folder = Folder::new();
    folder.run("generate pack --nodes 15 --partitions 60 -o pack.json", 0);
    folder.run("solve pack.json --minimize nodes --max-move-cost 300 -o plan.json --certificate proof.json", 0);
    let verdict = folder.run("verify pack.json plan.json proof.json --json", 0).json();
    assert_eq!((&verdict["optimal"], &verdict["objectives"][2]["argument"]), (&json!(true), &json!("counting")));
    assert!(folder.read("proof.json").contains("stays"));
}

#[test]
fn the_summary_tells_what_was_broken_and_what_changes() {
    let run = Folder::new().run("solve shop.json", 0);
    run.says(&[
        "9 nodes (1 draining), 5 services",
        "move-cost 2.1 2.1 0%",
        "node0 carries 410 of Cpu; its limit is 400",
        "Changes: 2 moves, 1 swap, 1 drop, 2 new replicas",
        "move fabric:/Shop/Web node4 -> node",
        "drop fabric:/Shop/Logs node4",
        "102.5% (node0) -> ",
    ]);
    assert_eq!(run.stderr, "", "a pipe gets no progress line");
}

#[test]
fn the_lost_replica_of_the_eight_node_grid_is_rebuilt() {
    let plan = Folder::new().run("solve grid-8.json --json", 0).json();
    let replicas = plan["layout"][0]["replicas"].as_array().unwrap();
    assert_eq!(
        replicas.iter().filter(|replica| replica["from"].is_null()).collect::<Vec<_>>(),
        [&json!({"node": "N4"})]
    );
}

#[test]
fn no_is_exit_status_1_and_still_writes_the_plan() {
    let folder = Folder::new();
    folder.run("solve shop.json --max-move-cost 1 -o plan.json", 1).says(&["Status: infeasible"]);
    assert!(folder.json("plan.json")["status"] == "infeasible" && folder.json("plan.json").get("layout").is_none());
    folder.refuse("check shop.json plan.json", "its status is `infeasible`");

    folder.write("short.json", plain(json!([{"name": "a"}]), json!({"name": "s", "kind": "stateless", "target": 3})));
    folder.run("solve short.json -o plan.json", 1).says(&["Unplaced: 2 replicas", "s has 1 of 3"]);
    assert_eq!(folder.json("plan.json")["status"], "optimal");
}

#[test]
fn no_time_is_exit_status_3() {
    let folder = Folder::new();
    folder.run("generate tight --nodes 100 -o tight.json", 0);
    folder.run("solve tight.json --time-limit 0 -o plan.json", 3).says(&["Status: unknown"]);
    assert_eq!(folder.json("plan.json")["status"], "unknown");
}

#[test]
fn two_data_centres_are_legal_and_put_the_quorum_at_risk() {
    let folder = Folder::new();
    let nodes: Value = ["a0", "a1", "b0"].iter().map(|name| json!({"name": name, "faultDomain": &name[..1]})).collect();
    folder.write("two.json", plain(nodes, json!({"name": "Store", "kind": "stateful", "target": 3, "partitions": 2})));
    let said = ["Quorum at risk", "2 of 3 replicas in fault domain fd:/a"];
    folder.run("solve two.json -o plan.json", 0).says(&said);
    folder.run("check two.json plan.json", 0).says(&said);
    let risk = json!({"service": "Store", "rule": "fault-domain", "partitions": 2, "partition": "0", "domain": "fd:/a", "held": 2, "replicas": 3});
    assert_eq!(folder.json("plan.json")["quorumRisks"], json!([risk]));
    assert!(!folder.run("solve three-data-centres.json", 0).stdout.contains("Quorum"));
}

#[test]
fn a_warm_start_may_come_from_a_different_problem_and_be_replaced() {
    let folder = Folder::new();
    folder.run("solve shop.json -o plan.json", 0);
    let mut problem = folder.json("shop.json");
    problem["services"].as_array_mut().unwrap().remove(3);
    folder.write("next.json", problem);
    folder.run("solve next.json --warm-start plan.json --time-limit 0 -o plan.json", 0);
    folder.run("check next.json plan.json", 0);
}

#[test]
fn a_what_if_plan_is_checked_under_its_own_suppositions() {
    let folder = Folder::new();
    folder.run("solve shop.json --down node7 --add-nodes 2 -o plan.json", 0);
    assert!(folder.run("check shop.json plan.json", 0).stderr.contains("nodes down: 1, draining: 0, added: 2"));
}

#[test]
fn names_cannot_steer_the_terminal() {
    let folder = Folder::new();
    let name = "\u{1b}[2J\nStatus: fine";
    folder.write("odd.json", plain(json!([{"name": name}]), json!({"name": name, "kind": "stateless", "target": 1})));
    let run = folder.run("solve odd.json -o plan.json", 0);
    assert!(!run.stdout.contains('\u{1b}') && !run.stdout.contains("\nStatus: fine"), "{}", run.stdout);
    assert_eq!(folder.json("plan.json")["layout"][0]["service"], name);
}

#[test]
fn a_time_limit_may_have_a_unit_and_outputs_may_not_share_a_file() {
    let folder = Folder::new();
    folder.run("solve shop.json --time-limit 5m", 0);
    folder.refuse("solve shop.json --time-limit=-5s", "from 0 up");
    folder.refuse("solve shop.json -o out --report ./out", "two outputs name the same file");
}
