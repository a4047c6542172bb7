//! Conflicts, remedies and remarks in the user's own names.

mod advice;
mod cause;
mod ending;
mod headroom;
mod hints;
mod notes;
mod objectives;
mod remedy;
mod rule;
mod summary;
mod tolerating;

pub use advice::cluster_notes;
pub(crate) use cause::Wording;
pub use cause::to_plan;
pub use ending::describe_ending;
pub use headroom::advise_on_load;
pub(crate) use hints::NearMisses;
pub use objectives::check_objectives;
pub use remedy::describe_additions;
pub(crate) use rule::exclusion;
pub use summary::describe_causes;
