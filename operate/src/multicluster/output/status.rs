//! A multi-cluster's state, and a refused injection, as JSON or in words.

use quorate_formats::json;
use quorate_formats::text::{Page, counted};
use quorate_models::{Name, description, limits};
use serde::Serialize;

use super::listed;
use crate::multicluster::{Cluster, Configuration, InjectError, Network};

#[derive(Serialize)]
struct StatusFile<'a> {
    version: u32,
    configuration: Option<description::Configuration>,
    joined: &'a [Name],
    clusters: Vec<ClusterEntry>,
    lagging: Vec<SiloEntry<'a>>,
    rivals: Vec<description::Configuration>,
}

#[derive(Serialize)]
struct ClusterEntry {
    id: Name,
    joined: bool,
    active: bool,
    silos: usize,
    lagging: usize,
}

#[derive(Serialize)]
struct SiloEntry<'a> {
    name: &'a str,
    cluster: &'a str,
    configuration: Option<description::Configuration>,
}

fn written(configuration: &Configuration) -> description::Configuration {
    let Configuration { clusters, timestamp, comment } = configuration.clone();
    description::Configuration { clusters, timestamp: timestamp.to_string(), comment }
}

fn describe(configuration: Option<&Configuration>) -> String {
    match configuration {
        None => "null".into(),
        Some(Configuration { clusters, timestamp, comment }) if comment.is_empty() => {
            format!("{} as of {timestamp}", listed(clusters))
        }
        Some(Configuration { clusters, timestamp, comment }) => {
            format!("{} as of {timestamp} ({comment})", listed(clusters))
        }
    }
}

/// The configuration in force, each cluster, each lagging silo and each rival configuration.
pub fn status_to_json(network: &Network) -> String {
    let cluster =
        |Cluster { id, joined, silos, lagging }| ClusterEntry { id, joined, active: silos > 0, silos, lagging };
    let lagging = network.lagging().map(|silo| SiloEntry {
        name: &silo.name,
        cluster: &silo.cluster,
        configuration: silo.seen.as_ref().map(written),
    });
    let file = StatusFile {
        version: limits::VERSION,
        configuration: network.in_force().map(written),
        joined: network.joined(),
        clusters: network.clusters().into_iter().map(cluster).collect(),
        lagging: lagging.collect(),
        rivals: network.rivals().into_iter().map(written).collect(),
    };
    json::to_string(&file, 1)
}

/// What [`status_to_json`] has, for a person.
pub fn summarize_status(network: &Network) -> String {
    let (mut page, in_force) = (Page::default(), network.in_force());
    page.line(&format!("Configuration: {}", describe(in_force)));
    match (in_force, &network.default) {
        (None, Some(default)) => page.line(&format!("The default applies: {}", listed(default))),
        (Some(_), _) if network.channel.is_some() && network.channel.as_ref() != in_force => {
            page.line(&format!("The channel is behind, with {}", describe(network.channel.as_ref())));
        }
        _ => {}
    }
    let clusters = network.clusters();
    let row = |cluster: &Cluster| {
        let state = match (cluster.silos > 0, cluster.joined) {
            (true, true) => "active, joined",
            (true, false) => "active, not joined",
            (false, true) => "inactive, joined",
            (false, false) => "inactive, not joined",
        };
        [cluster.id.to_string(), state.into(), counted(cluster.silos, "silo"), format!("{} lagging", cluster.lagging)]
    };
    page.heading("Clusters");
    page.table(clusters.iter().map(row), clusters.len());
    let lagging = network.lagging().count();
    if lagging > 0 {
        page.heading(&format!("Lagging: {}", counted(lagging, "silo")));
        let rows =
            network.lagging().map(|silo| [silo.name.to_string(), format!("has {}", describe(silo.seen.as_ref()))]);
        page.table(rows, lagging);
    }
    let rivals = network.rivals();
    if !rivals.is_empty() {
        page.heading(
            "These have the same timestamp, so the silos will never converge. Inject anew with --ignore-lagging.",
        );
        page.table(rivals.iter().map(|&rival| [describe(Some(rival))]), rivals.len());
    }
    page.0
}

/// Why an injection was refused, and what to do about it.
pub fn explain_injection(error: &InjectError) -> String {
    const MOST_NAMED: usize = 10;
    match error {
        InjectError::AddsAndRemoves(added, removed) => {
            let (added, removed) = (listed(added), listed(removed));
            format!(
                "{error}\n  help: add {added} first and then remove {removed}; `quorate multicluster plan` lists the steps"
            )
        }
        InjectError::Lagging(silos) => {
            let (count, first) = (counted(silos.len(), "silo"), listed(&silos[..silos.len().min(MOST_NAMED)]));
            let more = if silos.len() > MOST_NAMED { ",…" } else { "" };
            format!(
                "{error}: {count} lagging ({first}{more})\n  help: wait and pass a fresh --silos, or pass --ignore-lagging"
            )
        }
        InjectError::InvalidId(_) | InjectError::NotNewer(_) => error.to_string(),
    }
}
