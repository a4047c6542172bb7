//! Both scripts, run by the real sfctl and the real PowerShell against a gateway that tests moves as a cluster does.

use serde_json::{Value, json};

use crate::cluster::{Cluster, Shell, held};
use crate::{Desk, grid, row, stateful};

const ODD_NODE: &str = "-x '\"$(touch run)`touch run` ‘; * [a] \\ é😀\u{1b}[2J";
const ODD_SERVICE: &str = "fabric:/App/'; touch run; ’\nEND_OF_PROGRAM\n$x @y";
const PLAIN: (&str, i32) = ("", 0);

/// Each service has one partition, and `planned` has its replicas.
fn planned(nodes: Vec<Value>, services: Vec<Value>, planned: &[Value]) -> Desk {
    let entry = |(service, replicas): (&Value, &Value)| json!({"service": service["name"], "partition": service["partitions"][0]["id"], "replicas": replicas});
    let layout = Vec::from_iter(services.iter().zip(planned).map(entry));
    let desk = Desk::with(nodes, services);
    desk.write("plan.json", json!({"version": 1, "layout": layout}));
    desk
}

fn solved(desk: Desk, flags: &str) -> Desk {
    assert!(desk.quorate(&format!("solve problem.json --threads 1 -o plan.json {flags}")).code < 2);
    desk
}

/// Moves of each kind and a swap, under names that a shell could mistake.
fn mixed(shell: Shell, settings: Value) -> Cluster {
    let mut nodes = grid(3);
    nodes[1]["name"] = ODD_NODE.into();
    let web = json!({"name": "fabric:/App/Web", "kind": "stateless", "target": 2, "domainRule": "none",
        "policies": [{"kind": "multiple-per-node"}],
        "partitions": [{"id": "abcdef00-0000-4000-8000-000000000001", "replicas": [{"node": "n20"}, {"node": "n20"}]}]});
    let mut odd = stateful(ODD_SERVICE, 1, &["n00", "n11", "n22"]);
    odd["partitions"][0]["id"] = "abcdef00-0000-4000-8000-000000000000".into();
    let layout = [
        json!([{"node": ODD_NODE, "from": "n00"}, {"node": "n10", "from": "n11"}, {"node": "n22", "from": "n22", "primary": true}]),
        json!([{"node": "n20", "from": "n20"}, {"node": "n21", "from": "n20"}]),
        json!([{"node": "n12", "from": ODD_NODE, "primary": true}]),
    ];
    let desk = planned(nodes, vec![odd, web, stateful("Lone", 1, &[ODD_NODE])], &layout);
    Cluster::new(shell, desk, ("--allow-exposure", 0), settings)
}

/// Six partitions with a replica each on n0, which drains.
fn drain(shell: Shell, settings: Value) -> Cluster {
    let mut cart = stateful("fabric:/App/Cart", 1, &["n0", "n1", "n2"]);
    let replicas = cart["partitions"][0]["replicas"].take();
    let mut named = cart.clone();
    cart["partitions"] = (0..4).map(|id| json!({"id": id.to_string(), "replicas": replicas})).collect();
    named["partitions"] = ["west", "east"].map(|id| json!({"id": id, "replicas": replicas})).into();
    named["name"] = "fabric:/App/Named".into();
    Cluster::new(shell, solved(Desk::with(row(5), vec![cart, named]), "--drain n0"), ("--max-per-node 3", 0), settings)
}

#[test]
fn until_it_is_told_to_apply_the_script_needs_no_cluster() {
    let cluster = mixed(Shell::Bash, json!({}));
    cluster.run("").exits(0).says("Wave 3 of 3").says("move fabric:/App/Web").says("Nothing was changed");
    cluster.run("--undo").exits(0).says("move Lone partition 0 from n12 to -x");
    cluster.run("--aply").exits(2);
    assert_eq!(cluster.state()["calls"], 0);
}

fn carries_on_after_a_failure_and_goes_back(shell: Shell) {
    let cluster = mixed(shell, held(json!({"busy": 2, "refuse": 4})));
    let today = cluster.state()["layout"].take();
    cluster.run("").exits(0).says("Wave 3 of 3").says("Nothing was changed");
    assert_eq!(cluster.state()["calls"], 0);
    cluster.run("--apply").exits(1).says("told to refuse move 4");
    cluster.run("--apply --undo").exits(0);
    assert_eq!(cluster.state()["layout"], today);
    assert_eq!(cluster.finish("").len(), 3 + 1 + 3 + 5);
    cluster.run("--apply --undo").exits(0);
    assert_eq!(cluster.state()["layout"], today);
}

fn drains_in_waves_sent_together_and_deactivates_last(shell: Shell) {
    let cluster = drain(shell, held(json!({"slow": true, "gather": 3})));
    let (today, log) = (cluster.state()["layout"].take(), cluster.finish(""));
    assert_eq!((log.len(), log[6].as_str()), (7, "Deactivate n0 holding 0 RemoveData"), "{log:?}");
    cluster.run("--apply --undo").exits(0);
    assert_eq!((cluster.log()[7].as_str(), &cluster.state()["layout"]), ("Activate n0 holding 0", &today));
}

