//! Node types and nodes, from a cluster manifest or a standalone configuration.

use quorate_models::Name;
use quorate_models::description::{Node, NodeType, Text};

use super::arm::Deployment;
use super::azure::{self, ScaleSet};
use super::item::Item;
use super::settings::Settings;
use super::system::{self, Generated};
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
    /// Warnings about the nodes, which a list of the real ones makes void.
    pub(super) assumptions: Vec<(String, Item)>,
}

/// Reads the one file that describes the cluster, if there is one.
pub(super) fn choose(documents: &[Item], deployment: &Deployment, warnings: &mut Warnings) -> Result<Option<Cluster>> {
    let mut all = documents.iter().chain(deployment.clusters());
    let Some(first) = all.next() else { return deployment.check_no_node_types().map(|()| None) };
    if let Some(second) = all.next() {
        let error = second.error(format!("this describes a cluster, and so does {}", first.source.path.display()));
        return Err(error.help("import one cluster at a time"));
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
            assumptions: Vec::new(),
        }
    }

    pub(super) fn add_node_type(&mut self, name: Name, written: &Item, warnings: &mut Warnings) -> Result<()> {
        warnings.check_spelling(written, &["PlacementProperties", "Capacities", "IsPrimary", "VmInstanceCount"]);
        let mut node_type = NodeType { name, ..NodeType::default() };
        for property in written.pairs("PlacementProperties")? {
            let value = property.spelling().ok_or_else(|| property.mismatch("text"))?;
            node_type.properties.0.push((property.key.clone(), value.into()));
        }
        for capacity in written.pairs("Capacities")? {
            let metric = governance::metric_name(&capacity.key);
            node_type.capacities.0.push((metric.into(), governance::amount(metric, &capacity)?));
        }
        if let Some(overrides) = written.get("PlacementAndLoadBalancingOverrides") {
            warnings.at(overrides, "thresholds for each node type are not modelled; the cluster's apply");
        }
        if let Some(generated) = &mut self.generated {
            name_in_properties(&mut node_type);
            generated.primary_types.extend(written.or_default::<bool>("IsPrimary")?.then(|| node_type.name.clone()));
        }
        self.node_types.push((node_type, written.clone()));
        Ok(())
    }

    fn add_nodes(&mut self, list: &[Item], warnings: &mut Warnings) -> Result<()> {
        for written in list {
            warnings.check_spelling(written, &["FaultDomain", "UpgradeDomain", "IsSeedNode"]);
            let node = read_node(written, ["NodeName", "NodeTypeRef"])?;
            for (domain, tree) in [(&node.fault_domain, "fault"), (&node.upgrade_domain, "upgrade")] {
                if domain.is_none() {
                    warnings.at(written, format!("each node that names no {tree} domain has one of its own"));
                }
            }
            self.nodes.push((node, written.clone()));
        }
        Ok(())
    }

    /// An Azure manifest only counts its nodes, and names the seeds.
    fn add_roles(&mut self, infrastructure: &Item) -> Result<()> {
        for role in infrastructure.list("Roles")? {
            let set = ScaleSet::new(role.required("NodeTypeRef")?, role.or_default("RoleNodeCount")?, role);
            azure::add_nodes(&ScaleSet { name: role.required("RoleName")?, ..set }, self)?;
        }
        let seeds = infrastructure.list("Votes")?.iter().map(|vote| vote.required("NodeName"));
        let seeds: rustc_hash::FxHashSet<Name> = seeds.collect::<Result<_>>()?;
        self.nodes.iter_mut().for_each(|(node, _)| node.seed |= seeds.contains(&node.name));
        Ok(())
    }
}

/// Every manifest that Service Fabric generates has this property.
pub(super) fn name_in_properties(node_type: &mut NodeType) {
    if node_type.properties.get("NodeTypeName").is_none() {
        node_type.properties.insert("NodeTypeName", node_type.name.as_str().into());
    }
}

pub(super) fn read_node(written: &Item, [name, node_type]: [&str; 2]) -> Result<Node> {
    let domain = |key| Ok(written.optional::<&str>(key)?.filter(|text| !text.is_empty()).map(Text::from));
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
    warnings.check_spelling(manifest, &["FabricSettings", "NodeTypes"]);
    let mut cluster = Cluster::new(manifest, Settings::read(manifest)?);
    for written in manifest.list("NodeTypes")? {
        cluster.add_node_type(written.required("Name")?, written, warnings)?;
    }
    for infrastructure in manifest.required::<&[Item]>("Infrastructure")? {
        cluster.origin = infrastructure.clone();
        cluster.add_nodes(infrastructure.list("NodeList")?, warnings)?;
        cluster.add_roles(infrastructure)?;
    }
    Ok(cluster)
}

fn read_configuration(configuration: &Item, warnings: &mut Warnings) -> Result<Cluster> {
    let properties = configuration.need("properties")?;
    warnings.check_spelling(properties, &["fabricSettings", "nodeTypes", "reliabilityLevel"]);
    let mut cluster = Cluster::new(configuration, Settings::read(properties)?);
    cluster.generated = Some(Generated::read(properties, system::STANDALONE_UPGRADES)?);
    for written in properties.required::<&[Item]>("nodeTypes")? {
        cluster.add_node_type(written.required("name")?, written, warnings)?;
    }
    cluster.add_nodes(configuration.list("nodes")?, warnings)?;
    Ok(cluster)
}
