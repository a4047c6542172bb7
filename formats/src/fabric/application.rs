//! Application manifests with their parameters, startup services and service packages.

use quorate_models::Name;
use quorate_models::description::Amounts;
use rustc_hash::{FxHashMap, FxHashSet};

use super::draft::Draft;
use super::inputs::Inputs;
use super::item::{Data, Item};
use super::packages::{self, shared_folders};
use super::warnings::Warnings;
use super::{Result, governance, service};

/// Parameter values by lower-case name.
type Parameters = FxHashMap<String, Item>;

/// One named instance of an application type, with its parameters filled in.
pub(super) struct Application {
    pub(super) name: Name,
    /// The default and startup services. A running application has none: the cluster lists what it really has.
    services: Vec<Item>,
    types: FxHashMap<Name, ServiceType>,
    packages: FxHashMap<Name, Amounts>,
}

pub(super) struct ServiceType {
    pub(super) package: Name,
    pub(super) definition: Item,
}

pub(super) fn instantiate(inputs: &Inputs, warnings: &mut Warnings) -> Result<Vec<Application>> {
    let mut companions = vec![Vec::new(); inputs.applications.len()];
    for (companion, position) in &inputs.companions {
        companions[owner(companion, *position, &inputs.applications)?].push(companion);
    }
    if let (Some(stray), []) = (inputs.service_manifests.first(), inputs.applications.as_slice()) {
        return Err(stray.error("a service manifest needs its ApplicationManifest.xml beside it"));
    }
    let running = inputs.replies.applications_by_type()?;
    let (mut applications, mut names) = (Vec::new(), FxHashSet::default());
    for (manifest, companions) in inputs.applications.iter().zip(companions) {
        let type_name: &str = manifest.required("ApplicationTypeName")?;
        let version = (type_name, manifest.or_default::<&str>("ApplicationTypeVersion")?);
        let (files, startup): (Vec<&Item>, Vec<&Item>) =
            companions.into_iter().partition(|file| file.is("Application"));
        let live = running.get(&version).map_or(&[][..], Vec::as_slice);
        let reported = inputs.replies.service_types(version)?;
        let mut instances: Vec<_> = live.iter().map(|&listed| (listed, true)).collect();
        instances.extend(files.iter().map(|&file| (file, false)));
        if instances.is_empty() {
            instances.push((manifest, false));
        }
        for (instance, is_live) in instances {
            let name = match instance.optional::<Name>("Name")? {
                Some(name) => name,
                None => format!("fabric:/{}", type_name.strip_suffix("Type").unwrap_or(type_name)).into(),
            };
            if !names.insert(name.clone()) {
                let error = instance.error(format!("the application `{name}` is given twice"));
                return Err(error.help("give one parameter file for each application, each with its own `Name`"));
            }
            let parameters = parameters(manifest, &startup, instance, warnings)?;
            let mut application = Application::new(name, &substitute(manifest, &parameters), is_live)?;
            if !is_live {
                application.add_startup_services(&startup, &parameters, manifest, warnings)?;
            }
            application.types = match !reported.is_empty() && (is_live || inputs.applications.len() == 1) {
                true => reported_types(&reported)?,
                false => packages::service_types(manifest, &inputs.service_manifests, warnings)?,
            };
            applications.push(application);
        }
    }
    Ok(applications)
}

fn reported_types(reported: &[&Item]) -> Result<FxHashMap<Name, ServiceType>> {
    let read = |listed: &&Item| {
        let definition = listed.need("ServiceTypeDescription")?.clone();
        Ok((
            definition.required("ServiceTypeName")?,
            ServiceType { package: listed.required("ServiceManifestName")?, definition },
        ))
    };
    reported.iter().map(read).collect()
}

/// A parameter file does not name its type. It goes to the manifest that declares its parameters, then to the
/// nearest on disk, then to the one given last before it.
fn owner(companion: &Item, position: usize, manifests: &[Item]) -> Result<usize> {
    let given = if companion.is("Application") { companion.pairs("Parameters")? } else { Vec::new() };
    let mut best = None;
    for (index, manifest) in manifests.iter().enumerate() {
        let declared: FxHashSet<_> =
            manifest.pairs("Parameters")?.iter().map(|found| found.key.to_lowercase()).collect();
        let matched = given.iter().filter(|parameter| declared.contains(&parameter.key.to_lowercase())).count();
        best = best.max(Some((matched, shared_folders(companion, manifest), index < position, index)));
    }
    let missing = || companion.error("this file needs its ApplicationManifest.xml beside it");
    best.map(|(.., index)| index).ok_or_else(missing)
}

