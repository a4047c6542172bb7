//! The problem while it is put together, with the place that each part came from.

mod governed;
mod properties;
mod weights;

use std::collections::BTreeMap;
use std::sync::Arc;

use quorate_models::description::{Application, Metric, Node, NodeType, Service, Weight};
use quorate_models::{Description, Finding, Name, Problem, Step};
use rustc_hash::{FxHashMap, FxHashSet};

use super::item::Item;
use super::ports::Listeners;
use super::warnings::Warnings;
use super::{Imported, Result};
use crate::Diagnostic;

/// Parameters, loops and service types repeat their text, so small files can describe vast services.
const MAX_SERVICE_BYTES: usize = 128 << 20;

pub(super) struct Draft {
    pub(super) description: Description,
    pub(super) warnings: Warnings,
    /// By list and position in the description. What came from a problem file has no entry.
    origins: FxHashMap<(&'static str, usize), Item>,
    /// The services that a running cluster has, also those that are left out.
    pub(super) live: FxHashSet<Name>,
    /// The weights that services give each metric.
    pub(super) weights: BTreeMap<Name, Vec<Weight>>,
    /// The names of the shared packages.
    pub(super) packages: FxHashSet<Name>,
    /// The governed metrics that some service reserves, and the first that does.
    pub(super) governed: BTreeMap<Name, Item>,
    /// The services before this one came from a problem file.
    pub(super) first_service: usize,
    /// The constraints that are known to be well formed.
    pub(super) constraints: FxHashSet<String>,
    listeners: Listeners,
    service_bytes: usize,
    metrics: FxHashMap<Name, usize>,
}

impl Draft {
    pub(super) fn new(base: Description) -> Self {
        Self {
            first_service: base.services.len(),
            metrics: base.metrics.iter().enumerate().map(|(index, metric)| (metric.name.clone(), index)).collect(),
            packages: base.packages.iter().map(|package| package.name.clone()).collect(),
            governed: BTreeMap::new(),
            description: base,
            warnings: Warnings::default(),
            origins: FxHashMap::default(),
            live: FxHashSet::default(),
            weights: BTreeMap::new(),
            constraints: FxHashSet::default(),
            listeners: Listeners::default(),
            service_bytes: 0,
        }
    }

    pub(super) fn add_node_type(&mut self, node_type: NodeType, origin: &Item) {
        self.origins.insert(("nodeTypes", self.description.node_types.len()), origin.clone());
        self.description.node_types.push(node_type);
    }

    pub(super) fn add_node(&mut self, node: Node, origin: &Item) {
        self.origins.insert(("nodes", self.description.nodes.len()), origin.clone());
        self.description.nodes.push(node);
    }

    pub(super) fn add_service(&mut self, service: Service, origin: &Item) -> Result<()> {
        self.service_bytes += text_size(&service);
        if self.service_bytes > MAX_SERVICE_BYTES {
            return Err(origin.error(format!("this takes the services past their limit of {MAX_SERVICE_BYTES} bytes")));
        }
        self.origins.insert(("services", self.description.services.len()), origin.clone());
        self.description.services.push(service);
        Ok(())
    }

    /// The settings of the metric `name`, which `origin` is about to change.
    pub(super) fn metric(&mut self, name: &str, origin: Option<&Item>) -> &mut Metric {
        let metrics = &mut self.description.metrics;
        let index = *self.metrics.entry(name.into()).or_insert_with(|| {
            metrics.push(Metric { name: name.into(), ..Metric::default() });
            metrics.len() - 1
        });
        self.origins.extend(origin.map(|origin| (("metrics", index), origin.clone())));
        &mut metrics[index]
    }

    /// `review` sees the valid problem, and may add warnings.
    pub(super) fn finish(mut self, review: impl FnOnce(&Problem, &mut Warnings) -> Result<()>) -> Result<Imported> {
        self.drop_orphaned_affinities();
        self.listeners.keep_apart(&mut self.description.services, &mut self.warnings)?;
        self.list_applications();
        self.average_weights();
        self.warn_of_missing_capacities();
        let tested = self.check_properties();
        self.drop_secret_properties(&tested);
        let description = Arc::new(std::mem::take(&mut self.description));
        let problem = Problem::new(description.clone()).map_err(|finding| self.locate(&finding, &description))?;
        review(&problem, &mut self.warnings)?;
        drop(problem);
        Ok(Imported { description: Arc::unwrap_or_clone(description), warnings: self.warnings.into_list() })
    }

    fn drop_orphaned_affinities(&mut self) {
        let names: FxHashSet<Name> = self.description.services.iter().map(|service| service.name.clone()).collect();
        for (index, service) in self.description.services.iter_mut().enumerate().skip(self.first_service) {
            if let Some(affinity) = service.affinity.take_if(|affinity| !names.contains(&affinity.parent)) {
                let message = format!(
                    "the affinity of `{}` is left out, since its parent `{}` is in none of the files",
                    service.name, affinity.parent
                );
                self.warnings.at(&self.origins[&("services", index)], message);
            }
        }
    }

    /// Once one application is listed as a group, every application that a service names must be.
    fn list_applications(&mut self) {
        let Description { applications, services, .. } = &mut self.description;
        let mut listed: FxHashSet<Name> = applications.iter().map(|group| group.name.clone()).collect();
        if !listed.is_empty() {
            let named = services.iter().filter_map(|service| service.application.clone());
            let missing = named.filter(|name| listed.insert(name.clone()));
            applications.extend(missing.map(|name| Application { name, ..Application::default() }));
        }
    }

    /// Gives a fault in the assembled problem the place of the part that it concerns.
    fn locate(&self, finding: &Finding, description: &Description) -> Diagnostic {
        let part = match finding.place.0.as_slice() {
            [Step::Key(list), Step::Index(index), ..] => Some((list.as_str(), *index)),
            _ => None,
        };
        let origin = self.origins.iter().find(|(key, _)| Some(**key) == part).map(|(_, origin)| origin);
        let service = part.filter(|(list, _)| *list == "services").map(|(_, index)| &description.services[index]);
        let mut error = match (origin, service) {
            (Some(origin), Some(service)) => origin.error(format!("`{}`: {}", service.name, finding.message)),
            (Some(origin), None) => origin.error(&finding.message),
            (None, _) => Diagnostic::new(finding.to_string()),
        };
        if let (Some(expression), Some(span)) = (finding.expression(description), &finding.span) {
            error = error.underline(expression, span.clone());
        }
        finding.help.iter().fold(error, Diagnostic::help)
    }
}

/// About how much memory `service` takes, without the partitions that run.
fn text_size(service: &Service) -> usize {
    let loads = [&service.load, &service.primary_load].into_iter().flatten().flat_map(|load| &load.0);
    let names = (loads.map(|(metric, _)| metric).chain([&service.name]))
        .chain(service.application.iter().chain(&service.package))
        .chain(service.affinity.iter().map(|affinity| &affinity.parent))
        .chain(service.tags_required_to_place.iter().chain(&service.tags_required_to_run));
    let domains = service.policies.iter().map(|policy| policy.domain.as_deref().unwrap_or_default());
    let texts = names.map(Name::as_str).chain(domains).chain([service.constraint.as_str()]);
    let named = service.partitions.listed().iter().filter(|partition| partition.replicas.is_empty());
    size_of::<Service>()
        + texts.map(|text| size_of::<Name>() + text.len()).sum::<usize>()
        + named.map(|partition| size_of_val(partition) + partition.id.len()).sum::<usize>()
}
