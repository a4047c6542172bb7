//! What the linear model is written in: variables, sums and rows, and the variables that place replicas.
//!
//! It lies below the rules and the objectives, which write their own rows, and below `linear`, which solves them.

pub(crate) mod choices;
pub(crate) mod model;
pub(crate) mod writer;
