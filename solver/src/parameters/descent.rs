//! Quadratic-penalty descent.
