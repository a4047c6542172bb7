//! An input file's text, with the name that messages give it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::Diagnostic;

/// The largest input file.
pub const MAX_FILE_BYTES: u64 = 1 << 30;

/// A decoded input file.
#[derive(Clone, Debug)]
pub struct Source {
    /// Where it came from, for messages and for finding its neighbours.
    pub path: PathBuf,
    /// Its content.
    pub text: String,
}

impl Source {
    /// Text that is already in memory.
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        Self { path: path.into(), text: text.into() }
    }

    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let failed = |error: std::io::Error| Diagnostic::in_file(path, format!("cannot read the file: {error}"));
        let too_large = || Diagnostic::in_file(path, format!("the file is larger than {MAX_FILE_BYTES} bytes"));
        let file = File::open(path).map_err(failed)?;
        let size = file.metadata().map_err(failed)?.len();
        if size > MAX_FILE_BYTES {
            return Err(too_large());
        }
        let mut bytes = Vec::with_capacity(size as usize);
        if file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(failed)? as u64 > MAX_FILE_BYTES {
            return Err(too_large());
        }
        Self::decode(path, &bytes)
    }

    /// Decodes UTF-8, or UTF-16 with a byte order mark.
    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Self, Diagnostic> {
        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
        let source = Self::new(path, text);
        if malformed {
            let at = source.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            let error = Diagnostic::at(&source, at, format!("the text is not valid {}", encoding.name()));
            return Err(error.help("save the file as UTF-8"));
        }
        Ok(source)
    }
}
