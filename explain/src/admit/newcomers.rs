//! A problem with the services that are to be admitted, from their names and files.

use std::path::PathBuf;

use quorate_formats::load::doubts_beyond;
use quorate_formats::{Diagnostic, Source, fabric, problem_file};
use quorate_models::{Description, Finding, Place, Problem, ServiceId, Step};
use rustc_hash::FxHashSet;

use crate::names::find;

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
    let known = cluster.services.iter().map(|service| service.name.as_str());
    let mut services = names.iter().map(|name| find("service", name, known.clone())).collect::<Result<Vec<_>, _>>()?;
    let (old, mut warnings) = (cluster.services.len(), Vec::new());
    let mut problem = cluster;
    if let Some(first) = files.first().map(|source| source.path.clone()) {
        let (mut description, mut manifests) = (Description::clone(&problem.description), Vec::new());
        let (known, mut origins) =
            (FxHashSet::from_iter(problem.doubts().into_iter().map(|doubt| doubt.message)), Vec::new());
        for source in files {
            match problem_file::read_services(&source)? {
                Some(services) => {
                    description.services.extend(services);
                    origins.push((description.services.len(), source.path));
                }
                None => manifests.push(source),
            }
        }
        if !manifests.is_empty() {
            fabric::Imported { description, warnings } = fabric::import(Some(description), &manifests)?;
        }
        problem =
            problem_file::validate_joined(description, |fault, joined| locate_fault(fault, joined, old, &origins))?;
        if problem.services.len() == old {
            return Err(Diagnostic::in_file(&first, "no new service was found"));
        }
        let mut doubts = doubts_beyond(&problem, &warnings);
        doubts.retain(|doubt| !known.contains(&doubt.message));
        warnings.extend(doubts.into_iter().map(|doubt| locate(doubt, &problem, old, &origins)));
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

/// Places `doubt` by the name of a new service, since its position in the joined problem is in no file.
///
/// The services from `old` on are new. Each of `origins` is the position after a file's last service, with that file.
fn locate(doubt: Finding, problem: &Problem, old: usize, origins: &[(usize, PathBuf)]) -> Diagnostic {
    match doubt.place.0[..] {
        [Step::Key(ref list), Step::Index(index), ..] if list.as_str() == "services" && index >= old => {
            let (name, file) = (&problem.services[index].name, origins.iter().find(|&&(end, _)| index < end));
            let warning = file.map_or_else(|| Diagnostic::new(""), |(_, path)| Diagnostic::in_file(path, ""));
            let is_named = doubt.message.contains(&format!("`{name}`"));
            let warning = warning.about(&Finding { place: Place::default(), ..doubt });
            if is_named { warning } else { warning.context(&format!("`{name}`")) }
        }
        _ => Diagnostic::new("").about(&doubt).context("with the new services"),
    }
}

/// Places a `fault` in a new service by that service's file and name, and by the way from there to the value.
fn locate_fault(fault: &Finding, joined: &Description, old: usize, origins: &[(usize, PathBuf)]) -> Diagnostic {
    if let [Step::Key(list), Step::Index(index), within @ ..] = &fault.place.0[..]
        && list.as_str() == "services"
        && let Some((_, path)) = origins.iter().find(|&&(end, _)| (old..end).contains(index))
    {
        let fault = Finding { place: Place(within.to_vec()), ..fault.clone() };
        return Diagnostic::in_file(path, "").about(&fault).context(&format!("`{}`", joined.services[*index].name));
    }
    Diagnostic::new("").about(fault).context("with the new services")
}
