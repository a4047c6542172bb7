//! The ways in which work on the linear model ends early.

use crate::SolveError;
use crate::formulation::writer::Stopped;

/// Why work ended without its answer.
#[derive(Debug)]
pub(super) enum Halt {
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
    pub(super) fn into_result(result: Result<(), Self>) -> Result<(), SolveError> {
        match result {
            Ok(()) | Err(Self::Stopped) => Ok(()),
            Err(Self::TooLarge(size)) => Err(SolveError::TooLarge(size)),
            Err(Self::Failed(failure)) => Err(SolveError::Internal(failure)),
        }
    }
}
