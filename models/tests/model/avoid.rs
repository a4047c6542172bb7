use quorate_models::description::{Avoid, Partitions, Service};
use quorate_models::{Description, Layout, NodeId, Problem, Replica, Rule, check, limits};
use serde_json::json;

use crate::{assert_broken, build, judge, service};

#[test]
fn a_breach_names_both_services_the_node_the_count_and_the_limit() {
    let avoid = json!([{"service": "t ", "atMost": 1}, {"service": "s"}]);
    let services = [json!({"avoid": avoid, "partitions": 2}), json!({"name": "t", "partitions": 2})];
    let problem = build(json!({"services": services.map(|fields| service("", fields))})).unwrap();
    let told = |layout: [&str; 4]| {
        Vec::from_iter(judge(&problem, &layout).violations.iter().map(|violation| violation.describe(&problem)))
    };
    assert_eq!(told(["+a", "+b", "+a", "+b"]), [""; 0]);
    assert_eq!(told(["+a", "+b", "+c", "+c"]), [""; 0]);
    assert_eq!(told(["+a", "+b", "+b", "+b"]), ["s shares b with 2 replicas of t, which it avoids; its limit is 1"]);
    assert_eq!(told(["+a", "+a", "", ""]), ["s has 2 replicas on a; it avoids itself, and its limit for a node is 1"]);
}

#[test]
fn an_instance_on_every_node_counts_and_a_service_without_partitions_does_not() {
    let avoid = json!([{"service": "t"}, {"service": "none"}, {"service": "s", "atMost": u32::MAX}]);
    let services = [
        service("", json!({"target": -1, "avoid": avoid})),
        service("", json!({"name": "none", "partitions": 0, "avoid": [{"service": "t"}]})),
        service("", json!({"name": "t"})),
    ];
    assert_broken(json!({"services": services}), &[("+a +b +c/+d", ""), ("+a +b +c +d/+d", "avoid")]);
}

/// Exhaustive search asks the checker, so this holds the checker to the rule as the manual words it.
#[test]
fn the_checker_finds_just_what_counting_by_name_does() {
    let (random, mut seen) = (&mut fastrand::Rng::with_seed(1), 0);
    for _ in 0..300 {
        let most = [(); 3].map(|()| [(); 3].map(|()| random.bool().then(|| random.u64(..3))));
        let services = Vec::from_iter((0..3).map(|own| {
            let entry = |other: usize| Some(json!({"service": other.to_string(), "atMost": most[own][other]?}));
            let fields = json!({"name": own.to_string(), "target": 3, "partitions": random.u8(1..3),
                "policies": [{"kind": "multiple-per-node"}], "avoid": Vec::from_iter((0..3).filter_map(entry))});
            service("", fields)
        }));
        let problem = build(json!({"services": services})).unwrap();
        let (mut layout, mut held) = (Layout::today(&problem), [[0; 3]; 4]);
        for (partition, placement) in problem.partitions.iter().zip(&mut layout.placements) {
            for node in (0..random.u8(..4)).map(|_| random.usize(..4)) {
                placement.push(Replica { node: NodeId::new(node), origin: None, primary: false });
                held[node][partition.service.index()] += 1;
            }
        }
        let mut expected = Vec::new();
        for (own, other, node) in (0..3 * 3 * 4).map(|serial| (serial / 12, serial / 4 % 3, serial % 4)) {
            let (count, first) = (held[node][other], u64::from(own == other));
            if let Some(most) = most[own][other].filter(|&most| held[node][own] > 0 && count - first > most) {
                expected.push(([own, other].map(|name| name.to_string()), NodeId::new(node), (count, most + first)));
            }
        }
        let broken = check(&problem, &layout).violations.into_iter().filter(|one| one.rule == Rule::Avoid);
        let found = Vec::from_iter(broken.map(|one| {
            let names = [one.service_name(&problem), one.other_service_name(&problem)];
            (names.map(|name| name.unwrap().to_string()), one.node.unwrap(), one.amounts.unwrap())
        }));
        assert_eq!(found, expected);
        seen += found.len();
    }
    assert!(seen > 100, "{seen}");
}

#[test]
fn too_many_rules_or_replicas_under_them_are_refused() {
    let refusal = |count: u64, target, partitions| {
        let avoid = Vec::from_iter((0..count).map(|other| Avoid { service: other.to_string().into(), at_most: 0 }));
        let service = |entry: &Avoid| Service {
            name: entry.service.clone(),
            target,
            avoid: avoid.clone(),
            partitions: Partitions::Count(partitions),
            ..Service::default()
        };
        let description = Description::clone(&build(json!({})).unwrap().description);
        Problem::new(Description { services: avoid.iter().map(service).collect(), ..description }).unwrap_err()
    };
    let finding = refusal(limits::MAX_AVOID_RULES.isqrt() + 1, 1, 0);
    assert!(finding.to_string().starts_with("services[999].avoid[1]: ") && finding.message.contains("1000000 `avoid`"));
    assert!(refusal(20, limits::MAX_TARGET.into(), 1).message.contains("64000000 replicas"));
}
