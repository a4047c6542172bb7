//! The model's rules, objectives and validation, on cases small enough to work out by hand.

mod avoid;
mod balance;
mod cost;
mod domains;
mod near_and_span;
mod near_misses;
mod objectives;
mod pins;
mod pools;
mod quotas;
mod rules;
mod subproblems;
mod validation;

use quorate_models::{Description, Finding, Layout, NodeId, Placement, Problem, Replica, Report, check};
use serde_json::{Value, json};

/// `base` with the keys of `changes` laid over it.
fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

/// Nodes `a`, `b` and so on, each with the given fields.
fn nodes<const N: usize>(fields: [Value; N]) -> Value {
    ('a'..).zip(fields).map(|(name, fields)| with(json!({"name": name}), fields)).collect()
}

/// A stateless service `s`, with one partition that runs on the nodes `today`. A capital is the primary.
fn service(today: &str, fields: Value) -> Value {
    let replica = |node: char| json!({"node": node.to_ascii_lowercase(), "primary": node.is_uppercase()});
    let partitions = json!([{"id": "0", "replicas": today.chars().map(replica).collect::<Value>()}]);
    with(json!({"name": "s", "kind": "stateless", "target": today.len().max(1), "partitions": partitions}), fields)
}

/// By default, four plain nodes `a` to `d`.
fn build(fields: Value) -> Result<Problem, Finding> {
    let plain = json!({"version": 1, "nodes": nodes([(); 4].map(|()| json!({}))), "services": []});
    Problem::new(serde_json::from_value::<Description>(with(plain, fields)).unwrap())
}

/// Checks a layout with one text for each partition, in which `a` stays on node a, `a>b` moves to
/// node b and `+b` is new there. A capital for the node marks the primary.
fn judge(problem: &Problem, placements: &[&str]) -> Report {
    let node = |letter: char| NodeId(letter.to_ascii_lowercase() as u32 - 'a' as u32);
    let placement = |(text, partition): (&&str, &quorate_models::Partition)| -> Placement {
        let replica = |word: &str| {
            let (first, last) = (word.chars().next().unwrap(), word.chars().last().unwrap());
            let origin = || partition.running.iter().position(|running| running.node == node(first)).unwrap_or(99);
            Replica { node: node(last), origin: (first != '+').then(|| origin() as u32), primary: last.is_uppercase() }
        };
        text.split_whitespace().map(replica).collect()
    };
    check(problem, &Layout { placements: placements.iter().zip(&problem.partitions).map(placement).collect() })
}

/// Holds each layout, with its partitions separated by `/`, to the rules that it should break.
#[track_caller]
fn assert_broken(fields: Value, cases: &[(&str, &str)]) {
    let problem = build(fields).unwrap();
    for (layout, expected) in cases {
        let report = judge(&problem, &layout.split('/').collect::<Vec<_>>());
        let mut broken: Vec<_> = report.violations.iter().map(|violation| violation.rule.name()).collect();
        broken.sort_unstable();
        broken.dedup();
        assert_eq!(broken.join(" "), *expected, "layout `{layout}`");
    }
}
