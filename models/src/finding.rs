//! Errors and warnings about a description, with the place that they concern.

use std::fmt;
use std::ops::Range;

use crate::{Description, Name};

/// One step from the top of a description towards a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// A field or map key, spelt as in the problem file.
    Key(Name),
    /// A position in a list.
    Index(usize),
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Self::Key(key.into())
    }
}

impl From<usize> for Step {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

/// The way to a value, shown as `services[2].load.Cpu`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place(pub Vec<Step>);

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            Step::Key(key) if position == 0 => write!(f, "{key}"),
            Step::Key(key) => write!(f, ".{key}"),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

/// Something wrong or doubtful in a description.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
pub struct Finding {
    /// Where it is.
    pub place: Place,
    /// What it is.
    pub message: String,
    /// The likely fix.
    pub help: Option<String>,
    /// For a placement expression, the bytes of its text to underline.
    pub span: Option<Range<usize>>,
}

impl Finding {
    /// A finding at the top of the description; [`Finding::under`] gives it its place.
    pub fn new(message: impl Into<String>) -> Self {
        Self { place: Place::default(), message: message.into(), help: None, span: None }
    }

    /// Reports a `name` that is none of the `known` ones, and suggests the nearest.
    pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let help = closest(name, known).map(|near| format!("did you mean `{near}`?"));
        Self { help, ..Self::new(format!("there is no {kind} named `{name}`")) }
    }

    /// The placement expression of `description` that its span refers to, if it has one.
    pub fn expression<'a>(&self, description: &'a Description) -> Option<&'a str> {
        self.span.as_ref()?;
        match *self.place.0.as_slice() {
            [_, Step::Index(service), _, Step::Index(quota), ..] => {
                Some(&description.services.get(service)?.quotas.get(quota)?.constraint)
            }
            [_, Step::Index(service), ..] => Some(&description.services.get(service)?.constraint),
            _ => Some(&description.settings.constraint),
        }
    }

    /// Adds the likely fix.
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Puts `step` in front of the place.
    pub fn under(mut self, step: impl Into<Step>) -> Self {
        self.place.0.insert(0, step.into());
        self
    }

    /// Puts `list[index]` in front of the place.
    pub fn in_item(self, list: &str, index: usize) -> Self {
        self.under(index).under(list)
    }
}

/// The candidate that `name` most likely misspells, if any is near enough.
pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_COMPARED: usize = 256;
    let name = name.to_lowercase();
    let tolerance = name.len().div_ceil(3);
    candidates
        .into_iter()
        .filter(|candidate| name.len() <= LONGEST_COMPARED && candidate.len().abs_diff(name.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= tolerance)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}
