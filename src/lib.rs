//! Provably optimal replica layouts.

pub mod capture;
pub mod operate;
pub mod research;
