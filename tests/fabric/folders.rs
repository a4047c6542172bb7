//! Project folders as input, and the files that are found in them.

use crate::gateway::replies;
use crate::replies::saved;
use crate::support::Folder;
use crate::templates::{deploying, service};
use crate::*;

const PACKAGE: &str = "Bank/ApplicationPackageRoot/ApplicationManifest.xml";
const STARTUP: &str = "Bank/StartupServices.xml";

/// A cluster, and a project as Visual Studio lays it out, with what a build and a web service leave in it.
fn project() -> Folder {
    let folder = Folder::new();
    folder.write("cluster.xml", file(MANIFEST).text);
    folder.write(PACKAGE, r#"<ApplicationManifest ApplicationTypeName="BankType" ApplicationTypeVersion="2"/>"#);
    folder.write(
        STARTUP,
        r#"<?xml version="1.0"?><!-- <Project> --><StartupServicesManifest><Parameters><Parameter Name="N" DefaultValue="1"/></Parameters>
        <Services><Service Name="Door"><StatelessService InstanceCount="[N]"/></Service></Services></StartupServicesManifest>"#,
    );
    for (name, count) in [("Cloud", 3), ("Local.1Node", 2)] {
        folder.write(&format!("Bank/ApplicationParameters/{name}.xml"), r#"<Application Name="fabric:/Bank"/>"#);
        let values = format!(
            r#"<StartupServices><Parameters><Parameter Name="N" Value="{count}"/></Parameters></StartupServices>"#
        );
        folder.write(&format!("Bank/StartupServiceParameters/{name}.xml"), values);
    }
    folder.write(
        "Bank/pkg/Debug/ApplicationManifest.xml",
        r#"<ApplicationManifest ApplicationTypeName="BankType" ApplicationTypeVersion="1"/>"#,
    );
    folder.write("Bank/PublishProfiles/Cloud.xml", "<PublishProfile/>");
    folder.write("Bank/Web/appsettings.json", r#"{"nodes": 3, "items": 2, "resources": null, "parameters": {"a": 1}}"#);
    folder.write("Bank/Web/data.json", "[]");
    folder
}

fn instances(folder: &Folder, files: &str) -> Value {
    let problem = folder.run(&format!("import {files}"), 0).json();
    let own: Vec<_> =
        problem["services"].as_array().unwrap().iter().filter(|service| service["application"].is_string()).collect();
    assert_eq!((own.len(), &own[0]["name"]), (1, &"fabric:/Bank/Door".into()), "{files}");
    own[0]["target"].clone()
}

#[test]
fn startup_services_are_found_beside_a_named_manifest_with_the_values_that_pair_with_its_parameters() {
    let folder = project();
    assert_eq!(instances(&folder, &format!("cluster.xml {PACKAGE}")), 1);
    assert_eq!(instances(&folder, &format!("cluster.xml {PACKAGE} {STARTUP}")), 1);
    assert_eq!(instances(&folder, &format!("cluster.xml {PACKAGE} Bank/ApplicationParameters/Local.1Node.xml")), 2);
    assert_eq!(instances(&folder, &format!("cluster.xml {PACKAGE} Bank/StartupServiceParameters/Cloud.xml")), 3);
    folder.write("Prod.xml", r#"<Application Name="fabric:/Bank"/>"#);
    assert!(
        folder.run(&format!("import cluster.xml {PACKAGE} Prod.xml"), 0).stderr.contains("their defaults are used")
    );
    let mut inside = folder.command("import ../../cluster.xml ApplicationManifest.xml");
    let output = inside.current_dir(folder.path(PACKAGE).parent().unwrap()).output().unwrap();
    assert!(String::from_utf8(output.stdout).unwrap().contains("fabric:/Bank/Door"));
}

#[test]
fn a_folder_is_read_with_its_cloud_parameters_unless_others_are_named() {
    let folder = project();
    for files in ["cluster.xml Bank", "Bank/ cluster.xml", ".", ". Bank cluster.xml", &format!(". {PACKAGE}")] {
        assert_eq!(instances(&folder, files), 3);
    }
    assert_eq!(instances(&folder, ". Bank/ApplicationParameters/Local.1Node.xml"), 2);
    let said = folder.run("import .", 0).stderr;
    assert!(said.contains("Cloud.xml is used") && said.lines().count() == 2, "{said}");
}

#[test]
fn every_command_and_the_library_take_a_folder() {
    let folder = project();
    folder.run("solve . -o plan.json", 0);
    for command in [
        "check . plan.json",
        "why . --service fabric:/Bank/Door",
        "report . plan.json -o page.html",
        "advance . plan.json",
        "admit cluster.xml Bank",
    ] {
        folder.run(command, 0);
    }
    let whole = quorate::load([path(MANIFEST), path("shop")]).unwrap().problem.into_description();
    assert_eq!(whole, import(&[file(MANIFEST), file(APPLICATION), file(PARAMETERS)]).description);
    let template = quorate::load([path("arm")]).unwrap().problem.into_description();
    assert_eq!(template, import(&[file(TEMPLATE), file(TEMPLATE_PARAMETERS)]).description);
}

#[test]
fn a_folder_of_replies_is_read_whole_or_not_at_all() {
    let (folder, sources) = (Folder::new(), saved(&replies(2)));
    for source in &sources {
        folder.write(&source.path.to_string_lossy().replace("/.", "/"), &source.text);
    }
    std::fs::rename(folder.path("dump/Nodes.json"), folder.path("dump/nodes")).unwrap();
    assert_eq!(*quorate::load([folder.path("dump")]).unwrap().problem.description, import(&sources).description);
    folder.write("dump/more.json", r#"{"ContinuationToken": "", "Items": [{"#);
    folder.refuse("import dump", "more.json");
}

#[test]
fn no_file_that_is_found_is_overwritten() {
    let folder = project();
    for (inputs, output) in [
        (".", "cluster.xml"),
        (".", PACKAGE),
        (".", "Bank/ApplicationParameters/Cloud.xml"),
        (&format!("cluster.xml {PACKAGE}"), STARTUP),
    ] {
        let before = folder.read(output);
        for command in ["import", "solve"] {
            folder.refuse(&format!("{command} {inputs} -o {output}"), "would overwrite this input");
        }
        assert_eq!(folder.read(output), before);
    }
    // Quorate's own files in the folder are not read, so they may be replaced.
    for _ in 0..2 {
        folder.run("import . -o Bank/problem.json", 0);
    }
}

#[test]
fn what_is_passed_over_in_a_folder_is_named() {
    let folder = project();
    folder.write("Bank/deploy/template.json", deploying(&[]).text);
    folder.write("Bank/deploy/main.bicep", "resource c 'Microsoft.ServiceFabric/clusters@2021-06-01' = {}");
    folder.write("Bank/deploy/nodes.json", "");
    let said = folder.run("import cluster.xml Bank", 0).stderr;
    for expected in [
        "is passed over for the one that was named",
        "main.bicep is passed over: it is Bicep",
        "nodes.json is passed over",
    ] {
        assert!(said.contains(expected), "{said}");
    }
    folder.refuse("import .", "import one cluster at a time");
    folder.refuse("import Bank/Web", "this folder holds none of Service Fabric's");
    folder.write(STARTUP, "<StartupServicesManifest><Services>");
    folder.refuse(&format!("import cluster.xml {PACKAGE}"), "StartupServices.xml:1");
}

#[test]
fn a_template_that_deploys_the_services_replaces_startup_services() {
    let folder = project();
    folder.write("t.json", deploying(&[service(&serde_json::json!({}))]).text.replace("Live", "Bank"));
    let problem = folder.run("import t.json Bank", 0).stdout;
    assert!(problem.contains("fabric:/Bank/Db") && !problem.contains("Door"), "{problem}");
}
