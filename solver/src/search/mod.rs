//! Local search on one layout. It finds layouts; only [`presolve`] also proves something.
//!
//! [`state`] holds the layout, and the other files add methods to it, from the bottom up:
//!
//! | Files | Job |
//! |---|---|
//! | `overload`, `side_constraints`, `band_tracker`, `accounting`, `journal` | Keep the penalised cost up to date, and take changes back |
//! | `moves`, `best_move`, `band_moves`, `band_proposals`, `hinges`, `cost_proposals`, `repair` | Define the moves, and find good ones |
//! | `greedy`, `placing`, `presolve`, `admission` | Place whole partitions |
//! | `breakout`, `anneal`, `balancing`, `cost_annealing`, `descent` with `penalty` and `exchange` | Search |

mod accounting;
mod admission;
mod anneal;
pub(crate) mod balancing;
mod band_moves;
mod band_proposals;
mod band_tracker;
pub(crate) mod best_move;
mod breakout;
pub(crate) mod cost_annealing;
mod cost_proposals;
pub(crate) mod cost_scale;
pub(crate) mod descent;
mod exchange;
pub(crate) mod greedy;
mod hinges;
pub(crate) mod index_set;
mod journal;
pub(crate) mod moves;
mod overload;
pub(crate) mod penalty;
mod placing;
pub(crate) mod presolve;
mod repair;
mod side_constraints;
pub(crate) mod state;
mod urn;
