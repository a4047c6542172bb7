//! The whole problem as one linear model, for HiGHS, varisat and other solvers.

use crate::{Board, SolveError};

pub(crate) fn solve_ilp(_: &Board) -> Result<(), SolveError> {
    Ok(())
}

pub(crate) fn solve_sat(_: &Board) -> Result<(), SolveError> {
    Ok(())
}
