//! The objective `cost`, and the rule `transient`.

use quorate_models::Objective;
use serde_json::{Value, json};

use crate::{assert_broken, build, judge, nodes, service, with};

/// One service has 6 of `Cpu` and 2 of `Disk` on each of `a` and `b`, and another 3 and 8 on `c`.
fn cluster(fields: Value) -> Value {
    let node =
        |site| json!({"capacities": {"Cpu": 10, "Disk": 10}, "softLimits": {"Cpu": 5}, "properties": {"Site": site}});
    let services = json!([
        service("ab", json!({"load": {"Cpu": 6, "Disk": 2}, "moveCost": 1.5})),
        service("c", json!({"name": "t", "load": {"Cpu": 3, "Disk": 8}}))
    ]);
    with(json!({"nodes": nodes(["east", "east", "west", "west"].map(node)), "services": services}), fields)
}

#[test]
fn each_term_has_its_value_in_tenths() {
    let distances = json!({"between": "Site", "values": ["west", "east"], "costs": [[1, 20], [300, 4000]]});
    for (cost, today, moved) in [
        (json!({"objectives": {"move-cost": 2, "moves": 10, "nodes": 100}}), 3_000, 80 + 300 + 3_000),
        (json!({"excess": {"Cpu": 7}}), 140, 140),
        (
            json!({"stranded": [{"metric": "Cpu", "needs": "Disk", "ratio": 2, "weight": 3}]}),
            30 * (12 + 10),
            30 * (12 + 10),
        ),
        (json!({"distances": distances}), 0, 10 * (300 + 300 + 20)),
        (json!({"busiestService": 5}), 0, 100),
    ] {
        let problem = build(cluster(json!({"cost": cost}))).unwrap();
        let value = |layout: [&str; 2]| judge(&problem, &layout).values[Objective::Cost];
        assert_eq!((value(["a b", "c"]), value(["a>c b>d", "c>a"])), (today, moved), "{cost}");
    }
}

#[test]
fn a_transient_load_keeps_its_room_while_it_leaves() {
    let services =
        json!([service("a", json!({"load": {"Disk": 6}})), service("b", json!({"name": "t", "load": {"Disk": 6}}))]);
    for (transient, rule) in [(false, ""), (true, "transient")] {
        let fields = json!({"services": services, "metrics": [{"name": "Disk", "transient": transient}]});
        assert_broken(cluster(fields), &[("a>c / b>d", ""), ("a>c / b>a", rule)]);
    }
}

#[test]
fn bad_terms_are_refused_in_their_place() {
    let table =
        |values: Value, costs: Value| json!({"distances": {"between": "Site", "values": values, "costs": costs}});
    for (cost, place) in [
        (json!({"objectives": {"peak": 1}}), "objectives.peak"),
        (json!({"excess": {"Disk": 1}}), "excess.Disk"),
        (json!({"excess": {"Cpu": 2_000_000_000}}), "excess.Cpu"),
        (json!({"stranded": [{"metric": "Cpu", "needs": "Ram", "ratio": 1, "weight": 1}]}), "stranded[0].needs"),
        (table(json!(["east"]), json!([[0]])), "distances.values"),
        (table(json!(["east", "west"]), json!([[0, 1], [0]])), "distances.costs"),
    ] {
        assert_eq!(build(cluster(json!({"cost": cost}))).unwrap_err().place.to_string(), format!("cost.{place}"));
    }
}
