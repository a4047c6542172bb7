//! Application manifests, parameter files and service manifests.

use quorate::{Options, Status};
use serde_json::json;

use crate::*;

#[test]
fn an_application_takes_its_parameters_and_its_sibling_projects() {
    let Imported { description, warnings } = import(&[file(PARAMETERS), file(APPLICATION), file(MANIFEST)]);
    assert_eq!(warnings, []);
    assert_eq!(
        part(&description, "services", "fabric:/Shop/Cart"),
        json!({"name": "fabric:/Shop/Cart", "kind": "stateful", "target": 3, "minimum": 2, "partitions": 4,
               "constraint": "HasSSD == true", "moveCost": "medium", "application": "fabric:/Shop",
               "load": {"Disk": 100, "PrimaryCount": 0}, "primaryLoad": {"Disk": 150, "PrimaryCount": 1},
               "policies": [{"kind": "preferred-primary-domain", "domain": "fd:/dc0"}]})
    );
    assert_eq!(part(&description, "metrics", "Disk")["weight"], "medium");
}

#[test]
fn a_shared_process_is_a_package_and_an_exclusive_one_a_load() {
    let description = import(&[file(MANIFEST), file(APPLICATION)]).description;
    let reserved = json!({"servicefabric:/_CpuCores": 500_000, "servicefabric:/_MemoryInMB": 640});
    assert_eq!(part(&description, "services", "fabric:/Shop/Web")["package"], "fabric:/Shop/WebPkg");
    assert_eq!(part(&description, "packages", "fabric:/Shop/WebPkg")["load"], reserved);
    let search = part(&description, "services", "fabric:/Shop/Search");
    assert_eq!(search["load"], reserved);
    assert_eq!(search["affinity"], json!({"parent": "fabric:/Shop/Web", "aligned": false}));
}

#[test]
fn a_limit_alone_reserves_nothing() {
    let description = import(&[file(MANIFEST), edited(APPLICATION, "CpuCores=", "CpuCoresLimit=")]).description;
    assert_eq!(
        part(&description, "packages", "fabric:/Shop/WebPkg")["load"],
        json!({"servicefabric:/_MemoryInMB": 640})
    );
}

#[test]
fn an_empty_constraint_still_replaces_the_types() {
    let description = import(&[file(MANIFEST), edited(APPLICATION, "NodeType == Front", "")]).description;
    assert_eq!(part(&description, "services", "fabric:/Shop/Web").get("constraint"), None);
    assert_eq!(part(&description, "services", "fabric:/Shop/Search")["constraint"], "HasSSD == false");
}

#[test]
fn each_parameter_file_is_an_application() {
    let second = Source::new(
        "Test.xml",
        file(PARAMETERS).text.replace("fabric:/Shop", "fabric:/Test").replace("\"4\"", "\"1\""),
    );
    let other = r#"<ApplicationManifest ApplicationTypeName="BlogType"><DefaultServices><Service Name="Posts">
        <StatelessService ServiceTypeName="T"><NamedPartition><Partition Name="a"/><Partition Name="b"/></NamedPartition>
        </StatelessService></Service></DefaultServices></ApplicationManifest>"#;
    let sources = [file(MANIFEST), file(APPLICATION), Source::new("Blog.xml", other), file(PARAMETERS), second];
    let services = import(&sources).description.services;
    let count = |name: &str| services.iter().find(|service| service.name.as_str() == name).unwrap().partitions.count();
    assert_eq!(["fabric:/Shop/Cart", "fabric:/Test/Cart", "fabric:/Blog/Posts"].map(count), [4, 1, 2]);
}

#[test]
fn startup_services_count_as_default_services() {
    let services = r#"<StartupServicesManifest><Parameters><Parameter Name="N" DefaultValue="1"/></Parameters><Services>
        <Service Name="Late"><StatelessService ServiceTypeName="WebType" InstanceCount="[N]"/></Service>
        </Services></StartupServicesManifest>"#;
    let values = r#"<StartupServices><Parameters><Parameter Name="N" Value="3"/></Parameters></StartupServices>"#;
    let sources = [file(MANIFEST), file(APPLICATION), Source::new("s.xml", services), Source::new("p.xml", values)];
    assert_eq!(part(&import(&sources).description, "services", "fabric:/Shop/Late")["target"], 3);
}

