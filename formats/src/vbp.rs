//! Vector bin packing instances (`.vbp`).

use quorate_models::Description;

use crate::{Diagnostic, Source};

/// Reads an instance as a problem for `--minimize nodes`.
pub fn read(source: &Source) -> Result<Description, Diagnostic> {
    Err(Diagnostic::in_file(&source.path, "not a problem file"))
}
