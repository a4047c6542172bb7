//! The files of machine reassignment, and the objective `cost`.

use serde_json::{Value, json};

use crate::support::{Folder, shipped};

const FILES: &str = "model_small.txt assignment_small.txt";

fn folder() -> Folder {
    let folder = Folder::new();
    FILES.split(' ').for_each(|name| folder.write(name, shipped(&format!("datasets/reassignment/{name}"))));
    folder
}

fn cost_of(plan: &Value) -> &Value {
    plan["objectives"].as_array().unwrap().iter().find(|objective| objective["name"] == "cost").unwrap()
}

#[test]
fn the_solution_file_is_the_plan_and_its_bound_is_certified() {
    let folder = folder();
    folder.run(&format!("solve {FILES} --time-limit 3 --solution out.txt -o plan.json --certificate proof.json"), 0);
    let (plan, today) = (folder.json("plan.json"), folder.run(&format!("check {FILES} --json"), 0).json());
    let checked = folder.run(&format!("check {FILES} out.txt --json"), 0).json();
    assert_eq!(checked["objectives"]["cost"], cost_of(&plan)["value"]);
    assert!(checked["objectives"]["cost"].as_u64().unwrap() < today["objectives"]["cost"].as_u64().unwrap());
    let verification = folder.run(&format!("verify {FILES} plan.json proof.json --accept-weaker --json"), 0).json();
    assert!(cost_of(&verification)["confirmed"].as_f64().unwrap() > 0.0, "{verification}");

    folder.run(&format!("import {FILES} -o problem.json"), 0);
    assert_eq!(folder.run("check problem.json plan.json --json", 0).json()["objectives"], checked["objectives"]);
}

#[test]
fn a_solution_that_breaks_a_rule_or_lacks_a_process_is_not_passed() {
    let folder = folder();
    folder.write("crowded.txt", "0 ".repeat(20));
    folder.run(&format!("check {FILES} crowded.txt"), 1).says(&["is not legal", "capacity", "avoid", "span"]);
    folder.write("short.txt", "0 1 4");
    folder.refuse(&format!("check {FILES} short.txt"), "short.txt:1:6: the file ends");
    folder.refuse("solve shop.json --solution out.txt", "--solution needs a model and an assignment");
    folder.refuse(&format!("solve {FILES} --solution assignment_small.txt"), "assignment_small.txt");
    let run = folder.run(&format!("solve {FILES} --down m0,m1,m2,m3,m4,m5 --time-limit 1 --solution out.txt"), 1);
    assert!(run.stderr.contains("no solution is written") && !folder.path("out.txt").exists(), "{}", run.stderr);
}

#[cfg(unix)]
#[test]
fn bench_runs_an_entry_on_the_files_and_grades_its_solution() {
    let folder = folder();
    folder.write("crowded.txt", "0 ".repeat(20));
    let entries =
        ["cp {assignment} {solution}", "cp crowded.txt {solution}", "cp {model} {solution}", "true {solution}"];
    let flags = entries.map(|entry| format!("--scheduler '{entry}'")).join(" ");
    let scores = folder.run(&format!("bench {FILES} --time-limit 2 --json {flags}"), 0).json();
    let [problem] = &scores["problems"].as_array().unwrap()[..] else { panic!("{scores}") };
    let grades = Vec::from_iter(problem["runs"].as_array().unwrap().iter().map(|run| run["grade"].clone()));
    assert_eq!(grades, ["legal", "illegal", "malformed", "no-layout"]);
    assert_eq!(problem["runs"][0]["distance"]["objective"], "cost");
}

#[test]
fn a_move_is_made_only_where_it_gains_more_than_it_costs() {
    let folder = Folder::new();
    let partitions = Vec::from_iter((0..4).map(|id| json!({"id": id, "replicas": [{"node": "a"}]})));
    for (weight, cost, moves) in [(0, 0, 0), (2, 25, 1), (4, 30, 2)] {
        folder.write(
            "priced.json",
            json!({"version": 1, "cost": {"objectives": {"move-cost": 1}, "excess": {"M": weight}},
                "nodes": [{"name": "a", "softLimits": {"M": 70}}, {"name": "b", "softLimits": {"M": 70}}],
                "services": [{"name": "s", "kind": "stateless", "target": 1, "load": {"M": 25}, "moveCost": 15,
                    "partitions": partitions}]}),
        );
        folder.run("solve priced.json -o plan.json", 0);
        assert_eq!(cost_of(&folder.json("plan.json")), &json!({"name": "cost", "value": cost, "bound": cost}));
        assert_eq!(folder.run("check priced.json plan.json --json", 0).json()["objectives"]["moves"], moves);
    }
    folder.refuse("solve shop.json --minimize cost", "the problem has no `cost` to minimise");
}
