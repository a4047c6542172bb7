use quorate::models::Values;
use quorate::research::bench::{Baseline, Reference};
use quorate::{Measured, Objective, Status};
use serde_json::json;

use crate::{Folder, column, overloaded};

const QUICK: &str = "--scheduler first-fit --time-limit 20";

#[test]
fn every_built_in_scheduler_is_scored_and_a_bad_file_fails_alone() {
    let folder = Folder::new();
    folder.write("in/bad.json", "{\"version\": 1, \"services\": [");
    folder.write("in/good.json", overloaded(5));
    folder.write("in/items.vbp", "1\n10\n1\n5 4\n");
    let scores = folder.ask("bench in --time-limit 0.2 --optimum-time-limit 20", 2);
    assert!(scores["problems"][0]["error"].as_str().unwrap().contains("bad.json:1:"));
    assert_eq!(column(&scores["schedulers"], "scheduler"), json!(["first-fit", "least-loaded", "annealing"]));
    assert_eq!(column(&scores["schedulers"], "optimal"), json!([2, 2, 2]));
    assert_eq!(scores["problems"][1]["runs"][0]["objectives"]["move-cost"], 5);
    assert_eq!(scores["problems"][2]["runs"][0]["objectives"]["nodes"], 2);
}

#[test]
fn a_distance_from_a_bound_is_never_one_from_the_optimum() {
    let reference = |status, bound| {
        let unplaced = Measured { objective: Objective::Unplaced, value: 0, bound: 0 };
        Reference { status, objectives: vec![unplaced, Measured { objective: Objective::Nodes, value: 10, bound }] }
    };
    let describe = |reference: &Reference, unplaced, nodes| {
        let mut values = Values::default();
        (values[Objective::Unplaced], values[Objective::Nodes]) = (unplaced, nodes);
        let distance = reference.distance(&values).unwrap();
        (distance.from, distance.to_string())
    };
    let (proved, open) = (reference(Status::Optimal, 10), reference(Status::Feasible, 8));
    assert_eq!(describe(&proved, 0, 10), (Baseline::Optimum, "optimal".into()));
    assert_eq!(describe(&proved, 0, 12), (Baseline::Optimum, "20.0% above the optimum".into()));
    assert_eq!(describe(&open, 0, 10), (Baseline::Bound, "25.0% above the bound".into()));
    assert_eq!(describe(&proved, 2, 3), (Baseline::Optimum, "unplaced 2 above the optimum".into()));
}

#[test]
fn optima_are_cached_by_content_and_objectives() {
    let folder = Folder::new();
    let is_cached =
        |arguments: &str| folder.ask(&format!("bench {arguments} {QUICK}"), 0)["problems"][0]["cached"] == true;
    folder.write("a.json", overloaded(5));
    folder.write("same.json", format!("// a copy\r\n{:#}", overloaded(5)));
    folder.write("other.json", overloaded(6));
    assert!(!is_cached("a.json") && is_cached("a.json") && is_cached("same.json"));
    for different in ["other.json", "a.json --minimize peak", "a.json --max-move-cost 9", "a.json --no-cache"] {
        assert!(!is_cached(different), "{different}");
    }
}

#[test]
fn a_damaged_cache_entry_is_solved_again() {
    let folder = Folder::new();
    folder.write("a.json", overloaded(7));
    let score = || folder.ask(&format!("bench a.json --cache kept {QUICK}"), 0)["problems"][0].clone();
    let first = score();
    let entry = format!("kept/{}", folder.list("kept")[0]);
    let whole = folder.read(&entry);
    let lowered = whole.replace(": 7", ": 3").replace(":7", ":3");
    assert_ne!(lowered, whole);
    for damaged in [&whole[..whole.len() / 2], &lowered, ""] {
        folder.write(&entry, damaged);
        let again = score();
        assert_eq!((&again["cached"], &again["reference"]), (&json!(false), &first["reference"]));
    }
}

