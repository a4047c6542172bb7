//! The linear model, HiGHS and varisat.
