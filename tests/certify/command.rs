//! `solve --certificate` and `verify`, as a user runs them.

use quorate::proof::Shortfall;
use quorate::{Certificate, Fit, Source};
use serde_json::{Value, json};

use crate::forgery::crowded;
use crate::support::Folder;

const VERIFY: &str = "verify problem.json plan.json proof.json";

fn solved(problem: &Value, flags: &str, code: i32) -> Folder {
    let folder = Folder::new();
    folder.write("problem.json", problem);
    folder.run(&format!("solve problem.json -o plan.json --certificate proof.json --threads 1 {flags}"), code);
    folder
}

/// Nodes in one fault domain each, and one stateless service.
fn simple(capacities: &[u32], target: u32, partitions: u32, load: u32) -> Value {
    let node = |(index, capacity)| json!({"name": format!("n{index}"), "capacities": {"A": capacity}});
    let service =
        json!({"name": "s", "kind": "stateless", "target": target, "partitions": partitions, "load": {"A": load}});
    json!({"version": 1, "nodes": Vec::from_iter(capacities.iter().enumerate().map(node)), "services": [service]})
}

#[test]
fn every_back_end_gets_its_optimum_confirmed() {
    for backend in ["auto", "ilp", "sat"] {
        let folder = solved(&crowded(1, 140), &format!("--backend {backend}"), 0);
        folder.run(VERIFY, 0).says(&["Confirmed: the layout is legal and optimal.", "prices"]);
        let verification = folder.run(&format!("{VERIFY} --json"), 0).json();
        assert_eq!((&verification["optimal"], &verification["trustsEncoder"]), (&json!(true), &json!(false)));
        assert_eq!(verification["objectives"][2]["confirmed"], folder.json("plan.json")["objectives"][2]["value"]);
    }
}

#[test]
fn counting_confirms_each_objective_that_is_about_room() {
    let mut buffered = simple(&[100, 100], 1, 18, 10);
    buffered["metrics"] = json!([{"name": "A", "buffer": 0.2}]);
    solved(&buffered, "", 0).run(VERIFY, 0).says(&["reserve 20% 20% 20% counting"]);
    solved(&simple(&[100, 100], 1, 23, 10), "", 1).run(VERIFY, 0).says(&["unplaced 3 3 3 counting"]);
    solved(&simple(&[100, 100], 3, 2, 10), "", 1).run(VERIFY, 0).says(&["unplaced 2 2 2 alone"]);
    solved(&simple(&[100; 3], 1, 1, 60), "--minimize peak", 0).run(VERIFY, 0).says(&["peak 60% 60% 60% misfit"]);
    let roomy = simple(&[100; 6], 2, 12, 10);
    solved(&roomy, "--minimize peak", 0).run(VERIFY, 0).says(&["peak 40% 40% 40% counting"]);
    solved(&roomy, "--minimize nodes", 0).run(VERIFY, 0).says(&["nodes 3 3 3 counting"]);
}

/// Each partition must keep a replica in the small domain. That holds even if the new replicas stay unplaced.
#[test]
fn counting_confirms_that_one_domain_cannot_hold_what_runs() {
    let mut problem = simple(&[100; 8], 2, 1, 10);
    (0..8).for_each(|node| {
        problem["nodes"][node]["faultDomain"] = json!(if node < 2 { "fd:/small" } else { "fd:/large" })
    });
    let partition = |id: usize| json!({"id": id.to_string(), "replicas": [{"node": format!("n{}", id % 2)}, {"node": format!("n{}", 2 + id % 6)}]});
    problem["services"][0]["partitions"] = (0..21).map(partition).collect();
    problem["settings"] = json!({"domainRule": "max-difference"});
    for target in [2, 3] {
        problem["services"][0]["target"] = json!(target);
        solved(&problem, "", 1).run(VERIFY, 0).says(&["no legal layout exists (proof: counting)"]);
    }
}

#[test]
fn counting_confirms_that_a_paused_node_is_too_full() {
    let mut problem = simple(&[100; 3], 1, 1, 60);
    problem["nodes"][0]["state"] = json!("paused");
    problem["services"][0]["partitions"] = ["0", "1"].map(|id| json!({"id": id, "replicas": [{"node": "n0"}]})).into();
    solved(&problem, "", 1).run(VERIFY, 0).says(&["no legal layout exists (proof: counting)"]);
}

#[test]
fn domain_prices_confirm_a_count_that_does_not_fit() {
    let mut problem = simple(&[100; 4], 3, 1, 1);
    for (index, (fault, upgrade)) in [("a", "2"), ("a", "3"), ("b", "1"), ("c", "1")].into_iter().enumerate() {
        problem["nodes"][index]["faultDomain"] = json!(format!("fd:/{fault}"));
        problem["nodes"][index]["upgradeDomain"] = json!(upgrade);
    }
    problem["settings"] = json!({"domainRule": "max-difference"});
    solved(&problem, "", 1).run(VERIFY, 0).says(&["unplaced 1 1 1 alone"]);
}

