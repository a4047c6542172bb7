use quorate_models::{Cost, Rule};
use serde_json::json;

use crate::{assert_broken, build, judge, nodes, service};

#[test]
fn eligibility_follows_state_constraint_and_block_list() {
    let nodes = nodes([json!({}), json!({"state": "draining"}), json!({"state": "down"}), json!({}), json!({})]);
    let service = service("", json!({"constraint": "NodeName != d", "blockedNodes": ["e"]}));
    let refused = ["+b", "+c", "+d", "+e"].map(|layout| (layout, "eligibility"));
    assert_broken(json!({"nodes": nodes, "services": [service]}), &[&[("+a", "")], &refused[..]].concat());
}

#[test]
fn a_node_overrides_its_types_properties_key_by_key() {
    let types = json!([{"name": "T", "properties": {"Ssd": true, "Size": 4}}]);
    let nodes = nodes([json!({"type": "T"}), json!({"type": "T", "properties": {"Size": 8}})]);
    let service = service("", json!({"constraint": "Ssd == true && Size > 4 && NodeType == T"}));
    assert_broken(
        json!({"nodeTypes": types, "nodes": nodes, "services": [service]}),
        &[("+a", "eligibility"), ("+b", "")],
    );
}

#[test]
fn tags_to_place_bind_only_on_arrival() {
    let nodes =
        nodes([json!({"tags": ["run"]}), json!({"tags": ["run"]}), json!({"tags": ["run", "place"]}), json!({})]);
    let tags = json!({"tagsRequiredToRun": ["run"], "tagsRequiredToPlace": ["place"], "domainRule": "none"});
    assert_broken(
        json!({"nodes": nodes, "services": [service("ad", tags)]}),
        &[("a d>c", ""), ("a d>b", "eligibility"), ("a d", "eligibility")],
    );
}

#[test]
fn the_rules_of_one_partition() {
    assert_broken(
        json!({"services": [service("Ab", json!({"kind": "stateful", "target": 3, "domainRule": "none"}))]}),
        &[
            ("A b", ""),
            ("a B +c", ""),
            ("a>C b", ""),
            ("A b +c +d", "size"),
            ("A b>c +c", "one-per-node"),
            ("a>B b>c", "arrival"),
            ("A +c", "survival"),
            ("A b d>c", "survival"),
            ("A b a>c", "survival"),
            ("a b", "primary"),
            ("A B", "primary"),
            ("a b +C", "primary"),
        ],
    );
}

#[test]
fn only_the_surplus_may_be_dropped() {
    let services = json!([service("abc", json!({"target": 2}))]);
    assert_broken(
        json!({"services": services}),
        &[("a c", ""), ("a b c", "size"), ("a +d", "survival"), ("A b", "primary")],
    );
}

#[test]
fn a_replica_on_a_down_node_is_lost() {
    let nodes = nodes([json!({"state": "down"}), json!({})]);
    let services = json!([service("A", json!({"kind": "stateful"}))]);
    assert_broken(json!({"nodes": nodes, "services": services}), &[("+B", ""), ("", ""), ("a>B", "survival")]);
}

#[test]
fn capacity_is_the_total_limit() {
    for (margin, most) in [(json!({}), 100), (json!({"buffer": 0.2}), 100), (json!({"overbooking": 0.15}), 115)] {
        for (load, broken) in [(most, ""), (most + 1, "capacity")] {
            let fields = json!({
                "metrics": [crate::with(json!({"name": "M"}), margin.clone())],
                "nodes": nodes([json!({"capacities": {"M": 100}}), json!({})]),
                "services": [service("a", json!({"load": {"M": load}}))],
            });
            assert_broken(fields, &[("a", broken), ("a>b", "")]);
        }
    }
}

#[test]
fn the_budget_bounds_the_move_cost() {
    let problem = build(json!({"services": [service("a", json!({"moveCost": "medium"}))]})).unwrap();
    let broken = |budget| judge(&problem, &["a>b"]).within(Some(Cost(budget))).violations;
    assert_eq!((broken(150).len(), broken(149)[0].rule), (0, Rule::Budget));
}

#[test]
fn minimum_and_all_or_nothing_allow_none() {
    let minimum = service("", json!({"target": 3, "minimum": 2}));
    assert_broken(json!({"services": [minimum]}), &[("", ""), ("+a", "minimum"), ("+a +b", "")]);
    let whole = json!({"target": 3, "policies": [{"kind": "all-or-nothing"}]});
    assert_broken(
        json!({"services": [service("", whole.clone())]}),
        &[("", ""), ("+a +b", "all-or-nothing"), ("+a +b +c", "")],
    );
    assert_broken(json!({"services": [service("a", whole)]}), &[("a +b", "")]);
}

