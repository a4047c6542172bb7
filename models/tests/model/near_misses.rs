//! Spaces around names, and names that nearly match.

use serde_json::{Value, json};

use crate::{build, nodes, service};

/// Each doubt about the problem as one line.
fn doubts(fields: Value) -> Vec<String> {
    let line = |doubt: quorate_models::Finding| format!("{doubt}; {}", doubt.help.clone().unwrap_or_default());
    build(fields).unwrap().doubts().into_iter().map(line).collect()
}

#[track_caller]
fn assert_doubt(fields: Value, phrases: &[&str]) {
    let found = doubts(fields);
    assert!(found.len() == 1 && phrases.iter().all(|phrase| found[0].contains(phrase)), "{phrases:?}\n{found:#?}");
}

#[track_caller]
fn assert_quiet(fields: Value) {
    assert_eq!(doubts(fields), [""; 0]);
}

fn metered(capacity: &str, load: &str) -> Value {
    let nodes = nodes([json!({"capacities": {capacity: 9}})]);
    json!({"nodes": nodes, "services": [service("", json!({"load": {load: 1}}))]})
}

fn constrained(properties: [Value; 2], constraint: &str) -> Value {
    let nodes = nodes(properties.map(|properties| json!({"properties": properties})));
    json!({"nodes": nodes, "services": [service("", json!({"constraint": constraint}))]})
}

#[test]
fn names_that_differ_only_in_spaces_within_one_list_stay_two() {
    let fields = json!({"nodes": [{"name": "a"}, {"name": "a "}, {"name": " b"}], "services": [
        {"name": "s", "kind": "stateless", "target": 3, "partitions": [
            {"id": "0", "replicas": [{"node": "a "}, {"node": "a"}, {"node": "b "}]}]}]});
    let problem = build(fields.clone()).unwrap();
    assert_eq!(Vec::from_iter(problem.nodes.iter().map(|node| &*node.name)), ["a", "a ", "b"]);
    assert_eq!(Vec::from_iter(problem.partitions[0].running.iter().map(|own| own.node.0)), [1, 0, 2]);
    assert_doubt(fields, &["`a` and `a ` stand in one list"]);
    let twice = json!({"M": 1, "M ": 2});
    let same_service = [service("", json!({})), service("", json!({"name": "s "}))];
    for fields in [
        json!({"nodes": nodes([json!({"capacities": twice})])}),
        json!({"nodes": nodes([json!({"properties": twice})])}),
        json!({"nodes": [{"name": " "}]}),
        json!({"metrics": [{"name": "M"}, {"name": "M "}]}),
        json!({"nodeTypes": [{"name": "T"}, {"name": " T"}]}),
        json!({"applications": [{"name": "A", "metrics": [{"name": "M"}, {"name": "M "}]}, {"name": "A "}]}),
        json!({"packages": [{"name": "P", "load": {}}, {"name": "P ", "load": {}}]}),
        json!({"services": same_service}),
        json!({"services": [service("", json!({"partitions": [{"id": "0"}, {"id": "0 "}]}))]}),
    ] {
        assert!(build(fields.clone()).unwrap().padded.as_ref().is_none_or(|_| !doubts(fields).is_empty()));
    }
}

#[test]
fn a_load_that_nearly_has_a_capacity_is_named() {
    for (capacity, load) in [
        ("MemoryMB", "memorymb"),
        ("MemoryMB", "Memory_MB"),
        ("MemoryMB", "MemoryGB"),
        ("MemoryMB", "Memory"),
        ("Memory", "MemoryInMb"),
        ("Memory", "Memroy"),
        ("Memory", "Memry"),
        ("Memory", "Nemory"),
        ("Memory", "Mem0ry"),
        ("Memory", "Mem\u{43e}ry"),
        ("Cpu", "Cpus"),
        ("Cpu1", "cpu1"),
    ] {
        assert_doubt(metered(capacity, load), &[&format!("services[0].load.{load}: "), &format!("mean `{capacity}`")]);
    }
    for (capacity, load) in [("Cpu1", "Cpu2"), ("Cpu", "Cpu2"), ("Cpu", "Gpu"), ("MetricA", "MetricB"), ("a", "b")] {
        assert_quiet(metered(capacity, load));
    }
    let mut both = metered("Reads", "Reads");
    both["services"][0]["load"]["Ready"] = 1.into();
    assert_quiet(both);
}

#[test]
fn limits_and_settings_that_reach_no_load_are_named() {
    let with = |key: &str, value: Value| crate::with(metered("Memory", "Memory"), json!({key: value}));
    let one_slip = nodes([json!({"capacities": {"Memory": 9}}), json!({"capacities": {"Memroy": 9}})]);
    assert_doubt(with("nodes", one_slip), &["nodes[1].capacities", "`Memroy`, so its limit has no effect"]);
    let application = json!([{"name": "App", "metrics": [{"name": "Memry", "nodeCapacity": 1}]}]);
    assert_doubt(with("applications", application), &["applications[0].metrics", "mean `Memory`"]);
    assert_doubt(with("metrics", json!([{"name": "memory", "buffer": 0.1}])), &["metrics[0]", "mean `Memory`"]);
    assert_doubt(with("metrics", json!([{"name": "Ram", "buffer": 0.1}])), &["`Ram`, so its settings have no effect"]);
    let unlimited = crate::with(metered("Disk", "Memory"), json!({"metrics": [{"name": "Memory", "buffer": 0.1}]}));
    assert_doubt(unlimited, &["its buffer has no effect"]);
    let unreported = [service("", json!({"load": {"Queue": 0}}))];
    assert_quiet(json!({"metrics": [{"name": "Queue", "weight": "low"}, {"name": "Count"}], "services": unreported}));
}

