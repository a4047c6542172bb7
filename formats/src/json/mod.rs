//! JSON as people save and type it, read in one pass into any `Deserialize` type, and written for people.

mod error;
mod reader;
mod tokens;
mod writer;

use quorate_models::description::Text;
use quorate_models::{Finding, Place, Step, limits};
use serde::{Deserialize, Deserializer};
use serde_json::Number;

use crate::{Diagnostic, Source};
pub(crate) use error::Error;
pub(crate) use tokens::Tokens;
pub use writer::{to_string, write};

/// The deepest nesting of lists and objects.
pub const MAX_DEPTH: usize = 128;

/// Reads `source` as a `T`.
///
/// Comments and trailing commas are allowed. Field and variant names match whatever their letter
/// case, hyphens and underscores. Numbers and Booleans may be written as text, and text as a number
/// or a Boolean. A key whose value is `null` is absent. An error gives line, column and likely fix.
///
/// Serde buffers `flatten` fields and `untagged` enums, so within those only the syntax is tolerant.
pub fn read<'a, T: Deserialize<'a>>(source: &'a Source) -> Result<T, Diagnostic> {
    let mut tokens = Tokens::new(&source.text);
    let value = T::deserialize(&mut tokens).and_then(|value| tokens.finish().map(|()| value));
    value.map_err(|error| error.into_diagnostic(source, 0))
}

/// Like [`read`], for one of Quorate's own files: an unsupported `version` is reported before anything else.
pub fn read_versioned<'a, T: Deserialize<'a>>(source: &'a Source) -> Result<T, Diagnostic> {
    let mut tokens = Tokens::new(&source.text);
    if matches!(tokens.enter(&"version".into()), Ok(true))
        && let Ok(version) = u64::deserialize(&mut tokens)
        && version != u64::from(limits::VERSION)
    {
        let age = if version > limits::VERSION.into() { "newer than this release reads" } else { "not supported" };
        let error = Diagnostic::at(source, tokens.offset(), format!("version {version} is {age}"));
        return Err(error.help(format!("this release of Quorate reads version {}", limits::VERSION)));
    }
    read(source)
}

/// Reads a `Number`, or an optional one, that may be written as text.
pub(crate) fn number<'de, D: Deserializer<'de>, T: From<Number>>(deserializer: D) -> Result<T, D::Error> {
    let text = Text::deserialize(deserializer)?;
    let number = text.trim().parse().ok().or_else(|| Number::from_f64(text.trim().parse().ok()?));
    number.map(T::from).ok_or_else(|| serde::de::Error::custom("expected a number"))
}

/// Gives `finding` the line and column of its place in `source`, or of the nearest value around that place.
///
/// It reads the text up to there, so it is not for use in a loop.
pub fn locate(source: &Source, finding: &Finding) -> Diagnostic {
    Diagnostic::at(source, offset_of(&source.text, &finding.place), "").about(finding)
}

fn offset_of(text: &str, place: &Place) -> usize {
    let mut tokens = Tokens::new(text);
    let mut reached = 0;
    let mut descend = |step: &Step| {
        reached = tokens.peek().is_ok().then(|| tokens.offset())?;
        tokens.enter(step).ok()?.then_some(())?;
        reached = tokens.peek().is_ok().then(|| tokens.offset())?;
        Some(())
    };
    place.0.iter().try_for_each(&mut descend);
    reached
}

/// The keys of the object that `text` holds, as far as its syntax is sound; `None` if it holds no object.
#[doc(hidden)]
pub fn top_keys(text: &str) -> Option<impl Iterator<Item = std::borrow::Cow<'_, str>>> {
    let mut tokens = Tokens::new(text);
    tokens.open_object().ok()?;
    let mut first = true;
    Some(std::iter::from_fn(move || {
        if !first {
            tokens.leap_value().ok()?;
        }
        tokens.next_key(std::mem::take(&mut first)).ok()?.map(|(key, _)| key)
    }))
}

/// Whether `text` holds a list, as far as its start tells.
pub(crate) fn is_list(text: &str) -> bool {
    let mut tokens = Tokens::new(text);
    tokens.peek().is_ok() && text.as_bytes().get(tokens.offset()) == Some(&b'[')
}

/// Whether two names differ at most in letter case, hyphens and underscores.
#[doc(hidden)]
pub fn same_name(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !matches!(byte, b'-' | b'_' | b' ')).map(|byte| byte.to_ascii_lowercase())
    }
    letters(one).eq(letters(other))
}
