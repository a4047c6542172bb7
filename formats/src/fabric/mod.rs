//! Service Fabric's own files, told apart by their content.
//!
//! Each file becomes a tree of located values. The readers pick from it only what bears on placement,
//! which is what keeps passwords and thumbprints out of the problem and out of messages.

mod application;
mod arm;
mod azure;
mod cluster;
mod cluster_file;
mod draft;
mod fields;
mod folder;
mod generated;
mod governance;
mod inputs;
mod item;
mod packages;
mod parse;
mod ports;
mod rest;
mod service;
mod settings;
mod system;
mod warnings;

use quorate_models::Description;
use quorate_models::description::SYSTEM_PREFIX;

use crate::{Diagnostic, Source};
use draft::Draft;
pub use folder::may_be_read_unasked;
use inputs::Inputs;
pub use parse::MAX_DOCUMENT_BYTES;
pub use rest::{Call, Reply};

type Result<T> = std::result::Result<T, Diagnostic>;

/// A problem put together from Service Fabric's files.
#[derive(Clone, Debug)]
pub struct Imported {
    /// The problem. [`Problem::new`](quorate_models::Problem::new) accepts it.
    pub description: Description,
    /// What was assumed, left out or found flawed.
    pub warnings: Vec<Diagnostic>,
}

/// Turns `sources` into one problem, on top of `base` if a problem file was given beside them.
///
/// A source may be a folder, from [`Source::read_part`]. Service manifests and startup services that are not among the
/// sources are looked for on disk, near their application manifest.
pub fn import(base: Option<Description>, sources: &[Source]) -> Result<Imported> {
    let mut draft = Draft::new(base.unwrap_or_default());
    let inputs = Inputs::from_files(sources, &mut draft.warnings)?;
    assemble(draft, inputs)
}

/// Turns a live cluster's replies into one problem.
pub fn import_replies(replies: Vec<Reply>) -> Result<Imported> {
    assemble(Draft::new(Description::default()), Inputs::from_replies(replies)?)
}

fn assemble(mut draft: Draft, inputs: Inputs) -> Result<Imported> {
    let deployment = arm::deploy(&inputs.templates, &inputs.template_parameters, &mut draft.warnings)?;
    let mut cluster = cluster_file::choose(&inputs, &deployment, &mut draft)?;
    rest::read_nodes(&inputs.replies, &mut cluster, &mut draft.warnings)?;
    if let Some(cluster) = &cluster {
        cluster.add_to(&mut draft)?;
        cluster.warn_of_missing_seeds(&mut draft.warnings);
        cluster.settings.apply(&mut draft)?;
    } else if draft.description.nodes.is_empty() {
        return Err(inputs.lack_of_cluster());
    }
    rest::read_loads(&inputs.replies, &mut draft)?;
    let deployed = deployment.applications()?;
    let applications = application::instantiate(&inputs, &deployed, &mut draft.warnings)?;
    rest::read_services(&inputs.replies, &applications, cluster.as_ref(), &mut draft)?;
    if let Some(cluster) = &cluster {
        system::add_services(cluster, &mut draft)?;
    }
    application::add_services(&applications, &deployed, &mut draft)?;
    if let Some(cluster) = &cluster {
        cluster.settings.apply_to_services(&mut draft)?;
    }
    draft.finish(|problem, warnings| {
        if cluster.is_some_and(|cluster| cluster.has_roles) {
            rest::warn_of_stateless_types(problem, warnings);
        }
        rest::compare_node_loads(&inputs.replies, problem, warnings)
    })
}
