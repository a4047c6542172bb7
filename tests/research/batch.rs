use std::process::Stdio;

use serde_json::{Value, json};

use crate::{Folder, column, overloaded};

fn make_fleet(size: u32) -> Folder {
    let folder = Folder::new();
    (0..size).for_each(|index| folder.write(&format!("fleet/c{index:03}.json"), overloaded(1 + index % 30)));
    folder
}

fn list_costs(summary: &Value) -> Vec<Value> {
    summary["jobs"].as_array().unwrap().iter().map(|job| job["objectives"][2]["value"].clone()).collect()
}

#[test]
fn a_bad_file_fails_alone() {
    let folder = make_fleet(2);
    folder.write("fleet/=bad.json", "{\"version\": 1, \"services\": 3}");
    let summary = folder.ask("batch fleet missing.json -o out --memory 1M", 2);
    assert_eq!(column(&summary["jobs"], "status"), json!(["failed", "optimal", "optimal", "failed"]));
    assert_eq!(summary, folder.json("out/summary.json"));
    let unclaimed = ",,".repeat(quorate::Objective::ALL.len() - 4);
    assert!(folder.read("out/summary.csv").contains(&format!(",optimal,0,0,0,0,,,2,2,{unclaimed}1,")));
    assert_eq!(folder.list("out/plans"), ["c000.json", "c001.json"]);
    folder.run("check fleet/c001.json out/plans/c001.json", 0);
}

#[test]
fn a_rerun_redoes_only_what_changed_or_was_damaged() {
    let folder = make_fleet(5);
    let reused = |flags: &str| column(&folder.ask(&format!("batch fleet -o fleet/out {flags}"), 0)["jobs"], "reused");
    assert_eq!(reused(""), json!([false, false, false, false, false]));
    folder.write("fleet/c000.json", format!("{:#}", overloaded(1)));
    folder.write("fleet/c001.json", overloaded(9));
    folder.write("fleet/out/plans/c002.json", "{");
    std::fs::remove_file(folder.path("fleet/out/plans/c003.json")).unwrap();
    assert_eq!(reused("--threads 1"), json!([true, false, false, false, true]));
    assert_eq!(reused("--minimize peak --warm-start fleet/out"), json!([false, false, false, false, false]));
}

#[test]
fn the_plan_of_an_input_that_went_bad_is_set_aside() {
    let folder = make_fleet(1);
    folder.run("batch fleet -o out", 0);
    folder.write("fleet/c000.json", "");
    folder.run("batch fleet -o out", 2);
    assert_eq!(folder.list("out/plans"), ["c000.stale"]);
}

#[test]
fn after_each_kill_the_plans_are_whole_and_are_kept() {
    const JOBS: usize = 120;
    let folder = make_fleet(JOBS as u32);
    for progress in [1, 20, 40, 60] {
        let mut child = folder.command("batch fleet -o out").stdout(Stdio::null()).spawn().unwrap();
        while folder.list("out/plans").len() < progress && child.try_wait().unwrap().is_none() {}
        child.kill().unwrap();
        child.wait().unwrap();
        for name in folder.list("out/plans") {
            assert_eq!(folder.json(&format!("out/plans/{name}"))["status"], "optimal");
        }
    }
    folder.write("out/.partial/c119.dead", "{");
    let finished = folder.list("out/plans").len();
    let summary = folder.ask("batch fleet -o out", 0);
    assert_eq!(summary["jobs"].as_array().unwrap().iter().filter(|job| job["reused"] == true).count(), finished);
    assert_eq!(list_costs(&summary), (0..JOBS).map(|index| json!(1 + index % 30)).collect::<Vec<_>>());
    assert_eq!((folder.list("out/plans").len(), folder.list("out/.partial").len()), (JOBS, 0));
}

#[test]
fn shards_cover_each_job_once_from_either_base() {
    for first in [0, 1] {
        let folder = make_fleet(7);
        for index in first..first + 3 {
            let summary = folder.ask(&format!("batch fleet -o out --shard {index}/3"), 0);
            assert!(summary["jobs"].as_array().unwrap().iter().all(|job| job["reused"] == false));
            assert!(folder.path(format!("out/summary-{index}-of-3.csv")).exists());
        }
        assert_eq!(column(&folder.ask("batch fleet -o out", 0)["jobs"], "reused"), json!(vec![true; 7]));
    }
}

