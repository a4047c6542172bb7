//! Why a problem cannot be placed, what would help, and what can be done meanwhile.
//!
//! Everything here asks questions of derived problems: some of the partitions, under some of the
//! rules. Counting answers where it can, and the solvers answer the rest.

mod admit;
mod alone;
mod assumption;
mod best_effort;
mod change;
mod conflict;
mod counting;
mod diagnosis;
mod exclusion;
mod growth;
mod judge;
mod minimal_core;
mod more_nodes;
mod names;
mod newcomers;
mod oracle;
mod plan;
mod question;
mod remedy;
mod run;
mod standing;
mod trial;
mod unusable;
mod what_if;
mod why;
mod wording;

pub use admit::{Admission, AdmitError, MetricAdmission, Newcomers, admit, load_newcomers};
pub use assumption::Assumption;
pub use best_effort::solve_best_effort;
pub use change::{Change, Remedy};
pub use conflict::{Citation, Conflict, Shortfall};
pub use counting::count_shortfalls;
pub use exclusion::Exclusion;
pub use newcomers::solve_with_newcomers;
pub use plan::{Fallback, solve_to_plan};
pub use question::Demand;
pub use quorate_solver::engine::Oversize;
pub use run::{ConflictHook, Explanation, solve};
pub use standing::{Standing, standings};
pub use unusable::{Unusable, unusable_nodes};
pub use what_if::{solve_with_replica_on, solve_without_replica_on};
pub use why::{Difference, NodeReason, NodeStanding, Otherwise, Query, Why, why};
pub use wording::{
    advise_on_load, check_objectives, cluster_notes, describe_additions, describe_causes, describe_ending, to_plan,
};
