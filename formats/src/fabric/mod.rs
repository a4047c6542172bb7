//! Service Fabric's own files, told apart by their content.

use quorate_models::Description;

use crate::{Diagnostic, Source};

/// A problem put together from Service Fabric's files.
#[derive(Clone, Debug)]
pub struct Imported {
    /// The problem. [`Problem::new`](quorate_models::Problem::new) accepts it.
    pub description: Description,
    /// What was assumed, left out or found flawed.
    pub warnings: Vec<Diagnostic>,
}

/// Turns `sources` into one problem, on top of `base` if a problem file was given beside them.
pub fn import(_base: Option<Description>, _sources: &[Source]) -> Result<Imported, Diagnostic> {
    Err(Diagnostic::new("not a problem file"))
}
