//! From any mix of input files to one problem.

use std::path::Path;

use quorate_models::{Finding, Problem};

use crate::{Diagnostic, FileKind, Source, fabric, problem_file, roadef, vbp};

const SECOND_PROBLEM: &str = "this is a second problem, and only one can be read at a time";

/// A problem, with what was doubtful in its files.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// The problem.
    pub problem: Problem,
    /// What was assumed, left out or found flawed. Show these to the user.
    pub warnings: Vec<Diagnostic>,
}

/// Reads a problem file, a `.vbp` file or Service Fabric's files, which may come with one problem file to build on.
///
/// A folder stands for Service Fabric's files in it. Two lists of numbers are a model and its assignment, for machine reassignment.
pub fn load(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Loaded, Diagnostic> {
    load_sources(paths.into_iter().map(|path| Source::read_part(path.as_ref())).collect::<Result<_, _>>()?)
}

/// Like [`load`], for the text of one file.
pub fn load_text(text: &str) -> Result<Loaded, Diagnostic> {
    load_sources(vec![Source::decode(Path::new("<text>"), text.as_bytes())?])
}

/// Like [`load`], for files that are already in memory.
pub fn load_sources(sources: Vec<Source>) -> Result<Loaded, Diagnostic> {
    Ok(load_with_processes(sources)?.0)
}

/// Like [`load_sources`]. For an instance of machine reassignment, it also gives what reads and writes solution files.
pub fn load_with_processes(sources: Vec<Source>) -> Result<(Loaded, Option<roadef::Processes>), Diagnostic> {
    if let [first, second, rest @ ..] = &sources[..]
        && [first, second].iter().all(|source| FileKind::of(source) == FileKind::VectorPacking)
        && vbp::read(first).is_err()
    {
        rest.first().map_or(Ok(()), |third| Err(Diagnostic::in_file(&third.path, SECOND_PROBLEM)))?;
        let (description, processes) = roadef::read([first, second])?;
        return Ok((Loaded { problem: problem_file::validate(description)?, warnings: Vec::new() }, Some(processes)));
    }
    Ok((load_cluster(sources)?, None))
}

fn load_cluster(sources: Vec<Source>) -> Result<Loaded, Diagnostic> {
    let (mut base, mut others) = (None, Vec::new());
    for source in sources {
        let refuse = |message: &str| Err(Diagnostic::in_file(&source.path, message));
        match FileKind::of(&source) {
            _ if source.is_folder() => others.push(source),
            _ if source.text.trim_start().is_empty() => return refuse("the file is empty"),
            FileKind::Other => others.push(source),
            FileKind::Plan => return refuse("this is a plan, and a problem is needed here"),
            _ if base.is_some() => return refuse(SECOND_PROBLEM),
            FileKind::Problem => base = Some(problem_file::read(&source)?),
            FileKind::VectorPacking => {
                let in_file = |error: Diagnostic| Diagnostic::in_file(&source.path, error.message());
                let description = vbp::read(&source).map_err(|error| match roadef::is_model(&source) {
                    true => Diagnostic::in_file(&source.path, "this is a model of machine reassignment")
                        .help("name the file with its initial assignment after it"),
                    false => error,
                })?;
                base = Some((problem_file::validate(description).map_err(in_file)?, Vec::new()));
            }
        }
    }
    if others.is_empty() {
        let (problem, warnings) = base.ok_or_else(|| Diagnostic::new("no input file was given"))?;
        return Ok(Loaded { problem, warnings });
    }
    let base = base.map(|(problem, _)| problem.into_description());
    let fabric::Imported { description, mut warnings } = fabric::import(base, &others)?;
    let problem = problem_file::validate(description)?;
    let doubts = doubts_beyond(&problem, &warnings);
    warnings.extend(doubts.iter().map(|finding| Diagnostic::new("").about(finding)));
    Ok(Loaded { problem, warnings })
}

/// The doubts about `problem`, but for the missing properties that its import has `said`, with their places.
#[doc(hidden)]
pub fn doubts_beyond(problem: &Problem, said: &[Diagnostic]) -> Vec<Finding> {
    let said: Vec<_> = said.iter().filter_map(|one| Some(one.message().split_once(", so none can take")?.0)).collect();
    let mut doubts = problem.doubts();
    doubts.retain(|doubt| !said.iter().any(|said| doubt.message.ends_with(said)));
    doubts
}
