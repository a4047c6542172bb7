//! The tuned path.

use crate::Board;

pub(crate) fn solve(board: &Board) {
    let _ = crate::exact::solve_ilp(board);
}

pub(crate) fn tidy(_: &Board) {}
