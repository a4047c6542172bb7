//! Rule `pinned`.

use quorate_models::{Layout, PartitionId, advance};
use serde_json::{Value, json};

use crate::{assert_broken, build, nodes, service, with};

/// A service on `a` and `b`, whose replica on `a` is pinned.
fn pinned(fields: Value) -> Value {
    let mut service = service("ab", fields);
    service["partitions"][0]["replicas"][0]["pinned"] = true.into();
    json!({"services": [service]})
}

#[test]
fn a_pinned_replica_stays_and_may_change_its_role() {
    assert_broken(pinned(json!({})), &[("a b>c", ""), ("a>c b", "pinned")]);
    let mut stateful = pinned(json!({"kind": "stateful"}));
    stateful["services"][0]["partitions"][0]["replicas"][0]["primary"] = true.into();
    assert_broken(stateful, &[("A b", ""), ("a B", "")]);
}

#[test]
fn a_pinned_replica_is_never_the_surplus() {
    assert_broken(pinned(json!({"target": 1})), &[("a", ""), ("b", "pinned")]);
}

#[test]
fn a_pin_gives_way_only_to_a_node_that_leaves() {
    let with_state =
        |state| with(pinned(json!({})), json!({"nodes": nodes([json!({"state": state}), json!({}), json!({})])}));
    assert_broken(with_state("draining"), &[("a>c b", ""), ("a b", "eligibility")]);
    assert_broken(with_state("down"), &[("b +c", "")]);
    let blocked = pinned(json!({"blockedNodes": ["a"]}));
    assert_broken(blocked.clone(), &[("a b", "eligibility"), ("a>c b", "pinned")]);
    assert!(build(blocked).unwrap().is_overpinned(PartitionId(0)));
    assert!(!build(with_state("draining")).unwrap().is_overpinned(PartitionId(0)));
}

#[test]
fn a_pin_that_a_target_of_minus_one_would_drop_is_refused() {
    assert!(build(pinned(json!({"target": -1}))).is_ok());
    let refused = build(pinned(json!({"target": -1, "blockedNodes": ["a"]}))).unwrap_err();
    assert_eq!(refused.place.to_string(), "services[0].partitions[0].replicas[0].pinned");
}

#[test]
fn a_pin_and_a_move_cost_travel_with_their_replica() {
    let mut fields =
        with(pinned(json!({})), json!({"nodes": nodes([json!({"state": "draining"}), json!({}), json!({})])}));
    fields["services"][0]["partitions"][0]["replicas"][0]["moveCost"] = "high".into();
    let problem = build(fields).unwrap();
    let mut layout = Layout::today(&problem);
    layout.placements[0][0].node.0 = 2;
    let replicas = json!(advance(&problem, &layout).services[0].partitions.listed()[0].replicas);
    assert_eq!(replicas, json!([{"node": "c", "moveCost": "high", "pinned": true}, {"node": "b"}]));
}
