//! Service Fabric placement expressions, compiled once into predicates.
//!
//! ```
//! use quorate_grammar::{Constraint, Pass};
//!
//! let constraint = Constraint::parse("Cores >= 8 && !(Tier == tin)")?;
//! let properties = |name: &str| match name {
//!     "Cores" => Some("16"),
//!     "Tier" => Some("gold"),
//!     _ => None,
//! };
//! assert!(constraint.matches(Pass::Ordinary, properties));
//! # Ok::<(), quorate_grammar::SyntaxError>(())
//! ```

mod comparison;
mod compile;
mod constraint;

pub use comparison::{Comparison, Identity, Operator};
pub use compile::{MAX_LENGTH, MAX_NESTING, SyntaxError};
pub use constraint::{Constraint, Pass};
