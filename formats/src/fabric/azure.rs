//! The nodes of a scale set. Azure assigns their domains at deployment, so these are assumptions.

use quorate_models::description::Node;
use quorate_models::{Name, limits};

use super::Result;
use super::cluster::Cluster;
use super::item::Item;

/// Azure's number of fault domains, and of upgrade domains, in one zone.
const DOMAINS: u32 = 5;
/// Each node gets a copy of its scale set's names.
const MAX_NAME_BYTES: usize = 256;

pub(super) struct ScaleSet {
    pub(super) name: Name,
    pub(super) node_type: Name,
    pub(super) count: u32,
    /// A managed cluster's nodes are named `Back_0`, and others `_Back_0`.
    pub(super) is_managed: bool,
    pub(super) fault_domains: u32,
    pub(super) zones: Vec<Name>,
    /// Whether each zone has upgrade domains of its own.
    pub(super) upgrades_by_zone: bool,
    pub(super) fault_override: Option<Name>,
    pub(super) upgrade_override: Option<Name>,
    pub(super) origin: Item,
}

impl ScaleSet {
    pub(super) fn new(node_type: Name, count: u32, origin: &Item) -> Self {
        Self {
            name: node_type.clone(),
            node_type,
            count,
            is_managed: false,
            fault_domains: DOMAINS,
            zones: Vec::new(),
            upgrades_by_zone: true,
            fault_override: None,
            upgrade_override: None,
            origin: origin.clone(),
        }
    }

    fn node(&self, index: u32) -> Node {
        let zones = self.zones.len().max(1) as u32;
        let zone = (zones > 1).then(|| format!("zone{}", self.zones[(index % zones) as usize]));
        let (fault, upgrade) = (index / zones % self.fault_domains, index / zones % DOMAINS);
        let fault_domain = match self.fault_override.as_deref().or(zone.as_deref()) {
            Some(top) => format!("fd:/{top}/{fault}"),
            None => format!("fd:/{fault}"),
        };
        let upgrade_domain =
            match self.upgrade_override.as_deref().or(zone.as_deref().filter(|_| self.upgrades_by_zone)) {
                Some(top) => format!("ud:/{top}/{upgrade}"),
                None => upgrade.to_string(),
            };
        Node {
            name: format!("{}{}_{index}", if self.is_managed { "" } else { "_" }, self.name).into(),
            node_type: Some(self.node_type.clone()),
            fault_domain: Some(fault_domain.into()),
            upgrade_domain: Some(upgrade_domain.into()),
            ..Node::default()
        }
    }
}

pub(super) fn add_nodes(set: &ScaleSet, cluster: &mut Cluster) -> Result<()> {
    let first = cluster.nodes.len();
    if set.count as usize > limits::MAX_NODES.saturating_sub(first) {
        return Err(set.origin.error(format!("this takes the cluster past {} nodes", limits::MAX_NODES)));
    }
    let names = [&set.name, &set.node_type].into_iter().chain(&set.fault_override).chain(&set.upgrade_override);
    if names.chain(&set.zones).any(|name| name.len() > MAX_NAME_BYTES) {
        let message = format!("the name of a scale set, or of its type or domains, has at most {MAX_NAME_BYTES} bytes");
        return Err(set.origin.error(message));
    }
    cluster.nodes.extend((0..set.count).map(|index| (set.node(index), set.origin.clone())));
    let [faults, upgrades] =
        [|node: &Node| node.fault_domain.clone(), |node: &Node| node.upgrade_domain.clone()].map(|domain| {
            let all: std::collections::BTreeSet<_> =
                cluster.nodes[first..].iter().filter_map(|(node, _)| domain(node)).collect();
            all.first().zip(all.last()).map(|(low, high)| format!("{low} to {high}"))
        });
    if let (Some(faults), Some(upgrades)) = (faults, upgrades) {
        let message = format!(
            "Azure assigns domains at deployment; the {} nodes of `{}` are assumed to take the fault domains \
             {faults} and the upgrade domains {upgrades} in turn",
            set.count, set.name
        );
        cluster.assumptions.push((message, set.origin.clone()));
    }
    Ok(())
}
