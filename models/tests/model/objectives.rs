use quorate_models::Objective::{self, *};
use quorate_models::{Cost, NodeId};
use serde_json::{Value, json};

use crate::{build, judge, nodes, service, with};

#[track_caller]
fn assert_values(objective: Objective, fields: Value, cases: &[(&str, u64)]) {
    let problem = build(fields).unwrap();
    for &(layout, value) in cases {
        assert_eq!(
            judge(&problem, &layout.split('/').collect::<Vec<_>>()).values[objective],
            value,
            "layout `{layout}`"
        );
    }
}

#[test]
fn unplaced_counts_replicas_short_of_the_target() {
    assert_values(Unplaced, json!({"services": [service("a", json!({"target": 3}))]}), &[("a", 2), ("a +b +c", 0)]);
    let everywhere = |constraint| json!({"services": [service("", json!({"target": -1, "constraint": constraint}))]});
    assert_values(Unplaced, everywhere("NodeName != d"), &[("+a", 2)]);
    assert_values(Unplaced, everywhere("false"), &[("", 1)]);
}

#[test]
fn limits_are_computed_as_service_fabric_does() {
    let limits = |margin, capacity: u64| {
        let metrics = [with(json!({"name": "M"}), margin)];
        let problem = build(json!({"metrics": metrics, "nodes": nodes([json!({"capacities": {"M": capacity}})])}));
        problem.unwrap().nodes[0].capacities[0].map(|limits| (limits.normal, limits.total)).unwrap()
    };
    assert_eq!(limits(json!({"buffer": 0.07}), 1000), (929, Some(1000)));
    assert_eq!(limits(json!({"overbooking": 0.29}), 100), (100, Some(129)));
    assert_eq!(limits(json!({"overbooking": -1}), 100), (100, None));
    assert_eq!(limits(json!({"overbooking": 1.5}), u32::MAX.into()), (4_294_967_295, Some(10_737_418_237)));
}

#[test]
fn reserve_and_peak_round_up_to_thousandths() {
    let fields = json!({
        "metrics": [{"name": "M", "buffer": 0.5}],
        "nodes": nodes([300, 600, 0].map(|capacity| json!({"capacities": {"M": capacity}}))),
        "services": [service("a", json!({"target": 2, "load": {"M": 151}}))],
    });
    assert_values(Reserve, fields.clone(), &[("a", 4), ("a>b", 0), ("a +c", 151_004)]);
    assert_values(Peak, fields, &[("a", 504), ("a>b", 252), ("a>c", 151_000)]);
}

#[test]
fn only_moves_and_swaps_cost() {
    let stateful = |target| json!({"services": [service("Ab", json!({"kind": "stateful", "target": target, "moveCost": "medium"}))]});
    assert_values(MoveCost, stateful(3), &[("A b +c", 0), ("a B", 1), ("a>C b", 150), ("a>c b>D", 301)]);
    assert_values(MoveCost, stateful(1), &[("A", 0), ("B", 1)]);
    let orphaned = json!({"services": [service("ab", json!({"kind": "stateful"}))]});
    assert_values(MoveCost, orphaned, &[("a B", 0)]);
    for (cost, tenths) in [(json!("zero"), 0), (json!("low"), 10), (json!("high"), 400), (json!(2.5), 25)] {
        assert_values(MoveCost, json!({"services": [service("a", json!({"moveCost": cost}))]}), &[("a>b", tenths)]);
    }
}

#[test]
fn a_move_between_clusters_costs_extra() {
    let fields = json!({
        "settings": {"clusterMoveCost": 100},
        "nodes": nodes(["east", "east", "west"].map(|cluster| json!({"cluster": cluster}))),
        "multiCluster": {"default": ["east", "west"]},
        "services": [service("a", json!({}))],
    });
    assert_values(MoveCost, fields, &[("a>b", 10), ("a>c", 1010)]);
}

#[test]
fn very_high_moves_come_before_what_is_asked_for() {
    let fields = json!({"services": [service("ab", json!({"moveCost": "very-high"}))]});
    assert_values(VeryHighMoves, fields.clone(), &[("a b", 0), ("a>c b>d", 2)]);
    assert_eq!(Objective::order(&build(fields).unwrap(), &[Peak]), [Unplaced, Reserve, VeryHighMoves, Peak]);
}

