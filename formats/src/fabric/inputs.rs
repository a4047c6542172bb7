//! Sorts documents by what they are.

use std::path::PathBuf;

use rustc_hash::FxHashSet;

use super::Result;
use super::folder::{self, Finder};
use super::item::{Data, Item, shared_folders};
use super::parse::foreign::Format;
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
    /// The files that were found, and not named by the user.
    found: FxHashSet<PathBuf>,
}

impl Inputs {
    pub(super) fn from_files(sources: &[Source], warnings: &mut Warnings) -> Result<Self> {
        sources.iter().try_for_each(check_size)?;
        let mut inputs = Self::default();
        let (mut seen, mut saved_replies) = (FxHashSet::default(), Vec::new());
        let (folders, files): (Vec<_>, Vec<_>) = sources.iter().partition(|source| source.is_folder());
        for source in files.iter().copied().filter(|source| seen.insert((&source.path, &source.text))) {
            let document = unwrap_manifest(parse(source.clone())?)?;
            inputs.first.get_or_insert_with(|| document.clone());
            saved_replies.extend(inputs.sort(document)?);
        }
        if !folders.is_empty() || !inputs.applications.is_empty() {
            let mut finder = Finder::new(files.into_iter());
            for folder in folders {
                saved_replies.extend(inputs.add_found(finder.search(&folder.path, warnings)?, warnings)?);
            }
            for manifest in inputs.applications.clone() {
                inputs.add_found(finder.startup_files(&manifest.source.path, warnings)?, warnings)?;
            }
            inputs.choose_template_parameters(warnings);
        }
        inputs.replies = Replies::from_files(saved_replies, warnings)?;
        Ok(inputs)
    }

    /// Files `documents`, and hands back the replies among them.
    fn add_found(&mut self, documents: Vec<Item>, warnings: &mut Warnings) -> Result<Vec<Item>> {
        fn version(manifest: &Item) -> [Option<&str>; 2] {
            ["ApplicationTypeName", "ApplicationTypeVersion"].map(|key| manifest.get(key)?.optional_value())
        }
        let mut replies = Vec::new();
        for document in documents {
            let document = unwrap_manifest(document)?;
            let is_same = |other: &&Item| document.is("ApplicationManifest") && version(other) == version(&document);
            if let Some(first) = self.applications.iter().find(is_same) {
                if first.source.text != document.source.text {
                    let [own, first] = [&document, first].map(|manifest| manifest.source.path.display());
                    warnings
                        .general(format!("{own} is passed over: {first} has the same application type and version"));
                }
                continue;
            }
            self.found.insert(document.source.path.clone());
            replies.extend(self.sort(document)?);
        }
        Ok(replies)
    }

    /// The parameter files in a folder are alternatives, or belong to other templates. A named one wins.
    fn choose_template_parameters(&mut self, warnings: &mut Warnings) {
        let files = std::mem::take(&mut self.template_parameters);
        let (found, named): (Vec<_>, Vec<_>) = files.iter().partition(|file| self.is_found(file));
        let mut chosen = named.clone();
        for template in &self.templates {
            let declares = |entry: &Item| template.descend(&["parameters", &entry.key]).is_some();
            let fits = |file: &&Item| file.get("parameters").is_some_and(|given| given.members().iter().any(declares));
            if !named.iter().any(fits) {
                let stem = template.source.path.file_stem().unwrap_or_default().to_string_lossy();
                let mut candidates: Vec<_> = found.iter().copied().filter(fits).collect();
                let nearest = candidates.iter().map(|file| shared_folders(file, template)).max();
                candidates.retain(|file| Some(shared_folders(file, template)) == nearest);
                chosen.extend(folder::choose(&candidates, &format!("{stem}.parameters.json"), warnings));
            }
        }
        self.template_parameters = chosen.into_iter().cloned().collect();
    }

    pub(super) fn is_found(&self, document: &Item) -> bool {
        self.found.contains(&document.source.path)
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
            _ if document.is("Objs") => return Err(Format::PowerShellOutput.refuse(&document.source)),
            _ if document.has("terraform_version") => return Err(Format::Terraform.refuse(&document.source)),
            _ if is_xml => {
                let message = format!("`<{}>` is not a cluster, application or service manifest", document.key);
                return Err(document.error(message).help("for a project, give its folder"));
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

/// REST sends a manifest or a configuration inside a JSON string. Lines in messages then count within that string.
fn unwrap_manifest(document: Item) -> Result<Item> {
    match document.any(&["Manifest", "ClusterConfiguration"]) {
        Some(text) => {
            parse(Source::new(format!("{} ({})", document.source.path.display(), text.key), text.read::<&str>()?))
        }
        None => Ok(document),
    }
}
