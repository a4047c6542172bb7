//! From any mix of input files to one problem.

use std::path::Path;

use quorate_models::{Finding, Problem};

use crate::{Diagnostic, FileKind, Source, fabric, problem_file, vbp};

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
/// A folder stands for Service Fabric's files in it.
pub fn load(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Loaded, Diagnostic> {
    load_sources(paths.into_iter().map(|path| Source::read_part(path.as_ref())).collect::<Result<_, _>>()?)
}

/// Like [`load`], for the text of one file.
pub fn load_text(text: &str) -> Result<Loaded, Diagnostic> {
    load_sources(vec![Source::decode(Path::new("<text>"), text.as_bytes())?])
}

/// Like [`load`], for files that are already in memory.
pub fn load_sources(sources: Vec<Source>) -> Result<Loaded, Diagnostic> {
    let (mut base, mut others) = (None, Vec::new());
    for source in sources {
        let refuse = |message: &str| Err(Diagnostic::in_file(&source.path, message));
        match FileKind::of(&source) {
            _ if source.is_folder() => others.push(source),
            _ if source.text.trim_start().is_empty() => return refuse("the file is empty"),
            FileKind::Other => others.push(source),
            FileKind::Plan => return refuse("this is a plan, and a problem is needed here"),
            _ if base.is_some() => return refuse("this is a second problem, and only one can be read at a time"),
            FileKind::Problem => base = Some(problem_file::read(&source)?),
            FileKind::VectorPacking => {
                let in_file = |error: Diagnostic| Diagnostic::in_file(&source.path, error.message());
                base = Some((problem_file::validate(vbp::read(&source)?).map_err(in_file)?, Vec::new()));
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
