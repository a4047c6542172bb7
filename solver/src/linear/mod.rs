//! The whole problem as one linear model, for HiGHS, varisat and other solvers.

mod adder;
mod callback;
#[cfg(unix)]
mod child;
mod cnf;
mod core;
mod count;
mod digits;
mod encode;
mod export;
mod highs;
mod ilp;
mod refutation;
mod sat;
mod size;
mod worker;

use quorate_models::{Objective, Values};

pub use self::core::find_core;
pub(crate) use count::TreeRoom;
pub use export::{Format, export};
pub(crate) use ilp::{solve_ilp, solve_stage};
pub(crate) use refutation::{Refutation, refute};
pub use refutation::{formula, formula_until};
pub(crate) use sat::solve_sat;
pub use size::model_size;

use crate::formulation::writer::Stopped;
use crate::{SharedState, SolveError};

/// Why work ended without its answer.
#[derive(Debug)]
enum Halt {
    /// The shared state is over, or the effort that was allowed is spent.
    Stopped,
    TooLarge(String),
    Failed(String),
}

impl From<Stopped> for Halt {
    fn from(Stopped: Stopped) -> Self {
        Self::Stopped
    }
}

impl Halt {
    /// A stop is no error: the shared state holds what there is.
    fn into_result(result: Result<(), Self>) -> Result<(), SolveError> {
        match result {
            Ok(()) | Err(Self::Stopped) => Ok(()),
            Err(Self::TooLarge(size)) => Err(SolveError::TooLarge(size)),
            Err(Self::Failed(failure)) => Err(SolveError::Internal(failure)),
        }
    }
}

/// Later stages as they would be if `unplaced`, and `reserve` where it comes next, met their bounds.
/// The boldest hope is first.
fn hopeful_ceilings(shared: &SharedState) -> Vec<(Objective, Values)> {
    let mut ceilings = shared.open_ceilings();
    let hoped = |pair: &&[Objective]| matches!(pair[0], Objective::Unplaced | Objective::Reserve);
    let stages = shared.order.windows(2).take_while(hoped).map(|pair| {
        ceilings[pair[0]] = shared.bound(pair[0], &ceilings);
        (pair[1], ceilings)
    });
    let mut stages: Vec<_> = stages.collect();
    stages.reverse();
    stages
}
