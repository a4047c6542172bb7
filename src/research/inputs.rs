//! From files, folders and lists to named problems.

use std::fs;
use std::path::{Path, PathBuf};

use quorate_formats::roadef::find_assignment;
use rustc_hash::FxHashSet;

use super::batch::Folder;
use crate::{Diagnostic, Source};

const EXTENSIONS: [&str; 3] = ["json", "jsonc", "vbp"];

/// The files of one problem.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// The first file's name, or its path within the folder that was searched, without the extension.
    pub name: String,
    /// A problem file, the Service Fabric files of one cluster, or a model and its assignment.
    pub files: Vec<PathBuf>,
}

impl Input {
    fn new(named_after: &Path, files: Vec<PathBuf>) -> Self {
        let parts: Vec<_> =
            named_after.with_extension("").iter().map(|part| part.to_string_lossy().into_owned()).collect();
        Self { name: parts.join("/"), files }
    }

    fn of_file(named_after: &Path, file: &Path) -> Self {
        Self::new(named_after, std::iter::once(file.to_path_buf()).chain(find_assignment(file)).collect())
    }
}

/// One problem for each file in `paths`, and for each `.json`, `.jsonc` or `.vbp` file below each folder, and
/// for each line of the file `list`. A model of machine reassignment counts too, with the assignment of its name.
///
/// Hidden entries, links to folders, batches' outputs and the folder `skipped` are passed over. No problem is read yet,
/// so a missing file is still an input, and fails alone later.
pub fn find_inputs(paths: &[PathBuf], list: Option<&Path>, skipped: Option<&Path>) -> Result<Vec<Input>, Diagnostic> {
    let skipped = skipped.and_then(|folder| fs::canonicalize(folder).ok());
    let mut inputs = Vec::new();
    for path in paths {
        if !path.is_dir() {
            inputs.push(Input::of_file(Path::new(path.file_name().unwrap_or_default()), path));
            continue;
        }
        let files = search(path, skipped.as_deref())?;
        if files.is_empty() {
            return Err(Diagnostic::in_file(path, "the folder holds no .json, .jsonc or .vbp file"));
        }
        inputs.extend(files.iter().map(|file| Input::of_file(file.strip_prefix(path).unwrap_or(file), file)));
    }
    let assignments: FxHashSet<_> = inputs.iter().filter_map(|input| input.files.get(1).cloned()).collect();
    inputs.retain(|input| !assignments.contains(&input.files[0]));
    if let Some(list) = list {
        inputs.extend(read_list(&Source::read(list)?));
    }
    Ok(inputs)
}

fn search(root: &Path, skipped: Option<&Path>) -> Result<Vec<PathBuf>, Diagnostic> {
    let (mut folders, mut files) = (vec![root.to_path_buf()], Vec::new());
    while let Some(folder) = folders.pop() {
        if skipped.is_some() && fs::canonicalize(&folder).ok().as_deref() == skipped {
            continue;
        }
        let failed = |error| Diagnostic::in_file(&folder, format!("cannot read the folder: {error}"));
        for entry in fs::read_dir(&folder).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let path = entry.path();
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            } else if entry.file_type().map_err(failed)?.is_dir() {
                folders.extend(Some(path).filter(|path| !Folder::is_at(path)));
            } else if path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
                || find_assignment(&path).is_some()
            {
                files.push(path);
            }
        }
    }
    files.sort_unstable();
    Ok(files)
}

/// Reads a list with one problem a line. Tabs part the files of one problem, and `#` starts a comment line.
///
/// Paths are relative to the list's folder.
fn read_list(list: &Source) -> Vec<Input> {
    let folder = list.path.parent().unwrap_or(Path::new(""));
    let lines = list.text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let read_line = |line: &str| {
        let paths: Vec<_> =
            line.split('\t').map(|path| path.trim().trim_matches('"')).filter(|path| !path.is_empty()).collect();
        Some(Input::new(Path::new(paths.first()?), paths.iter().map(|path| folder.join(path)).collect()))
    };
    lines.filter_map(read_line).collect()
}
