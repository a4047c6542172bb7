//! Readers and writers for Quorate's and Service Fabric's files. Text in, models out.

pub mod cause;
pub mod certificate;
mod diagnostic;
pub mod fabric;
pub mod json;
mod kind;
pub mod layout;
pub mod multicluster;
pub mod operate;
pub mod plan_file;
pub mod problem_file;
mod source;
pub mod vbp;

pub use diagnostic::{Diagnostic, printable};
pub use kind::FileKind;
pub use source::{MAX_FILE_BYTES, Source};
