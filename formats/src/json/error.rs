//! Serde's complaints, in plain words and with their place.

use std::fmt;

use quorate_models::{Finding, Step, closest};
use serde::de::{self, Expected, Unexpected};

use crate::{Diagnostic, Source};

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.0)]
pub(crate) struct Error(Box<(Finding, Option<usize>)>);

impl Error {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self(Box::new((Finding::new(message), None)))
    }

    pub(super) fn help(mut self, help: impl Into<String>) -> Self {
        self.0.0.help = Some(help.into());
        self
    }

    /// Places the error, unless a value further in has already done so.
    pub(super) fn at(mut self, offset: usize) -> Self {
        self.0.1.get_or_insert(offset);
        self
    }

    pub(super) fn under(mut self, step: impl Into<Step>) -> Self {
        self.0.0.place.0.insert(0, step.into());
        self
    }

    /// The text that was read begins `start` bytes into `source`.
    pub(crate) fn into_diagnostic(self, source: &Source, start: usize) -> Diagnostic {
        let (finding, offset) = *self.0;
        Diagnostic::at(source, start + offset.unwrap_or(0), "").about(&finding)
    }

    fn unknown(kind: &str, name: &str, known: &[&str]) -> Self {
        Self::new(format!("unknown {kind} `{name}`")).help(match closest(name, known.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("the {kind}s here are {}", known.join(", ")),
        })
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message.to_string())
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        // Text is never quoted: it may be a secret.
        let found = match found {
            Unexpected::Str(_) => "text".into(),
            Unexpected::Seq => "a list".into(),
            Unexpected::Map => "an object".into(),
            Unexpected::Unit => "null".into(),
            Unexpected::Bool(value) => value.to_string(),
            Unexpected::Signed(value) => value.to_string(),
            Unexpected::Unsigned(value) => value.to_string(),
            Unexpected::Float(value) => format!("{value:?}"),
            other => other.to_string(),
        };
        Self::new(format!("expected {expected}, found {found}"))
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("value", name, known)
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("key", name, known)
    }

    fn missing_field(name: &'static str) -> Self {
        Self::new(format!("the key `{name}` is missing"))
    }

    fn duplicate_field(name: &'static str) -> Self {
        Self::new(format!("the key `{name}` is given twice"))
    }
}