#[test]
fn a_stored_bound_that_a_layout_refutes_is_reported() {
    let folder = Folder::new();
    let suite = json!({"problems": [{"family": "routine", "nodes": 10, "partitions": 10, "seed": 1}]});
    folder.write("suite.json", suite);
    folder.run(&format!("bench --suite suite.json --update-suite {QUICK}"), 0);
    let mut suite = folder.json("suite.json");
    let cost = suite["problems"][0]["reference"]["objectives"].as_array_mut().unwrap().last_mut().unwrap();
    (cost["value"], cost["bound"]) = (json!(90_000), json!(90_000));
    folder.write("suite.json", suite);
    let run = folder.run("bench --suite suite.json --scheduler auto --no-cache", 0);
    assert!(
        run.stderr.contains("a checked layout refutes the stored result (optimal, move-cost 90000)"),
        "{}",
        run.stderr
    );
}

#[test]
fn only_the_default_objective_gives_way_to_nodes_for_a_packing() {
    let folder = Folder::new();
    folder.write("items.vbp", "1\n10\n1\n5 4\n");
    for (flags, last) in [("", "nodes"), ("--minimize move-cost", "move-cost"), ("--minimize peak", "peak")] {
        let scores = folder.ask(&format!("bench items.vbp {flags} {QUICK}"), 0);
        let objectives = &scores["problems"][0]["reference"]["objectives"];
        assert_eq!(column(objectives, "name"), json!(["unplaced", "reserve", last]));
    }
}

#[test]
fn names_stay_text_in_csv_and_html() {
    let folder = Folder::new();
    folder.write("=1+1&x.json", overloaded(5));
    folder.run(&format!("bench =1+1&x.json --csv s.csv --html s.html {QUICK}"), 0);
    assert!(folder.read("s.csv").contains("\n'=1+1&x,first-fit,legal,0,0,,5,,,,,,,move-cost,5,0.0000,,,"));
    let page = folder.read("s.html");
    assert!(page.contains("=1+1&#38;x") && page.contains("Distance from the optimum"));
    assert!(!page.contains("Distance from the bound"));
}

#[test]
fn wrong_usage_is_refused() {
    let folder = Folder::new();
    folder.write("a.json", overloaded(5));
    folder.refuse("bench a.json --scheduler anealing", "did you mean `annealing`?");
    folder.refuse("bench a.json --scheduler a.json", "give its interpreter too");
    folder.refuse("bench shop.json --scheduler a=first-fit --scheduler a=annealing", "two schedulers are named `a`");
    folder.refuse("bench --suite core --update-suite", "built in");
    folder.refuse("bench a.json --csv a.json", "overwrite");
    folder.refuse("bench a.json --csv x --html x", "two outputs");
}

#[test]
fn a_suite_records_its_optima_and_notices_another_problem() {
    let folder = Folder::new();
    let problem = json!({"family": "routine", "nodes": 10, "partitions": 10, "seed": 1});
    folder.write("suite.json", json!({"problems": [problem]}));
    let score =
        |flags, status| folder.ask(&format!("bench --suite suite.json {flags} {QUICK}"), status)["problems"][0].clone();
    let (proved, recorded) = (score("--update-suite", 0), score("--no-cache", 0));
    assert_eq!((&proved["cached"], &recorded["cached"]), (&json!(false), &json!(true)));
    assert_eq!((&proved["reference"]["status"], &proved["reference"]), (&json!("optimal"), &recorded["reference"]));
    let mut suite = folder.json("suite.json");
    suite["problems"][0]["seed"] = json!(2);
    folder.write("suite.json", suite);
    assert!(score("", 2)["error"].as_str().unwrap().contains("no longer makes"));
}

#[test]
fn the_generator_still_makes_the_shipped_suite() {
    let scores = Folder::new().ask(&format!("bench --suite core --no-cache {QUICK}"), 0);
    let problems = scores["problems"].as_array().unwrap();
    assert!(!problems.is_empty() && problems.iter().all(|problem| problem["cached"] == true));
}
