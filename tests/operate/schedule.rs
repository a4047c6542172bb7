use serde_json::json;

use crate::{Desk, grid, stateful};

fn diagonal() -> Desk {
    Desk::with(grid(3), vec![stateful("Cart", 1, &["n00", "n11", "n22"])])
}

#[test]
fn draining_a_square_grid_is_refused_until_exposure_is_allowed() {
    let desk = diagonal();
    desk.quorate("solve problem.json --drain n00 -o plan.json").exits(0);
    desk.quorate("schedule problem.json plan.json -o go.sh").exits(1).says("  Cart\n").says("--allow-exposure");
    assert!(!desk.path("go.sh").exists());
    let waves = desk.quorate("schedule problem.json plan.json --allow-exposure").exits(0).json()["waves"].take();
    assert_eq!((&waves[0][0]["exposed"], &waves[0][0]["ignoreConstraints"]), (&json!(true), &json!(true)));
    assert_eq!((waves[1][0].get("exposed"), waves.get(2)), (None, None));
}

#[test]
fn a_deadlock_names_its_moves_and_writes_nothing() {
    let desk = Desk::with(grid(2)[..2].to_vec(), vec![stateful("a", 6, &["n00"]), stateful("b", 7, &["n01"])]);
    let entry = |name, from, node| json!({"service": name, "partition": "0", "replicas": [{"node": node, "from": from, "primary": true}]});
    desk.write("plan.json", json!({"version": 1, "layout": [entry("a", "n00", "n01"), entry("b", "n01", "n00")]}));
    let ran = desk.quorate("schedule problem.json plan.json -o go.ps1").exits(1);
    ran.says("move a from n00 to n01: n01 lacks 3 of M; it waits for move b from n01 to n00");
    assert!(!desk.path("go.ps1").exists());
}

#[test]
fn a_best_effort_plan_is_scheduled_with_a_warning() {
    let desk = Desk::with(grid(2), vec![stateful("huge", 12, &["n00"]), stateful("small", 6, &["n00"])]);
    desk.quorate("solve problem.json --best-effort -o plan.json --report page.html").exits(1);
    assert!(desk.read("page.html").contains(">best-effort<"));
    let waves =
        desk.quorate("schedule problem.json plan.json").exits(0).says("still breaks rules").json()["waves"].take();
    assert_eq!(waves[0][0]["service"], "small");
}

#[test]
fn the_throttles_bound_each_wave() {
    let desk = Desk::with(grid(3), (0..6).map(|at| stateful(&format!("s{at}"), 1, &["n00"])).collect());
    desk.quorate("solve problem.json --drain n00 -o plan.json").exits(0);
    for (flag, waves) in [("", 1), ("--max-per-node 2", 3), ("--max-per-wave 4", 2)] {
        let file = desk.quorate(&format!("schedule problem.json plan.json {flag}")).exits(0).json();
        assert_eq!(file["waves"].as_array().unwrap().len(), waves, "{flag}");
    }
    desk.quorate("schedule problem.json plan.json --max-per-wave 0").exits(2);
}

#[test]
fn a_plan_for_another_problem_is_refused_with_the_difference() {
    let desk = diagonal();
    desk.quorate("solve problem.json -o plan.json").exits(0);
    desk.quorate("schedule problem.json").exits(2).says("no plan was given");
    desk.quorate("schedule problem.json plan.json -o plan.json").exits(2).says("overwrite");
    let mut problem = desk.json("problem.json");
    problem["nodes"][4]["capacities"]["M"] = 11.into();
    desk.write("problem.json", problem);
    for command in ["schedule", "resilience", "report"] {
        desk.quorate(&format!("{command} problem.json plan.json")).exits(2).says("different problem").says("n11");
    }
}