#[test]
fn a_replica_may_have_its_own_move_cost() {
    let replicas = json!([{"node": "a", "moveCost": "very-high"}, {"node": "b", "moveCost": 0.5}, {"node": "c"}]);
    let partitions = json!([{"id": "0", "moveCost": "medium", "replicas": replicas}]);
    let fields = json!({"services": [service("abc", json!({"partitions": partitions}))]});
    assert_values(MoveCost, fields.clone(), &[("a>d b c", 400), ("a b>d c", 5), ("a b c>d", 150)]);
    assert_values(VeryHighMoves, fields.clone(), &[("a>d b c", 1), ("a b>d c", 0)]);
    assert_eq!(Objective::order(&build(fields).unwrap(), &[]), [Unplaced, Reserve, VeryHighMoves, MoveCost]);
}

#[test]
fn the_least_cost_of_some_moves_begins_with_the_replicas_that_must_leave() {
    let replicas = json!([{"node": "a", "moveCost": 7}, {"node": "b", "moveCost": 5}, {"node": "c"}]);
    let least = |target: u32, moves| {
        let own =
            json!({"target": target, "blockedNodes": ["a", "b"], "partitions": [{"id": "0", "replicas": replicas}]});
        let problem = build(json!({"services": [service("", own)]})).unwrap();
        MoveCost.move_rates().unwrap().least_cost(&problem, quorate_models::PartitionId(0), moves)
    };
    assert_eq!([least(3, 0), least(3, 3)], [120, 130]);
    // With one replica too many, the dearest is dropped.
    assert_eq!([least(2, 0), least(2, 2)], [50, 60]);
}

#[test]
fn reserve_may_be_given_a_later_place() {
    let problem = build(json!({})).unwrap();
    assert_eq!(Objective::order(&problem, &[]), [Unplaced, Reserve, MoveCost]);
    assert_eq!(Objective::order(&problem, &[Nodes, Reserve, Nodes]), [Unplaced, Nodes, Reserve]);
}

#[test]
fn nodes_counts_those_in_use() {
    let services = json!([service("ab", json!({})), service("c", json!({"name": "t"}))]);
    assert_values(Nodes, json!({"services": services}), &[("a b/c", 3), ("a b/c>a", 2)]);
}

#[test]
fn loads_are_replaced_whole_and_travel_with_their_replica() {
    let replicas = json!([{"node": "a", "primary": true}, {"node": "b", "load": {"M": 3}}]);
    let partitions = json!([{"id": "0", "load": {"M": 2}, "replicas": replicas}]);
    let loads = |primary_load, layout| {
        let fields = json!({"kind": "stateful", "target": 3, "load": {"M": 1, "N": 1}, "primaryLoad": primary_load});
        let problem =
            build(json!({"services": [service("", with(fields, json!({"partitions": partitions})))]})).unwrap();
        let report = judge(&problem, &[layout]);
        problem.node_ids().map(|node| report.loads.on(node).iter().sum()).collect::<Vec<u64>>()
    };
    assert_eq!(loads(json!({"M": 9}), "A b>c +d"), [9, 0, 3, 2]);
    assert_eq!(loads(json!({"M": 9}), "a B"), [2, 9, 0, 0]);
    assert_eq!(loads(json!(null), "a B"), [2, 3, 0, 0]);
}

#[test]
fn a_package_is_charged_once_and_a_reservation_is_a_floor() {
    let load_on_a = |fields: Value, member: Value| {
        let services =
            ["s", "t"].map(|name| service("a", with(json!({"name": name, "load": {"M": 10}}), member.clone())));
        judge(&build(with(fields, json!({"services": services}))).unwrap(), &["a", "a"]).loads.on(NodeId(0))[0]
    };
    assert_eq!(load_on_a(json!({"packages": [{"name": "P", "load": {"M": 5}}]}), json!({"package": "P"})), 25);
    for (reservation, charged) in [(15, 20), (50, 50)] {
        let applications = json!([{"name": "A", "metrics": [{"name": "M", "reservation": reservation}]}]);
        assert_eq!(load_on_a(json!({"applications": applications}), json!({"application": "A"})), charged);
    }
}

#[test]
fn a_cost_has_at_most_one_decimal() {
    assert_eq!(
        [0.3, 15.0, 0.25, -1.0, f64::NAN].map(Cost::from_decimal),
        [Some(Cost(3)), Some(Cost(150)), None, None, None]
    );
    assert_eq!([Cost(3), Cost(150)].map(|cost| cost.to_string()), ["0.3", "15"]);
}
