//! Conflicts, remedies and remarks in the user's own names.

mod cause;
mod hints;
mod notes;
mod remedy;
mod rule;
mod words;

pub(crate) use cause::Wording;
pub(crate) use notes::plan_notes;
