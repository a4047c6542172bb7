//! Cluster manifests, standalone configurations and their settings.

use quorate::models::description::DomainRule;
use serde_json::json;

use crate::*;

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
fn constraint_priorities_become_soft_rules() {
    for (settings, expected) in [
        (&[][..], &["upgrade-domain"][..]),
        (&[("UpgradeDomainConstraintPriority", "0")], &[]),
        (&[("UpgradeDomainConstraintPriority", "-1")], &[]),
        (&[("UpgradeDomainEnabled", "false"), ("FaultDomainConstraintPriority", "1")], &["fault-domain"]),
        (
            &[("CapacityConstraintPriority", "1"), ("ScaleoutCountConstraintPriority", "2")],
            &["upgrade-domain", "capacity", "maximum-nodes"],
        ),
    ] {
        let imported = import(&[with_section("PlacementAndLoadBalancing", settings)]);
        assert_eq!(json!(imported.description.settings.soft_rules), json!(expected), "{settings:?}");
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
        (with_section("PlacementAndLoadBalancing", &[("PlacementConstraintPriority", "1")]), "makes this rule soft"),
        (with_section("PlacementAndLoadBalancing", &[("CapacityConstraintPriority", "-1")]), "makes this rule void"),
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

#[test]
fn platinum_is_seven_replicas_on_its_own_and_nine_in_azure() {
    let target = |sources: &[Source]| {
        part(&import(sources).description, "services", "fabric:/System/NamingService")["target"].clone()
    };
    assert_eq!(target(&[edited(CONFIG, r#""isPrimary": false"#, r#""isPrimary": true"#)]), 7);
    assert_eq!(target(&[edited(CONFIG, r#""security""#, r#""reliabilityLevel": "Platinum", "security""#)]), 7);
    assert_eq!(target(&[edited(TEMPLATE, "Silver", "Platinum")]), 9);
}

#[test]
fn an_empty_setting_is_absent() {
    let plain = import(&[file(MANIFEST), file(APPLICATION)]).description;
    for blank in ["", "  "] {
        let balancer = ["SwapCost", "QuorumBasedLogicAutoSwitch", "CapacityConstraintPriority", "MoveCostLowValue"];
        for manifest in [
            with_section("PlacementAndLoadBalancing", &balancer.map(|name| (name, blank))),
            with_section("MetricBalancingThresholds", &[("Disk", blank)]),
            with_section("NamingService", &[("PartitionCount", blank)]),
            with_section("DnsService", &[("IsEnabled", blank)]),
            with_section("RepairManager", &[("TargetReplicaSetSize", blank)]),
            edited(MANIFEST, "<Capacities>", &format!(r#"<Capacities><Capacity Name="Gpu" Value="{blank}"/>"#)),
            edited(MANIFEST, r#"IsSeedNode="false""#, &format!(r#"IsSeedNode="{blank}""#)),
        ] {
            let imported = import(&[manifest, file(APPLICATION)]);
            assert_eq!((&imported.description, &imported.warnings[..]), (&plain, &[][..]));
        }
        let service = |attributes: &str, metric: &str| {
            let metrics = format!(r#"<LoadMetrics><LoadMetric Name="M" {metric}/></LoadMetrics>"#);
            import(&[
                file(MANIFEST),
                with_service(&format!("<StatefulService {attributes}>{metrics}</StatefulService>")),
            ])
            .description
        };
        let [attributes, metric] = [
            &["TargetReplicaSetSize", "MinReplicaSetSize", "DefaultMoveCost"],
            &["Weight", "DefaultLoad", "PrimaryDefaultLoad"],
        ]
        .map(|keys| keys.map(|key| format!(r#"{key}="{blank}" "#)).concat());
        assert_eq!(service(&attributes, &metric), service("", ""));
    }
    let blanks = r#""reliabilityLevel": "", "addOnFeatures": [""], "security""#;
    assert_eq!(import(&[edited(CONFIG, r#""security""#, blanks)]).description, import(&[file(CONFIG)]).description);
    assert_refused(&[edited(MANIFEST, r#"NodeName="back0""#, r#"NodeName=" ""#)], "`NodeName` cannot be empty");
    assert_refused(&[edited(CONFIG, r#""value": "0.2""#, r#""valeu": "0.2""#)], "it has no `Value`");
}

#[test]
fn spaces_around_keys_and_values_do_not_count() {
    let padded = |name: &str| {
        let source = file(name);
        let (head, body) = source.text.split_once("?>").unwrap_or(("", &source.text));
        let pieces: Vec<_> = body
            .split('"')
            .enumerate()
            .map(|(index, piece)| if index % 2 == 1 { format!(" {piece} ") } else { piece.into() })
            .collect();
        Source::new(&source.path, format!("{head}{}{}", if head.is_empty() { "" } else { "?>" }, pieces.join("\"")))
    };
    for names in [&[CONFIG][..], &[MANIFEST, APPLICATION, PARAMETERS]] {
        let [clean, spaced] = [&file as &dyn Fn(&str) -> Source, &padded]
            .map(|read| import(&Vec::from_iter(names.iter().map(|name| read(name)))));
        assert_eq!((spaced.description, spaced.warnings), (clean.description, clean.warnings));
    }
}

#[test]
fn the_votes_of_an_azure_manifest_are_its_seeds() {
    let manifest = |votes: &[&str]| {
        let votes: String = votes.iter().map(|name| format!(r#"<Vote NodeName="{name}"/>"#)).collect();
        let text = format!(
            r#"<ClusterManifest><NodeTypes><NodeType Name="T" IsStateless="true"/></NodeTypes><Infrastructure><PaaS>
            <Roles><Role RoleName="T" NodeTypeRef="T" RoleNodeCount="3"/></Roles><Votes>{votes}</Votes></PaaS></Infrastructure></ClusterManifest>"#
        );
        import(&[Source::new("m.xml", text)])
    };
    for votes in [["_T_0", "_T_2"], ["T_0", "T_2"]] {
        let description = manifest(&votes).description;
        assert_eq!(
            Vec::from_iter(description.nodes.iter().filter(|node| node.seed).map(|node| node.name.as_str())),
            votes
        );
        assert!(description.node_types[0].stateless_only);
    }
    assert_warns(&manifest(&["_T_0", "_T_7"]), "1 of the 2 seeds, such as `_T_7`, are not among the nodes");
    assert!(import(&[file(CONFIG)]).description.nodes.iter().all(|node| !node.seed));
}

#[test]
fn an_import_says_when_its_costs_are_not_the_clusters() {
    let notice = "without `UseMoveCostReports` the cluster counts every move and swap as 1";
    for definition in
        [r#"<StatefulService TargetReplicaSetSize="3"/>"#, r#"<StatelessService DefaultMoveCost="High"/>"#]
    {
        assert_warns(&import(&[file(CONFIG), with_service(definition)]), notice);
        assert_eq!(import(&[file(MANIFEST), with_service(definition)]).warnings, []);
    }
    assert_eq!(import(&[file(CONFIG), with_service(r#"<StatelessService InstanceCount="2"/>"#)]).warnings, []);
}

#[test]
fn a_configuration_is_read_from_its_reply_and_weights_of_governed_metrics_from_the_balancer() {
    let reply = Source::new("config.json", json!({"clusterConfiguration": file(CONFIG).text}).to_string());
    assert_eq!(import(&[reply]).description, import(&[file(CONFIG)]).description);
    let description =
        import(&[with_section("PlacementAndLoadBalancing", &[("CpuCoresMetricWeight", "0.3")])]).description;
    assert_eq!(part(&description, "metrics", "servicefabric:/_CpuCores")["weight"], "medium");
}

#[test]
fn other_formats_are_named_with_the_way_round() {
    let bicep = "// A cluster\nresource c 'Microsoft.ServiceFabric/clusters@2021-06-01' = {\n}";
    for (name, text, expected) in [
        ("main.bicep", "@description('x')", "this is Bicep, which Quorate does not read\n  help: run `az bicep build"),
        ("input", bicep, "az bicep build"),
        ("input", "using 'main.bicep'\nparam size = 5", "az bicep build-params"),
        ("input", "# A cluster\nresource \"azurerm_service_fabric_cluster\" \"c\" {\n}", "this is Terraform"),
        ("state", r#"{"version": 4, "terraform_version": "1.9.0", "resources": []}"#, "az group export"),
        ("input", "<# Deploys #>\nNew-ServiceFabricService -Stateless", "this is a PowerShell script"),
        ("deploy.ps1", "[CmdletBinding()]\nparam()", "quorate capture"),
        ("input", "\nNodeName             : _Back_0\nNodeStatus : Up", "the output of a PowerShell cmdlet"),
        ("input", r#"[{"NodeName": "_Back_0", "NodeStatus": 1}]"#, "the output of a PowerShell cmdlet"),
        ("input", r#"<Objs Version="1.1.0.1"><Obj/></Objs>"#, "the output of a PowerShell cmdlet"),
        ("input", "Dear reader", "neither XML nor JSON"),
    ] {
        let error = quorate::load_sources(vec![Source::new(name, text)]).unwrap_err().to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
}