#[test]
fn scenarios_change_the_cluster_and_the_goal() {
    let folder = make_fleet(1);
    let scenarios = json!({"scenarios": [
        {"name": "today"}, {"name": "../drain a", "drain": "a"}, {"name": "full", "down": ["b", "c"]},
        {"name": "grown", "down": "b,c", "addNodes": 1}, {"name": "free", "maxMoveCost": 0}, {"name": "typo", "down": "zzz"},
    ]});
    folder.write("fleet/scenarios.json", scenarios);
    let summary = folder.ask("batch fleet --scenarios fleet/scenarios.json -o out", 2);
    let statuses = json!(["optimal", "optimal", "infeasible", "optimal", "infeasible", "failed"]);
    assert_eq!(column(&summary["jobs"], "status"), statuses);
    assert_eq!(json!(list_costs(&summary)), json!([1, 41, null, 1, null, null]));
    folder.run("check fleet/c000.json out/plans/c000--.._drain_a.json", 0);
    folder.run("check fleet/c000.json out/plans/c000--grown.json", 0);
    folder.write("twice.json", "{\"scenarios\": [{\"name\": \"x\"},\n{\"name\": \"x \"}]}");
    folder.refuse("batch fleet --scenarios twice.json -o out", "twice.json:2:");
}

#[test]
fn best_effort_is_for_the_batch_or_a_scenario_and_is_no_success() {
    let folder = make_fleet(1);
    let scenarios = json!([{"name": "any", "drain": "a,b"}, {"name": "strict", "drain": "a,b", "bestEffort": false}]);
    folder.write("two.json", json!({"scenarios": scenarios}));
    let batch = "batch fleet --scenarios two.json -o out";
    folder.run(batch, 1).says(&["2 infeasible", "c000--any infeasible"]);
    let jobs = &folder.ask(&format!("{batch} --best-effort"), 1)["jobs"];
    assert_eq!(column(jobs, "status"), json!(["best-effort", "infeasible"]));
    assert_eq!(column(jobs, "reused"), json!([false, true]));
    assert_eq!((&jobs[0]["moves"], jobs[0]["objectives"][1].get("bound")), (&json!(1), None));
    assert_eq!(jobs[0]["objectives"][0], json!({"name": "breach", "value": 10, "bound": 10}));
    folder.run("batch fleet --max-move-cost 0 --best-effort -o alone", 1).says(&["1 best-effort"]);
}

#[test]
fn a_nightly_job_runs_on_its_first_night_and_passes_over_earlier_outputs() {
    let folder = make_fleet(1);
    for night in ["monday", "tuesday"] {
        folder.run(&format!("batch fleet -o fleet/{night} --warm-start fleet/{night}"), 0).says(&["Jobs: 1 "]);
    }
    folder.refuse("batch fleet -o out --warm-start typo", "not the output of a batch");
}

#[test]
fn inputs_of_one_name_get_plans_of_their_own() {
    let folder = Folder::new();
    folder.write("east/main.json", overloaded(1));
    folder.write("west/Main.json", overloaded(2));
    folder.write("west/list.txt", "\u{feff}# tonight\r\n\r\nMain.json\r\n");
    let summary = folder.ask("batch east/main.json west/Main.json --list west/list.txt -o out", 0);
    assert_eq!((json!(list_costs(&summary)), folder.list("out/plans").len()), (json!([1, 2]), 2));
}

#[test]
fn inputs_are_never_overwritten() {
    let folder = make_fleet(1);
    folder.write("out/plans/a.json", overloaded(1));
    folder.write("out/summary.json", overloaded(1));
    for arguments in ["batch fleet -o fleet", "batch out/plans -o out", "batch out/summary.json -o out"] {
        folder.refuse(arguments, "overwrite");
    }
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_ends_the_run_and_leaves_no_half_file() {
    let folder = make_fleet(3);
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$0\" batch fleet -o out", env!("CARGO_BIN_EXE_quorate")]);
    let output = limited.current_dir(folder.path("")).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("run the same command again"));
    assert!(folder.list("out/plans").is_empty() && folder.list("out/.partial").is_empty());
    assert_eq!(folder.ask("batch fleet -o out", 0)["counts"], json!({"optimal": 3}));
}
