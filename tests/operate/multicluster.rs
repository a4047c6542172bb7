use quorate::operate::multicluster::{Channel, Configuration};
use serde_json::{Value, json};

use crate::Desk;

const FILES: &str = "regions.json --channel channel.json";

fn regions() -> Desk {
    let desk = Desk::new();
    desk.write("regions.json", include_str!("../../datasets/multi-cluster/three-regions.json"));
    desk.write("channel.json", include_str!("../../datasets/multi-cluster/channel.json"));
    desk.write("silos.json", include_str!("../../datasets/multi-cluster/silos.json"));
    desk
}

fn edit(desk: &Desk, name: &str, change: impl FnOnce(&mut Value)) {
    let mut value = desk.json(name);
    change(&mut value);
    desk.write(name, value);
}

#[test]
fn check_flags_a_duplicate_and_a_cluster_that_is_not_joined() {
    let desk = regions();
    desk.quorate("check regions.json").exits(0);
    edit(&desk, "regions.json", |problem| {
        problem["nodes"][12]["state"] = "up".into();
        problem["services"][3]["partitions"][0]["replicas"] = json!([{"node": "north-1"}, {"node": "south-0"}]);
    });
    desk.quorate("check regions.json --json").exits(1).says(r#""single-instance""#).says(r#""not-joined""#);
}

#[test]
fn status_shows_all_four_states_lag_and_a_tie() {
    let desk = regions();
    desk.quorate(&format!("multicluster status {FILES}")).exits(0).says("inactive, not joined");
    let status = desk.quorate(&format!("multicluster status {FILES} --silos silos.json --json")).exits(1).json();
    assert_eq!(
        (&status["lagging"][0]["name"], &status["lagging"][1]["configuration"]),
        (&json!("east-2"), &json!(null))
    );
    edit(&desk, "channel.json", |record| record["Clusters"] = "west,,south".into());
    let ran = desk.quorate(&format!("multicluster status {FILES}")).exits(1).says("never converge");
    ran.says("north  active, not joined").says("south  inactive, joined").says("west   active, joined");
    desk.quorate(&format!("multicluster plan {FILES} --to west")).exits(1).says("never agree");
    desk.write("silos.json", json!({"silos": [{"name": "east-22"}]}));
    desk.quorate(&format!("multicluster status {FILES} --silos silos.json")).exits(2).says("did you mean `east-2`");
}

#[test]
fn a_record_without_a_gossip_timestamp_takes_the_rows_own_time() {
    let desk = Desk::new();
    let stamp = |record: &str| {
        desk.write(
            "c.json",
            format!("\u{feff}{{\"partitionKey\": 7, \"RowKey\": \"CONFIG\", \"Clusters\": \"a\", {record}}}"),
        );
        desk.quorate("multicluster status --channel c.json --json").exits(0).json()["configuration"]["timestamp"].take()
    };
    assert_eq!(
        stamp(r#""GossipTimestamp": null, "Timestamp": "2024-05-06 07:08:09.1234567""#),
        "2024-05-06T07:08:09.1234567Z"
    );
    assert_eq!(
        stamp(r#""GossipTimestamp": "2024-01-01T02:00:00+02:00", "Timestamp": "2025-01-01""#),
        "2024-01-01T00:00:00Z"
    );
    let own = stamp(r#""Comment": null, "Owner": "ops""#);
    let modified = jiff::Timestamp::try_from(desk.path("c.json").metadata().unwrap().modified().unwrap()).unwrap();
    assert_eq!(own, modified.to_string());
    desk.quorate("multicluster inject a,b --channel c.json").exits(0).says("no silo is known");
    assert_eq!((&desk.json("c.json")["Owner"], &desk.json("c.json")["PartitionKey"]), (&json!("ops"), &json!("7")));
}

#[test]
fn a_refused_injection_leaves_the_record_as_it_was() {
    let desk = regions();
    let (before, inject) =
        (desk.read("channel.json"), |rest| desk.quorate(&format!("multicluster inject {rest} {FILES}")));
    inject("west,east,south").exits(1).says("add south first and then remove north");
    inject("west,a/b").exits(2).says("`a/b`");
    inject("west,,east").exits(2).says("is empty");
    inject("west,east --timestamp 2025-03-01T09:30:00Z").exits(1).says("not newer");
    inject("west,east --silos silos.json").exits(1).says("east-2,north-3");
    inject("west,east --service-id other").exits(2).says("`game`");
    desk.quorate("multicluster inject west --channel regions.json").exits(2).says("PartitionKey");
    assert_eq!(desk.read("channel.json"), before);
    inject("west,east --silos silos.json --ignore-lagging --comment shrink").exits(0).says("still has replicas");
    let record = desk.json("channel.json");
    assert_eq!(
        ["PartitionKey", "RowKey", "Clusters", "Comment"].map(|key| &record[key]),
        ["game", "CONFIG", "west,east", "shrink"]
    );
    inject("west").exits(1).says("12 silos lagging");
}

#[test]
fn of_injections_at_once_exactly_one_wins() {
    for desk in [regions(), Desk::new()] {
        let channel = Channel::read(&desk.path("channel.json")).unwrap();
        let next = |at: i32| Configuration {
            clusters: vec![at.to_string().into()],
            timestamp: jiff::Timestamp::now(),
            comment: String::new(),
        };
        let (channel, next) = (&channel, &next);
        let winners: Vec<_> = std::thread::scope(|scope| {
            let racers: Vec<_> =
                (0..8).map(|at| scope.spawn(move || channel.replace(&next(at), None).unwrap().then_some(at))).collect();
            racers.into_iter().filter_map(|racer| racer.join().unwrap()).collect()
        });
        assert_eq!(winners.len(), 1);
        assert_eq!(desk.json("channel.json")["Clusters"], winners[0].to_string());
    }
}

#[test]
fn a_region_is_swapped_for_another() {
    let desk = regions();
    let plan = format!(
        "multicluster plan {FILES} --to west,east,south --json --write-problem final.json --write-plan plan.json"
    );
    let runbook = desk.quorate(&plan).exits(0).json();
    let steps: Vec<_> =
        runbook["steps"].as_array().unwrap().iter().map(|step| step["action"].as_str().unwrap()).collect();
    let expected =
        "start await-silos inject await-gossip route-traffic move-replicas stop-traffic inject await-gossip stop-silos";
    assert_eq!(steps.join(" "), expected);
    assert_eq!(runbook["steps"][2]["clusters"], json!(["west", "east", "north", "south"]));
    assert_eq!((&runbook["steps"][3]["seconds"]["expected"], &runbook["status"]), (&json!(120.0), &json!("optimal")));
    assert!(!runbook["layout"].to_string().contains(r#""node":"north"#));
    desk.quorate("check final.json plan.json").exits(0);
    assert_eq!(desk.quorate("schedule final.json plan.json").exits(0).json()["waves"], runbook["waves"]);
}

#[test]
fn a_change_that_cannot_work_says_why_before_any_step() {
    let desk = regions();
    let plan = |to: &str| desk.quorate(&format!("multicluster plan {FILES} --to {to} -o runbook.json"));
    assert_eq!(plan("west").exits(1).says("406 of Memory is needed, and 256 is left").out, "");
    plan("east,north,south").exits(1).says("Billing");
    plan("west,east,suoth").exits(2).says("did you mean `south`");
    edit(&desk, "regions.json", |problem| {
        problem["services"][3]["load"]["Memory"] = 70.into();
        problem["nodeTypes"][0]["capacities"]["Memory"] = 69.into();
    });
    plan("west,east,south").exits(1).says("cannot hold the load").says("Leaderboard");
    edit(&desk, "channel.json", |record| record["GossipTimestamp"] = "2999-01-01T00:00:00Z".into());
    plan("west,east").exits(1).says("2999");
    assert!(!desk.path("runbook.json").exists());
}

#[test]
fn no_cluster_is_stopped_that_holds_what_is_left_of_a_lost_quorum() {
    let desk = regions();
    edit(&desk, "regions.json", |problem| problem["services"][0]["partitions"][0]["quorumLost"] = true.into());
    let plan = |to: &str| desk.quorate(&format!("multicluster plan {FILES} --to {to}")).exits(1);
    assert_eq!(plan("west,east,south").says("has lost its quorum").says("restore it first").out, "");
    assert!(plan("west,east,north,south").out.starts_with("Quorum lost in 1 partition"));
}
