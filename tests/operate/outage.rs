//! No command says that all is well with a cluster that has lost a quorum or its seed nodes.

use serde_json::{Value, json};

use crate::{Desk, row, stateful};

const LOST: &str = "Quorum lost in 1 partition, so writes stop and data may be gone: Ledger";

fn ledger() -> Desk {
    Desk::with(row(5), vec![stateful("Ledger", 1, &["n0", "n1", "n2"]), stateful("Other", 1, &["n0", "n3", "n4"])])
}

fn seeded(seeds: usize) -> Desk {
    let mut nodes = row(7);
    nodes.iter_mut().take(seeds).for_each(|node| node["seed"] = true.into());
    Desk::with(nodes, vec![stateful("Ledger", 1, &["n4", "n5", "n6"])])
}

#[test]
fn a_lost_quorum_leads_every_answer_and_none_is_a_yes() {
    let desk = ledger();
    let ran = desk.quorate("solve problem.json --down n0,n1 -o plan.json --report page.html").exits(1);
    assert_eq!(ran.out.lines().next(), Some(LOST));
    let (plan, lost) = (desk.json("plan.json"), json!([{"service": "Ledger", "partition": "0"}]));
    assert_eq!((&plan["status"], &plan["quorumLost"]), (&json!("optimal"), &lost));
    assert_eq!(plan["layout"][0]["replicas"].as_array().unwrap().len(), 3);
    let page = desk.read("page.html");
    assert!(page.find(LOST).unwrap() < page.find("<h1>").unwrap() && !page.contains("class=\"badge optimal"));

    assert_eq!(desk.quorate("check problem.json plan.json --json").exits(1).json()["quorumLost"], lost);
    for command in ["check", "resilience"] {
        assert!(desk.quorate(&format!("{command} problem.json plan.json")).exits(1).out.starts_with(LOST));
    }
    desk.quorate("report problem.json plan.json -o page.html").exits(1).says(LOST);
    desk.quorate("advance problem.json plan.json -o next.json").exits(1).says(LOST);
    desk.quorate("check next.json").exits(1).says(LOST);
    desk.quorate("why problem.json plan.json --service Other").exits(1).says(LOST);
    desk.write("new.json", json!({"version": 1, "services": [{"name": "Web", "kind": "stateless", "target": 1}]}));
    desk.quorate("admit next.json new.json").exits(1).says(LOST);
    // These only turn one file into another, and claim nothing of the cluster.
    for command in ["import", "export"] {
        desk.quorate(&format!("{command} next.json")).exits(0).says(LOST);
    }
}

#[test]
fn the_quorum_goes_with_half_of_the_listed_replicas_or_on_the_clusters_word() {
    let lost = |service: Value, flags: &str| {
        let ran = Desk::with(row(7), vec![service]).quorate(&format!("solve problem.json --json {flags}"));
        assert_eq!(ran.code == 1, ran.json().get("quorumLost").is_some(), "{}", ran.out);
        ran.code == 1
    };
    let on = |count: usize| stateful("s", 1, &["n0", "n1", "n2", "n3"][..count]);
    assert!(lost(on(1), "--down n0") && lost(on(2), "--down n1") && lost(on(4), "--down n2,n3"));
    assert!(!lost(on(3), "--down n0") && !lost(on(4), "--down n0") && !lost(on(3), "--drain n0,n1,n2"));
    let mut reported = on(3);
    reported["partitions"][0]["quorumLost"] = true.into();
    assert!(lost(reported, ""));
    let web = json!({"name": "web", "kind": "stateless", "target": 1, "partitions": [{"id": "0", "replicas": [{"node": "n0"}]}]});
    assert!(!lost(web, "--down n0"));
}

#[test]
fn half_of_the_seeds_down_or_leaving_is_a_no_and_any_that_leaves_is_named() {
    let desk = seeded(4);
    let ran = desk.quorate("solve problem.json --down n0 --drain n1 -o plan.json").exits(1);
    assert!(
        ran.out.starts_with("Seed majority lost, so the cluster stops: 2 of 4 seed nodes left (down: n0; leaving: n1)")
    );
    let seeds = json!({"left": 2, "total": 4, "majority": false, "down": ["n0"], "leaving": ["n1"]});
    assert_eq!(desk.json("plan.json")["seeds"], seeds);
    desk.quorate("solve problem.json --drain n1").exits(0).says("3 of 4 seed nodes left (leaving: n1)");
    assert!(!desk.quorate("solve problem.json --drain n4").exits(0).out.contains("seed"));
}

#[test]
fn a_batch_row_leads_with_the_outage_also_when_it_is_reused() {
    let desk = ledger();
    desk.write(
        "outages.json",
        json!({"version": 1, "scenarios": [{"name": "one", "down": ["n0"]}, {"name": "two", "down": ["n0", "n1"]}]}),
    );
    for reused in [false, true] {
        let ran = desk.quorate("batch problem.json --scenarios outages.json -o out").exits(1).says(LOST);
        assert!(ran.out.starts_with("A quorum or the seed majority is lost in 1 job\n"), "{}", ran.out);
        let jobs = desk.json("out/summary.json")["jobs"].take();
        assert_eq!((jobs[0].get("attention"), &jobs[1]["attention"]), (None, &json!([LOST])));
        assert_eq!(jobs[1]["reused"], reused);
        assert!(desk.read("out/summary.csv").contains("problem--two,\"Quorum lost"));
    }
}
