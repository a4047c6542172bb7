//! The system services, which take places on nodes like any other.

use std::collections::BTreeSet;

use quorate_grammar::Constraint;
use quorate_models::description::{Kind, Partitions, Service};
use quorate_models::{Name, NodeState};

use super::cluster::Cluster;
use super::draft::Draft;
use super::generated::{Generated, STATELESS, Sizes, usual_spelling};
use super::item::Item;
use super::settings::{Section, Settings};
use super::{Result, SYSTEM_PREFIX};

const ALWAYS: [&str; 3] = ["ClusterManager", "FailoverManager", "NamingService"];
const DEFAULT_SIZES: Sizes = (7, 3);
/// Adds the system services that the settings imply, unless the running ones were read.
pub(super) fn add_services(cluster: &Cluster, draft: &mut Draft) -> Result<()> {
    if !cluster.settings.known
        || draft.description.services.iter().any(|service| service.name.starts_with(SYSTEM_PREFIX))
    {
        return Ok(());
    }
    if !draft.live.is_empty() {
        draft.warnings.general("the system services are left out, since no reply says where they run");
        return Ok(());
    }
    for name in sections(cluster)? {
        let section = cluster.settings.section(name);
        let mut service = Service {
            name: service_name(name),
            constraint: constraint(section, cluster, draft)?,
            ..Service::default()
        };
        if STATELESS.contains(&name) {
            service.target = section.map_or(Ok(None), |section| section.value("InstanceCount"))?.unwrap_or(-1);
        } else {
            size_stateful(&mut service, name, cluster, draft)?;
        }
        if service.target != 0 {
            draft.add_service(service, section.map_or(&cluster.origin, |section| &section.origin))?;
        }
    }
    Ok(())
}

/// The settings sections whose service runs.
fn sections(cluster: &Cluster) -> Result<BTreeSet<&str>> {
    let mut names = BTreeSet::from(ALWAYS);
    names.extend(cluster.generated.iter().flat_map(|generated| &generated.sections).map(Name::as_str));
    let store = cluster.settings.get("Management", "ImageStoreConnectionString").and_then(Item::optional_value::<&str>);
    let is_native_store = store.is_some_and(|store| store.eq_ignore_ascii_case("fabric:ImageStore"));
    names.extend(is_native_store.then_some("ImageStoreService"));
    for section in &cluster.settings.sections {
        let own = usual_spelling(&section.name);
        let runs = match STATELESS.contains(&own) {
            true => section.value("IsEnabled")?.unwrap_or(false),
            false => section.get("TargetReplicaSetSize").is_some(),
        };
        if runs && !names.iter().any(|name| name.eq_ignore_ascii_case(own)) {
            names.insert(own);
        }
    }
    if store.is_some() && !is_native_store {
        names.remove("ImageStoreService");
    }
    Ok(names)
}

fn service_name(section: &str) -> Name {
    format!("{SYSTEM_PREFIX}{section}{}", if section.ends_with("Manager") { "Service" } else { "" }).into()
}

/// The settings section of the system service `name`.
pub(super) fn section_of<'a>(name: &str, settings: &'a Settings) -> Option<&'a Section> {
    settings.sections.iter().find(|section| service_name(usual_spelling(&section.name)).eq_ignore_ascii_case(name))
}

pub(super) fn constraint(section: Option<&Section>, cluster: &Cluster, draft: &mut Draft) -> Result<String> {
    let Some((section, written)) = section.and_then(|section| Some((section, section.get("PlacementConstraints")?)))
    else {
        return Ok(cluster.generated.as_ref().map(Generated::constraint).unwrap_or_default());
    };
    let text: &str = written.read()?;
    Ok(match Constraint::parse(text) {
        Ok(_) => text.into(),
        Err(_) => {
            let message = format!("the constraint of `{}` is not a valid expression, and is left out", section.name);
            draft.warnings.at(written, message);
            String::new()
        }
    })
}

fn size_stateful(service: &mut Service, name: &str, cluster: &Cluster, draft: &mut Draft) -> Result<()> {
    let written = |key| cluster.settings.get(name, key).map(Item::read::<u32>).transpose();
    let (target, minimum) = match (written("TargetReplicaSetSize")?, cluster.generated.as_ref()) {
        (Some(target), _) => (target, DEFAULT_SIZES.1),
        (None, Some(generated @ Generated { needed_nodes: Some(nodes), .. })) => generated.sizes(*nodes),
        (None, _) => default_sizes(&service.constraint, cluster, draft),
    };
    let asked = written("MinReplicaSetSize")?;
    if let (Some(section), true) = (cluster.settings.section(name), target > 0 && asked > Some(target)) {
        draft.warnings.at(&section.origin, format!("the minimum size of `{name}` is lowered to its target"));
    }
    service.kind = Kind::Stateful;
    service.target = target.into();
    service.minimum = Some(asked.unwrap_or(minimum).min(target));
    if name == "NamingService" {
        service.partitions = Partitions::Count(written("PartitionCount")?.unwrap_or(3).into());
    }
    Ok(())
}

fn default_sizes(constraint: &str, cluster: &Cluster, draft: &mut Draft) -> Sizes {
    let admitted = Constraint::parse(constraint).ok().map(|constraint| draft.description.nodes_satisfying(&constraint));
    let stateless = cluster.node_types.iter().filter(|(kind, _)| kind.stateless_only);
    let stateless: BTreeSet<_> = stateless.map(|(kind, _)| &kind.name).collect();
    let eligible = (draft.description.nodes.iter().enumerate())
        .filter(|(_, node)| node.node_type.as_ref().is_none_or(|name| !stateless.contains(name)))
        .filter(|&(index, node)| node.state == NodeState::Up && admitted.as_ref().is_none_or(|nodes| nodes[index]));
    let room = eligible.count().max(1) as u32;
    if let Some(generated) = &cluster.generated {
        return generated.sizes(room);
    }
    let (target, minimum) = DEFAULT_SIZES;
    if room < target {
        let message = format!(
            "system services without a `TargetReplicaSetSize` ask for {target} replicas; \
             they are planned with {room}, one for each node"
        );
        draft.warnings.at(&cluster.origin, message);
    }
    (target.min(room), minimum)
}
