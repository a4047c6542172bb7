//! `quorate tradeoff`.

use serde_json::{Value, json};

use crate::settings::lopsided;

fn points(curve: &Value) -> Value {
    let point = |point: &Value| json!([point["moves"], point["moveCost"], point["value"], point["bound"]]);
    curve["points"].as_array().unwrap().iter().map(point).collect()
}

#[test]
fn the_default_budgets_run_from_the_fewest_moves_to_the_best_value() {
    let folder = lopsided();
    let curve = folder.run("tradeoff p.json --minimize peak --json", 0).json();
    assert_eq!(points(&curve), json!([[0, 0, 800, 800], [1, 1, 600, 600], [2, 2, 400, 400]]));
    let curve = folder.run("tradeoff p.json --minimize peak --max-utilisation 70% --json", 0).json();
    assert_eq!(points(&curve), json!([[1, 1, 600, 600], [2, 2, 400, 400]]));
    folder.run("tradeoff p.json --minimize peak", 0).says(&["today it is 80%", "2 2 2 40% 40% 0% <- knee"]);
    assert_eq!(folder.run("tradeoff p.json --json", 0).json()["objective"], "imbalance");
}

#[test]
fn a_budget_without_a_legal_layout_is_shown_as_such() {
    let folder = lopsided();
    let run = folder.run("tradeoff p.json --minimize nodes --drain a --moves 9,3,4,3 -o curve.json", 0);
    run.says(&["3 - - - - - proved: no legal layout"]);
    assert_eq!(points(&folder.json("curve.json")), json!([[3, null, null, null], [4, 4, 1, 1], [9, 4, 1, 1]]));
    folder.run("tradeoff p.json --drain a --moves 1", 1).says(&["No budget has a legal layout"]);
    folder.run("tradeoff p.json --drain a,b", 1).says(&["No budget has a legal layout"]);
}

#[test]
fn the_plan_of_each_point_can_be_checked_and_scheduled() {
    let folder = lopsided();
    folder.run("tradeoff p.json --minimize peak --add-nodes 1 --moves 1,2 --plans out --report curve.html", 0);
    assert_eq!(folder.list("out"), ["moves-1.json", "moves-2.json"]);
    for (moves, peak) in [(1, 600), (2, 400)] {
        let verdict = folder.run(&format!("check p.json out/moves-{moves}.json --json"), 0).json();
        assert_eq!([&verdict["objectives"]["moves"], &verdict["objectives"]["peak"]], [moves, peak]);
        folder.run(&format!("schedule p.json out/moves-{moves}.json"), 0);
    }
    assert!(folder.read("curve.html").contains("Knee: peak 40% with 2 moves"));
}

#[test]
fn a_curve_that_makes_no_sense_is_refused() {
    let folder = lopsided();
    folder.refuse("tradeoff p.json --minimize move-cost", "minimise imbalance, peak or nodes");
    folder.refuse("tradeoff p.json --minimize peak,nodes", "one objective");
    folder.refuse("tradeoff p.json --moves 1,-2", "a whole number of moves");
    folder.refuse("tradeoff p.json --moves 1,5 --max-moves 4", "above the 4 moves");
    folder.refuse("tradeoff p.json --plans p.json", "cannot make the folder");
    folder.refuse(&format!("tradeoff p.json --moves {}1", "1,".repeat(100)), "at most 100 budgets");
}