#[test]
fn an_application_builds_on_a_problem_file() {
    let base = import(&[file(MANIFEST)]).description;
    let built = fabric::import(Some(base), &[file(APPLICATION)]).unwrap().description;
    assert_eq!(built, import(&[file(MANIFEST), file(APPLICATION)]).description);
}

#[test]
fn tolerated_flaws_are_warnings() {
    for (application, expected) in [
        (edited(APPLICATION, "fabric:/Shop/Web", "fabric:/Other/Web"), "its parent `fabric:/Other/Web` is in none"),
        (edited(APPLICATION, "NodeType == Front", "nodeType == Front"), "no node has the property `nodeType`"),
        (Source::new("elsewhere.xml", file(APPLICATION).text), "the service manifest `CartPkg` was not found"),
    ] {
        assert_warns(&import(&[file(MANIFEST), application]), expected);
    }
}

#[test]
fn an_error_points_to_the_file_that_holds_the_value() {
    let refused = |other: Source, expected| assert_refused(&[file(MANIFEST), file(APPLICATION), other], expected);
    refused(edited(PARAMETERS, "\"4\"", "\"four\""), "Cloud.xml:4:38: `PartitionCount` must be a whole number");
    refused(
        edited(PARAMETERS, "\"CartPartitions\" Value=\"4\"", "\"WebConstraint\" Value=\"A = 1\""),
        "write `A == 1`",
    );
    assert_refused(&[file(MANIFEST), edited(APPLICATION, "[CartPartitions]", "[Lost]")], "`Lost` is not declared");
}

#[test]
fn the_example_is_solved_to_proved_optimality() {
    let problem = quorate::load([MANIFEST, APPLICATION, PARAMETERS].map(path)).unwrap().problem;
    let plan = quorate::solve(&problem, &Options::default()).unwrap();
    assert_eq!((plan.status, plan.value(quorate::Objective::Unplaced)), (Status::Optimal, Some(0)));
}

#[test]
fn a_metric_without_a_weight_is_low_and_default_metrics_count_in_the_mean() {
    let weight = |metric: &str, others: &[Source]| {
        let service = with_service(&format!(
            r#"<StatelessService><LoadMetrics><LoadMetric {metric}/></LoadMetrics></StatelessService>"#
        ));
        let description = import(&[&[file(MANIFEST), service], others].concat()).description;
        part(&description, "metrics", metric.split('"').nth(1).unwrap())["weight"].clone()
    };
    assert_eq!(weight(r#"Name="Mem" DefaultLoad="5""#, &[]), "low");
    // The shop has two services without metrics, which count with 0.1 each.
    assert_eq!(weight(r#"Name="Count" Weight="High""#, &[file(APPLICATION)]), "medium");
}

#[test]
fn a_named_partition_has_its_name_as_its_id() {
    let partitions = |names: [&str; 2]| {
        let scheme = names.map(|name| format!(r#"<Partition Name="{name}"/>"#)).concat();
        let service =
            with_service(&format!("<StatelessService><NamedPartition>{scheme}</NamedPartition></StatelessService>"));
        let problem = quorate::load_sources(vec![file(MANIFEST), service]).unwrap().problem;
        problem.partitions[problem.services.last().unwrap().partitions.clone()]
            .iter()
            .map(|own| own.id.to_string())
            .collect::<Vec<_>>()
    };
    for names in [["us", "eu"], ["1", "0"], ["0", "1"], ["1", "2"]] {
        assert_eq!(partitions(names), names);
    }
}

#[test]
fn a_service_group_takes_its_group_type() {
    let package = r#"<ServiceManifest Name="WebPkg" Version="1"><ServiceTypes><StatelessServiceGroupType ServiceGroupTypeName="WebType">
        <PlacementConstraints>HasSSD == 7</PlacementConstraints></StatelessServiceGroupType></ServiceTypes></ServiceManifest>"#;
    let description = import(&[file(MANIFEST), file(APPLICATION), Source::new("web.xml", package)]).description;
    assert_eq!(part(&description, "services", "fabric:/Shop/Search")["constraint"], "HasSSD == 7");
}
