//! The running services.

use std::collections::BTreeMap;

use quorate_grammar::Constraint;
use quorate_models::Name;
use quorate_models::description::{MoveCost, Service};
use rustc_hash::FxHashMap;

use super::files::application_of;
use super::partitions::PartitionReader;
use super::{Call, Replies, call};
use crate::fabric::application::{Application, Package};
use crate::fabric::cluster::Cluster;
use crate::fabric::draft::Draft;
use crate::fabric::item::Item;
use crate::fabric::{Result, SYSTEM_PREFIX, service, system};

/// The replies that name one service.
#[derive(Default)]
pub(super) struct Found<'a> {
    listed: Option<&'a Item>,
    pub(super) description: Option<&'a Item>,
}

impl Replies {
    pub(super) fn services(&self) -> Result<BTreeMap<Name, Found<'_>>> {
        let mut services: BTreeMap<Name, Found> = BTreeMap::new();
        for call in self.0.keys() {
            match call {
                Call::Description(name) => services.entry(name.clone()).or_default().description = self.single(call),
                Call::Services(_) => {
                    for listed in self.listed(call)?.unwrap_or_default() {
                        services.entry(listed.required("Name")?).or_default().listed = Some(listed);
                    }
                }
                _ => {}
            }
        }
        Ok(services)
    }
}

pub(in crate::fabric) fn read_services(
    replies: &Replies,
    applications: &[Application],
    cluster: Option<&Cluster>,
    draft: &mut Draft,
) -> Result<()> {
    let applications: FxHashMap<_, _> =
        applications.iter().map(|application| (&application.name, application)).collect();
    let reader = PartitionReader::new(replies, cluster, draft)?;
    let uses_move_costs = cluster.map_or(Ok(false), |cluster| cluster.settings.uses_move_costs())?;
    for (name, found) in replies.services()? {
        if let Some(listed) = found.listed {
            let status: &str = listed.or_default("ServiceStatus")?;
            if call::is_leaving(listed) {
                draft.warnings.at(listed, format!("`{name}` has the status {status}, and is left out"));
                draft.live.insert(name);
                continue;
            } else if !status.is_empty()
                && !listed.says("ServiceStatus", &["Active", "Upgrading", "Creating", "Unknown"])
            {
                draft
                    .warnings
                    .at(listed, format!("`{name}` has the status {status}, and is planned as if it were active"));
            }
        }
        let Some(definition) = found.description.or(found.listed) else { continue };
        let partitions = replies.listed(&Call::Partitions(name.clone()))?;
        if found.description.is_none() && partitions.is_none() && name.starts_with(SYSTEM_PREFIX) {
            draft.warnings.at(definition, format!("`{name}` is listed, but no reply describes it or its partitions"));
            continue;
        }
        let mut service = describe(name, definition, found.description.is_some(), cluster, draft)?;
        // A cluster reports Zero for a service that never chose, and by default counts every move as 1.
        service.move_cost = service.move_cost.filter(|&cost| uses_move_costs || cost != MoveCost::Zero);
        let application = service.application.as_ref().and_then(|name| applications.get(name));
        if application.is_none() && service.application.is_some() {
            draft
                .warnings
                .general("without its application manifest, a service may lack the cores and memory it reserves");
        }
        let (name, package) =
            match application.map(|application| application.package_of(definition)).transpose()?.flatten() {
                Some((name, package)) => (name, package.clone()),
                None => (
                    service.name.clone(),
                    Package { load: reader.governed_load(partitions.as_deref())?, ports: Vec::new() },
                ),
            };
        draft.charge(&mut service, &package, name, definition)?;
        match partitions {
            Some(partitions) => reader.read(&partitions, definition, &mut service, draft)?,
            None => draft
                .warnings
                .at(definition, format!("no reply lists the partitions of `{}`; they are taken as new", service.name)),
        }
        settle_constraint(&mut service, definition, draft);
        draft.live.insert(service.name.clone());
        draft.add_service(service, definition)?;
    }
    read_applications(replies, draft)
}

fn describe(
    name: Name,
    definition: &Item,
    is_description: bool,
    cluster: Option<&Cluster>,
    draft: &mut Draft,
) -> Result<Service> {
    let is_system = name.starts_with(SYSTEM_PREFIX);
    if !is_description && !is_system {
        let error = definition.error(format!("`{name}` is listed, but its description was not given"));
        return Err(error.help("save `sfctl service description` for it, or use `quorate capture`"));
    }
    let mut service = service::read(name, definition, None, draft)?;
    if !is_system {
        let named = definition.optional::<&str>("ApplicationName")?;
        service.application = Some(named.unwrap_or(application_of(&service.name)).into());
    } else if let (false, Some(cluster)) = (is_description, cluster) {
        service.constraint = system::constraint(system::section_of(&service.name, &cluster.settings), cluster, draft)?;
    }
    Ok(service)
}

/// A running cluster may hold a malformed constraint. It then blocks no node or all, and the replicas tell which.
fn settle_constraint(service: &mut Service, definition: &Item, draft: &mut Draft) {
    let Err(error) = Constraint::parse(&service.constraint) else { return };
    let listed = service.partitions.listed();
    let runs = listed.is_empty() || listed.iter().any(|partition| !partition.replicas.is_empty());
    let effect = if runs { "it is left out" } else { "it is taken to admit no node" };
    let message = format!("the constraint of `{}` is malformed ({}); {effect}", service.name, error.message);
    draft.warnings.add(message, |message| definition.error(message).underline(&service.constraint, error.span));
    service.constraint = if runs { "" } else { "false" }.into();
}

fn read_applications(replies: &Replies, draft: &mut Draft) -> Result<()> {
    let services = draft.description.services.iter();
    let served: rustc_hash::FxHashSet<Name> = services.filter_map(|service| service.application.clone()).collect();
    for listed in replies.listed(&Call::Applications)?.unwrap_or_default() {
        let name: Name = listed.required("Name")?;
        if listed.says("Status", &["Deleting"]) {
            let fate = if served.contains(&name) { "its services are planned all the same" } else { "it is left out" };
            draft.warnings.at(listed, format!("`{name}` is being deleted; {fate}"));
        } else if listed.says("Status", &["Upgrading"]) {
            draft.warnings.at(
                listed,
                format!("`{name}` is being upgraded, so its replicas and what they reserve may be changing"),
            );
        } else if !served.contains(&name) && replies.single(&Call::Services(name.clone())).is_none() {
            draft.warnings.at(listed, format!("`{name}` is listed, but no reply gives a service of it"));
        }
    }
    for (call, pages) in &replies.0 {
        if let (Call::ApplicationLoad(name), Some(report)) = (call, pages.last()) {
            service::read_group(name.clone(), report, draft)?;
        }
    }
    Ok(())
}
