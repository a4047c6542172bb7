//! Rule `avoid`, through the commands.

use serde_json::{Value, json};

use crate::clusters::{diagonal, each, folder, new, running, solve};

fn avoiding(mut service: Value, other: &str) -> Value {
    service["avoid"] = json!([{"service": other}]);
    service
}

#[test]
fn a_breach_is_named_and_mended_and_the_rule_is_kept_afterwards() {
    let folder = folder(diagonal(2, 10), &[avoiding(running("Web", 1, &[&[0]]), "Db"), running("Db", 1, &[&[0]])]);
    let message = "Web shares m0 with 1 replica of Db, which it avoids; its limit is 0";
    folder.run("check p.json", 1).says(&["avoid", message]);
    let breach = json!({"rule": "avoid", "service": "Web", "otherService": "Db", "node": "m0", "found": 1, "limit": 0,
        "message": message});
    assert_eq!(folder.run("check p.json --json", 1).json()["violations"], json!([breach]));
    assert_eq!(solve(&folder, "", 0).1["status"], "optimal");
    folder.run("advance p.json plan.json -o next.json", 0);
    folder.run("check next.json", 0);
    folder.run("why next.json --service Db", 0).says(&["blocked by avoid", "with 1 replica of Db, which it avoids"]);
    folder.run("solve next.json --drain m0", 1).says(&["a node with Web holds no replica of Db"]);
}

#[test]
fn a_cause_cites_the_rule_and_a_remedy_drops_it() {
    let folder = folder(diagonal(2, 10), &[avoiding(new("Web", 2, 1, 1), "Db"), running("Db", 1, &[&[0]])]);
    let (run, plan) = solve(&folder, "", 1);
    run.says(&["a node with Web holds no replica of Db", "drop the `avoid` rules of"]);
    let cause = &plan["causes"][0];
    assert!(each(&cause["rules"], "rule").contains(&"avoid"), "{cause}");
    let remedies = each(&cause["remedies"], "change");
    assert!(remedies.contains(&"drop-avoid") && remedies.contains(&"add-nodes"), "{cause}");
    solve(&folder, "--add-nodes 1", 0);
}

#[test]
fn a_plan_is_not_for_a_problem_whose_rule_has_changed() {
    let folder = folder(diagonal(2, 10), &[avoiding(new("Web", 1, 1, 1), "Db"), new("Db", 1, 1, 1)]);
    solve(&folder, "", 0);
    let mut problem = folder.json("p.json");
    problem["services"][0]["avoid"][0]["atMost"] = 0.into();
    folder.write("p.json", &problem);
    folder.run("schedule p.json plan.json", 0);
    problem["services"][0]["avoid"][0]["atMost"] = 1.into();
    folder.write("p.json", &problem);
    folder.refuse("schedule p.json plan.json", "the service `Web` has changed");
}

#[test]
fn a_limit_is_a_whole_number_from_zero() {
    for (at_most, cause) in [(json!(-1), "negative"), (json!(1.5), "whole number"), (json!(1u64 << 32), "4294967295")] {
        let mut service = avoiding(new("Web", 1, 1, 1), "Web");
        service["avoid"][0]["atMost"] = at_most;
        let folder = folder(diagonal(1, 10), &[service]);
        for part in ["p.json:1:", "services[0].avoid[0].atMost", cause] {
            folder.refuse("check p.json", part);
        }
    }
}

#[test]
fn newcomers_may_avoid_running_services_or_be_avoided() {
    let jobs = running("Jobs", 1, &[&[0], &[1]]);
    let avoided = folder(diagonal(2, 10), &[avoiding(jobs.clone(), "New"), new("New", 1, 1, 1)]);
    let avoids = folder(diagonal(2, 10), &[jobs]);
    avoids.write("new.json", avoiding(new("New", 1, 1, 1), "Jobs"));
    for (folder, newcomer) in [(&avoided, "New"), (&avoids, "new.json")] {
        let admit = |flags| format!("admit p.json {newcomer} --time-limit 3600 {flags}");
        folder.run(&admit(""), 0).says(&["Placeable: yes, at a move cost of 1 (proved best)"]);
        folder.run(&admit("--max-move-cost 0"), 1).says(&["Placeable: no", "holds no replica of"]);
    }
    avoids.write("new.json", avoiding(new("New", 1, 1, 1), "Job"));
    avoids.refuse("admit p.json new.json", "new.json: `New`: avoid[0].service: there is no service named `Job`");
}
