//! The command line and the library's front door, end to end.

mod bad_input;
mod check;
mod library;
mod manual;
mod nothing_lost;
mod solve;
mod stored;
#[path = "../support/mod.rs"]
mod support;
mod tools;
