//! Tells input files apart by their content.

use crate::Source;
use crate::json::{same_name, top_keys};

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// A Quorate problem, sound or not.
    Problem,
    /// A Quorate plan, sound or not.
    Plan,
    /// A list of numbers: a vector bin packing instance, or one of the files of machine reassignment.
    VectorPacking,
    /// Anything else: one of Service Fabric's files, or nothing that Quorate reads.
    Other,
}

const PROBLEM_KEYS: [&str; 9] =
    ["$schema", "settings", "metrics", "nodeTypes", "nodes", "multiCluster", "applications", "packages", "cost"];

impl FileKind {
    /// Looks at as little of `source` as it takes.
    pub fn of(source: &Source) -> Self {
        let Some(keys) = top_keys(&source.text) else {
            let is_named_vbp = source.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("vbp"));
            let is_numeric = source.text.trim_start().starts_with(|first: char| first.is_ascii_digit());
            return if is_named_vbp || is_numeric { Self::VectorPacking } else { Self::Other };
        };
        let (mut has_version, mut has_status, mut is_foreign) = (false, false, false);
        for key in keys {
            let is = |name: &&str| same_name(&key, name);
            match ["layout", "services", "version", "status", "terraform_version"].iter().find(|name| is(name)).copied()
            {
                Some("layout") => return Self::Plan,
                Some("services") => return Self::Problem,
                Some("terraform_version") => return Self::Other,
                Some("version") => has_version = true,
                Some(_) => has_status = true,
                None => is_foreign |= !PROBLEM_KEYS.iter().any(is),
            }
        }
        match (has_version, has_status) {
            (true, true) => Self::Plan,
            (false, _) if is_foreign || has_status => Self::Other,
            _ => Self::Problem,
        }
    }
}
