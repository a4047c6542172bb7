//! The problem file.

use std::io::{self, Write};
use std::sync::Arc;

use quorate_models::description::Service;
use quorate_models::{Description, Finding, Problem};
use serde::Deserialize;

use crate::{Diagnostic, Source, json, parse_time};

/// Nodes, services and partitions get a line each.
const RECORD_DEPTH: usize = 3;

/// Reads and validates a problem file, and returns its warnings too.
pub fn read(source: &Source) -> Result<(Problem, Vec<Diagnostic>), Diagnostic> {
    let description: Arc<Description> = Arc::new(json::read_versioned(source)?);
    let located = |finding: &Finding| underline(json::locate(source, finding), finding, &description);
    let problem = Problem::new(Arc::clone(&description)).map_err(|finding| located(&finding))?;
    // Each line number takes a pass over the text, so in a large file only the first warnings get one.
    let affordable = ((1 << 24) / source.text.len().max(1)).max(1);
    let doubts = problem.doubts();
    let (first, rest) = doubts.split_at(affordable.min(doubts.len()));
    let rest = rest.iter().map(|finding| Diagnostic::in_file(&source.path, "").about(finding));
    let warnings = first.iter().chain(&check_timestamp(&description)).map(located).chain(rest).collect();
    Ok((problem, warnings))
}

/// Only the multi-cluster commands need the time, and they refuse a bad one.
fn check_timestamp(description: &Description) -> Option<Finding> {
    let finding = parse_time(&description.multi_cluster.configuration.as_ref()?.timestamp).err()?;
    Some(finding.under("timestamp").under("configuration").under("multiCluster"))
}

/// Reads one service, a list of them, or `{"services": […]}`. `None` if the file is none of these.
pub fn read_services(source: &Source) -> Result<Option<Vec<Service>>, Diagnostic> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Listing {
        #[serde(default, rename = "version")]
        _version: u32,
        services: Vec<Service>,
    }
    let has = |name| json::top_keys(&source.text).is_some_and(|mut keys| keys.any(|key| json::same_name(&key, name)));
    if has("services") {
        json::read_versioned(source).map(|listing: Listing| Some(listing.services))
    } else if has("kind") || has("target") {
        json::read(source).map(|service| Some(vec![service]))
    } else {
        json::is_list(&source.text).then(|| json::read(source)).transpose()
    }
}

/// Validates a description that has no file of its own.
pub fn validate(description: Description) -> Result<Problem, Diagnostic> {
    validate_joined(description, |finding, _| Diagnostic::new("").about(finding))
}

/// Validates a description that was joined from several files. `locate` says where a fault was written.
pub fn validate_joined(
    description: Description,
    locate: impl FnOnce(&Finding, &Description) -> Diagnostic,
) -> Result<Problem, Diagnostic> {
    let description = Arc::new(description);
    Problem::new(Arc::clone(&description))
        .map_err(|finding| underline(locate(&finding, &description), &finding, &description))
}

fn underline(diagnostic: Diagnostic, finding: &Finding, description: &Description) -> Diagnostic {
    match (&finding.span, finding.expression(description)) {
        (Some(span), Some(expression)) => diagnostic.underline(expression, span.clone()),
        _ => diagnostic,
    }
}

/// Writes a problem file.
pub fn write(out: &mut dyn Write, description: &Description) -> io::Result<()> {
    json::write(out, description, RECORD_DEPTH)
}

/// The text of a problem file.
pub fn to_string(description: &Description) -> String {
    json::to_string(description, RECORD_DEPTH)
}

/// The file's JSON Schema.
pub fn schema() -> serde_json::Value {
    let mut schema = schemars::schema_for!(Description).to_value();
    schema["title"] = "Quorate problem".into();
    schema["properties"]["$schema"] = serde_json::json!({"type": "string"});
    schema
}
