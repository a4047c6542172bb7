//! Node types and nodes, whichever file describes them.

use std::collections::BTreeSet;

use quorate_models::Name;
use quorate_models::description::{Node, NodeType, Text};

use super::draft::Draft;
use super::fields::clusters as fields;
use super::generated::Generated;
use super::item::Item;
use super::settings::Settings;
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

    pub(super) fn add_nodes(&mut self, list: &[Item], warnings: &mut Warnings) -> Result<()> {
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

    pub(super) fn add_to(&self, draft: &mut Draft) -> Result<()> {
        if !draft.description.nodes.is_empty() {
            let error = self.origin.error("this describes a cluster, and so does the problem file");
            return Err(error.help("give only one of them"));
        }
        if self.nodes.is_empty() {
            let error = self.origin.error("this lists no nodes");
            return Err(error.help("for a cluster in Azure, add the output of `sfctl node list`"));
        }
        self.node_types.iter().for_each(|(node_type, origin)| draft.add_node_type(node_type.clone(), origin));
        self.nodes.iter().for_each(|(node, origin)| draft.add_node(node.clone(), origin));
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