fn starts_only_with_the_balancer_held_and_stops_on_bad_health(shell: Shell) {
    let cluster = drain(shell, json!({"unhealthy": 0, "parameters": {"MinLoadBalancingInterval": "300"}}));
    cluster.run("--apply").exits(1).says("set MinLoadBalancingInterval to");
    cluster.run("--apply --allow-balancer").exits(1).says("the health of fabric:/Ill is Error");
    assert_eq!(cluster.log().len(), 0);
    cluster.set(json!({"unhealthy": 1, "parameters": {"LoadBalancingEnabled": "false"}}));
    cluster.run("--apply --patience 1").exits(1).says("the health of fabric:/Ill is Error");
    assert_eq!(cluster.log().len(), 3);
    assert_eq!(cluster.finish("--allow-unhealthy fabric:/Ill").len(), 7);
}

fn moves_nothing_if_the_cluster_is_not_as_planned(shell: Shell) {
    let differing = |change: fn(&mut Value), settings: Value| {
        let desk = solved(Desk::with(row(4), vec![stateful("Cart", 1, &["n0", "n1", "n2"])]), "--drain n0");
        let mut real = desk.json("problem.json");
        change(&mut real);
        desk.write("real.json", real);
        let cluster = Cluster::new(shell, desk, PLAIN, held(settings));
        let ran = cluster.run("--apply").exits(1);
        assert_eq!(cluster.log().len(), 0);
        ran
    };
    differing(|real| real["services"][0]["partitions"][0]["replicas"][1]["node"] = "n3".into(), json!({}))
        .says("Cart partition 0 is not where the plan saw it");
    differing(|real| real["services"][0]["name"] = "Other".into(), json!({})).says("create it first");
    differing(|real| real["nodes"][3]["state"] = "down".into(), json!({})).says("n3 is Down, and must be Up");
    differing(|real| (1..3).for_each(|at| real["nodes"][at]["state"] = "down".into()), json!({}))
        .says("is in quorum loss");
    differing(|_| (), json!({"nodes": {"n0": "Disabling"}})).says("only with its constraints ignored");
}

fn ignores_constraints_only_when_told_and_only_where_it_must(shell: Shell) {
    let mut barred = stateful("Barred", 1, &["n0", "n1", "n2"]);
    barred["constraint"] = "NodeName != n1 && NodeName != n2".into();
    let mut short = stateful("Short", 1, &["n5"]);
    (short["target"], short["constraint"]) = (2.into(), "NodeName == n4".into());
    let mut child = stateful("Child", 1, &["n1"]);
    child["affinity"] = json!({"parent": "Parent"});
    let services = vec![barred, short, stateful("Parent", 1, &["n0"]), child];
    let cluster = Cluster::new(shell, solved(Desk::with(row(6), services), ""), PLAIN, held(json!({})));
    let today = cluster.state()["layout"].take();
    cluster.run("--apply").exits(1).says("the cluster takes 2 of the steps only with its constraints ignored");
    assert_eq!(cluster.log().len(), 0);
    let log = cluster.finish("--ignore-constraints");
    assert_eq!((log.len(), log.iter().filter(|line| line.ends_with("forced")).count()), (4, 2), "{log:?}");
    cluster.run("--apply --undo --patience 1").exits(1);
    cluster.run("--apply --undo --ignore-constraints").exits(0);
    assert_eq!(cluster.state()["layout"], today);
}

fn sends_a_bystander_away_only_once(shell: Shell) {
    let nodes = (0..).zip([6, 12, 2]).map(|(at, size)| json!({"name": format!("n{at}"), "capacities": {"M": size}}));
    let services = vec![stateful("a", 6, &["n0"]), stateful("b", 6, &["n1"]), stateful("small", 2, &["n1"])];
    let layout = [("n0", "n1"), ("n1", "n0"), ("n1", "n1")]
        .map(|(from, to)| json!([{"node": to, "from": from, "primary": true}]));
    let cluster = Cluster::new(shell, planned(nodes.collect(), services, &layout), PLAIN, held(json!({})));
    assert_eq!(cluster.finish("").len(), 4);
    cluster.run("--apply --undo").exits(0);
    assert_eq!(cluster.log().len(), 8);
}

