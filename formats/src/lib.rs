//! Problems and plans to and from files, Service Fabric's among them, and what every summary is made of.

pub mod cause;
mod diagnostic;
#[doc(hidden)]
pub mod drain;
pub mod fabric;
pub mod json;
mod kind;
pub mod layout;
pub mod load;
mod named;
mod numbers;
#[doc(hidden)]
pub mod outage;
mod output;
pub mod overview;
#[doc(hidden)]
pub mod pace;
mod percent;
pub mod plan;
pub mod plan_file;
pub mod problem_file;
pub mod quorum;
pub mod roadef;
mod source;
#[doc(hidden)]
pub mod text;
mod time;
pub mod vbp;
pub mod verdict;
mod what_if;

pub use diagnostic::{Diagnostic, printable};
pub use kind::FileKind;
pub use output::OutputFile;
pub use percent::Percent;
pub use plan::{Plan, PlanStatus};
pub use source::{MAX_FILE_BYTES, Source};
pub use time::parse_time;
pub use what_if::{WhatIf, replace_settings};
