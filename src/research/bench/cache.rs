//! Optima and bounds on disk, under the digest of the problem and its objectives.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Reference;
use crate::research::digest;
use crate::{Cost, Diagnostic, Objective, OutputFile, Problem, Source, Status};

/// The place of one problem in the cache.
pub(super) struct Entry {
    key: String,
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Content {
    reference: Reference,
    /// The time that the solver was given.
    milliseconds: u64,
    /// Covers the key too, so an entry that is damaged or under another's name counts as absent.
    checksum: String,
}

impl Entry {
    pub(super) fn new(folder: &Path, problem: &Problem, order: &[Objective], budget: Option<Cost>) -> Self {
        let order: Vec<_> = order.iter().map(|objective| objective.key()).collect();
        let key = digest(&(env!("CARGO_PKG_VERSION"), &*problem.description, order, budget.map(|cost| cost.0)));
        Self { path: folder.join(format!("{key}.json")), key }
    }

    /// The stored reference, if it is final or was given at least `time_limit`.
    pub(super) fn read(&self, time_limit: Duration) -> Option<Reference> {
        let Content { reference, milliseconds, checksum } =
            serde_json::from_str(&Source::read(&self.path).ok()?.text).ok()?;
        let is_final = matches!(reference.status, Status::Optimal | Status::Infeasible);
        let is_whole = checksum == digest(&(&self.key, &reference, milliseconds));
        (is_whole && (is_final || u128::from(milliseconds) >= time_limit.as_millis())).then_some(reference)
    }

    pub(super) fn write(&self, reference: &Reference, time_limit: Duration) -> Result<(), Diagnostic> {
        let milliseconds = time_limit.as_millis() as u64;
        let checksum = digest(&(&self.key, reference, milliseconds));
        let content = Content { reference: reference.clone(), milliseconds, checksum };
        let failed = |error| Diagnostic::in_file(&self.path, format!("cannot make the cache's folder: {error}"));
        self.path.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(failed)?;
        OutputFile::new(&self.path, &[] as &[&Path])?.write(|out| quorate_formats::json::write(out, &content, 1))
    }
}
