use std::process::Stdio;

use serde_json::{Value, json};

use crate::{Sandbox, column, overloaded};

fn make_fleet(size: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    (0..size).for_each(|index| sandbox.write(&format!("fleet/c{index:03}.json"), overloaded(1 + index % 30)));
    sandbox
}

fn list_costs(summary: &Value) -> Vec<Value> {
    summary["jobs"].as_array().unwrap().iter().map(|job| job["objectives"][2]["value"].clone()).collect()
}

#[test]
fn a_bad_file_fails_alone() {
    let sandbox = make_fleet(2);
    sandbox.write("fleet/=bad.json", "{\"version\": 1, \"services\": 3}");
    let summary = sandbox.json("batch fleet missing.json -o out --memory 1M", 2);
    assert_eq!(column(&summary["jobs"], "status"), json!(["failed", "optimal", "optimal", "failed"]));
    assert_eq!(summary, serde_json::from_str::<Value>(&sandbox.read("out/summary.json")).unwrap());
    assert!(sandbox.read("out/summary.csv").contains(",optimal,0,0,0,0,,,2,2,,,,,,,1,"));
    assert_eq!(sandbox.list("out/plans"), ["c000.json", "c001.json"]);
    sandbox.run("check fleet/c001.json out/plans/c001.json", 0);
}

#[test]
fn a_rerun_redoes_only_what_changed_or_was_damaged() {
    let sandbox = make_fleet(5);
    let reused = |flags: &str| column(&sandbox.json(&format!("batch fleet -o fleet/out {flags}"), 0)["jobs"], "reused");
    assert_eq!(reused(""), json!([false, false, false, false, false]));
    sandbox.write("fleet/c000.json", format!("{:#}", overloaded(1)));
    sandbox.write("fleet/c001.json", overloaded(9));
    sandbox.write("fleet/out/plans/c002.json", "{");
    std::fs::remove_file(sandbox.path("fleet/out/plans/c003.json")).unwrap();
    assert_eq!(reused("--threads 1"), json!([true, false, false, false, true]));
    assert_eq!(reused("--minimize peak --warm-start fleet/out"), json!([false, false, false, false, false]));
}

#[test]
fn the_plan_of_an_input_that_went_bad_is_set_aside() {
    let sandbox = make_fleet(1);
    sandbox.run("batch fleet -o out", 0);
    sandbox.write("fleet/c000.json", "");
    sandbox.run("batch fleet -o out", 2);
    assert_eq!(sandbox.list("out/plans"), ["c000.stale"]);
}

#[test]
fn after_each_kill_the_plans_are_whole_and_are_kept() {
    const JOBS: usize = 120;
    let sandbox = make_fleet(JOBS as u32);
    for progress in [1, 20, 40, 60] {
        let mut child = sandbox.command("batch fleet -o out").stdout(Stdio::null()).spawn().unwrap();
        while sandbox.list("out/plans").len() < progress && child.try_wait().unwrap().is_none() {}
        child.kill().unwrap();
        child.wait().unwrap();
        for name in sandbox.list("out/plans") {
            assert_eq!(
                serde_json::from_str::<Value>(&sandbox.read(&format!("out/plans/{name}"))).unwrap()["status"],
                "optimal"
            );
        }
    }
    sandbox.write("out/.partial/c119.dead", "{");
    let finished = sandbox.list("out/plans").len();
    let summary = sandbox.json("batch fleet -o out", 0);
    assert_eq!(summary["jobs"].as_array().unwrap().iter().filter(|job| job["reused"] == true).count(), finished);
    assert_eq!(list_costs(&summary), (0..JOBS).map(|index| json!(1 + index % 30)).collect::<Vec<_>>());
    assert_eq!((sandbox.list("out/plans").len(), sandbox.list("out/.partial").len()), (JOBS, 0));
}

#[test]
fn shards_cover_each_job_once_from_either_base() {
    for first in [0, 1] {
        let sandbox = make_fleet(7);
        for index in first..first + 3 {
            let summary = sandbox.json(&format!("batch fleet -o out --shard {index}/3"), 0);
            assert!(summary["jobs"].as_array().unwrap().iter().all(|job| job["reused"] == false));
            assert!(sandbox.path(&format!("out/summary-{index}-of-3.csv")).exists());
        }
        assert_eq!(column(&sandbox.json("batch fleet -o out", 0)["jobs"], "reused"), json!(vec![true; 7]));
    }
}

#[test]
fn scenarios_change_the_cluster_and_the_goal() {
    let sandbox = make_fleet(1);
    let scenarios = json!({"scenarios": [
        {"name": "today"}, {"name": "../drain a", "drain": "a"}, {"name": "full", "down": ["b", "c"]},
        {"name": "grown", "down": "b,c", "addNodes": 1}, {"name": "free", "maxMoveCost": 0}, {"name": "typo", "down": "zzz"},
    ]});
    sandbox.write("fleet/scenarios.json", scenarios);
    let summary = sandbox.json("batch fleet --scenarios fleet/scenarios.json -o out", 2);
    let statuses = json!(["optimal", "optimal", "infeasible", "optimal", "infeasible", "failed"]);
    assert_eq!(column(&summary["jobs"], "status"), statuses);
    assert_eq!(json!(list_costs(&summary)), json!([1, 41, null, 1, null, null]));
    sandbox.run("check fleet/c000.json out/plans/c000--.._drain_a.json", 0);
    sandbox.run("check fleet/c000.json out/plans/c000--grown.json", 0);
    sandbox.write("twice.json", "{\"scenarios\": [{\"name\": \"x\"},\n{\"name\": \"x\"}]}");
    assert!(sandbox.error("batch fleet --scenarios twice.json -o out").contains("twice.json:2:"));
}

#[test]
fn inputs_of_one_name_get_plans_of_their_own() {
    let sandbox = Sandbox::new();
    sandbox.write("east/main.json", overloaded(1));
    sandbox.write("west/Main.json", overloaded(2));
    sandbox.write("west/list.txt", "\u{feff}# tonight\r\n\r\nMain.json\r\n");
    let summary = sandbox.json("batch east/main.json west/Main.json --list west/list.txt -o out", 0);
    assert_eq!((json!(list_costs(&summary)), sandbox.list("out/plans").len()), (json!([1, 2]), 2));
}

#[test]
fn inputs_are_never_overwritten() {
    let sandbox = make_fleet(1);
    sandbox.write("out/plans/a.json", overloaded(1));
    sandbox.write("out/summary.json", overloaded(1));
    for arguments in ["batch fleet -o fleet", "batch out/plans -o out", "batch out/summary.json -o out"] {
        assert!(sandbox.error(arguments).contains("overwrite"), "{arguments}");
    }
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_ends_the_run_and_leaves_no_half_file() {
    let sandbox = make_fleet(3);
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$0\" batch fleet -o out", env!("CARGO_BIN_EXE_quorate")]);
    let output = limited.current_dir(sandbox.path("")).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("run the same command again"));
    assert!(sandbox.list("out/plans").is_empty() && sandbox.list("out/.partial").is_empty());
    assert_eq!(sandbox.json("batch fleet -o out", 0)["counts"], json!({"optimal": 3}));
}