fn steers_what_the_cluster_rebuilds_and_gives_up_if_it_does_not(shell: Shell) {
    let rebuilding = |settings: Value| {
        let mut nodes = row(5);
        nodes[0]["state"] = "down".into();
        let mut surplus = stateful("Surplus", 1, &["n1", "n2"]);
        surplus["target"] = 1.into();
        let layout = [
            json!([{"node": "n1", "from": "n1", "primary": true}, {"node": "n2", "from": "n2"}, {"node": "n3"}]),
            json!([{"node": "n2", "from": "n2", "primary": true}]),
        ];
        let desk = planned(nodes, vec![stateful("Cart", 1, &["n0", "n1", "n2"]), surplus], &layout);
        Cluster::new(shell, desk, PLAIN, held(settings))
    };
    let log = rebuilding(json!({"rebuild": ["n4"]})).finish("");
    assert_eq!(log, ["MovePrimaryReplica Cart n4 n1", "MoveSecondaryReplica Cart n4 n3"]);
    rebuilding(json!({}))
        .run("--apply --patience 1")
        .exits(1)
        .says("the cluster does this by itself, and has not in 1 s");
}

fn recovers_a_lost_quorum_only_if_it_was_scheduled_so(shell: Shell) {
    let outage = |flags| {
        let mut nodes = row(5);
        nodes[..2].iter_mut().for_each(|node| node["state"] = "down".into());
        let desk = solved(Desk::with(nodes, vec![stateful("Ledger", 1, &["n0", "n1", "n2"])]), "");
        Cluster::new(shell, desk, flags, held(json!({"rebuild": ["n3", "n4"]})))
    };
    let careful = outage(("", 1));
    careful.run("--apply").exits(0).says("Left out, as the quorum is lost: Ledger");
    assert_eq!(careful.log().len(), 0);
    assert_eq!(outage(("--accept-data-loss", 0)).finish("")[0], "Recover Ledger");
}

fn knows_an_auxiliary_replica(shell: Shell) {
    let desk = solved(Desk::with(row(4), vec![stateful("Cart", 1, &["n0", "n1", "n2"])]), "--drain n2");
    let cluster = Cluster::new(shell, desk, PLAIN, held(json!({"auxiliary": ["n2"]})));
    match shell {
        Shell::Bash => assert_eq!(cluster.finish("")[0], "MoveAuxiliaryReplica Cart n2 n3"),
        Shell::PowerShell => _ = cluster.run("--apply").exits(1).says("the replica is auxiliary"),
    }
}

/// The gateway's test of a move is written apart from Quorate's.
fn no_step_of_a_random_plan_is_refused(shell: Shell) {
    let read = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let mut calls = Vec::new();
    for seed in (read("QUORATE_SEED", 0)..).take(read("QUORATE_CASES", 6) as usize) {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut nodes = grid(4);
        random.shuffle(&mut nodes);
        nodes.truncate(12);
        let names: Vec<_> = nodes.iter().map(|node| node["name"].as_str().unwrap()).collect();
        let service = |at: usize| {
            let hosts = random.choose_multiple(names.iter().copied(), if at < 2 { 1 } else { 3 });
            let mut service = stateful(&format!("s{at}"), random.u32(1..4), &hosts);
            match at {
                1 => service["affinity"] = json!({"parent": "s0"}),
                2 => service["constraint"] = format!("NodeName != {} && NodeName != {}", names[1], names[2]).into(),
                3 => service["primaryLoad"] = json!({"M": 6}),
                _ => {}
            }
            service
        };
        let services = Vec::from_iter((0..12).map(service));
        let desk = Desk::new();
        desk.write(
            "problem.json",
            json!({"version": 1, "metrics": [{"name": "M", "buffer": 0.1}], "nodes": nodes, "services": services}),
        );
        let desk = solved(desk, &format!("--time-limit 2 --drain {}", names[0]));
        if desk.quorate("schedule problem.json plan.json --allow-exposure --time-limit 1").code == 0 {
            let cluster = Cluster::new(shell, desk, ("--allow-exposure", 0), held(json!({})));
            calls.extend(cluster.finish("--ignore-constraints"));
        }
    }
    let forced = calls.iter().filter(|line| line.ends_with("forced")).count();
    assert!(
        calls.iter().all(|line| !line.starts_with("refused")) && forced > 0 && calls.len() > 2 * forced,
        "{calls:?}"
    );
}

macro_rules! in_both_shells {
    ($($test:ident),*) => {
        mod bash {
            $(#[test] #[ignore = "needs sfctl; .ci/browser.sh runs it"] fn $test() { super::$test(super::Shell::Bash) })*
        }
        mod powershell {
            $(#[test] #[ignore = "needs PowerShell; .ci/browser.sh runs it"] fn $test() { super::$test(super::Shell::PowerShell) })*
        }
    };
}

in_both_shells!(
    carries_on_after_a_failure_and_goes_back,
    drains_in_waves_sent_together_and_deactivates_last,
    starts_only_with_the_balancer_held_and_stops_on_bad_health,
    moves_nothing_if_the_cluster_is_not_as_planned,
    ignores_constraints_only_when_told_and_only_where_it_must,
    sends_a_bystander_away_only_once,
    steers_what_the_cluster_rebuilds_and_gives_up_if_it_does_not,
    recovers_a_lost_quorum_only_if_it_was_scheduled_so,
    knows_an_auxiliary_replica,
    no_step_of_a_random_plan_is_refused
);
