//! Rules `near` and `span`.

use serde_json::{Value, json};

use crate::{assert_broken, build, nodes, service, with};

/// The nodes `a` and `b` are in one site, `c` in another and `d` in a third.
fn sited(services: Value) -> Value {
    let site = |name| json!({"properties": {"Site": name}});
    json!({"nodes": nodes(["east", "east", "west", "north"].map(site)), "services": services})
}

fn needy(today: [&str; 2]) -> Value {
    let near = json!({"target": 2, "near": [{"service": "db", "within": "Site"}]});
    sited(json!([service(today[0], near), service(today[1], json!({"name": "db", "target": 2}))]))
}

#[test]
fn each_domain_of_a_service_has_the_one_that_it_needs() {
    let cases = [("+a +b / +b +d", ""), ("+a +c / +b +c", ""), ("+a +c / +b +d", "near"), ("+a +c /", "")];
    assert_broken(needy(["", ""]), &cases);
}

#[test]
fn a_partition_spans_its_domains_or_leaves_the_places_open() {
    let fields = sited(json!([service("", json!({"target": 3, "span": [{"across": "Site", "atLeast": 3}]}))]));
    assert_broken(fields, &[("+a +c +d", ""), ("+a +b +c", "span"), ("+a +c", ""), ("+a +b", "span")]);
}

#[test]
fn a_tolerated_distance_may_stay_and_gets_no_worse() {
    let fields = with(needy(["ac", "ab"]), json!({"settings": {"tolerate": ["near"]}}));
    assert_broken(fields, &[("a c / a b", ""), ("a>d c / a b", "near")]);
}

#[test]
fn bad_entries_are_refused_in_their_place() {
    for (fields, place) in [
        (json!({"near": [{"service": "s", "within": "Site"}]}), "near[0].service"),
        (json!({"near": [{"service": "other", "within": "Site"}]}), "near[0].service"),
        (json!({"target": 2, "span": [{"across": "Sight", "atLeast": 2}]}), "span[0].across"),
        (json!({"target": 2, "span": [{"across": "Site", "atLeast": 3}]}), "span[0]"),
        (json!({"target": -1, "span": [{"across": "Site", "atLeast": 2}]}), "span[0]"),
    ] {
        let finding = build(sited(json!([service("", fields)]))).unwrap_err();
        assert_eq!(finding.place.to_string(), format!("services[0].{place}"));
    }
}
