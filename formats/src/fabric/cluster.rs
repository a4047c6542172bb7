//! Node types and nodes, from a cluster manifest or a standalone configuration.

use std::collections::BTreeSet;

use quorate_models::Name;
use quorate_models::description::{Node, NodeType, Text};

use super::arm::Deployment;
use super::azure::{self, ScaleSet};
use super::draft::Draft;
use super::fields::clusters as fields;
use super::inputs::Inputs;
use super::item::Item;
use super::settings::Settings;
use super::system::{Generated, Host};
use super::warnings::Warnings;
use super::{Result, governance};

/// A cluster as one file describes it.
pub(super) struct Cluster {
    pub(super) origin: Item,
    pub(super) node_types: Vec<(NodeType, Item)>,
    pub(super) nodes: Vec<(Node, Item)>,
    pub(super) settings: Settings,
    /// How the system services are set up, where Service Fabric writes the manifest itself.
    pub(super) generated: Option<Generated>,
    /// The nodes that a manifest names as seeds.
    pub(super) seeds: BTreeSet<Name>,
    /// Whether this is the manifest of a cluster in Azure, which may have stateless node types and not say so.
    pub(super) has_roles: bool,
    /// Warnings about the nodes, which a list of the real ones makes void.
    pub(super) assumptions: Vec<(String, Item)>,
}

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

impl Cluster {
    pub(super) fn new(origin: &Item, settings: Settings) -> Self {
        Self {
            origin: origin.clone(),
            node_types: Vec::new(),
            nodes: Vec::new(),
            settings,
            generated: None,
            seeds: BTreeSet::new(),
            has_roles: false,
            assumptions: Vec::new(),
        }
    }

    pub(super) fn add_node_type(&mut self, name: Name, written: &Item, warnings: &mut Warnings) -> Result<()> {
        fields::NODE_TYPE.check(written, warnings);
        let mut node_type =
            NodeType { name, stateless_only: written.or_default("IsStateless")?, ..NodeType::default() };
        let is_primary = written.or_default("IsPrimary")?;
        if is_primary && node_type.stateless_only {
            warnings.rejected(written, &node_type.name, "a primary node type cannot be stateless");
        }
        for property in written.pairs("PlacementProperties")? {
            node_type.properties.0.push((property.key.clone(), property.read::<&str>()?.into()));
        }
        for capacity in written.pairs("Capacities")?.iter().filter(|capacity| !capacity.is_blank()) {
            let metric = governance::metric_name(&capacity.key);
            node_type.capacities.0.push((metric.into(), governance::amount(metric, capacity)?));
        }
        if let Some(generated) = &mut self.generated {
            name_in_properties(&mut node_type);
            generated.primary_types.extend(is_primary.then(|| node_type.name.clone()));
        }
        self.node_types.push((node_type, written.clone()));
        Ok(())
    }

    fn add_nodes(&mut self, list: &[Item], warnings: &mut Warnings) -> Result<()> {
        for written in list {
            fields::NODE.check(written, warnings);
            let node = read_node(written, ["NodeName", "NodeTypeRef"])?;
            for (domain, tree) in [(&node.fault_domain, "fault"), (&node.upgrade_domain, "upgrade")] {
                if domain.is_none() {
                    warnings.at(written, format!("each node that names no {tree} domain has one of its own"));
                }
            }
            self.seeds.extend(node.seed.then(|| node.name.clone()));
            self.nodes.push((node, written.clone()));
        }
        Ok(())
    }

    /// An Azure manifest only counts its nodes, and names the seeds.
    fn add_roles(&mut self, infrastructure: &Item, warnings: &mut Warnings) -> Result<()> {
        for vote in infrastructure.list("Votes")? {
            self.seeds.insert(vote.required("NodeName")?);
        }
        for role in infrastructure.list("Roles")? {
            fields::ROLE.check(role, warnings);
            self.has_roles = true;
            let set = ScaleSet::new(role.required("NodeTypeRef")?, role.or_default("RoleNodeCount")?, role);
            // A managed cluster's seeds give it away, since their names have no `_` in front.
            let is_managed = self.seeds.iter().any(|seed| !seed.starts_with('_'));
            azure::add_nodes(&ScaleSet { name: role.required("RoleName")?, is_managed, ..set }, self)?;
        }
        self.nodes.iter_mut().for_each(|(node, _)| node.seed |= self.seeds.contains(&node.name));
        Ok(())
    }

    /// The majority of the seeds cannot be judged from a part of them.
    pub(super) fn warn_of_missing_seeds(&self, warnings: &mut Warnings) {
        let mut missing = self.seeds.clone();
        for (node, _) in &self.nodes {
            missing.remove(&node.name);
        }
        if let Some(first) = missing.first() {
            let (count, total) = (missing.len(), self.seeds.len());
            warnings.at(
                &self.origin,
                format!(
                    "{count} of the {total} seeds, such as `{first}`, are not among the nodes, and are not counted"
                ),
            );
        }
    }
}

/// Every manifest that Service Fabric generates has this property.
pub(super) fn name_in_properties(node_type: &mut NodeType) {
    if node_type.properties.get("NodeTypeName").is_none() {
        node_type.properties.insert("NodeTypeName", node_type.name.as_str().into());
    }
}

pub(super) fn read_node(written: &Item, [name, node_type]: [&str; 2]) -> Result<Node> {
    let domain = |key| Ok(written.optional::<&str>(key)?.map(Text::from));
    Ok(Node {
        name: written.required(name)?,
        node_type: Some(written.required(node_type)?),
        fault_domain: domain("FaultDomain")?,
        upgrade_domain: domain("UpgradeDomain")?,
        seed: written.or_default("IsSeedNode")?,
        ..Node::default()
    })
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
        cluster.add_roles(infrastructure, warnings)?;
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
