//! The whole problem as one linear model, for HiGHS, varisat and other solvers.

mod adder;
mod callback;
#[cfg(unix)]
mod child;
mod cnf;
mod core;
mod count;
mod decide;
mod digits;
mod encode;
mod export;
mod guesses;
mod halt;
mod highs;
mod ilp;
mod neighbourhood;
mod program;
mod refutation;
mod sat;
mod size;
mod worker;

pub use self::core::find_core;
pub(crate) use count::{TreeRoom, counted_facts};
pub use export::{Format, export};
pub(crate) use ilp::{solve_ilp, solve_stage};
#[doc(hidden)]
pub use neighbourhood::{Neighbourhood, NeighbourhoodSize, Reoptimisation, Reoptimised, reoptimise};
#[doc(hidden)]
pub use program::{Program, Solved, Terms, weigh};
pub(crate) use refutation::{Refutation, refute};
pub use refutation::{formula, formula_until};
pub(crate) use sat::solve_sat;
pub use size::model_size;
