//! Readers and writers for Quorate's and Service Fabric's files. Text in, models out.

mod diagnostic;
pub mod fabric;
pub mod multicluster;
pub mod operate;
mod source;
pub mod vbp;

pub use diagnostic::Diagnostic;
pub use source::{MAX_FILE_BYTES, Source};
