//! Shares, bands and the cost of lying outside them.

use quorate_models::{Band, Layout, Objective, check};
use serde_json::{Value, json};

use crate::{build, judge, nodes, service, with};

/// The band of each node that has one, in the term with this index, as `low-high`.
fn bands(fields: Value, term: usize) -> String {
    let problem = build(fields).unwrap();
    let bands = problem.node_ids().filter_map(|node| problem.balance[term].band(node));
    Vec::from_iter(bands.map(|band| format!("{}-{}", band.low, band.high))).join(" ")
}

/// A stateless service with `count` new partitions of one instance, each with 100 of the metric `M`.
fn many(name: &str, count: u32, constraint: &str) -> Value {
    json!({"name": name, "kind": "stateless", "target": 1, "partitions": count, "load": {"M": 100}, "constraint": constraint})
}

fn sized(capacity: u64) -> Value {
    json!({"capacities": {"M": capacity}})
}

#[test]
fn shares_follow_capacity_and_are_equal_without_one() {
    let services = json!([many("s", 40, "")]);
    assert_eq!(bands(json!({"services": services}), 0), "950-1050 950-1050 950-1050 950-1050");
    let cluster = nodes([sized(1000), sized(3000)]);
    assert_eq!(bands(json!({"nodes": cluster, "services": services}), 0), "950-1050 2850-3150");
    let cluster = nodes([sized(1000), sized(2000), json!({}), with(sized(9000), json!({"state": "draining"}))]);
    assert_eq!(bands(json!({"nodes": cluster, "services": services}), 0), "760-840 1520-1680 1520-1680");
}

#[test]
fn shares_are_as_even_as_the_constraints_allow() {
    let fields = |confined| {
        let services = [many("s", confined, "NodeName == a"), many("t", 40 - confined, "NodeName != d")];
        json!({"settings": {"band": 0}, "services": services})
    };
    assert_eq!(bands(fields(30), 0), "3000-3000 500-500 500-500 0-0");
    assert_eq!(bands(fields(10), 0), "1333-1334 1333-1334 1333-1334 0-0");
}

#[test]
fn load_that_cannot_move_is_not_shared_out() {
    let agent = with(many("agent", 1, ""), json!({"target": -1}));
    let fields = json!({"settings": {"band": 0}, "services": [agent, many("s", 6, "NodeName == a || NodeName == b")]});
    assert_eq!(bands(fields, 0), "400-400 400-400 100-100 100-100");
    let cluster = nodes([json!({"state": "paused"}), json!({}), json!({})]);
    let services = json!([service("ab", json!({"load": {"M": 100}}))]);
    assert_eq!(bands(json!({"settings": {"band": 0}, "nodes": cluster, "services": services}), 0), "50-50 50-50");
}

#[test]
fn the_width_comes_from_the_band_then_from_the_threshold() {
    let band = |settings: Value, metric: Value| {
        let metrics = [with(json!({"name": "M"}), metric)];
        bands(
            json!({"settings": settings, "metrics": metrics, "nodes": nodes([json!({})]), "services": [many("s", 10, "")]}),
            0,
        )
    };
    assert_eq!(band(json!({}), json!({"balancingThreshold": 1.5})), "800-1200");
    assert_eq!(band(json!({}), json!({"balancingThreshold": 1})), "1000-1000");
    assert_eq!(band(json!({"band": 0.1}), json!({"balancingThreshold": 1.5})), "900-1100");
    assert_eq!(band(json!({}), json!({"activityThreshold": 1049})), "950-1050");
    assert_eq!(band(json!({}), json!({"activityThreshold": 1500})), "0-1500");
    assert_eq!(band(json!({"band": 0.1}), json!({"balancingThreshold": 0})), "");
    assert_eq!(band(json!({}), json!({"weight": "zero"})), "");
    let refusal = build(json!({"settings": {"band": 5}})).unwrap_err();
    assert_eq!(refusal.to_string().split(':').next(), Some("settings.band"));
}

/// Service Fabric starts to balance once the highest load over the lowest passes the threshold.
#[test]
fn no_two_loads_within_a_threshold_s_band_pass_that_threshold() {
    for (count, threshold) in (1..60).flat_map(|count| [1.1, 1.25, 1.5, 3.0].map(|threshold| (count, threshold))) {
        let fields =
            json!({"metrics": [{"name": "M", "balancingThreshold": threshold}], "services": [many("s", count, "")]});
        let problem = build(fields).unwrap();
        let band = problem.balance[0].band(quorate_models::NodeId(0)).unwrap();
        assert!(band.high as f64 <= threshold * band.low as f64 + 1e-9, "{count} at {threshold}: {band:?}");
    }
}

#[test]
fn each_step_from_the_band_costs_more_than_the_last() {
    let band = Band::new(950, 1050, 1000, 1000);
    let costs = [1050, 950, 1051, 1100, 1150, 1200, 900, 850, 0].map(|amount| band.cost(amount));
    assert_eq!(costs, [0, 0, 1, 50, 150, 300, 50, 150, 9350]);
    let rises = Vec::from_iter((1050..9000).map(|amount| band.cost(amount + 1) - band.cost(amount)));
    assert!(rises.is_sorted() && rises.last() == Some(&48));
    let large = Band::new(3_000_000, 3_000_100, 3_000_050, 300);
    for (band, cost) in [0, 1, 49, 50, 151, 9500, 1_000_000].into_iter().flat_map(|cost| [(band, cost), (large, cost)])
    {
        let furthest = band.high + band.reach(cost);
        assert!(band.cost(furthest) <= cost && band.cost(furthest + 1) > cost, "{cost}");
    }
    assert_eq!(Band { weight: 100, ..band }.cost(1051), 1);
}

#[test]
fn primaries_count_beside_declared_metrics_unless_their_weight_is_zero() {
    let imbalance = |metrics: Value, layout: [&str; 2]| {
        let services =
            ["s", "t"].map(|name| service("Ab", json!({"name": name, "kind": "stateful", "load": {"M": 7}})));
        let fields = json!({"metrics": metrics, "nodes": nodes([json!({}), json!({})]), "services": services});
        judge(&build(fields).unwrap(), &layout).values[Objective::Imbalance]
    };
    assert_eq!(imbalance(json!([]), ["A b", "A b"]), 2000);
    assert_eq!(imbalance(json!([]), ["A b", "a B"]), 0);
    assert_eq!(imbalance(json!([{"name": "PrimaryCount", "weight": "low"}]), ["A b", "A b"]), 200);
    assert_eq!(imbalance(json!([{"name": "PrimaryCount", "weight": "zero"}]), ["A b", "A b"]), 0);
}

#[test]
fn spread_counts_a_service_s_own_replicas_and_primaries() {
    let imbalance = |kind: &str, spread: bool| {
        let stacked = |name: &str, leader: &str, other: &str| {
            let mut replicas = vec![json!({"node": leader, "primary": kind == "stateful"})];
            replicas.extend((kind == "stateful").then(|| json!({"node": other})));
            let partitions = ["0", "1"].map(|id| json!({"id": id, "replicas": replicas}));
            json!({"name": name, "kind": kind, "target": replicas.len(), "spread": spread && name == "t", "partitions": partitions})
        };
        let services = [stacked("s", "a", "b"), stacked("t", "b", "a")];
        let problem = build(json!({"nodes": nodes([json!({}), json!({})]), "services": services})).unwrap();
        check(&problem, &Layout::today(&problem)).values[Objective::Imbalance]
    };
    for kind in ["stateful", "stateless"] {
        assert_eq!([imbalance(kind, false), imbalance(kind, true)], [0, 2000], "{kind}");
    }
}
