//! Writing a file so that nothing is lost.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use same_file::Handle;

use crate::Diagnostic;
use crate::fabric::may_be_read_unasked;

/// A place to write to that is none of the inputs. A file there is replaced whole or not at all.
#[derive(Clone, Debug)]
pub struct OutputFile {
    path: PathBuf,
}

impl OutputFile {
    /// Refuses a `path` that is one of `inputs` or cannot be written. Call it before the long work.
    ///
    /// The input `-` is standard input. A file counts as an input if it may be read unasked: a service manifest,
    /// startup services, or with a folder among `inputs`, any of Service Fabric's files.
    pub fn new(path: impl Into<PathBuf>, inputs: &[impl AsRef<Path>]) -> Result<Self, Diagnostic> {
        let output = Self { path: path.into() };
        let with_folders = || inputs.iter().any(|input| input.as_ref().is_dir());
        if let Some(own) = identify(&output.path)
            && (inputs.iter().any(|input| is_input(&own, input.as_ref()))
                || may_be_read_unasked(&output.path, own.as_file(), with_folders()))
        {
            let error = Diagnostic::in_file(&output.path, "the output would overwrite this input");
            return Err(error.help("choose another name for the output"));
        }
        if !output.is_stream() {
            output.open().and_then(AtomicWriteFile::discard).map_err(|error| output.failed(&error))?;
        }
        Ok(output)
    }

    /// The path as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes what `content` produces. If that fails, an existing file stays as it was.
    pub fn write(&self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Diagnostic> {
        let fill = |file: &mut dyn Write| {
            let mut out = BufWriter::new(file);
            content(&mut out).and_then(|()| out.flush())
        };
        let written = if self.is_stream() {
            File::options().append(true).open(&self.path).and_then(|mut stream| fill(&mut stream))
        } else {
            self.open().and_then(|mut file| fill(&mut file).and_then(|()| file.commit()))
        };
        match written {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(self.failed(&error)),
            _ => Ok(()),
        }
    }

    /// Devices and pipes cannot be replaced, nor can a file that is reached as an open descriptor.
    fn is_stream(&self) -> bool {
        let is_descriptor =
            ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|start| self.path.starts_with(start));
        is_descriptor
            || (cfg!(windows) && self.path.as_os_str().eq_ignore_ascii_case("NUL"))
            || fs::metadata(&self.path).is_ok_and(|found| !found.is_file() && !found.is_dir())
    }

    /// The file that writing to `path` replaces or makes, with every symbolic link followed.
    pub fn resolve(path: &Path) -> PathBuf {
        const MOST_LINKS: usize = 40;
        let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
        let last = std::iter::successors(std::path::absolute(path).ok(), follow).take(MOST_LINKS).last();
        let last = last.unwrap_or_else(|| path.into());
        let in_real_folder = || Some(last.parent()?.canonicalize().ok()?.join(last.file_name()?));
        last.canonicalize().ok().or_else(in_real_folder).unwrap_or(last)
    }

    fn open(&self) -> io::Result<AtomicWriteFile> {
        match fs::metadata(&self.path) {
            Ok(found) if found.is_dir() => Err(io::Error::other("it is a folder")),
            Ok(found) if found.permissions().readonly() => Err(io::Error::other("it is read-only")),
            _ => AtomicWriteFile::open(Self::resolve(&self.path)).map_err(|error| match error.kind() {
                ErrorKind::NotFound => io::Error::other("its folder does not exist"),
                _ => error,
            }),
        }
    }

    fn failed(&self, error: &io::Error) -> Diagnostic {
        Diagnostic::in_file(&self.path, format!("cannot write the file: {error}"))
    }
}

/// Only a plain file is opened: opening a pipe could block, or take its writer's data.
fn identify(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok())?
}

fn is_input(file: &Handle, input: &Path) -> bool {
    let input = if input == Path::new("-") { Handle::stdin().ok() } else { identify(input) };
    input.as_ref() == Some(file)
}
