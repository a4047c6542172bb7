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

    /// Reads one part of a problem: a file, or a folder, which stands for Service Fabric's files in it.
    pub fn read_part(path: &Path) -> Result<Self, Diagnostic> {
        if path.is_dir() { Ok(Self::new(path, "")) } else { Self::read(path) }
    }

    /// Whether this stands for the files in a folder.
    pub fn is_folder(&self) -> bool {
        self.text.is_empty() && self.path.is_dir()
    }

    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        if path.is_dir() {
            return Err(Diagnostic::in_file(path, "cannot read the file: it is a folder").help("name the file in it"));
        }
        let file = File::open(path).map_err(|error| unreadable(path, error))?;
        let size = file.metadata().map_or(0, |metadata| metadata.len());
        if size > MAX_FILE_BYTES {
            return Err(too_large(path));
        }
        Self::read_sized(path, file, size as usize)
    }

    /// Reads `input` to its end; `path` is its name in messages.
    pub fn read_from(path: &Path, input: impl Read) -> Result<Self, Diagnostic> {
        Self::read_sized(path, input, 0)
    }

    fn read_sized(path: &Path, input: impl Read, expected: usize) -> Result<Self, Diagnostic> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(expected).map_err(|error| unreadable(path, error.into()))?;
        let size = input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, error))?;
        if size as u64 > MAX_FILE_BYTES {
            return Err(too_large(path));
        }
        // Plain UTF-8 needs no second copy.
        match String::from_utf8(bytes) {
            Ok(text) if !text.starts_with('\u{feff}') => Ok(Self::new(path, text)),
            Ok(text) => Self::decode(path, text.as_bytes()),
            Err(error) => Self::decode(path, error.as_bytes()),
        }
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

fn unreadable(path: &Path, error: std::io::Error) -> Diagnostic {
    Diagnostic::in_file(path, format!("cannot read the file: {error}"))
}

fn too_large(path: &Path) -> Diagnostic {
    Diagnostic::in_file(path, format!("the file is larger than {MAX_FILE_BYTES} bytes"))
}
