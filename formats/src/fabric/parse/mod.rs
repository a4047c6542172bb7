//! XML or JSON text to an [`Item`]. No message quotes the input.

pub(super) mod foreign;
mod json;
mod xml;

use std::sync::Arc;

use super::Result;
use super::item::{Data, Item};
use crate::{Diagnostic, Source};

/// The deepest nesting of elements, objects and lists.
pub(super) const MAX_DEPTH: usize = 64;
/// The largest Service Fabric file or reply, in bytes.
pub const MAX_DOCUMENT_BYTES: usize = 64 << 20;
/// The most values in one: each takes far more room in memory than in the file.
const MAX_VALUES: usize = 2_000_000;

pub(super) fn check_size(source: &Source) -> Result<()> {
    if source.text.len() > MAX_DOCUMENT_BYTES {
        let message = format!("a Service Fabric file has at most {MAX_DOCUMENT_BYTES} bytes");
        return Err(Diagnostic::in_file(&source.path, message));
    }
    Ok(())
}

pub(super) fn parse(source: Source) -> Result<Item> {
    check_size(&source)?;
    let text = source.text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let (first, start) = (text.chars().next(), source.text.len() - text.len());
    let reader = Reader { source: Arc::new(source), start };
    let parsed = match first {
        Some('<') => reader.xml(),
        Some('{' | '[' | '/') => reader.json(),
        Some(_) => Err(reader.error(0, "this is neither XML nor JSON")),
        None => return Err(Diagnostic::in_file(&reader.source.path, "the file is empty")),
    };
    // Other formats may begin with a comment or a bracket, and so be taken for XML or JSON at first.
    let text = reader.text();
    let is_data = text.starts_with('{') || (text.starts_with('<') && !text.starts_with("<#"));
    let format = || foreign::Format::of(&reader.source).filter(|_| !is_data);
    parsed.map_err(|error| format().map_or(error, |format| format.refuse(&reader.source)))
}

struct Reader {
    source: Arc<Source>,
    /// Where the document starts, after any blank space.
    start: usize,
}

impl Reader {
    fn text(&self) -> &str {
        &self.source.text[self.start..]
    }

    fn error(&self, offset: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(&self.source, self.start + offset, message)
    }

    fn item(&self, key: &str, offset: usize, data: Data) -> Item {
        Item { key: key.trim().into(), source: Arc::clone(&self.source), offset: self.start + offset, data }
    }

    fn check_depth(&self, offset: usize, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(self.error(offset, format!("the nesting is deeper than {MAX_DEPTH} levels")));
        }
        Ok(())
    }

    fn check_count(&self, offset: usize, values: usize) -> Result<()> {
        if values > MAX_VALUES {
            return Err(self.error(offset, format!("a Service Fabric file has at most {MAX_VALUES} values")));
        }
        Ok(())
    }
}
