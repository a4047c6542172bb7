//! The command line and the library's front door, end to end.

mod advance;
mod bad_input;
mod balance;
mod check;
mod help;
mod library;
#[cfg(unix)]
mod limits;
mod manual;
mod near_misses;
mod nothing_lost;
mod reassignment;
mod settings;
mod size;
mod solve;
mod stored;
mod summary;
#[path = "../support/mod.rs"]
mod support;
mod surface;
mod time_limit;
mod tools;
mod tradeoff;