#[test]
fn domain_policies() {
    let nodes = nodes(["fd:/x/1", "fd:/x/2", "fd:/y/1", "fd:/z/1"].map(|path| json!({"faultDomain": path})));
    let holds = |policies, cases| {
        let fields = json!({"kind": "stateful", "target": 2, "domainRule": "none", "policies": policies});
        assert_broken(json!({"nodes": nodes, "services": [service("", fields)]}), cases);
    };
    holds(json!([{"kind": "invalid-domain", "domain": "fd:/x"}]), &[("+C +d", ""), ("+C +b", "eligibility")]);
    holds(
        json!([{"kind": "required-domain", "domain": "fd:/x"}, {"kind": "required-domain", "domain": "fd:/y"}]),
        &[("+A +c", ""), ("+A +d", "eligibility")],
    );
    holds(
        json!([{"kind": "preferred-primary-domain", "domain": "fd:/y"}]),
        &[("+a +C", ""), ("+A +c", "preferred-primary")],
    );
    holds(json!([{"kind": "preferred-primary-domain", "domain": "fd:/gone"}]), &[("+A +c", "")]);
    holds(json!([{"kind": "non-packing"}]), &[("+A +c", ""), ("+A +b", "fault-domain")]);
}

#[test]
fn multiple_per_node_lifts_two_rules() {
    let fields = json!({"target": 3, "domainRule": "none", "policies": [{"kind": "multiple-per-node"}]});
    assert_broken(json!({"services": [service("ab", fields)]}), &[("a b>a +a", "")]);
}

#[test]
fn a_child_follows_its_parent() {
    let pair = |child_target: u32, aligned: bool| {
        let affinity = json!({"parent": "s", "aligned": aligned});
        let child = json!({"name": "child", "kind": "stateful", "target": child_target, "affinity": affinity});
        json!({"services": [service("Ab", json!({"kind": "stateful"})), service("", child)]})
    };
    assert_broken(
        pair(2, true),
        &[("A b/+A +b", ""), ("A b/", ""), ("A b/+a +B", "affinity"), ("A b/+A +c", "affinity")],
    );
    assert_broken(pair(2, false), &[("A b/+a +B", ""), ("A b/+B", "")]);
    assert_broken(pair(3, true), &[("A b/+A +b +c", ""), ("A b/+A +c +d", "affinity")]);
}

#[test]
fn a_paused_node_keeps_its_replicas_and_takes_none() {
    let nodes = nodes([json!({"state": "paused"}), json!({"state": "paused"}), json!({}), json!({})]);
    assert_broken(
        json!({"nodes": nodes, "services": [service("Ac", json!({"kind": "stateful"}))]}),
        &[("A c>d", ""), ("a>D c", "paused"), ("a C", "paused"), ("A c>b", "eligibility")],
    );
}

#[test]
fn instances_on_every_node_never_move() {
    let nodes = nodes([json!({}), json!({"state": "draining"}), json!({})]);
    assert_broken(
        json!({"nodes": nodes, "services": [service("ab", json!({"target": -1}))]}),
        &[("a +c", ""), ("a b +c", "eligibility"), ("a b>c", "every-node"), ("+c", "every-node survival")],
    );
}

#[test]
fn application_groups() {
    let member = |name, today| service(today, json!({"name": name, "application": "App", "load": {"M": 10}}));
    let holds = |limits, second, cases| {
        let application = crate::with(json!({"name": "App"}), limits);
        assert_broken(
            json!({"applications": [application], "services": [member("one", "a"), member("two", second)]}),
            cases,
        );
    };
    holds(json!({"maximumNodes": 1}), "b", &[("a/b>a", ""), ("a/b", "maximum-nodes")]);
    holds(
        json!({"metrics": [{"name": "M", "nodeCapacity": 19}]}),
        "b",
        &[("a/b", ""), ("a/b>a", "application-capacity")],
    );
    let total = json!({"metrics": [{"name": "M", "totalCapacity": 19}]});
    holds(total.clone(), "", &[("a/", ""), ("a/+b", "application-capacity")]);
    holds(total, "b", &[("a/b", "")]);
}

#[test]
fn a_single_instance_lives_once_on_a_joined_cluster() {
    let nodes = nodes(["east", "west", "far"].map(|cluster| json!({"cluster": cluster})));
    let services = json!([service("ab", json!({"target": 1, "singleInstance": true}))]);
    assert_broken(
        json!({"nodes": nodes, "multiCluster": {"default": ["east", "west"]}, "services": services}),
        &[("b", ""), ("a b", "single-instance"), ("a>c", "eligibility not-joined")],
    );
}

#[test]
fn a_violation_is_told_in_the_users_names() {
    let nodes = nodes([json!({"state": "draining", "capacities": {"Memory": 5}})]);
    let problem = build(json!({"nodes": nodes, "services": [service("a", json!({"load": {"Memory": 7}}))]})).unwrap();
    let told: Vec<_> =
        judge(&problem, &["a"]).violations.iter().map(|violation| violation.describe(&problem)).collect();
    assert_eq!(told, ["s has a replica on a, which is draining", "a carries 7 of Memory; its limit is 5"]);
}
