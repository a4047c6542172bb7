//! Causes, remedies, best effort, `why` and `admit`.
//!
//! `QUORATE_CASES` sets how many problems each property test draws, and `QUORATE_SEED` the first seed.

mod admit;
mod avoid;
mod best_effort;
mod causes;
mod clusters;
mod conflicts;
mod crowding;
#[path = "../../solver/tests/support/exhaustive.rs"]
mod exhaustive;
mod judge;
mod names;
mod objectives;
mod pins;
mod quotas;
mod stateless_only;
#[path = "../support/mod.rs"]
mod support;
#[path = "../../solver/tests/support/tiny.rs"]
mod tiny;
mod tolerate;
mod why;

use std::num::NonZeroUsize;
use std::time::Duration;

use quorate::{Options, Problem};
use tiny::Case;

impl Case {
    fn problem(&self) -> Problem {
        Problem::new(self.description.clone()).unwrap_or_else(|finding| panic!("{finding:?}\n{self}"))
    }

    /// With so long a limit, a busy machine leaves no question undecided.
    fn options(&self) -> Options {
        Options {
            minimize: self.minimize.clone(),
            max_move_cost: self.budget,
            threads: Some(NonZeroUsize::MIN),
            time_limit: Duration::from_secs(3600),
            ..Options::default()
        }
    }
}
