//! Service Fabric's files, and a running cluster.

mod applications;
mod arm;
mod capture;
mod clusters;
mod fields;
mod folders;
mod gateway;
mod loads;
mod ports;
mod quorum;
mod rejections;
mod replies;
mod safety;
mod server;
#[path = "../support/mod.rs"]
mod support;
mod templates;

use std::path::PathBuf;

use quorate::formats::fabric::{self, Imported};
use quorate::{Description, Source};
use serde_json::Value;

const MANIFEST: &str = "ClusterManifest.xml";
const CONFIG: &str = "ClusterConfig.json";
const APPLICATION: &str = "shop/Shop/ApplicationPackageRoot/ApplicationManifest.xml";
const PARAMETERS: &str = "shop/Shop/ApplicationParameters/Cloud.xml";
const TEMPLATE: &str = "arm/azuredeploy.json";
const TEMPLATE_PARAMETERS: &str = "arm/azuredeploy.parameters.json";
/// Every secret in the fixtures holds this word.
const SECRET: &str = "NEVERSHOWN";

fn path(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("datasets/service-fabric").join(name)
}

fn file(name: &str) -> Source {
    Source::read(&path(name)).unwrap()
}

/// The fixture with the first `old` replaced.
fn edited(name: &str, old: &str, new: &str) -> Source {
    let source = file(name);
    assert!(source.text.contains(old), "{name} has no {old}");
    Source::new(source.path, source.text.replacen(old, new, 1))
}

fn import(sources: &[Source]) -> Imported {
    fabric::import(None, sources).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn assert_refused(sources: &[Source], expected: &str) {
    let error = fabric::import(None, sources).expect_err("the files were accepted").to_string();
    assert!(error.contains(expected), "{error}");
}

#[track_caller]
fn assert_warns(imported: &Imported, expected: &str) {
    let warnings: Vec<_> = imported.warnings.iter().map(ToString::to_string).collect();
    assert!(warnings.iter().any(|warning| warning.contains(expected)), "{warnings:#?}");
}

/// An application manifest of the type `BlogType` whose one default service, `Posts`, is `definition`.
fn with_service(definition: &str) -> Source {
    let services = format!(r#"<DefaultServices><Service Name="Posts">{definition}</Service></DefaultServices>"#);
    Source::new(
        "Blog.xml",
        format!(r#"<ApplicationManifest ApplicationTypeName="BlogType">{services}</ApplicationManifest>"#),
    )
}

/// The example manifest with one more section of settings.
fn with_section(name: &str, parameters: &[(&str, &str)]) -> Source {
    let parameter = |(name, value): &(&str, &str)| format!(r#"<Parameter Name="{name}" Value="{value}"/>"#);
    let parameters: String = parameters.iter().map(parameter).collect();
    edited(MANIFEST, "</FabricSettings>", &format!(r#"<Section Name="{name}">{parameters}</Section></FabricSettings>"#))
}

/// The member of the list `key` that has `name`, as a problem file holds it.
#[track_caller]
fn part(description: &Description, key: &str, name: &str) -> Value {
    let whole = serde_json::to_value(description).unwrap();
    let found = whole[key].as_array().and_then(|list| list.iter().find(|member| member["name"] == name));
    found.unwrap_or_else(|| panic!("no {name} in {}", whole[key])).clone()
}
