//! Branch and price over node patterns, which bounds the cost of moves.
//!
//! The problem is decomposed by node (Dantzig-Wolfe). Each node picks a pattern within its capacities, and linking
//! rows make the patterns agree. With a price on each row, the nodes become independent knapsacks, and their optima
//! add up to a Lagrangian bound. That holds for any prices of at least zero, so the master that suggests the prices
//! may be as inexact as it likes. The bound itself is evaluated in whole numbers, from rounded prices.
//!
//! | File | Job |
//! |---|---|
//! | `relaxation`, `rows`, `zone_rows` | The blocks, and the rows that link them |
//! | `duals`, `pricing` | One block's knapsack at given prices |
//! | `master` | Prices and a fractional solution, from the patterns seen so far |
//! | `generation` | Column generation in one branch, and its bound |
//! | `variable`, `pseudo_costs`, `frontier`, `tree` | Branch and bound |
//! | `rounding` | Layouts from the fractional solution, and new rows where it cannot be placed |
//! | `audit`, `certify` | Tests against the incumbent, and the tree as a certificate |

mod audit;
mod certify;
mod duals;
mod frontier;
mod generation;
mod master;
mod pricing;
mod pseudo_costs;
mod relaxation;
mod rounding;
mod rows;
mod tree;
mod variable;
mod zone_rows;

pub(crate) use certify::grow_tree;
pub(crate) use tree::Tree;
