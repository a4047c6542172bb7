//! Errors and warnings about input, with file, place and cause.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use quorate_models::Finding;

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

    /// Takes the message and the help from `finding`.
    pub fn about(mut self, finding: &Finding) -> Self {
        const LONGEST_PLACE: usize = 12;
        let shows_place = (1..=LONGEST_PLACE).contains(&finding.place.0.len());
        self.0.message = if shows_place { finding.to_string() } else { finding.message.clone() };
        self.0.help.clone_from(&finding.help);
        self
    }

    /// Puts `context` in front of the message.
    pub fn context(mut self, context: &str) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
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
        let (file, message) = (file.as_ref().map(|file| file.to_string_lossy()), printable(message));
        match (file.as_deref().map(printable), line_and_column) {
            (Some(file), Some((line, column))) => write!(f, "{file}:{line}:{column}: {message}")?,
            (Some(file), None) => write!(f, "{file}: {message}")?,
            (None, _) => write!(f, "{message}")?,
        }
        if let Some((text, span)) = underlined {
            let width = |range: Range<usize>| text.get(range).map_or(0, |part| part.chars().count());
            let (start, length) = (width(0..span.start), width(span.clone()).clamp(1, CONTEXT));
            let skipped = start.saturating_sub(CONTEXT);
            let shown = text.chars().skip(skipped).take(start - skipped + length + CONTEXT);
            let shown: String = shown.map(|c| if steers_terminal(c) { ' ' } else { c }).collect();
            write!(f, "\n    {shown}\n    {}{}", " ".repeat(start - skipped), "^".repeat(length))?;
        }
        help.iter().try_for_each(|help| write!(f, "\n  help: {}", printable(help)))
    }
}

impl std::error::Error for Diagnostic {}

/// `text` with its control characters escaped, so that a terminal shows it and does not obey it.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers_terminal) {
        return text.into();
    }
    text.chars().map(|c| if steers_terminal(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Control characters, and those that reverse the direction of the text after them.
fn steers_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
