//! The applications that each manifest is used for: running ones, those of parameter files and those of templates.

use std::sync::Arc;

use quorate_models::Name;
use rustc_hash::FxHashSet;

use super::Application;
use super::companions::Companions;
use super::parameters::{self, substitute};
use crate::fabric::arm::Deployed;
use crate::fabric::fields::applications as fields;
use crate::fabric::inputs::Inputs;
use crate::fabric::item::Item;
use crate::fabric::packages::{ServiceType, ServiceTypes};
use crate::fabric::warnings::Warnings;
use crate::fabric::{Result, packages};

/// One application type, with what was given for it.
struct ApplicationType<'a> {
    manifest: &'a Item,
    name: &'a str,
    version: &'a str,
    running: Vec<&'a Item>,
    deployed: Vec<&'a Deployed>,
    service_types: Arc<ServiceTypes>,
}

/// One application of a type.
struct Instance<'a> {
    name: Name,
    origin: &'a Item,
    /// What holds values for its parameters. A later one wins.
    values: Vec<&'a Item>,
    is_live: bool,
    /// Whether a template says what its services are, in place of a project's startup services.
    has_deployed_services: bool,
}

pub(in crate::fabric) fn instantiate(
    inputs: &Inputs,
    deployed: &[Deployed],
    warnings: &mut Warnings,
) -> Result<Vec<Application>> {
    let companions = Companions::sort(inputs, warnings)?;
    if let (Some(stray), []) = (inputs.service_manifests.first(), inputs.applications.as_slice()) {
        return Err(stray.error("a service manifest needs its ApplicationManifest.xml beside it"));
    }
    let mut types = read_types(inputs, warnings)?;
    let listed = types.iter().flat_map(|kind| &kind.running);
    let running = listed.map(|listed| listed.required("Name")).collect::<Result<FxHashSet<Name>>>()?;
    for application in deployed.iter().filter(|application| !running.contains(&application.name)) {
        let is_only_pair = deployed.len() == 1 && types.len() == 1;
        let version = application.application_type()[1];
        let fitting = types.iter_mut().filter(|kind| kind.fits(application, is_only_pair));
        let Some(kind) = fitting.max_by_key(|kind| Some(kind.version) == version) else { continue };
        if version.is_some_and(|version| version != kind.version) {
            warnings.at(
                kind.manifest,
                format!("`{}` is deployed in another version than this, which is used", application.name),
            );
        }
        kind.deployed.push(application);
    }
    let (mut applications, mut names) = (Vec::new(), FxHashSet::default());
    for (kind, companions) in types.iter().zip(companions) {
        for instance in kind.instances(&companions, warnings)? {
            if !names.insert(instance.name.clone()) {
                let error = instance.origin.error(format!("the application `{}` is given twice", instance.name));
                return Err(error.help("give one parameter file for each application, each with its own `Name`"));
            }
            applications.push(kind.fill_in(&instance, &companions, inputs.is_found(kind.manifest), warnings)?);
        }
    }
    Ok(applications)
}

fn read_types<'a>(inputs: &'a Inputs, warnings: &mut Warnings) -> Result<Vec<ApplicationType<'a>>> {
    let running = inputs.replies.applications_by_type()?;
    let read = |manifest: &'a Item| {
        fields::MANIFEST.check(manifest, warnings);
        let (name, version) =
            (manifest.required("ApplicationTypeName")?, manifest.or_default("ApplicationTypeVersion")?);
        let running = running.get(&(name, version)).cloned().unwrap_or_default();
        let reported = inputs.replies.service_types((name, version))?;
        let service_types = match !reported.is_empty() && (!running.is_empty() || inputs.applications.len() == 1) {
            true => reported.into_iter().map(reported_type).collect::<Result<_>>()?,
            false => packages::service_types(manifest, &inputs.service_manifests, warnings)?,
        };
        Ok(ApplicationType {
            manifest,
            name,
            version,
            running,
            deployed: Vec::new(),
            service_types: Arc::new(service_types),
        })
    };
    inputs.applications.iter().map(read).collect()
}

