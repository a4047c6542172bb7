//! A batch's output folder.
//!
//! Each file is written under `.partial` and renamed into place. A job's record, with the digest of
//! its plan, goes in before the plan. So the job is finished at the moment its plan appears, and a
//! plan that is later damaged, edited or deleted is planned again.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{Job, JobResult, Shard, Summary};
use crate::{Diagnostic, OutputFile, Source};

const PLANS: &str = "plans";
const RECORDS: &str = ".records";
const PARTIAL: &str = ".partial";
const SUMMARY: &str = "summary";

/// Where a batch's results go.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Folder {
    root: PathBuf,
    warm_start: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    result: JobResult,
    /// Covers the job's key, its plan and `result`.
    checksum: String,
}

fn sum_up(key: &str, plan: &[u8], result: &JobResult) -> String {
    crate::research::digest(&(key, blake3::hash(plan).to_hex().as_str(), result))
}

impl Folder {
    pub(super) fn new(root: &Path, warm_start: Option<&Path>) -> Result<Self, Diagnostic> {
        // A job that runs every night begins from its own folder, which is not there on the first.
        if let Some(earlier) = warm_start.filter(|&earlier| earlier != root && !earlier.join(PLANS).is_dir()) {
            return Err(Diagnostic::in_file(earlier, "this is not the output of a batch: it has no `plans` folder"));
        }
        Ok(Self { root: root.into(), warm_start: warm_start.map(Into::into) })
    }

    /// Whether a batch has written to the folder at `path`.
    pub(in crate::research) fn is_at(path: &Path) -> bool {
        path.join(RECORDS).is_dir()
    }

    /// Refuses an input that the batch could overwrite, or take its own output for.
    pub(super) fn spare(&self, input: &Path) -> Result<(), Diagnostic> {
        let (Ok(root), Ok(path)) = (fs::canonicalize(&self.root), fs::canonicalize(input)) else { return Ok(()) };
        let Ok(within) = path.strip_prefix(root) else { return Ok(()) };
        let first = within.iter().next().map(|name| name.to_string_lossy().to_lowercase());
        if first.is_none_or(|name| [PLANS, RECORDS, PARTIAL].contains(&&*name) || name.starts_with(SUMMARY)) {
            let error = Diagnostic::in_file(input, "the output could overwrite this input");
            return Err(error.help("give the output a folder of its own"));
        }
        Ok(())
    }

    pub(super) fn create(&self) -> Result<(), Diagnostic> {
        let created = [PLANS, RECORDS, PARTIAL].iter().try_for_each(|name| fs::create_dir_all(self.root.join(name)));
        created.map_err(|error| Diagnostic::in_file(&self.root, format!("cannot make the folder: {error}")))
    }

    /// Removes what killed runs of `jobs` left half written. Other shards may be writing theirs.
    pub(super) fn sweep(&self, jobs: &[Job]) {
        let names: FxHashSet<_> = jobs.iter().map(|job| job.name.as_str()).collect();
        for path in fs::read_dir(self.root.join(PARTIAL)).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if path.file_stem().and_then(|stem| stem.to_str()).is_some_and(|stem| names.contains(stem)) {
                // A leftover that stays does no harm: nothing reads it.
                let _ = fs::remove_file(path);
            }
        }
    }

    pub(super) fn find_finished(&self, name: &str, key: &str) -> Option<JobResult> {
        let Record { result, checksum } =
            serde_json::from_slice(&fs::read(locate(&self.root, RECORDS, name)).ok()?).ok()?;
        (checksum == sum_up(key, &fs::read(locate(&self.root, PLANS, name)).ok()?, &result)).then_some(result)
    }

    pub(super) fn read_warm_start(&self, name: &str) -> Option<Result<Source, Diagnostic>> {
        Some(locate(self.warm_start.as_ref()?, PLANS, name))
            .filter(|path| path.exists())
            .map(|path| Source::read(&path))
    }

    pub(super) fn store(&self, key: &str, plan: &[u8], result: &JobResult) -> Result<(), Diagnostic> {
        let (name, record) = (&result.name, Record { result: result.clone(), checksum: sum_up(key, plan, result) });
        self.put(name, RECORDS, |out| Ok(serde_json::to_writer(out, &record)?))?;
        self.put(name, PLANS, |out| out.write_all(plan))
    }

    /// Renames a job's plan, if it has one, so that nobody takes it for current.
    pub(super) fn set_aside(&self, name: &str) -> Result<(), Diagnostic> {
        let plan = locate(&self.root, PLANS, name);
        match fs::rename(&plan, plan.with_extension("stale")) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(explain(&plan, &error)),
            _ => Ok(()),
        }
    }

    pub(super) fn write_summary(&self, summary: &Summary, shard: Option<Shard>) -> Result<(), Diagnostic> {
        let stem = shard.map_or(SUMMARY.into(), |Shard { index, count }| format!("{SUMMARY}-{index}-of-{count}"));
        let open = |extension| OutputFile::new(self.root.join(format!("{stem}.{extension}")), &[] as &[&Path]);
        open("json")?.write(|out| summary.write_json(out))?;
        open("csv")?.write(|out| summary.write_csv(out))
    }

    /// Unlike [`OutputFile`], this leaves nothing among the plans when it is killed, and does not wait for
    /// the disk, which would take longer than a small job. The checksum catches what a power cut loses.
    fn put(
        &self,
        name: &str,
        kind: &str,
        content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Diagnostic> {
        let partial = self.root.join(PARTIAL).join(format!("{name}.{:x}-{:x}", std::process::id(), fastrand::u64(..)));
        let path = locate(&self.root, kind, name);
        let written = File::create_new(&partial)
            .map(BufWriter::new)
            .and_then(|mut out| content(&mut out).and_then(|()| out.flush()));
        written.and_then(|()| fs::rename(&partial, &path)).map_err(|error| {
            let _ = fs::remove_file(&partial);
            explain(&path, &error)
        })
    }
}

fn locate(root: &Path, kind: &str, name: &str) -> PathBuf {
    root.join(kind).join(format!("{name}.json"))
}

fn explain(path: &Path, error: &io::Error) -> Diagnostic {
    let is_full = matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
    let cause = if is_full { "the disk is full" } else { "cannot write the file" };
    Diagnostic::in_file(path, format!("{cause}: {error}"))
        .help("the finished jobs are kept; run the same command again to go on")
}
