//! Rule `quota`.

use serde_json::{Value, json};

use crate::{assert_broken, build, judge, service};

const FAST: &str = "NodeName == a || NodeName == b";

/// A service that runs on `today`, with one quota on the nodes `a` and `b`.
fn limited(today: &str, target: i64, ends: Value) -> Value {
    let quota = crate::with(json!({"constraint": FAST}), ends);
    json!({"services": [service(today, json!({"target": target, "quotas": [quota]}))]})
}

#[test]
fn both_ends_bind_a_whole_partition() {
    let fields = limited("", 2, json!({"atLeast": 1, "atMost": 1}));
    assert_broken(fields, &[("+a +c", ""), ("+a +b", "quota"), ("+c +d", "quota")]);
    assert_broken(limited("", 1, json!({"atMost": 0})), &[("+c", ""), ("+a", "quota")]);
}

#[test]
fn a_missing_replica_counts_towards_the_least() {
    let cases = [("", ""), ("+c", ""), ("+a +c", ""), ("+c +d", "quota"), ("+a +b +c", "")];
    assert_broken(limited("", 3, json!({"atLeast": 2})), &cases);
}

#[test]
fn a_surplus_replica_breaks_no_least() {
    assert_broken(limited("acd", 2, json!({"atLeast": 1})), &[("a c d", "size"), ("a c", ""), ("c d", "quota")]);
}

#[test]
fn a_tolerated_quota_may_stay_broken_and_gets_no_worse() {
    let fields = crate::with(limited("ac", 2, json!({"atMost": 0})), json!({"settings": {"tolerate": ["quota"]}}));
    assert_broken(fields, &[("a c", ""), ("a>d c", ""), ("a c>b", "quota")]);
}

#[test]
fn a_violation_names_its_quota() {
    let problem = build(limited("", 2, json!({"atLeast": 1, "atMost": 1}))).unwrap();
    let say = |layout| judge(&problem, &[layout]).violations[0].describe(&problem);
    assert_eq!(say("+a +b"), format!("s has 2 replicas on nodes that match `{FAST}`; its quota allows 1"));
    assert!(
        say("+c +d").starts_with(&format!("s has 2 replicas on nodes that fail `{FAST}`; its quota of at least 1"))
    );
}

#[test]
fn bad_quotas_are_refused_in_their_place() {
    for (target, ends, place) in [
        (2, json!({"atLeast": 3}), "quotas[0].atLeast"),
        (2, json!({"atLeast": 2, "atMost": 1}), "quotas[0].atMost"),
        (2, json!({"atLeast": 1, "constraint": " "}), "quotas[0].constraint"),
        (2, json!({"atLeast": 1, "constraint": "Ssd =="}), "quotas[0].constraint"),
        (2, json!({"atLeast": 1, "constraint": "FaultDomain ^P fd:/a"}), "quotas[0].constraint"),
        (-1, json!({"atMost": 1}), "quotas"),
    ] {
        assert_eq!(build(limited("", target, ends)).unwrap_err().place.to_string(), format!("services[0].{place}"));
    }
    let many = json!({"quotas": vec![json!({"constraint": FAST, "atMost": 1}); 33]});
    assert!(build(json!({"services": [service("", many)]})).unwrap_err().message.contains("at most 32"));
}

#[test]
fn an_idle_or_misspelt_quota_gets_a_warning() {
    for (ends, expected) in
        [(json!({}), "no effect"), (json!({"atMost": 1, "constraint": "NodeNam == a"}), "no node has")]
    {
        let doubts = build(limited("", 2, ends)).unwrap().doubts();
        assert!(doubts.iter().any(|doubt| doubt.message.contains(expected)), "{doubts:?}");
    }
}
