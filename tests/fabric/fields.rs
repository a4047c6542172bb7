//! Every field that bears on placement is read or warned of, also one that is new.

use serde_json::json;

use crate::replies::{changed, first_replicas};
use crate::templates::{application, deploying, service, template};
use crate::*;

const UNKNOWN: &str = "`Newfangled` is ignored, since Quorate does not know it for";

#[test]
fn an_unknown_attribute_is_pointed_out_in_every_place_of_a_manifest() {
    let cluster = "ClusterManifest NodeType Node";
    let shop = "ApplicationManifest ServiceManifestImport Policies ServicePackageResourceGovernancePolicy ResourceGovernancePolicy
        Service StatefulService UniformInt64Partition LoadMetric ServicePlacementPolicy ServiceCorrelation";
    let (package, own) = ("shop/Cart/PackageRoot/ServiceManifest.xml", "ServiceManifest StatefulServiceType");
    for (name, tags) in [
        (MANIFEST, cluster),
        (MANIFEST, "WindowsServer"),
        (APPLICATION, shop),
        (PARAMETERS, "Application"),
        (package, own),
    ] {
        for tag in tags.split_whitespace() {
            let end = if file(name).text.contains(&format!("<{tag} ")) { ' ' } else { '>' };
            let changed = edited(name, &format!("<{tag}{end}"), &format!(r#"<{tag} Newfangled="1"{end}"#));
            let others = [MANIFEST, APPLICATION].into_iter().filter(|other| *other != name).map(file);
            assert_warns(&import(&Vec::from_iter(others.chain([changed]))), UNKNOWN);
        }
    }
}

#[test]
fn and_in_configurations_templates_settings_and_replies() {
    let before = |name, key: &str| vec![edited(name, &format!("\"{key}\""), &format!("\"Newfangled\": 1, \"{key}\""))];
    let in_list = |path: &str| changed(path, |list| list["Items"][0]["Newfangled"] = 1.into());
    let new = json!({"Newfangled": false});
    let mut cases = Vec::from(["nodeName", "isPrimary", "security"].map(|key| before(CONFIG, key)));
    cases.extend(
        ["reliabilityLevel", "isPrimary", "virtualMachineProfile", "nodeTypeRef"].map(|key| before(TEMPLATE, key)),
    );
    cases.extend(
        [service(&new), application(&new), application(&json!({"metrics": [{"name": "M", "Newfangled": 1}]}))]
            .map(|own| vec![deploying(&[own])]),
    );
    cases.extend(
        ["PlacementAndLoadBalancing", "FailoverManager"].map(|name| vec![with_section(name, &[("Newfangled", "1")])]),
    );
    cases.extend(["/Nodes", "/Services/Shop~Cart/$/GetPartitions", &first_replicas()].map(in_list));
    cases.push(changed("/Services/Shop~Cart/$/GetDescription", |cart| cart["additionalProperties"] = new.clone()));
    cases.iter().for_each(|sources| assert_warns(&import(sources), UNKNOWN));
    assert_warns(
        &import(&[with_section("MetricCeilings", &[("Disk", "1")])]),
        "the section `MetricCeilings` is ignored",
    );
}

#[test]
fn a_setting_that_is_not_modelled_is_a_warning_only_where_it_changes_something() {
    let on = "LoadBalancingEnabled ConstraintCheckEnabled PartiallyPlaceServices PlaceChildWithoutParent MoveExistingReplicaForPlacement
        AllowHigherChildTargetReplicaCountForAffinity MoveParentToFixAffinityViolation ValidatePrimaryPlacementConstraintOnPromote";
    let off =
        "IgnoreCostInScoring InBuildThrottlingEnabled SwapPrimaryThrottlingEnabled UseDefaultLoadForServiceOnEveryNode
        DummyPLBEnabled SubclusteringEnabled SeparateBalancingStrategyPerNodeType";
    for (section, names, harmless, other) in [
        ("PlacementAndLoadBalancing", on, "True", "false"),
        ("PlacementAndLoadBalancing", off, "0", "TRUE"),
        ("PlacementAndLoadBalancing", "LocalBalancingThreshold", "0.0", "2"),
        ("PlacementAndLoadBalancing", "LocalDomainWeight", "0.25", "0.5"),
        ("PlacementAndLoadBalancing", "PlacementConstraintPriority NodeTaggingConstraintPriority", "0", "1"),
        ("FailoverManager", "ClusterPauseThreshold", "1", "4"),
    ] {
        for name in names.split_whitespace() {
            assert_eq!(import(&[with_section(section, &[(name, harmless)])]).warnings, []);
            assert_warns(&import(&[with_section(section, &[(name, other)])]), &format!("`{name}`"));
        }
    }
    for name in [
        "MetricEmptyNodeThresholds",
        "UserServiceMetricCapacities",
        "NodeDomainIds",
        "Votes",
        "MaximumInBuildReplicasPerNode",
    ] {
        assert_warns(&import(&[with_section(name, &[("A", "1")])]), &format!("the section `{name}` is not modelled"));
    }
}

#[test]
fn other_fields_that_are_not_modelled_are_warnings() {
    let in_service = |fields: Value| deploying(&[service(&fields)]);
    let in_type =
        |element: &str| edited(MANIFEST, "<Capacities>", &format!(r#"<{element}><A B="1"/></{element}><Capacities>"#));
    for (source, name) in [
        (in_service(json!({"dropSourceReplicaOnMove": true})), "DropSourceReplicaOnMove"),
        (
            in_service(json!({"serviceSensitivityDescription": {"primaryDefaultSensitivity": 9}})),
            "ServiceSensitivityDescription",
        ),
        (in_service(json!({"members": [{"name": "a"}]})), "Members"),
        (in_service(json!({"serviceLoadMetrics": [{"name": "M", "auxiliaryDefaultLoad": 1}]})), "AuxiliaryDefaultLoad"),
        (in_service(json!({"serviceLoadMetrics": [{"name": "M", "maximumLoad": 1}]})), "MaximumLoad"),
        (template(&json!({"vmInstanceCount": 3, "isSpotVM": true}), &[]), "IsSpotVM"),
        (edited(TEMPLATE, r#""extensionProfile""#, r#""priority": "Spot", "extensionProfile""#), "Priority"),
        (in_type("SfssRgPolicies"), "SfssRgPolicies"),
        (in_type("PlacementAndLoadBalancingOverrides"), "PlacementAndLoadBalancingOverrides"),
        (
            edited(
                MANIFEST,
                "</NodeList>",
                r#"</NodeList><Roles><Role RoleName="R" NodeTypeRef="Back" SeedNodeCount="3"/></Roles>"#,
            ),
            "SeedNodeCount",
        ),
    ] {
        assert_warns(&import(&[source]), &format!("`{name}` is not modelled"));
    }
    assert_warns(
        &import(&[deploying(&[json!({"type": "Microsoft.Insights/autoscaleSettings"})])]),
        "autoscale settings are not modelled",
    );
    let twice =
        "<PlacementConstraints>A == 1</PlacementConstraints><PlacementConstraints>A == 2</PlacementConstraints>";
    assert_warns(
        &import(&[file(MANIFEST), with_service(&format!("<StatelessService>{twice}</StatelessService>"))]),
        "is given twice",
    );
}

#[test]
fn fields_without_a_bearing_and_empty_ones_pass_in_silence() {
    let timing = [
        "MinLoadBalancingInterval",
        "GlobalMovementThrottleThreshold",
        "PreventTransientOvercommit",
        "traceCRMReasons",
    ];
    assert_eq!(import(&[with_section("PlacementAndLoadBalancing", &timing.map(|name| (name, "1")))]).warnings, []);
    assert_eq!(import(&[with_section("MyDiagnostics", &[("Level", "4")])]).warnings, []);
    let sources = changed("/Services/Shop~Cart/$/GetDescription", |cart| {
        let idle = json!({"HasPersistedState": true, "QuorumLossWaitDurationSeconds": 5, "Newfangled": [], "DropSourceReplicaOnMove": false,
            "ServiceSensitivityDescription": {"PrimaryDefaultSensitivity": 0, "IsMaximumSensitivity": false}, "$id": "1"});
        cart.as_object_mut().unwrap().extend(idle.as_object().unwrap().clone());
    });
    assert_eq!(import(&sources).warnings, []);
}
