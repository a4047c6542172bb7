//! Local search on one layout: its state, its moves and the methods that remove overloads.

pub(crate) mod admission;
pub(crate) mod anneal;
pub(crate) mod best_move;
pub(crate) mod breakout;
pub(crate) mod cost_scale;
pub(crate) mod descent;
pub(crate) mod index_set;
pub(crate) mod journal;
pub(crate) mod moves;
pub(crate) mod penalty;
pub(crate) mod placing;
pub(crate) mod presolve;
pub(crate) mod side_constraints;
pub(crate) mod state;
