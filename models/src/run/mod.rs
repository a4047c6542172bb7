//! What a plan says of the run that made it. It lies here so that plans can be read and verified without a solver.

pub mod statistics;
mod status;
pub mod technique;

pub use status::{Measured, Progress, Status};