fn reported_type(listed: &Item) -> Result<(Name, ServiceType)> {
    let definition = listed.need("ServiceTypeDescription")?.clone();
    Ok((
        definition.required("ServiceTypeName")?,
        ServiceType { package: listed.required("ServiceManifestName")?, definition, manifest: None },
    ))
}

impl<'a> ApplicationType<'a> {
    /// The name of an application of this type that nothing names.
    fn usual_name(&self) -> Name {
        format!("fabric:/{}", self.name.strip_suffix("Type").unwrap_or(self.name)).into()
    }

    /// Whether `application` is of this type. Where the template does not say, the types of its services do.
    fn fits(&self, application: &Deployed, is_only_pair: bool) -> bool {
        let is_own = |(_, service): &(Name, Item)| {
            service
                .get("ServiceTypeName")
                .and_then(Item::optional_value)
                .is_some_and(|name: Name| self.service_types.contains_key(&name))
        };
        match application.application_type()[0] {
            Some(name) => name.eq_ignore_ascii_case(self.name),
            None if application.services.iter().any(is_own) || application.name == self.usual_name() => true,
            None => is_only_pair && (application.services.is_empty() || self.service_types.is_empty()),
        }
    }

    fn instances(&self, companions: &Companions<'a>, warnings: &mut Warnings) -> Result<Vec<Instance<'a>>> {
        let new =
            |name, origin, values, is_live| Instance { name, origin, values, is_live, has_deployed_services: false };
        let files = companions.parameter_files(!self.running.is_empty() || !self.deployed.is_empty(), warnings);
        let mut instances = Vec::new();
        for (origin, is_live) in
            self.running.iter().map(|&listed| (listed, true)).chain(files.into_iter().map(|file| (file, false)))
        {
            instances.push(new(
                origin.optional("Name")?.unwrap_or_else(|| self.usual_name()),
                origin,
                vec![origin],
                is_live,
            ));
        }
        for deployed in &self.deployed {
            let position = instances.iter().position(|instance| instance.name == deployed.name).unwrap_or_else(|| {
                instances.push(new(deployed.name.clone(), self.manifest, Vec::new(), false));
                instances.len() - 1
            });
            instances[position].values.extend(&deployed.properties);
            instances[position].has_deployed_services = !deployed.services.is_empty();
        }
        if instances.is_empty() {
            instances.push(new(self.usual_name(), self.manifest, Vec::new(), false));
        }
        Ok(instances)
    }

    fn fill_in(
        &self,
        instance: &Instance,
        companions: &Companions,
        is_found: bool,
        warnings: &mut Warnings,
    ) -> Result<Application> {
        let startup =
            if instance.is_live { Vec::new() } else { companions.startup_services(!instance.has_deployed_services) };
        let (mut own, mut of_startup) =
            (parameters::declared(&[self.manifest], warnings)?, parameters::declared(&startup, warnings)?);
        if !startup.is_empty() {
            let values = companions.startup_values(instance.origin, is_found, warnings);
            parameters::assign(&values, [&mut of_startup, &mut own], warnings)?;
        }
        parameters::assign(&instance.values, [&mut own, &mut of_startup], warnings)?;
        // Either file may use a parameter that only the other declares.
        let in_manifest = of_startup.clone().into_iter().chain(own.clone()).collect();
        let in_startup = own.into_iter().chain(of_startup).collect();
        let manifest = substitute(self.manifest, &in_manifest);
        let mut application = Application::new(instance.name.clone(), &manifest, self.service_types.clone(), warnings)?;
        if instance.is_live {
            return Ok(application);
        }
        application.services.extend_from_slice(manifest.list("DefaultServices")?);
        for file in startup {
            application.services.extend(file.list("Services")?.iter().map(|service| substitute(service, &in_startup)));
        }
        if application.services.is_empty() && !instance.has_deployed_services {
            let message = format!("`{}` has no default services, so it adds nothing", instance.name);
            let help =
                "add its StartupServices.xml; services that are created by a script are seen only by `quorate capture`";
            warnings.add(message, |message| self.manifest.error(message).help(help));
        }
        Ok(application)
    }
}
