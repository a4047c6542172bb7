//! Errors and warnings about input, with file, place and cause.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::Source;

/// An error or a warning about an input.
///
/// It never quotes the file around the place, since manifests hold secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Details {
    file: Option<PathBuf>,
    line_and_column: Option<(usize, usize)>,
    message: String,
    underlined: Option<(String, Range<usize>)>,
    help: Option<String>,
}

impl Diagnostic {
    /// A message about the inputs as a whole.
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details { message: message.into(), ..Details::default() }))
    }

    /// A message about a whole file.
    pub fn in_file(path: &Path, message: impl Into<String>) -> Self {
        let mut diagnostic = Self::new(message);
        diagnostic.0.file = Some(path.into());
        diagnostic
    }

    /// A message about the place `offset` bytes into `source`.
    pub fn at(source: &Source, offset: usize, message: impl Into<String>) -> Self {
        let before = &source.text.as_bytes()[..offset.min(source.text.len())];
        let line = before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let lines = before.iter().filter(|&&byte| byte == b'\n').count();
        let mut diagnostic = Self::in_file(&source.path, message);
        diagnostic.0.line_and_column = Some((lines + 1, String::from_utf8_lossy(line).chars().count() + 1));
        diagnostic
    }

    /// Adds the likely fix.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Shows a placement expression with the bytes of `span` underlined.
    pub fn underline(mut self, expression: &str, span: Range<usize>) -> Self {
        self.0.underlined = Some((expression.into(), span));
        self
    }

    /// The cause, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const CONTEXT: usize = 60;
        let Details { file, line_and_column, message, underlined, help } = &*self.0;
        match (file, line_and_column) {
            (Some(file), Some((line, column))) => write!(f, "{}:{line}:{column}: {message}", file.display())?,
            (Some(file), None) => write!(f, "{}: {message}", file.display())?,
            (None, _) => write!(f, "{message}")?,
        }
        if let Some((text, span)) = underlined {
            let width = |range: Range<usize>| text.get(range).map_or(0, |part| part.chars().count());
            let (start, length) = (width(0..span.start), width(span.clone()).clamp(1, CONTEXT));
            let skipped = start.saturating_sub(CONTEXT);
            let shown = text.chars().skip(skipped).take(start - skipped + length + CONTEXT);
            let shown: String = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
            write!(f, "\n    {shown}\n    {}{}", " ".repeat(start - skipped), "^".repeat(length))?;
        }
        help.iter().try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}

impl std::error::Error for Diagnostic {}
