//! Finds the one file that describes the cluster, and reads it if it is a manifest or a standalone configuration.

use super::Result;
use super::arm::Deployment;
use super::azure::{self, ScaleSet};
use super::cluster::Cluster;
use super::draft::Draft;
use super::fields::clusters as fields;
use super::generated::{Generated, Host};
use super::inputs::Inputs;
use super::item::Item;
use super::settings::Settings;
use super::warnings::Warnings;

/// Reads the one file that describes the cluster, if there is one.
///
/// One that was found in a folder gives way to one that was named, and to a problem file with nodes.
pub(super) fn choose(inputs: &Inputs, deployment: &Deployment, draft: &mut Draft) -> Result<Option<Cluster>> {
    let (warnings, mut all) =
        (&mut draft.warnings, Vec::from_iter(inputs.clusters.iter().chain(deployment.clusters())));
    if all.is_empty() {
        deployment.check_no_node_types()?;
    }
    if !draft.description.nodes.is_empty() || !all.iter().all(|cluster| inputs.is_found(cluster)) {
        for found in all.extract_if(.., |cluster| inputs.is_found(cluster)) {
            let message =
                format!("the cluster in {} is passed over for the one that was named", found.source.path.display());
            warnings.general(message);
        }
    }
    let mut all = all.into_iter();
    let Some(first) = all.next() else { return Ok(None) };
    if let Some(second) = all.next() {
        let error = second.error(format!("this describes a cluster, and so does {}", first.source.path.display()));
        return Err(error.help("import one cluster at a time; beside a folder, name the file of the one to use"));
    }
    Ok(Some(match first {
        _ if first.is("ClusterManifest") => read_manifest(first, warnings)?,
        _ if first.has("nodes") => read_configuration(first, warnings)?,
        _ => deployment.read_cluster(first, warnings)?,
    }))
}

fn read_manifest(manifest: &Item, warnings: &mut Warnings) -> Result<Cluster> {
    fields::MANIFEST.check(manifest, warnings);
    let mut cluster = Cluster::new(manifest, Settings::read(manifest)?);
    for written in manifest.list("NodeTypes")? {
        cluster.add_node_type(written.required("Name")?, written, warnings)?;
    }
    for infrastructure in manifest.required::<&[Item]>("Infrastructure")? {
        fields::INFRASTRUCTURE.check(infrastructure, warnings);
        cluster.origin = infrastructure.clone();
        cluster.add_nodes(infrastructure.list("NodeList")?, warnings)?;
        add_roles(&mut cluster, infrastructure, warnings)?;
    }
    Ok(cluster)
}

fn read_configuration(configuration: &Item, warnings: &mut Warnings) -> Result<Cluster> {
    let properties = configuration.need("properties")?;
    fields::CONFIGURATION.check(properties, warnings);
    let mut cluster = Cluster::new(configuration, Settings::read(properties)?);
    cluster.generated = Some(Generated::read(properties, Host::Standalone)?);
    for written in properties.required::<&[Item]>("nodeTypes")? {
        cluster.add_node_type(written.required("name")?, written, warnings)?;
    }
    cluster.add_nodes(configuration.list("nodes")?, warnings)?;
    Ok(cluster)
}

/// An Azure manifest only counts its nodes, and names the seeds.
fn add_roles(cluster: &mut Cluster, infrastructure: &Item, warnings: &mut Warnings) -> Result<()> {
    for vote in infrastructure.list("Votes")? {
        cluster.seeds.insert(vote.required("NodeName")?);
    }
    for role in infrastructure.list("Roles")? {
        fields::ROLE.check(role, warnings);
        cluster.has_roles = true;
        let set = ScaleSet::new(role.required("NodeTypeRef")?, role.or_default("RoleNodeCount")?, role);
        // A managed cluster's seeds give it away, since their names have no `_` in front.
        let is_managed = cluster.seeds.iter().any(|seed| !seed.starts_with('_'));
        azure::add_nodes(&ScaleSet { name: role.required("RoleName")?, is_managed, ..set }, cluster)?;
    }
    cluster.nodes.iter_mut().for_each(|(node, _)| node.seed |= cluster.seeds.contains(&node.name));
    Ok(())
}
