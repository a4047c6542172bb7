//! The certificate file.

use std::io::{self, Write};

use quorate_formats::json::{self, same_name, top_keys};
use quorate_formats::{Diagnostic, Source};
use serde::{Deserialize, Serialize};

use crate::Evidence;

/// Each proof, need, branch and lemma gets a line.
const RECORD_DEPTH: usize = 5;

/// Evidence, and what it was made for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct CertificateFile {
    /// The format's version: 1.
    pub(super) version: u32,
    /// They tell a changed or mixed-up file from a proof that fails. No proof rests on them.
    pub(super) digests: Digests,
    /// The proofs.
    pub(super) evidence: Evidence,
}

/// BLAKE3 digests of what three files say, however they are formatted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Digests {
    /// Of the problem.
    pub(super) problem: String,
    /// Of the plan's status, budget, objectives and layout.
    pub(super) plan: String,
    /// Of the evidence.
    pub(super) evidence: String,
}

impl CertificateFile {
    /// Reads a certificate.
    pub(super) fn read(source: &Source) -> Result<Self, Diagnostic> {
        let is_foreign = |key: &str| ["layout", "status", "services", "nodes"].iter().any(|name| same_name(key, name));
        if top_keys(&source.text).is_none_or(|keys| keys.take(3).any(|key| is_foreign(&key))) {
            let error = Diagnostic::in_file(&source.path, "this is not a certificate");
            return Err(error.help("`quorate solve --certificate FILE` writes one"));
        }
        json::read_versioned(source)
    }

    /// Writes it.
    pub(super) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        json::write(out, self, RECORD_DEPTH)
    }
}
