use quorate_models::description::{Map, Node};
use quorate_models::{Description, Problem, limits};
use serde_json::{Value, json};

use crate::{build, nodes, service};

#[track_caller]
fn assert_refused(fields: Value, place: &str, cause: &str) {
    let finding = build(fields).expect_err(place);
    assert_eq!(finding.place.to_string(), place);
    assert!(format!("{} {:?}", finding.message, finding.help).contains(cause), "{finding:?}");
}

#[test]
fn faults_in_the_cluster() {
    let metric = |fields| json!({"metrics": [crate::with(json!({"name": "M"}), fields)]});
    let node = |fields| json!({"nodeTypes": [{"name": "Back"}], "nodes": nodes([fields])});
    assert_refused(json!({"version": 2}), "version", "not supported");
    assert_refused(json!({"settings": {"swapCost": 0.15}}), "settings.swapCost", "one decimal");
    assert_refused(json!({"settings": {"clusterMoveCost": -1}}), "settings.clusterMoveCost", "from 0");
    assert_refused(metric(json!({"buffer": 15})), "metrics[0].buffer", "0.15");
    assert_refused(metric(json!({"overbooking": -2})), "metrics[0].overbooking", "is -1, or");
    assert_refused(metric(json!({"buffer": 0.1, "overbooking": 0.1})), "metrics[0].overbooking", "both");
    assert_refused(metric(json!({"balancingThreshold": 1e7})), "metrics[0].balancingThreshold", "at most");
    assert_refused(metric(json!({"activityThreshold": 1u64 << 32})), "metrics[0].activityThreshold", "above the limit");
    assert_refused(node(json!({"name": ""})), "nodes[0].name", "empty");
    assert_refused(node(json!({"type": "back"})), "nodes[0].type", "did you mean `Back`");
    assert_refused(node(json!({"capacities": {"M": 1u64 << 32}})), "nodes[0].capacities.M", "above the limit");
    assert_refused(node(json!({"faultDomain": "x/".repeat(33)})), "nodes[0].faultDomain", "at most 32 levels");
}

#[test]
fn names_are_unique_in_every_list() {
    for (list, item) in [
        ("nodes", json!({"name": "x"})),
        ("nodeTypes", json!({"name": "x"})),
        ("metrics", json!({"name": "x"})),
        ("applications", json!({"name": "x"})),
        ("packages", json!({"name": "x", "load": {}})),
        ("services", service("", json!({}))),
    ] {
        assert_refused(json!({list: [item, item]}), &format!("{list}[1].name"), &format!("already used by {list}[0]"));
    }
}

#[test]
fn a_map_has_each_key_once() {
    let capacities = Node { capacities: Map::from_iter([("M", 1), ("M", 2)]), ..Node::default() };
    let properties = Node { properties: Map::from_iter([("P", "x".into()), ("P", "y".into())]), ..Node::default() };
    for (node, place) in [(capacities, "nodes[0].capacities.M"), (properties, "nodes[0].properties.P")] {
        let nodes = vec![Node { name: "a".into(), ..node }];
        let finding = Problem::new(Description { nodes, ..Description::default() }).unwrap_err();
        assert!(finding.to_string().starts_with(place) && finding.message.contains("twice"), "{finding}");
    }
}

#[test]
fn faults_in_a_service() {
    let stateful = |fields| crate::with(json!({"kind": "stateful"}), fields);
    let cases = [
        ("", json!({"target": 0}), "target", "from 1"),
        ("", json!({"target": limits::MAX_TARGET + 1}), "target", "from 1"),
        ("", stateful(json!({"target": -1})), "target", "stateless"),
        ("", json!({"target": 2, "singleInstance": true}), "target", "single-instance"),
        ("", json!({"minimum": 2}), "minimum", "above the target"),
        ("", json!({"constraint": "A = 1"}), "constraint", "A == 1"),
        ("", json!({"moveCost": 1e10}), "moveCost", "from 0"),
        ("", json!({"load": {"M": 1u64 << 32}}), "load.M", "larger unit"),
        ("", stateful(json!({"primaryLoad": {"M": 1u64 << 32}})), "primaryLoad.M", "larger unit"),
        ("", json!({"blockedNodes": ["a", "zz"]}), "blockedNodes[1]", "no node named `zz`"),
        ("", json!({"package": "P"}), "package", "no package"),
        ("", json!({"application": "Other"}), "application", "no application"),
        ("", json!({"policies": [{"kind": "invalid-domain"}]}), "policies[0]", "needs a `domain`"),
        ("", json!({"policies": [{"kind": "invalid-domain", "domain": "x || A == 1"}]}), "policies[0]", "operator"),
        ("", stateful(json!({"policies": [{"kind": "multiple-per-node"}]})), "policies", "only a stateless"),
        ("", json!({"affinity": {"parent": "nobody"}}), "affinity.parent", "no service"),
        ("", json!({"affinity": {"parent": "s"}}), "affinity.parent", "chain"),
        ("", json!({"affinity": {"parent": "wide"}}), "affinity.parent", "one partition"),
        ("", json!({"avoid": [{"service": "s"}, {"service": "wode"}]}), "avoid[1].service", "did you mean `wide`"),
        (
            "",
            json!({"avoid": [{"service": "wide"}, {"service": " wide", "atMost": 1}]}),
            "avoid[1].service",
            "avoid[0]",
        ),
        ("", json!({"partitions": [{"id": 1}, {"id": "1"}]}), "partitions[1].id", "twice"),
        ("az", json!({}), "partitions[0].replicas[1].node", "no node named `z`"),
        ("aa", json!({}), "partitions[0].replicas[1].node", "already has a replica"),
        ("A", json!({}), "partitions[0].replicas[0].primary", "stateless"),
        ("AB", stateful(json!({})), "partitions[0].replicas[1].primary", "already has a primary"),
    ];
    for (today, fields, place, cause) in cases {
        let services = [service(today, fields), service("", json!({"name": "wide", "partitions": 2}))];
        assert_refused(
            json!({"applications": [{"name": "App"}], "services": services}),
            &format!("services[0].{place}"),
            cause,
        );
    }
}

#[test]
fn sizes_are_refused_before_they_are_expanded() {
    let sized = |fields| json!({"services": [service("", fields)]});
    assert_refused(sized(json!({"partitions": u64::MAX})), "services[0].partitions", "4000000 partitions");
    assert_refused(
        sized(json!({"partitions": 1000, "target": 100_000})),
        "services[0].partitions",
        "16000000 replicas",
    );
    let metrics: Value = (0..=limits::MAX_METRICS).map(|index| json!({"name": index.to_string()})).collect();
    assert_refused(json!({"metrics": metrics}), "metrics", "more than 1000");
    let nodes = vec![Node::default(); limits::MAX_NODES + 1];
    assert!(
        Problem::new(Description { nodes, ..Description::default() }).unwrap_err().message.contains("100000 nodes")
    );
}

#[test]
fn what_is_doubtful_gets_a_warning() {
    let places =
        |fields| build(fields).unwrap().warnings.iter().map(|found| found.place.to_string()).collect::<Vec<_>>();
    let policies = json!([{"kind": "invalid-domain", "domain": "fd:/x"}]);
    let constrained = |text| json!({"services": [service("", json!({"constraint": text, "policies": policies}))]});
    assert!(places(constrained("NodeName == a || NodeName == b")).contains(&"services[0].constraint".into()));
    assert_eq!(places(json!({"nodes": nodes([json!({"cluster": "east"})])})), ["nodes"]);
    assert_eq!(places(json!({"services": [service("a", json!({}))]})), [""; 0]);
}
