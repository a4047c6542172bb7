//! What an ARM template's node types and services take from it and from their manifests.

use serde_json::json;

use crate::*;

const CLUSTER: &str = "Microsoft.ServiceFabric/managedClusters";

/// A managed cluster with the node types `Main` and `Back`, and with `more` resources.
pub(crate) fn template(back: &Value, more: &[Value]) -> Source {
    let node_type = |name, properties: &Value| json!({"type": format!("{CLUSTER}/nodeTypes"), "name": name, "properties": properties});
    let cluster = json!({"type": CLUSTER, "name": "c", "properties": {}});
    let own =
        [cluster, node_type("c/Main", &json!({"isPrimary": true, "vmInstanceCount": 5})), node_type("c/Back", back)];
    Source::new("template.json", json!({"resources": ([&own, more].concat())}).to_string())
}

pub(crate) fn application(properties: &Value) -> Value {
    json!({"type": format!("{CLUSTER}/applications"), "name": "c/Live", "properties": properties})
}

/// The service `Db`, with `fields` in place of its usual ones.
pub(crate) fn service(fields: &Value) -> Value {
    let mut properties = json!({"serviceKind": "Stateful", "serviceTypeName": "DbType", "targetReplicaSetSize": 3});
    properties.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    json!({"type": format!("{CLUSTER}/applications/services"), "name": "c/Live/Db", "properties": properties})
}

pub(crate) fn deploying(resources: &[Value]) -> Source {
    template(&json!({"vmInstanceCount": 3}), resources)
}

/// The manifests of `StoreType`, with `services` as its default services.
fn manifests(services: &str) -> [Source; 2] {
    let application = format!(
        r#"<ApplicationManifest ApplicationTypeName="StoreType" ApplicationTypeVersion="2">
        <Parameters><Parameter Name="Memory" DefaultValue="100"/></Parameters>
        <ServiceManifestImport><ServiceManifestRef ServiceManifestName="DbPkg"/>
        <Policies><ServicePackageResourceGovernancePolicy MemoryInMB="[Memory]"/></Policies></ServiceManifestImport>
        <DefaultServices>{services}</DefaultServices></ApplicationManifest>"#
    );
    let package = r#"<ServiceManifest Name="DbPkg"><ServiceTypes><StatefulServiceType ServiceTypeName="DbType">
        <LoadMetrics><LoadMetric Name="Rows" Weight="High" PrimaryDefaultLoad="6" SecondaryDefaultLoad="6"/></LoadMetrics>
        <PlacementConstraints>NodeType == Back</PlacementConstraints>
        <ServicePlacementPolicies><ServicePlacementPolicy Type="RequiredDomainDistribution"/></ServicePlacementPolicies>
        </StatefulServiceType></ServiceTypes></ServiceManifest>"#;
    [Source::new("store.xml", application), Source::new("db.xml", package)]
}

fn with_manifests(resources: &[Value]) -> Imported {
    import(&[&[deploying(resources), file(APPLICATION)], &manifests("")[..]].concat())
}

#[test]
fn a_service_inherits_alike_in_a_template_a_manifest_and_startup_services() {
    let inherited = |imported: Imported, name| {
        let db = part(&imported.description, "services", name);
        json!([db["constraint"], db["load"], db["policies"]])
    };
    let expected =
        json!(["NodeType == Back", {"Rows": 6, "servicefabric:/_MemoryInMB": 100}, [{"kind": "non-packing"}]]);
    let exclusive = json!({"servicePackageActivationMode": "ExclusiveProcess"});
    let empty = json!({"servicePackageActivationMode": "ExclusiveProcess", "placementConstraints": "", "serviceLoadMetrics": [],
        "servicePlacementPolicies": [], "correlationScheme": "", "defaultMoveCost": "", "minReplicaSetSize": ""});
    for fields in [exclusive, empty] {
        assert_eq!(inherited(with_manifests(&[service(&fields)]), "fabric:/Live/Db"), expected);
    }
    let db = r#"<Service Name="Db" ServicePackageActivationMode="ExclusiveProcess"><StatefulService ServiceTypeName="DbType"
        TargetReplicaSetSize="3"><LoadMetrics/><ServicePlacementPolicies/></StatefulService></Service>"#;
    let startup =
        Source::new("s.xml", format!("<StartupServicesManifest><Services>{db}</Services></StartupServicesManifest>"));
    for sources in [manifests(db).to_vec(), [&manifests("")[..], &[startup]].concat()] {
        assert_eq!(inherited(import(&[sources, vec![deploying(&[])]].concat()), "fabric:/Store/Db"), expected);
    }
}

