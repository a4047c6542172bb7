//! A problem with the services that are to be admitted, from their names and files.

use quorate_formats::{Diagnostic, Source, fabric, problem_file};
use quorate_models::{Description, Finding, Problem, ServiceId};

/// A problem, and those of its services that do not run yet and ask for admission.
#[derive(Clone, Debug)]
pub struct Newcomers {
    /// The cluster with all services, old and new.
    pub problem: Problem,
    /// The new ones, in order.
    pub services: Vec<ServiceId>,
}

/// Takes as new the services of `cluster` that are in `names`, and adds those of `files`. Also returns warnings.
///
/// A file holds one service or several as the problem file writes them, or is one of an application's
/// Service Fabric files.
pub fn load_newcomers(
    cluster: Problem,
    names: &[&str],
    files: Vec<Source>,
) -> Result<(Newcomers, Vec<Diagnostic>), Diagnostic> {
    let known = || cluster.services.iter().map(|service| service.name.as_str());
    let find = |name: &&str| {
        let unknown = || Diagnostic::new("").about(&Finding::unknown("service", name, known()));
        known().position(|other| other == *name).ok_or_else(unknown)
    };
    let mut services = names.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    let (old, mut warnings) = (cluster.services.len(), Vec::new());
    let mut problem = cluster;
    if let Some(first) = files.first().map(|source| source.path.clone()) {
        let (mut description, mut manifests) = (Description::clone(&problem.description), Vec::new());
        for source in files {
            match problem_file::read_services(&source)? {
                Some(services) => description.services.extend(services),
                None => manifests.push(source),
            }
        }
        if !manifests.is_empty() {
            fabric::Imported { description, warnings } = fabric::import(Some(description), &manifests)?;
        }
        problem = problem_file::validate(description).map_err(|error| error.context("with the new services"))?;
        if problem.services.len() == old {
            return Err(Diagnostic::in_file(&first, "no new service was found"));
        }
    }
    services.extend(old..problem.services.len());
    services.sort_unstable();
    services.dedup();
    let runs = |&&index: &&usize| {
        problem.partitions[problem.services[index].partitions.clone()].iter().any(|own| !own.running.is_empty())
    };
    if let Some(&index) = services.iter().find(runs) {
        let error = Diagnostic::new(format!("`{}` is running already", problem.services[index].name));
        return Err(error.help("only a service without replicas can be admitted; use `quorate solve` for this one"));
    }
    Ok((Newcomers { problem, services: services.into_iter().map(ServiceId::new).collect() }, warnings))
}
