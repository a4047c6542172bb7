//! Outside schedulers, written for `sh`.

use serde_json::{Value, json};

use crate::{Folder, column, overloaded};

fn plan(cheap: &str, dear: &str, mut claims: Value) -> Value {
    let entry =
        |service, node| json!({"service": service, "partition": "0", "replicas": [{"node": node, "from": "a"}]});
    claims["layout"] = json!([entry("cheap", cheap), entry("dear", dear)]);
    claims
}

fn score(folder: &Folder, scripts: &[String], flags: &str) -> Value {
    folder.write("problem.json", overloaded(10));
    let mut arguments = format!("bench problem.json --optimum-time-limit 20 --html page.html {flags}");
    for (index, script) in scripts.iter().enumerate() {
        folder.write(&format!("{index}.sh"), script);
        arguments += &format!(" --scheduler 'sh {index}.sh'");
    }
    folder.ask(&arguments, 0)["problems"][0]["runs"].clone()
}

#[test]
fn each_way_to_fail_or_cheat_gets_its_grade() {
    let says = |plan: Value| format!("echo '{plan}'");
    let claims = |value, bound| {
        let zero = |name| json!({"name": name, "value": 0, "bound": 0});
        json!({"objectives": [zero("unplaced"), zero("reserve"), {"name": "move-cost", "value": value, "bound": bound}]})
    };
    let mut disguised = plan("b", "a", json!({}));
    disguised["layout"][0]["replicas"][0]["from"] = Value::Null;
    let cases = [
        (says(plan("b", "a", json!({"status": "optimal"}))), "legal"),
        (says(plan("a", "b", claims(40, 10))), "legal"),
        ("echo '<b>out of luck</b>' >&2; exit 3".into(), "crashed"),
        ("kill -9 $$".into(), "crashed"),
        ("yes".into(), "flooded"),
        ("echo hello".into(), "malformed"),
        ("true".into(), "malformed"),
        (says(plan("nowhere", "a", json!({}))), "malformed"),
        (says(plan("a", "a", json!({}))), "illegal"),
        (says(disguised), "illegal"),
        (says(json!({"layout": []})), "illegal"),
        (says(plan("b", "c", json!({"maxMoveCost": 99}))), "illegal"),
        (says(plan("a", "b", claims(10, 10))), "false-claim"),
        (says(plan("a", "b", claims(40, 11))), "false-claim"),
        (says(plan("a", "b", json!({"status": "optimal"}))), "false-claim"),
        (says(json!({"status": "infeasible"})), "false-claim"),
        (says(json!({"status": "unknown"})), "no-layout"),
    ];
    let (scripts, grades): (Vec<String>, Vec<_>) = cases.into_iter().unzip();
    let folder = Folder::new();
    let runs = score(&folder, &scripts, "--max-move-cost 45");
    assert_eq!(column(&runs, "grade"), json!(grades));
    assert_eq!((&runs[0]["distance"]["relative"], &runs[1]["distance"]["relative"]), (&json!(0.0), &json!(3.0)));
    assert!(runs[2]["detail"].as_str().unwrap().ends_with("3; <b>out of luck</b>"));
    assert!(!folder.read("page.html").contains("<b>out"));
    assert!(runs.as_array().unwrap()[2..].iter().all(|run| run["distance"].is_null()));
}

#[test]
fn a_hanging_scheduler_and_all_children_are_ended() {
    let folder = Folder::new();
    let child = "(while sleep 0.02; do echo >> beats; done) &";
    let leaves = format!("{child} echo '{}'", plan("b", "a", json!({})));
    let runs = score(&folder, &[leaves, format!("trap '' TERM; {child} yes >&2")], "--time-limit 0.5");
    assert_eq!(column(&runs, "grade"), json!(["legal", "timed-out"]));
    let beats = folder.read("beats");
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!(folder.read("beats"), beats);
}

#[test]
fn a_scheduler_gets_the_problem_and_the_terms() {
    let folder = Folder::new();
    let script =
        "cat > seen.json; echo $QUORATE_MINIMIZE $QUORATE_TIME_LIMIT $QUORATE_SEED $QUORATE_MAX_MOVE_COST > terms";
    score(&folder, &[script.into()], "--minimize peak --time-limit 20 --seed 7 --max-move-cost 12.5");
    assert_eq!(folder.read("terms"), "unplaced,reserve,peak 20 7 12.5\n");
    let [seen, given] = ["seen.json", "problem.json"].map(|name| quorate::load([folder.path(name)]).unwrap().problem);
    assert_eq!(seen.description, given.description);
}

#[test]
fn the_example_scheduler_solves_an_example() {
    let root = env!("CARGO_MANIFEST_DIR");
    let arguments =
        format!("bench '{root}/datasets/examples/grid-8.json' --scheduler 'python3 \"{root}/examples/scheduler.py\"'");
    assert_eq!(Folder::new().ask(&arguments, 0)["problems"][0]["runs"][0]["grade"], "legal");
}
