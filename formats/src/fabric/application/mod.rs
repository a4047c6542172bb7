//! Applications, and the services that their manifests, startup services and templates ask for.

mod companions;
mod instances;
mod parameters;

use std::sync::Arc;

use quorate_models::Name;
use quorate_models::description::Amounts;
use rustc_hash::{FxHashMap, FxHashSet};

use super::arm::Deployed;
use super::draft::Draft;
use super::fields::applications as fields;
use super::item::Item;
use super::packages::{ServiceType, ServiceTypes};
use super::ports::{FixedPort, fixed_ports};
use super::warnings::Warnings;
use super::{Result, governance, service};
pub(super) use instances::instantiate;

/// One named instance of an application type, with its parameters filled in.
pub(super) struct Application {
    pub(super) name: Name,
    /// The default and startup services. A running application has none: the cluster lists what it really has.
    services: Vec<Item>,
    types: Arc<ServiceTypes>,
    packages: FxHashMap<Name, Package>,
}

/// What each process of a service package takes from its node.
#[derive(Clone, Default)]
pub(super) struct Package {
    /// The cores and memory that it reserves.
    pub(super) load: Amounts,
    pub(super) ports: Vec<FixedPort>,
}

/// Adds the services that do not run yet. One that a template deploys replaces a default service of its name.
pub(super) fn add_services(applications: &[Application], deployed: &[Deployed], draft: &mut Draft) -> Result<()> {
    let by_name: FxHashMap<_, _> = applications.iter().map(|application| (&application.name, application)).collect();
    let limited: FxHashSet<Name> = draft.description.applications.iter().map(|group| group.name.clone()).collect();
    let mut from_templates = FxHashSet::default();
    for Deployed { name: own, properties, services } in deployed {
        if let Some(properties) = properties.as_ref().filter(|_| !limited.contains(own)) {
            service::read_group(own.clone(), properties, draft)?;
        }
        let application = by_name.get(own).copied();
        if let (None, Some(origin)) = (application, properties.as_ref().or(services.first().map(|first| &first.1))) {
            let message = format!(
                "no manifest was given for `{own}`, so its default services, service types and resource governance are left out"
            );
            draft.warnings.at(origin, message);
        }
        for (name, properties) in services {
            from_templates.insert(name);
            add_service(name.clone(), own, application, [properties; 2], draft)?;
        }
    }
    for application in applications {
        for written in &application.services {
            fields::NAMED_SERVICE.check(written, &mut draft.warnings);
            let name: Name = format!("{}/{}", application.name, written.required::<Name>("Name")?).into();
            let definition = written.read::<&[Item]>()?.first();
            let definition =
                definition.ok_or_else(|| written.error(format!("`{name}` is neither stateful nor stateless")))?;
            if !from_templates.contains(&name) {
                add_service(name, &application.name, Some(application), [written, definition], draft)?;
            }
        }
    }
    Ok(())
}

/// A manifest has the activation mode on the element around the `definition`.
fn add_service(
    name: Name,
    owner: &Name,
    application: Option<&Application>,
    [around, definition]: [&Item; 2],
    draft: &mut Draft,
) -> Result<()> {
    if draft.live.contains(&name) {
        return Ok(());
    }
    let service_type = application.map(|application| application.service_type(definition)).transpose()?.flatten();
    let service_type = service_type.map(|service_type| &service_type.definition);
    if service_type.is_none() && application.is_some_and(|application| !application.types.is_empty()) {
        draft.warnings.at(definition, format!("no service manifest that was found declares the type of `{name}`"));
    }
    let around = if definition.has("ServicePackageActivationMode") { definition } else { around };
    let mut service = service::read(name, definition, service_type, draft)?;
    service::check_constraint(&service, definition, service_type, draft)?;
    service::warn_of_rejection(
        &service,
        definition,
        service_type,
        governance::is_exclusive(around)?,
        &mut draft.warnings,
    )?;
    service.application = Some(owner.clone());
    if let Some((name, package)) =
        application.map(|application| application.package_of(definition)).transpose()?.flatten()
    {
        draft.charge(&mut service, package, name, around)?;
    }
    draft.add_service(service, definition)
}

impl Application {
    /// An application without services.
    fn new(name: Name, manifest: &Item, types: Arc<ServiceTypes>, warnings: &mut Warnings) -> Result<Self> {
        let mut packages = FxHashMap::default();
        let manifests: FxHashMap<_, _> =
            types.values().filter_map(|kind| Some((&kind.package, kind.manifest.as_ref()?))).collect();
        for import in manifest.all("ServiceManifestImport") {
            fields::IMPORT.check(import, warnings);
            let package: Name = import.need("ServiceManifestRef")?.required("ServiceManifestName")?;
            let load = governance::reserved(&package, import, warnings)?;
            let ports = manifests.get(&package).map_or(Ok(Vec::new()), |manifest| fixed_ports(manifest, import))?;
            if packages.insert(package.clone(), Package { load, ports }).is_some() {
                warnings.rejected(import, &package, "the service manifest is imported twice; this import is used");
            }
        }
        Ok(Self { name, services: Vec::new(), types, packages })
    }

    fn service_type(&self, definition: &Item) -> Result<Option<&ServiceType>> {
        Ok(definition.optional::<Name>("ServiceTypeName")?.and_then(|name| self.types.get(&name)))
    }

    /// The full name of the package that holds a service, and what its processes take.
    pub(super) fn package_of(&self, definition: &Item) -> Result<Option<(Name, &Package)>> {
        let package = match self.service_type(definition)? {
            Some(service_type) => self.packages.get_key_value(&service_type.package),
            None => self.packages.iter().next().filter(|_| self.packages.len() == 1),
        };
        Ok(package.map(|(name, own)| (format!("{}/{name}", self.name).into(), own)))
    }
}
