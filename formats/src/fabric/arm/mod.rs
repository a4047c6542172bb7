//! Azure Resource Manager templates: from their resources to the ones that a deployment would create.

mod applications;
mod budget;
mod cluster;
mod expression;
mod functions;
mod scope;

use rustc_hash::FxHashMap;

use super::Result;
use super::item::{Data, Item, shared_folders};
use super::warnings::Warnings;
pub(super) use applications::Deployed;
use budget::Budget;
use scope::{Loops, Scope};

/// The evaluated resources that bear on placement.
#[derive(Default)]
pub(super) struct Deployment {
    clusters: Vec<Item>,
    managed_types: Vec<Item>,
    scale_sets: Vec<Item>,
    applications: Vec<Item>,
    services: Vec<Item>,
    /// For a service that is written inside its application, the positions of both.
    parents: FxHashMap<usize, usize>,
}

pub(super) fn deploy(templates: &[Item], parameter_files: &[Item], warnings: &mut Warnings) -> Result<Deployment> {
    let mut given = vec![Vec::new(); templates.len()];
    for file in parameter_files {
        let entries = file.pairs("parameters")?;
        let declares = |template: &Item, entry: &Item| template.descend(&["parameters", &entry.key]).is_some();
        let fit = |template| {
            (entries.iter().filter(|entry| declares(template, entry)).count(), shared_folders(file, template))
        };
        let Some(owner) = (0..templates.len()).max_by_key(|&index| fit(&templates[index])) else {
            return Err(file.error("a parameter file needs its ARM template beside it"));
        };
        for entry in &entries {
            if !declares(&templates[owner], entry) {
                warnings.at(entry, format!("the template declares no parameter `{}`, so it is ignored", entry.key));
            } else if entry.any(&["value", "reference"]).is_none()
                && !entry.members().iter().any(|field| field.is("value"))
            {
                return Err(entry.mismatch("an object with a `value`"));
            }
        }
        given[owner].extend(entries);
    }
    let mut deployment = Deployment::default();
    for (template, given) in templates.iter().zip(given) {
        let (budget, before) = (Budget::default(), deployment.len());
        let result =
            deployment.add_resources(template, "", &Scope::new(template, given, &budget), &Loops::new(), warnings);
        if budget.is_spent() {
            return Err(template.error("the template's expressions and loops take too many steps to evaluate"));
        }
        result?;
        if deployment.len() == before {
            return Err(template.error("this template deploys no Service Fabric cluster, node type or service"));
        }
    }
    Ok(deployment)
}

impl Deployment {
    fn len(&self) -> usize {
        [&self.clusters, &self.managed_types, &self.scale_sets, &self.applications, &self.services]
            .map(Vec::len)
            .iter()
            .sum()
    }

    pub(super) fn clusters(&self) -> &[Item] {
        &self.clusters
    }

    fn add_resources(
        &mut self,
        owner: &Item,
        parent: &str,
        scope: &Scope,
        outer: &Loops,
        warnings: &mut Warnings,
    ) -> Result<()> {
        let resources = match owner.get("resources") {
            Some(Item { data: Data::Object(named), .. }) => named,
            _ => owner.list("resources")?,
        };
        for resource in resources {
            let kind = scope.evaluate(resource.need("type")?, outer).read::<&str>()?.to_ascii_lowercase();
            let kind = if kind.contains('.') { kind } else { format!("{parent}/{kind}") };
            if kind == "microsoft.insights/autoscalesettings" {
                warnings
                    .at(resource, "autoscale settings are not modelled; each scale set has the size in the template");
            }
            let matters = kind.starts_with("microsoft.servicefabric/")
                || matches!(
                    kind.as_str(),
                    "microsoft.compute/virtualmachinescalesets" | "microsoft.resources/deployments"
                );
            if !matters || resource.or_default("existing")? {
                continue;
            }
            let turns = match resource.get("copy") {
                Some(copy) => {
                    scope.turns(copy, outer, true).map_err(|why| copy.error(format!("this loop cannot run: {why}")))?
                }
                None => vec![outer.clone()],
            };
            for loops in turns.iter().take_while(|_| !scope.budget.is_spent()) {
                if is_deployed(resource, scope, loops, warnings)? {
                    self.add_resource(resource, &kind, scope, loops, warnings)?;
                }
            }
        }
        Ok(())
    }

    fn add_resource(
        &mut self,
        resource: &Item,
        kind: &str,
        scope: &Scope,
        loops: &Loops,
        warnings: &mut Warnings,
    ) -> Result<()> {
        let list = match kind.rsplit('/').next().unwrap_or_default() {
            "clusters" | "managedclusters" => &mut self.clusters,
            "nodetypes" => &mut self.managed_types,
            "virtualmachinescalesets" => &mut self.scale_sets,
            "applications" => &mut self.applications,
            "services" => &mut self.services,
            "deployments" => return self.add_nested(resource, scope, loops, warnings),
            _ => return Ok(()),
        };
        let fields = ["type", "sku", "zones", "properties"].into_iter().filter_map(|key| resource.get(key));
        let name = resource.get("name").map(|name| scope.evaluate_name(name, loops));
        let position = list.len();
        list.push(resource.with(Data::Object(fields.map(|field| scope.evaluate(field, loops)).chain(name).collect())));
        // What is shared here is copied when it is read. `deploy` sees whether that spends the budget.
        let _ = scope.budget.weigh(&list[position], 0);
        let first_child = self.services.len();
        self.add_resources(resource, kind, scope, loops, warnings)?;
        if kind.ends_with("/applications") {
            self.parents.extend((first_child..self.services.len()).map(|child| (child, position)));
        }
        Ok(())
    }

    /// Bicep turns each module into a deployment with its template inline.
    fn add_nested(&mut self, resource: &Item, scope: &Scope, loops: &Loops, warnings: &mut Warnings) -> Result<()> {
        let properties = resource.need("properties")?;
        let Some(template) = properties.get("template").filter(|template| template.has("resources")) else {
            warnings
                .at(resource, "a linked template is not fetched; if it holds part of the cluster, give it as a file");
            return Ok(());
        };
        let reach = properties.descend(&["expressionEvaluationOptions", "scope"]).and_then(Item::spelling);
        if !reach.is_some_and(|reach| reach.eq_ignore_ascii_case("inner")) {
            return self.add_resources(template, "", scope, loops, warnings);
        }
        let given =
            properties.get("parameters").map_or(Ok(Vec::new()), |given| scope.evaluate(given, loops).as_pairs())?;
        self.add_resources(template, "", &Scope::new(template, given, scope.budget), &Loops::new(), warnings)
    }
}

fn is_deployed(resource: &Item, scope: &Scope, loops: &Loops, warnings: &mut Warnings) -> Result<bool> {
    let Some(condition) = resource.get("condition") else { return Ok(true) };
    match scope.evaluate(condition, loops) {
        Item { data: Data::Unknown(reason), .. } => {
            warnings.at(condition, format!("this condition is assumed to hold: {reason}"));
            Ok(true)
        }
        value => value.read(),
    }
}

/// The last part of a child resource's name, which starts with its parents'.
fn own_name(resource: &Item) -> Result<&str> {
    Ok(resource.required::<&str>("name")?.rsplit('/').next().unwrap_or_default().trim())
}
