//! The tolerant JSON reader, the problem file and a plan's layout.

mod layout;
mod reading;