#[test]
fn twin_domains_and_names_are_named() {
    let pair = |key: &str, one: &str, other: &str| json!({"nodes": nodes([json!({key: one}), json!({key: other})])});
    assert_doubt(pair("faultDomain", "fd:/dc1/r0", "fd:/DC1/r1"), &["nodes[1].faultDomain", "`fd:/dc1` and `fd:/DC1`"]);
    assert_doubt(pair("faultDomain", "fd:/a/rack-1", "fd:/a/rack01"), &["two fault domains"]);
    assert_doubt(pair("upgradeDomain", "UD1", "ud1"), &["two upgrade domains, as letter case matters"]);
    assert_doubt(pair("type", "Back", "back"), &["two node types"]);
    assert_doubt(pair("name", "Node1", "node1"), &["two nodes"]);
    let joined = json!({"multiCluster": {"default": ["west", "east"]}});
    assert_doubt(crate::with(pair("cluster", "west", "East"), joined.clone()), &["`East` is not joined", "`east`"]);
    assert_quiet(crate::with(pair("cluster", "west", "west2"), joined));
    for (one, other) in [("rack1", "rack2"), ("a/r1", "b/R1"), ("1-1", "11"), ("zone-a", "zone-b"), ("FD:/a", "fd:/a")]
    {
        assert_quiet(pair("faultDomain", one, other));
    }
}

#[test]
fn a_policy_or_prefix_that_matches_no_node_is_named() {
    let racks = nodes([json!({"faultDomain": "fd:/west/0"}), json!({"faultDomain": "fd:/east/0"})]);
    let with = |fields| json!({"nodes": racks, "services": [service("", fields)]});
    for kind in ["preferred-primary-domain", "invalid-domain", "required-domain"] {
        let policy = |domain| with(json!({"policies": [{"kind": kind, "domain": domain}]}));
        assert_doubt(policy("fd:/north"), &["services[0].policies[0].domain", "`fd:/north` matches no node"]);
        assert_doubt(policy("fd:/wets"), &["did you mean `fd:/west`?"]);
        assert_doubt(policy("fd:/West"), &["letter case matters"]);
        assert_quiet(policy(" fd:/west "));
    }
    assert_doubt(with(json!({"constraint": "FaultDomain ^P fd:/we"})), &["services[0].constraint", "matches no node"]);
    assert_doubt(with(json!({"constraint": "Site ^P fd:/west"})), &["no node has the property `Site`"]);
}

#[test]
fn constraints_that_silently_lose_or_keep_nodes_are_named() {
    let tiers = || [json!({"Tier": "gold"}), json!({"Tier": "iron"})];
    assert_doubt(constrained(tiers(), "Tier != Gold"), &["1 node has `Tier` = `gold`, which is not `Gold`"]);
    assert_doubt(constrained(tiers(), "Tier != glod"), &["did you mean `gold`?"]);
    assert_doubt(constrained(tiers(), "Tier != \"gold\""), &["`Tier` = `gold`"]);
    assert_doubt(constrained(tiers(), "tier == gold"), &["no node has the property `tier`", "mean `Tier`"]);
    assert_doubt(constrained([json!({"Ssd": true}), json!({"Ssd": "True"})], "Ssd == true"), &["`Ssd` = `True`"]);
    assert_doubt(constrained([json!({"Ssd": true}), json!({"SSD": true})], "Ssd == true"), &["the property `SSD`"]);
    assert_doubt(constrained([json!({"Cores": 8}), json!({"Cores": "many"})], "Cores > 1"), &["cannot compare"]);
    assert_doubt(constrained([json!({"Ssd": true}), json!({"Ssd": "true "})], "Ssd == true"), &["spaces count"]);
    assert_doubt(constrained(tiers(), "Tier\u{a0}== gold"), &["only plain spaces"]);
    let partly = || [json!({"Gpu": false}), json!({})];
    for constraint in ["Gpu != true", "!(Gpu == true)", "NodeName == b || Gpu == false"] {
        assert_doubt(constrained(partly(), constraint), &["1 node has no `Gpu` (b)"]);
    }
    for constraint in ["Gpu == false", "NodeName != gone", "Gpu == true", "FDPolicy ~ Ignore"] {
        assert_quiet(constrained(partly(), constraint));
    }
    assert_quiet(constrained([json!({"Rack": "rack1", "Rank": 1}), json!({"Rack": "rack2"})], "Rack != rack3"));
}

#[test]
fn tags_that_no_node_has_or_one_misspells_are_named() {
    let tagged = |tags: [&str; 3], required: &str| {
        let services = [service("", json!({"tagsRequiredToRun": [required]}))];
        json!({"nodes": nodes(tags.map(|tag| json!({"tags": [tag]}))), "services": services})
    };
    assert_doubt(tagged(["fast"; 3], "Fast"), &["tagsRequiredToRun[0]: no node has the tag `Fast`", "mean `fast`"]);
    assert_doubt(tagged(["fast", "fast", "fsat"], "fast"), &["1 node has the tag `fsat`, which is not `fast`"]);
    assert_quiet(tagged(["gen1", "gen1", "gen2"], "gen1"));
}
