//! Cluster manifests, standalone configurations and their settings.

use quorate::models::description::DomainRule;
use serde_json::json;

use crate::*;

fn with_section(name: &str, parameters: &[(&str, &str)]) -> Source {
    let parameter = |(name, value): &(&str, &str)| format!(r#"<Parameter Name="{name}" Value="{value}"/>"#);
    let parameters: String = parameters.iter().map(parameter).collect();
    edited(MANIFEST, "</FabricSettings>", &format!(r#"<Section Name="{name}">{parameters}</Section></FabricSettings>"#))
}

#[test]
fn a_manifest_gives_nodes_types_buffers_and_system_services() {
    let Imported { description, warnings } = import(&[file(MANIFEST)]);
    assert_eq!(warnings, []);
    assert_eq!(
        part(&description, "nodes", "back1"),
        json!({"name": "back1", "type": "Back", "faultDomain": "fd:/dc1/rack0", "upgradeDomain": "UD1", "seed": true})
    );
    assert_eq!(part(&description, "nodeTypes", "Front")["capacities"]["servicefabric:/_CpuCores"], 4_000_000);
    assert_eq!(part(&description, "metrics", "Disk")["buffer"], 0.15);
    assert_eq!(
        part(&description, "services", "fabric:/System/NamingService"),
        json!({"name": "fabric:/System/NamingService", "kind": "stateful", "target": 3, "minimum": 3,
               "constraint": "NodeType == Back", "partitions": 3})
    );
}

#[test]
fn a_configuration_sizes_system_services_by_its_primary_nodes() {
    let description = import(&[file(CONFIG)]).description;
    let manager = part(&description, "services", "fabric:/System/FailoverManagerService");
    assert_eq!((&manager["target"], &manager["constraint"]), (&json!(5), &json!("NodeType == Back")));
    assert_eq!(part(&description, "nodes", "front2")["state"], "draining");
    assert_eq!(part(&description, "metrics", "Disk")["overbooking"], 0.2);
    assert_eq!(
        part(&description, "nodeTypes", "Back")["properties"],
        json!({"HasSSD": "true", "NodeTypeName": "Back"})
    );
}

#[test]
fn key_case_comments_and_bare_numbers_change_nothing() {
    let text = file(CONFIG).text.replace("faultDomain", "FAULTDOMAIN").replace("\"1000\"", "1000, // GB");
    assert_eq!(import(&[Source::new("c", text)]).description, import(&[file(CONFIG)]).description);
}

#[test]
fn a_json_boolean_reaches_the_cluster_capitalised() {
    let description = import(&[edited(CONFIG, r#""HasSSD": "true""#, r#""HasSSD": true"#)]).description;
    assert_eq!(part(&description, "nodeTypes", "Back")["properties"]["HasSSD"], "True");
}

#[test]
fn each_tree_gets_its_own_rule() {
    use DomainRule::*;
    for (setting, value, expected) in [
        ("QuorumBasedLogicAutoSwitch", "false", [Some(MaxDifference), Option::None, Option::None]),
        ("QuorumBasedReplicaDistributionPerFaultDomains", "True", [Option::None, Some(QuorumSafe), Option::None]),
        ("UpgradeDomainConstraintPriority", "-1", [Option::None, Option::None, Some(None)]),
        ("FaultDomainEnabled", "false", [Option::None, Some(None), Option::None]),
    ] {
        let settings = import(&[with_section("PlacementAndLoadBalancing", &[(setting, value)])]).description.settings;
        assert_eq!([settings.domain_rule, settings.fault_domain_rule, settings.upgrade_domain_rule], expected);
    }
}

#[test]
fn thresholds_weights_and_prices_are_read() {
    for (section, value, key, expected) in [
        ("MetricBalancingThresholds", "2.5", "balancingThreshold", json!(2.5)),
        ("MetricActivityThresholds", "40", "activityThreshold", json!(40)),
        ("GlobalMetricWeights", "0.1", "weight", json!("low")),
    ] {
        let description = import(&[with_section(section, &[("Disk", value)]), file(APPLICATION)]).description;
        assert_eq!(part(&description, "metrics", "Disk")[key], expected);
    }
    let prices = with_section("PlacementAndLoadBalancing", &[("MoveCostMediumValue", "9"), ("SwapCost", "0.5")]);
    let description = import(&[prices, file(APPLICATION)]).description;
    assert_eq!(part(&description, "services", "fabric:/Shop/Cart")["moveCost"], 9.0);
    assert_eq!(description.settings.swap_cost, Some(0.5));
}

#[test]
fn what_is_not_modelled_or_is_flawed_is_a_warning() {
    for (source, expected) in [
        (with_section("DefragmentationMetrics", &[("Disk", "true")]), "`DefragmentationMetrics` is not modelled"),
        (with_section("PlacementAndLoadBalancing", &[("CapacityConstraintPriority", "1")]), "makes this rule soft"),
        (with_section("NodeBuferPercentage", &[("Disk", "0.1")]), "did you mean `NodeBufferPercentage`?"),
        (edited(MANIFEST, "NodeType == Back", "nonsense"), "the constraint of `ClusterManager` is not a valid"),
        (edited(CONFIG, "faultDomain", "faultDomian"), "did you mean `FaultDomain`?"),
    ] {
        assert_warns(&import(&[source]), expected);
    }
}

#[test]
fn an_error_names_file_line_and_cause() {
    assert_refused(
        &[edited(MANIFEST, "\"1000\"", "\"-5\"")],
        "ClusterManifest.xml:13:31: `Disk` must be a whole number",
    );
    assert_refused(
        &[edited(MANIFEST, "\"back1\"", "\"back0\"")],
        "ClusterManifest.xml:30:9: the node name `back0` is already",
    );
    assert_refused(&[edited(MANIFEST, "NodeTypeRef=\"Back\"", "NodeTypeRef=\"Bak\"")], "did you mean `Back`?");
    assert_refused(&[edited(MANIFEST, "\"0.15\"", "\"15\"")], "write 15% as 0.15");
    assert_refused(&[with_section("NodeOverbookingPercentage", &[("Disk", "0.2")])], "both a buffer and overbooking");
    assert_refused(&[edited(CONFIG, r#""Disk": "1000""#, r#""Disk": 1, "Disk": 2"#)], "its key is given twice");
    assert_refused(&[file(MANIFEST), file(CONFIG)], "import one cluster at a time");
    assert_refused(&[file(APPLICATION)], "no file describes the cluster's nodes");
}
