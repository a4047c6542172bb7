//! Fixed ports in service manifests.

use serde_json::json;

use crate::*;

const EXCLUSIVE: &str = r#"ServicePackageActivationMode="ExclusiveProcess""#;
const SINGLETON: &str = "<SingletonPartition/>";

/// An application with the packages `A` and `B`, whose endpoints have these attributes. `extra` goes in the import of `B`.
///
/// Each service is a name, a package, its attributes and its partition scheme.
fn application(endpoints: [&str; 2], extra: &str, services: &[[&str; 4]]) -> Vec<Source> {
    let package = |(name, endpoint): (&str, &str)| {
        let types = format!(r#"<ServiceTypes><StatelessServiceType ServiceTypeName="{name}"/></ServiceTypes>"#);
        let resources = format!(r#"<Resources><Endpoints><Endpoint Name="Main" {endpoint}/></Endpoints></Resources>"#);
        Source::new(
            format!("{name}.xml"),
            format!(r#"<ServiceManifest Name="{name}">{types}{resources}</ServiceManifest>"#),
        )
    };
    let imported = |(name, extra): (&str, &str)| {
        format!(
            r#"<ServiceManifestImport><ServiceManifestRef ServiceManifestName="{name}"/>{extra}</ServiceManifestImport>"#
        )
    };
    let service = |[name, package, mode, scheme]: &[&str; 4]| {
        let definition =
            format!(r#"<StatelessService ServiceTypeName="{package}" InstanceCount="1">{scheme}</StatelessService>"#);
        format!(r#"<Service Name="{name}" {mode}>{definition}</Service>"#)
    };
    let parts = [
        r#"<Parameters><Parameter Name="Port" DefaultValue="9001"/><Parameter Name="Unset" DefaultValue=""/></Parameters>"#.into(),
        [("A", ""), ("B", extra)].map(imported).concat(),
        format!("<DefaultServices>{}</DefaultServices>", services.iter().map(service).collect::<String>()),
    ];
    let manifest =
        format!(r#"<ApplicationManifest ApplicationTypeName="MailType">{}</ApplicationManifest>"#, parts.concat());
    let packages = ["A", "B"].into_iter().zip(endpoints).map(package);
    [file(MANIFEST), Source::new("Mail.xml", manifest)].into_iter().chain(packages).collect()
}

/// Each `avoid` rule, as the short names of its two services.
fn rules(sources: &[Source]) -> Vec<String> {
    let description = import(sources).description;
    let rules = description.services.iter().flat_map(|service| service.avoid.iter().map(move |entry| (service, entry)));
    rules.map(|(service, entry)| format!("{} {}", service.name, entry.service).replace("fabric:/Mail/", "")).collect()
}

const ONE_EACH: &[[&str; 4]] = &[["In", "A", "", SINGLETON], ["Out", "B", "", SINGLETON]];

#[test]
fn packages_with_one_port_avoid_each_other() {
    let sources = application([r#"Port="9000""#, r#"Protocol="http" Port="9000""#], "", ONE_EACH);
    let imported = import(&sources);
    assert_eq!(
        part(&imported.description, "services", "fabric:/Mail/Out")["avoid"],
        json!([{"service": "fabric:/Mail/In"}])
    );
    assert_warns(&imported, "have the fixed port 9000; plans keep them on different nodes");
    for other in [r#"Port="9001""#, r#"Protocol="udp" Port="9000""#] {
        assert!(rules(&application([r#"Port="9000""#, other], "", ONE_EACH)).is_empty(), "{other}");
    }
    assert!(rules(&application([r#"Port="0""#; 2], "", ONE_EACH)).is_empty());
    assert_refused(&application([r#"Port="70000""#, ""], "", ONE_EACH), "a port from 0 to 65535");
}

#[test]
fn an_http_port_may_be_shared_and_gets_a_warning() {
    let sources = application([r#"Protocol="http" Port="80""#; 2], "", ONE_EACH);
    assert!(rules(&sources).is_empty());
    assert_warns(&import(&sources), "as HTTP.sys allows");
}

#[test]
fn a_port_belongs_to_a_process() {
    let two = r#"<UniformInt64Partition PartitionCount="2" LowKey="0" HighKey="9"/>"#;
    let with = |mode| rules(&application([r#"Port="9000""#, ""], "", &[["In", "A", "", two], ["Out", "A", mode, two]]));
    assert!(with("").is_empty());
    assert_eq!(with(EXCLUSIVE), ["Out In", "Out Out"]);
}

#[test]
fn overrides_and_container_networks_count() {
    let with = |port: &str, extra: &str| rules(&application([r#"Port="9001""#, port], extra, ONE_EACH)).len();
    let overriding = |value: &str| {
        format!(
            r#"<ResourceOverrides><Endpoints><Endpoint Name="Main" Port="{value}"/></Endpoints></ResourceOverrides>"#
        )
    };
    assert_eq!(with("", &overriding("[Port]")), 1);
    assert_eq!(with(r#"Port="9001""#, &overriding("[Unset]")), 1);
    assert_eq!(with(r#"Port="9001""#, &overriding("9002")), 0);
    let open =
        r#"<Policies><ContainerHostPolicies><NetworkConfig NetworkType="Open"/></ContainerHostPolicies></Policies>"#;
    assert_eq!(with(r#"Port="9001""#, open), 0);
}
