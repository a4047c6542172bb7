use serde_json::json;

use crate::{Desk, grid, row, stateful};

fn diagonal() -> Desk {
    Desk::with(grid(3), vec![stateful("Cart", 1, &["n00", "n11", "n22"])])
}

#[test]
fn draining_a_square_grid_is_refused_until_exposure_is_allowed() {
    let desk = diagonal();
    desk.quorate("solve problem.json --drain n00 -o plan.json")
        .exits(0)
        .says("`schedule` will refuse")
        .says("--allow-exposure");
    desk.quorate("schedule problem.json plan.json -o go.sh").exits(1).says("  Cart\n").says("--allow-exposure");
    assert!(!desk.path("go.sh").exists());
    let waves = desk.quorate("schedule problem.json plan.json --allow-exposure").exits(0).json()["waves"].take();
    let steps = waves.as_array().unwrap().iter().map(|wave| &wave[0]);
    let marks: Vec<_> =
        steps.filter(|step| step["action"] == "move").map(|step| [&step["exposed"], &step["breaks"]]).collect();
    assert_eq!(json!(marks), json!([[true, ["upgrade-domain"]], [null, null]]));
    assert!(!waves.to_string().contains("ignoreConstraints"));
}

/// The diagonal, with a second node in the draining node's cell. It has room only if its resident leaves.
fn twinned(resident_cost: u32) -> Desk {
    let mut nodes = grid(3);
    nodes.push(json!({"name": "twin", "faultDomain": "fd:/0", "upgradeDomain": "U0", "capacities": {"M": 1}}));
    let mut resident = stateful("Resident", 1, &["twin"]);
    resident["moveCost"] = resident_cost.into();
    Desk::with(nodes, vec![stateful("Cart", 1, &["n00", "n11", "n22"]), resident])
}

#[test]
fn solve_prefers_the_optimum_that_has_a_safe_order() {
    let desk = twinned(1);
    for seed in 0..8 {
        let ran = desk.quorate(&format!("solve problem.json --drain n00 --seed {seed} -o plan.json")).exits(0);
        assert!(!ran.says("Status: optimal").out.contains("safe order"));
        let file = desk.quorate("schedule problem.json plan.json").exits(0).json();
        assert_eq!((&file["extraCost"], file.get("replanned")), (&json!(0), None));
    }
}

#[test]
fn a_layout_of_nearly_the_same_cost_is_taken_and_its_extra_cost_stated() {
    let desk = twinned(2);
    desk.quorate("solve problem.json --drain n00 -o plan.json")
        .exits(0)
        .says("ends in another, at an extra cost of 1.");
    let ran = desk.quorate("schedule problem.json plan.json --write-plan end.json").exits(0);
    assert_eq!(ran.says("At an extra cost of 1, these end elsewhere: Cart, Resident").json()["extraCost"], 1);
    desk.quorate("check problem.json end.json").exits(0);
    let end = desk.json("end.json");
    assert_eq!(
        (&end["status"], &end["objectives"][2]),
        (&json!("feasible"), &json!({"name": "move-cost", "value": 3, "bound": 2}))
    );
    desk.quorate("schedule problem.json plan.json --max-extra-cost 0").exits(1).says("pass --max-extra-cost 1 ");
    desk.quorate("solve problem.json --drain n00 --max-move-cost 2 -o plan.json")
        .exits(0)
        .says("No safe order was found for Cart");
    desk.quorate("schedule problem.json plan.json").exits(1);
}

#[test]
fn a_lost_quorum_is_left_out_and_seeds_that_cannot_be_spared_stay_active() {
    let mut nodes = row(6);
    nodes[3..].iter_mut().for_each(|node| node["seed"] = true.into());
    let desk = Desk::with(nodes, vec![stateful("Ledger", 1, &["n0", "n1"]), stateful("Other", 1, &["n3"])]);
    desk.quorate("solve problem.json --down n0 --drain n3 -o plan.json").exits(1);
    let file =
        desk.quorate("schedule problem.json plan.json").exits(1).says("Left out, as the quorum is lost: Ledger").json();
    assert_eq!((&file["leftOut"][0]["service"], &file["deactivate"]), (&json!("Ledger"), &json!(["n3"])));
    assert!(!file["waves"].to_string().contains("Ledger"));
    let file = desk.quorate("schedule problem.json plan.json --accept-data-loss").exits(0).json();
    assert!(file["recover"][0]["service"] == "Ledger" && file["waves"].to_string().contains("Ledger"));
    desk.quorate("solve problem.json --drain n2,n3,n4 -o plan.json").exits(1);
    let file = desk.quorate("schedule problem.json plan.json").exits(1).says("cannot be spared: n3, n4").json();
    assert_eq!(file["deactivate"], json!(["n2"]));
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
    for (flag, waves) in [("", 2), ("--max-per-node unlimited", 1), ("--max-per-node 2", 3), ("--max-per-wave 1", 6)] {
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
