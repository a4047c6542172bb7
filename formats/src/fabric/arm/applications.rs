//! The applications and services that a template deploys.

use quorate_models::Name;
use rustc_hash::FxHashMap;

use super::{Deployment, own_name};
use crate::fabric::Result;
use crate::fabric::item::Item;

/// An application that a template deploys, or deploys services to.
pub(in crate::fabric) struct Deployed {
    pub(in crate::fabric) name: Name,
    /// The properties of its resource, if the template has one.
    pub(in crate::fabric) properties: Option<Item>,
    /// The full name and the properties of each service.
    pub(in crate::fabric) services: Vec<(Name, Item)>,
}

impl Deployed {
    /// The name and the version of its type. They are often made up at deployment, and then not known.
    pub(in crate::fabric) fn application_type(&self) -> [Option<&str>; 2] {
        let text = |key| self.properties.as_ref()?.get(key)?.optional_value::<&str>();
        // A managed cluster gives the id of a resource, which ends in `TYPE/versions/VERSION`.
        match text("version").map(|id| id.rsplit('/').collect::<Vec<_>>()).as_deref() {
            Some(&[version, word, name, ..]) if word.eq_ignore_ascii_case("versions") => [Some(name), Some(version)],
            _ => [text("typeName"), text("typeVersion")],
        }
    }
}

impl Deployment {
    pub(in crate::fabric) fn applications(&self) -> Result<Vec<Deployed>> {
        let (mut deployed, mut positions) = (Vec::new(), FxHashMap::default());
        for resource in &self.applications {
            let name: Name = format!("fabric:/{}", own_name(resource)?).into();
            if positions.insert(name.to_lowercase(), deployed.len()).is_some() {
                return Err(resource.error(format!("the application `{name}` is deployed twice")));
            }
            deployed.push(Deployed { name, properties: resource.get("properties").cloned(), services: Vec::new() });
        }
        for (index, resource) in self.services.iter().enumerate() {
            let position = match (resource.required::<&str>("name")?.rsplit('/').nth(1), self.parents.get(&index)) {
                (Some(application), _) => {
                    let name: Name = format!("fabric:/{}", application.trim()).into();
                    *positions.entry(name.to_lowercase()).or_insert_with(|| {
                        deployed.push(Deployed { name, properties: None, services: Vec::new() });
                        deployed.len() - 1
                    })
                }
                (None, Some(&parent)) => parent,
                (None, None) => return Err(resource.need("name")?.mismatch("of the form cluster/application/service")),
            };
            let (application, own) = (&mut deployed[position], own_name(resource)?);
            // A classic cluster's service is named `application~service`.
            let own = own.strip_prefix(&format!("{}~", &application.name["fabric:/".len()..])).unwrap_or(own);
            let name = format!("{}/{}", application.name, own.replace('~', "/"));
            application.services.push((name.into(), resource.need("properties")?.clone()));
        }
        Ok(deployed)
    }
}