fn parameters(manifest: &Item, startup: &[&Item], instance: &Item, warnings: &mut Warnings) -> Result<Parameters> {
    let (overrides, declarations): (Vec<&Item>, Vec<&Item>) =
        startup.iter().partition(|file| file.is("StartupServices"));
    let mut values = Parameters::default();
    for file in declarations.into_iter().chain([manifest]) {
        values.extend(file.pairs("Parameters")?.into_iter().map(|value| (value.key.to_lowercase(), value)));
    }
    for file in overrides.into_iter().chain([instance]) {
        for value in file.pairs("Parameters")? {
            match values.get_mut(&value.key.to_lowercase()) {
                Some(declared) => *declared = value,
                None => {
                    warnings.at(&value, format!("the manifest declares no parameter `{}`, so it is ignored", value.key))
                }
            }
        }
    }
    Ok(values)
}

/// Replaces each `[Name]` with its parameter, which keeps its own place for messages.
fn substitute(item: &Item, parameters: &Parameters) -> Item {
    match &item.data {
        Data::Element { members, attributes } => {
            let members = members.iter().map(|member| substitute(member, parameters)).collect();
            item.with(Data::Element { members, attributes: *attributes })
        }
        Data::Text(text) => match text.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(name) => match parameters.get(&name.to_lowercase()) {
                Some(value) => value.named(&item.key),
                None => item.with(Data::Unknown(format!("the parameter `{name}` is not declared").into())),
            },
            None => item.clone(),
        },
        _ => item.clone(),
    }
}

impl Application {
    fn new(name: Name, manifest: &Item, is_live: bool) -> Result<Self> {
        let package = |import: &Item| {
            Ok((import.need("ServiceManifestRef")?.required("ServiceManifestName")?, governance::reserved(import)?))
        };
        Ok(Self {
            name,
            services: if is_live { Vec::new() } else { manifest.list("DefaultServices")?.to_vec() },
            types: FxHashMap::default(),
            packages: manifest.all("ServiceManifestImport").map(package).collect::<Result<_>>()?,
        })
    }

    fn add_startup_services(
        &mut self,
        files: &[&Item],
        parameters: &Parameters,
        manifest: &Item,
        warnings: &mut Warnings,
    ) -> Result<()> {
        for file in files {
            self.services.extend(file.list("Services")?.iter().map(|service| substitute(service, parameters)));
        }
        if self.services.is_empty() {
            let message = format!("`{}` has no default services, so it adds nothing", self.name);
            let help =
                "add its StartupServices.xml; services that are created by a script are seen only by `quorate capture`";
            warnings.add(message, |message| manifest.error(message).help(help));
        }
        Ok(())
    }

    pub(super) fn service_type(&self, definition: &Item) -> Result<Option<&ServiceType>> {
        Ok(definition.optional::<Name>("ServiceTypeName")?.and_then(|name| self.types.get(&name)))
    }

    /// The full name of the package that holds a service, and what it reserves.
    pub(super) fn package_of(&self, definition: &Item) -> Result<Option<(Name, &Amounts)>> {
        let package = match self.service_type(definition)? {
            Some(service_type) => self.packages.get_key_value(&service_type.package),
            None => self.packages.iter().next().filter(|_| self.packages.len() == 1),
        };
        Ok(package.map(|(name, load)| (format!("{}/{name}", self.name).into(), load)))
    }

    pub(super) fn add_services(&self, draft: &mut Draft) -> Result<()> {
        for written in &self.services {
            let name: Name = format!("{}/{}", self.name, written.required::<Name>("Name")?).into();
            if draft.live.contains(&name) {
                continue;
            }
            let definition = written.read::<&[Item]>()?.first();
            let definition =
                definition.ok_or_else(|| written.error(format!("`{name}` is neither stateful nor stateless")))?;
            let service_type = self.service_type(definition)?.map(|service_type| &service_type.definition);
            if service_type.is_none() && !self.types.is_empty() {
                draft
                    .warnings
                    .at(definition, format!("no service manifest that was found declares the type of `{name}`"));
            }
            let mut service = service::read(name, definition, service_type, draft)?;
            service::check_constraint(&service, definition, service_type, draft)?;
            service.application = Some(self.name.clone());
            if let Some((package, load)) = self.package_of(definition)? {
                governance::charge(&mut service, load, package, written, draft)?;
            }
            draft.add_service(service, definition)?;
        }
        Ok(())
    }
}