#[test]
fn its_own_settings_replace_its_types() {
    let own = json!({"placementConstraints": "NodeType == Main", "serviceLoadMetrics": [{"name": "Disk"}],
        "servicePlacementPolicies": [{"type": "NonPartiallyPlaceService"}]});
    let db = part(&with_manifests(&[service(&own)]).description, "services", "fabric:/Live/Db");
    assert_eq!(
        json!([db["constraint"], db["load"], db["policies"], db["package"]]),
        json!(["NodeType == Main", {"Disk": 0}, [{"kind": "all-or-nothing"}], "fabric:/Live/DbPkg"])
    );
}

#[test]
fn an_application_finds_its_manifest_and_gives_it_parameters() {
    for mut properties in [
        json!({"typeName": "StoreType", "typeVersion": "2"}),
        json!({"version": "/subscriptions/s/managedClusters/c/applicationTypes/StoreType/versions/2"}),
        json!({"version": "[resourceId('a', 'b')]"}),
    ] {
        properties["parameters"] = json!({"Memory": "250"});
        let description = with_manifests(&[application(&properties), service(&json!({}))]).description;
        assert_eq!(
            part(&description, "packages", "fabric:/Live/DbPkg")["load"],
            json!({"servicefabric:/_MemoryInMB": 250})
        );
    }
    assert_warns(
        &with_manifests(&[application(&json!({"typeName": "StoreType", "typeVersion": "3"}))]),
        "in another version",
    );
    assert_warns(&import(&[deploying(&[service(&json!({}))])]), "no manifest was given for `fabric:/Live`");
}

#[test]
fn default_services_are_deployed_once_under_the_templates_name() {
    let default = |name| format!(r#"<Service Name="{name}"><StatefulService ServiceTypeName="DbType"/></Service>"#);
    let sources = [&[deploying(&[service(&json!({}))])], &manifests(&(default("Db") + &default("Log")))[..]].concat();
    let services = import(&sources).description.services;
    let own: Vec<_> = services
        .iter()
        .filter(|service| service.application.is_some())
        .map(|own| (own.name.as_str(), own.target))
        .collect();
    assert_eq!(own, [("fabric:/Live/Db", 3), ("fabric:/Live/Log", 1)]);
}

#[test]
fn no_stateful_replica_is_planned_on_a_stateless_node_type_of_either_kind_of_cluster() {
    let db = service(&json!({"targetReplicaSetSize": 6}));
    let classic = json!({"resources": [db, {"type": "Microsoft.ServiceFabric/clusters", "properties": {"nodeTypes": [
        {"name": "Main", "isPrimary": true, "vmInstanceCount": 5}, {"name": "Back", "isStateless": "True", "vmInstanceCount": 3}]}}]});
    let managed = template(&json!({"vmInstanceCount": 3, "isStateless": true}), &[db]);
    for source in [managed, Source::new("classic.json", classic.to_string())] {
        let problem = quorate::load_sources(vec![source]).unwrap().problem;
        let plan = quorate::solve(&problem, &quorate::Options::default()).unwrap();
        assert_eq!(plan.value(quorate::Objective::Unplaced), Some(1));
    }
    let both = template(&json!({"vmInstanceCount": 3, "isStateless": true, "isPrimary": true}), &[]);
    assert_warns(&import(&[both]), "a primary node type cannot be stateless");
}

#[test]
fn a_sku_overrides_the_size_and_capacities_can_be_removed() {
    let sized = json!({"type": format!("{CLUSTER}/nodeTypes"), "name": "c/Big", "sku": {"capacity": 2}, "properties": {"vmInstanceCount": 9}});
    let removed = application(&json!({"maximumNodes": 2, "removeApplicationCapacity": true}));
    let description = import(&[deploying(&[sized, removed])]).description;
    assert_eq!((description.nodes.last().unwrap().name.as_str(), description.applications.len()), ("Big_1", 0));
}
