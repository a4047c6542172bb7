//! The gossip channel's record as a file, written only if nobody else has written it since it was read.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use quorate_formats::{Diagnostic, OutputFile, Source};

use super::Configuration;
use super::record::Record;

/// A channel's file as it was at one moment.
#[derive(Clone, Debug)]
pub struct Channel {
    path: PathBuf,
    record: Option<Record>,
}

impl Channel {
    /// Reads the record at `path`. Where there is no file, nothing was ever injected.
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let record = match fs::metadata(path).and_then(|found| found.modified()) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            modified => {
                let modified = modified.ok().and_then(|time| Timestamp::try_from(time).ok()).unwrap_or_default();
                Some(Record::read(&Source::read(path)?, modified)?)
            }
        };
        Ok(Self { path: path.into(), record })
    }

    /// The configuration in the record.
    pub fn configuration(&self) -> Option<Configuration> {
        let Record { clusters, comment, timestamp, .. } = self.record.clone()?;
        Some(Configuration { clusters, timestamp, comment })
    }

    /// Replaces the record, unless it has changed since it was read. Returns whether it did.
    ///
    /// A new record gets `service_id` as its PartitionKey; an old one must have that already.
    /// Writers take turns through a lock on an empty file beside the record, named `….lock`.
    pub fn replace(&self, next: &Configuration, service_id: Option<&str>) -> Result<bool, Diagnostic> {
        let fresh = || Record { service_id: service_id.unwrap_or("default").into(), ..Record::default() };
        let old = self.record.clone().unwrap_or_else(fresh);
        if service_id.is_some_and(|id| id != old.service_id) {
            return Err(Diagnostic::in_file(
                &self.path,
                format!("this is the record of the service `{}`", old.service_id),
            ));
        }
        let Configuration { clusters, timestamp, comment } = next.clone();
        let text = Record { clusters, timestamp, comment, ..old }.to_json();
        let output = OutputFile::new(&self.path, &[] as &[&Path])?;
        let _turn =
            self.lock().map_err(|error| Diagnostic::in_file(&self.path, format!("cannot lock the file: {error}")))?;
        if Self::read(&self.path)?.record != self.record {
            return Ok(false);
        }
        output.write(|out| out.write_all(text.as_bytes())).map(|()| true)
    }

    /// The record itself cannot carry the lock, as each write replaces it with another file.
    fn lock(&self) -> std::io::Result<File> {
        let mut path = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone()).into_os_string();
        path.push(".lock");
        let file = File::options().create(true).append(true).read(true).open(path)?;
        file.lock().map(|()| file)
    }
}