#[test]
fn infeasibility_is_confirmed() {
    solved(&crowded(1, 90), "", 1).run(VERIFY, 0).says(&["no legal layout exists (proof: counting)"]);
    solved(&crowded(1, 140), "--max-move-cost 0.5", 1).run(VERIFY, 0).says(&["no legal layout exists (proof: prices)"]);
}

#[test]
fn of_a_best_effort_plan_the_infeasibility_is_confirmed() {
    let folder = solved(&crowded(1, 90), "--best-effort", 1);
    assert_eq!(folder.json("plan.json")["status"], "best-effort");
    folder.run(VERIFY, 0).says(&["no legal layout exists (proof: counting)"]);
    solved(&crowded(1, 140), "--best-effort", 0).run(VERIFY, 0).says(&["legal and optimal"]);
}

#[test]
fn a_proof_by_clauses_says_what_it_trusts() {
    let mut problem = simple(&[100, 100], 1, 1, 1);
    let service = |name: &str, node: &str| {
        json!({"name": name, "kind": "stateless", "target": 1, "constraint": format!("NodeName == {node}"),
               "partitions": [{"id": "0", "replicas": [{"node": node}]}]})
    };
    problem["services"] = json!([service("parent", "n0"), service("child", "n1")]);
    problem["services"][1]["affinity"] = json!({"parent": "parent"});
    solved(&problem, "", 1).run(VERIFY, 0).says(&["(proof: clauses)", "trusts Quorate's encoder"]);
}

#[test]
fn an_altered_file_is_rejected() {
    let folder = solved(&crowded(1, 140), "", 0);
    let alterations = [
        ("problem.json", "/nodes/4/capacities/A", json!(141), "made for a different problem"),
        ("problem.json", "/nodes/4/name", json!("n4"), ""),
        ("problem.json", "/services/0/name", json!("other"), "made for a different problem"),
        ("plan.json", "/objectives/2/bound", json!(1000), "made for a different plan"),
        ("plan.json", "/objectives/2/value", json!(0), "the plan says 0"),
        ("plan.json", "/status", json!("infeasible"), "made for a different plan"),
        ("plan.json", "/layout/4/replicas", json!([]), "made for a different plan"),
        ("plan.json", "/layout/0/replicas/0/node", json!("nowhere"), "nowhere"),
        ("proof.json", "/evidence/proofs/0/bound", json!(1), "has been changed"),
    ];
    for (name, place, new, reason) in alterations {
        let (text, mut file) = (folder.read(name), folder.json(name));
        *file.pointer_mut(place).unwrap() = new;
        folder.write(name, file);
        // With no reason, the file is only formatted otherwise.
        folder.run(&format!("{VERIFY} --accept-weaker"), i32::from(!reason.is_empty())).says(&[reason]);
        folder.write(name, text);
    }
}

#[test]
fn a_weaker_bound_is_told_apart() {
    let folder = solved(&crowded(1, 140), "", 0);
    let source = |name| Source::read(&folder.path(name)).unwrap();
    let problem = quorate::load([folder.path("problem.json")]).unwrap().problem;
    let plan = quorate::Plan::from_json(&problem, &source("plan.json"), Fit::Exact).unwrap();
    let mut evidence = Certificate::from_json(&source("proof.json")).unwrap().evidence().clone();
    (evidence.proofs[0].bound, evidence.proofs[0].shortfall) = (Some(5), Some(Shortfall::Unrecorded));
    let mut file = std::fs::File::create(folder.path("proof.json")).unwrap();
    Certificate::new(&problem, &plan, evidence).write_json(&mut file).unwrap();

    folder.run(VERIFY, 1).says(&["Weaker:", "shows a bound of 0.5 on move-cost", "HiGHS"]);
    let verification = folder.run(&format!("{VERIFY} --accept-weaker --json"), 0).json();
    assert_eq!((&verification["verdict"], &verification["optimal"]), (&json!("weaker"), &json!(false)));
}

#[test]
fn running_out_of_time_is_no_verdict() {
    solved(&crowded(1, 140), "", 0).run(&format!("{VERIFY} --time-limit 0"), 3).says(&["time limit passed"]);
    solved(&crowded(1, 140), "--time-limit 0", 3).run(VERIFY, 3).says(&["claims nothing"]);
}

#[test]
fn bad_input_is_refused_and_nothing_is_overwritten() {
    let folder = solved(&crowded(1, 140), "", 0);
    folder.refuse("verify problem.json plan.json", "needs a problem, a plan and a certificate");
    folder.refuse("verify problem.json proof.json plan.json", "this is not a certificate");
    folder.refuse("verify problem.json proof.json proof.json", "is not a plan");
    folder.refuse("solve problem.json --certificate problem.json", "would overwrite this input");
    folder.refuse("solve problem.json -o new.json --certificate ./new.json", "the same file");
    let text = folder.read("proof.json");
    folder.write("proof.json", &text[..text.len() - 20]);
    folder.refuse(VERIFY, "proof.json");
}
