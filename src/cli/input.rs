//! Reading the files that a command names.

use std::path::{Path, PathBuf};

use anyhow::Result;
use quorate::formats::FileKind;
use quorate::formats::roadef::Processes;
use quorate::{Diagnostic, Fit, Plan, Problem, Source};

use super::output::{warn, warn_all};

/// Reads a file, or standard input for `-`.
pub(super) fn read(path: &Path) -> Result<Source, Diagnostic> {
    super::stop::while_reading(|| match path == Path::new("-") {
        true => Source::read_from(Path::new("<stdin>"), std::io::stdin().lock()),
        false => Source::read(path),
    })
}

/// Like [`read`], for a part of a problem, which may also be a folder.
pub(super) fn read_part(path: &Path) -> Result<Source, Diagnostic> {
    if path == Path::new("-") { read(path) } else { Source::read_part(path) }
}

/// Reads one problem from `paths`, and prints its warnings.
pub(super) fn load_problem(paths: &[impl AsRef<Path>]) -> Result<Problem> {
    Ok(load_with_processes(paths)?.0)
}

/// Like [`load_problem`], with the processes of an instance of machine reassignment.
pub(super) fn load_with_processes(paths: &[impl AsRef<Path>]) -> Result<(Problem, Option<Processes>)> {
    load(paths.iter().map(|path| read_part(path.as_ref())).collect::<Result<_, _>>()?)
}

/// Reads `PROBLEM… [PLAN]`, where the plan is known by its content. The problem comes back as the plan assumed it.
///
/// In `MODEL ASSIGNMENT SOLUTION` of machine reassignment, the solution is the plan.
pub(super) fn load_problem_and_plan(paths: &[PathBuf], fit: Fit) -> Result<(Problem, Option<Plan>)> {
    let mut sources = paths.iter().map(|path| read_part(path)).collect::<Result<Vec<_>, _>>()?;
    let plan = sources.iter().rposition(|source| sources.len() > 1 && FileKind::of(source) == FileKind::Plan);
    let is_solved = sources.len() == 3 && sources.iter().all(|source| FileKind::of(source) == FileKind::VectorPacking);
    let plan = plan.or(is_solved.then_some(2)).map(|position| sources.remove(position));
    let (problem, processes) = load(sources)?;
    let Some(source) = plan else { return Ok((problem, None)) };
    if let Some(processes) = processes.filter(|_| is_solved) {
        let plan = Plan::from(processes.read_solution(&problem, &source)?);
        return Ok((problem, Some(plan)));
    }
    let (problem, plan) = quorate::read_plan(problem, &source, fit)?;
    let (down, draining, added) = (plan.what_if.down.len(), plan.what_if.drain.len(), plan.what_if.add_nodes.len());
    if down + draining + added > 0 {
        let changes = format!("nodes down: {down}, draining: {draining}, added: {added}");
        warn(Diagnostic::in_file(&source.path, format!("taking the cluster as the plan supposes it ({changes})")));
    }
    Ok((problem, Some(plan)))
}

fn load(sources: Vec<Source>) -> Result<(Problem, Option<Processes>)> {
    let (loaded, processes) = quorate::formats::load::load_with_processes(sources)?;
    warn_all(&loaded.warnings);
    Ok((loaded.problem, processes))
}
