//! Sorts documents by what they are.

use rustc_hash::FxHashSet;

use super::Result;
use super::item::{Data, Item};
use super::parse::{check_size, parse};
use super::rest::{Replies, Reply};
use super::warnings::Warnings;
use crate::{Diagnostic, Source};

const CLUSTER_FILES: &str = "add a ClusterManifest.xml, a ClusterConfig.json, an ARM template or a node list";

#[derive(Default)]
pub(super) struct Inputs {
    first: Option<Item>,
    /// Cluster manifests and standalone configurations.
    pub(super) clusters: Vec<Item>,
    pub(super) templates: Vec<Item>,
    pub(super) template_parameters: Vec<Item>,
    pub(super) applications: Vec<Item>,
    /// Parameter and startup service files, each with the number of application manifests given before it.
    pub(super) companions: Vec<(Item, usize)>,
    pub(super) service_manifests: Vec<Item>,
    pub(super) replies: Replies,
}

impl Inputs {
    pub(super) fn from_files(sources: &[Source], warnings: &mut Warnings) -> Result<Self> {
        sources.iter().try_for_each(check_size)?;
        let mut inputs = Self::default();
        let (mut seen, mut saved_replies) = (FxHashSet::default(), Vec::new());
        for source in sources.iter().filter(|source| seen.insert((&source.path, &source.text))) {
            let document = unwrap_manifest(parse(source.clone())?)?;
            inputs.first.get_or_insert_with(|| document.clone());
            saved_replies.extend(inputs.sort(document)?);
        }
        inputs.replies = Replies::from_files(saved_replies, warnings)?;
        Ok(inputs)
    }

    pub(super) fn from_replies(replies: Vec<Reply>) -> Result<Self> {
        let mut inputs = Self::default();
        for reply in replies {
            if let Some(manifest) = inputs.replies.add(reply) {
                inputs.sort(unwrap_manifest(manifest)?)?;
            }
        }
        inputs.replies.check_complete(0)?;
        Ok(inputs)
    }

    /// Files `document`, or hands it back if it can only be a REST reply.
    fn sort(&mut self, document: Item) -> Result<Option<Item>> {
        let is_xml = matches!(document.data, Data::Element { .. } | Data::Text(_));
        let is_companion = ["Application", "StartupServices", "StartupServicesManifest"].map(|tag| document.is(tag));
        match document {
            _ if document.is("ClusterManifest") => self.clusters.push(document),
            _ if document.is("ApplicationManifest") => self.applications.push(document),
            _ if document.is("ServiceManifest") => self.service_manifests.push(document),
            _ if is_companion.contains(&true) => self.companions.push((document, self.applications.len())),
            _ if is_xml => {
                let message = format!("`<{}>` is not a cluster, application or service manifest", document.key);
                return Err(document.error(message));
            }
            _ if document.has("resources") => self.templates.push(document),
            _ if document.has("nodes") || document.descend(&["properties", "nodeTypes"]).is_some() => {
                self.clusters.push(document);
            }
            _ if document.get("parameters").is_some_and(|given| matches!(given.data, Data::Object(_))) => {
                self.template_parameters.push(document);
            }
            _ => return Ok(Some(document)),
        }
        Ok(None)
    }

    pub(super) fn lack_of_cluster(&self) -> Diagnostic {
        let message = "no file describes the cluster's nodes";
        let in_file = |first: &Item| Diagnostic::in_file(&first.source.path, message);
        self.first.as_ref().map_or_else(|| Diagnostic::new(message), in_file).help(CLUSTER_FILES)
    }
}

/// REST sends a manifest as XML inside a JSON string. Lines in messages then count within that XML.
fn unwrap_manifest(document: Item) -> Result<Item> {
    match document.optional::<&str>("Manifest")? {
        Some(xml) => parse(Source::new(format!("{} (Manifest)", document.source.path.display()), xml)),
        None => Ok(document),
    }
}
