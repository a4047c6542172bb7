//! Conflicts, remedies and remarks in the user's own names.

mod advice;
mod cause;
mod hints;
mod notes;
mod objectives;
mod price;
mod remedy;
mod rule;
mod why;
mod words;

pub use advice::cluster_notes;
pub(crate) use cause::Wording;
pub use objectives::check_objectives;
pub use price::Otherwise;
pub(crate) use why::find;
pub use why::{NodeReason, Query, Why, why};
pub(crate) use words::list_some;
