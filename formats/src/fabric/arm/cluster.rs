//! A classic or managed cluster resource, joined to its scale sets or node types.

use quorate_models::Name;

use super::{Deployment, own_name};
use crate::fabric::Result;
use crate::fabric::azure::{self, ScaleSet};
use crate::fabric::cluster::Cluster;
use crate::fabric::fields::clusters as fields;
use crate::fabric::generated::{Generated, Host};
use crate::fabric::item::Item;
use crate::fabric::settings::Settings;
use crate::fabric::warnings::Warnings;

impl Deployment {
    pub(in crate::fabric) fn check_no_node_types(&self) -> Result<()> {
        match self.managed_types.iter().chain(&self.scale_sets).next() {
            Some(stray) => Err(stray.error("no file holds the Service Fabric cluster resource that this belongs to")),
            None => Ok(()),
        }
    }

    pub(in crate::fabric) fn read_cluster(&self, resource: &Item, warnings: &mut Warnings) -> Result<Cluster> {
        let properties = resource.need("properties")?;
        fields::RESOURCE.check(properties, warnings);
        let mut cluster = Cluster::new(resource, Settings::read(properties)?);
        cluster.generated = Some(Generated::read(properties, Host::Azure)?);
        if resource.or_default::<&str>("type")?.to_ascii_lowercase().ends_with("managedclusters") {
            self.add_managed_types(properties, &mut cluster, warnings)?;
        } else {
            self.add_classic_types(properties, &mut cluster, warnings)?;
        }
        check_reliability(&cluster, warnings);
        Ok(cluster)
    }

    fn add_managed_types(&self, properties: &Item, cluster: &mut Cluster, warnings: &mut Warnings) -> Result<()> {
        let is_zonal = properties.or_default("zonalResiliency")?;
        for resource in &self.managed_types {
            let (name, own): (Name, _) = (own_name(resource)?.into(), resource.need("properties")?);
            cluster.add_node_type(name.clone(), own, warnings)?;
            let count = resource.descend(&["sku", "capacity"]).map_or_else(|| own.need("vmInstanceCount"), Ok)?;
            if count.read::<i64>()? == -1 {
                let error =
                    count.error(format!("`{name}` scales automatically, so the template does not give its size"));
                return Err(error.help("put in the number of nodes to plan for, or use `quorate capture`"));
            }
            let mut set = ScaleSet { is_managed: true, ..ScaleSet::new(name, count.read()?, resource) };
            set.zones = own.names("zones")?;
            if is_zonal && set.zones.is_empty() {
                set.zones = ["1", "2", "3"].map(Name::from).into();
            }
            set.upgrades_by_zone = !properties.or_default::<&str>("zonalUpdateMode")?.eq_ignore_ascii_case("Fast");
            azure::add_nodes(&set, cluster)?;
        }
        Ok(())
    }

    fn add_classic_types(&self, properties: &Item, cluster: &mut Cluster, warnings: &mut Warnings) -> Result<()> {
        let mut sets = Vec::new();
        for resource in &self.scale_sets {
            sets.extend(read_scale_set(resource, warnings)?);
        }
        for written in properties.required::<&[Item]>("nodeTypes")? {
            let name: Name = written.required("name")?;
            cluster.add_node_type(name.clone(), written, warnings)?;
            let mut own: Vec<_> = sets.extract_if(.., |set| set.node_type.eq_ignore_ascii_case(&name)).collect();
            let spans_zones = written.or_default("multipleAvailabilityZones")?;
            if own.is_empty() {
                if !self.scale_sets.is_empty() {
                    warnings.at(written, format!("no scale set in the template has the node type `{name}`, so its own size and zones are used"));
                }
                let zones = if spans_zones { ["1", "2", "3"].map(Name::from).into() } else { Vec::new() };
                own.push(ScaleSet {
                    zones,
                    ..ScaleSet::new(name.clone(), written.required("vmInstanceCount")?, written)
                });
            }
            check_agreement(&name, written, &own, spans_zones, warnings);
            for mut set in own {
                set.node_type = name.clone();
                set.upgrades_by_zone =
                    !properties.or_default::<&str>("sfZonalUpgradeMode")?.eq_ignore_ascii_case("Parallel");
                azure::add_nodes(&set, cluster)?;
            }
        }
        for set in sets {
            let message = format!(
                "the template contradicts itself: the cluster has no node type `{}`, so this scale set is left out",
                set.node_type
            );
            warnings.at(&set.origin, message);
        }
        Ok(())
    }
}

/// `None` for a scale set that is no part of a Service Fabric cluster.
fn read_scale_set(resource: &Item, warnings: &mut Warnings) -> Result<Option<ScaleSet>> {
    let Some(profile) = resource.descend(&["properties", "virtualMachineProfile", "extensionProfile"]) else {
        return Ok(None);
    };
    let mut settings =
        profile.list("extensions")?.iter().filter_map(|extension| extension.descend(&["properties", "settings"]));
    let Some(settings) = settings.find(|settings| settings.all("nodeTypeRef").count() > 0) else { return Ok(None) };
    let properties = resource.need("properties")?;
    fields::SCALE_SET.check(properties, warnings);
    fields::MACHINE.check(properties.need("virtualMachineProfile")?, warnings);
    fields::EXTENSION.check(settings, warnings);
    let mut set =
        ScaleSet::new(settings.required("nodeTypeRef")?, resource.need("sku")?.required("capacity")?, resource);
    set.name = resource.required("name").unwrap_or(set.name);
    set.zones = resource.names("zones")?;
    set.fault_override = settings.optional("faultDomainOverride")?;
    set.upgrade_override = settings.optional("upgradeDomainOverride")?;
    // A count of 1 asks Azure to spread as widely as it can.
    let fault_domains = properties.optional::<u32>("platformFaultDomainCount")?;
    set.fault_domains = fault_domains.filter(|&count| count > 1).unwrap_or(set.fault_domains);
    Ok(Some(set))
}

fn check_agreement(name: &str, written: &Item, sets: &[ScaleSet], spans_zones: bool, warnings: &mut Warnings) {
    let machines: u64 = sets.iter().map(|set| u64::from(set.count)).sum();
    let declared = written.optional::<u32>("vmInstanceCount").ok().flatten();
    if let Some(declared) = declared.filter(|&declared| u64::from(declared) != machines) {
        let message = format!(
            "the template contradicts itself: `{name}` has a vmInstanceCount of {declared} and a scale set capacity \
             of {machines}; the capacity is used, since it creates the machines"
        );
        warnings.at(written, message);
    }
    if let [set] = sets
        && spans_zones != (set.zones.len() > 1)
    {
        let message = format!(
            "the template contradicts itself: `multipleAvailabilityZones` of `{name}` is {spans_zones}, and its \
             scale set has {} zones; the scale set's are used",
            set.zones.len()
        );
        warnings.at(written, message);
    }
}

fn check_reliability(cluster: &Cluster, warnings: &mut Warnings) {
    let Some(generated) = &cluster.generated else { return };
    let is_primary = |name: &Name| generated.primary_types.contains(name);
    let primaries = cluster.nodes.iter().filter(|(node, _)| node.node_type.as_ref().is_some_and(is_primary)).count();
    if generated.primary_types.is_empty() {
        warnings.at(&cluster.origin, "no node type is primary, so the system services may run on any node");
    } else if let Some(needed) = generated.needed_nodes.filter(|&needed| needed as usize > primaries) {
        let message = format!(
            "the template contradicts itself: its reliability level needs {needed} primary nodes, and it has {primaries}"
        );
        warnings.at(&cluster.origin, message);
    }
}
