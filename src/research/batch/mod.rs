//! Replans many problems into one folder. A run can be killed at any moment, and the next one goes on from there.
//!
//! ```
//! use quorate::research::batch::{Batch, JobStatus, Request};
//!
//! let output = tempfile::tempdir()?;
//! let inputs = vec!["datasets/examples/shop.json".into()];
//! let batch = Batch::prepare(&Request { inputs, output: output.path().into(), ..Request::default() })?;
//! let summary = batch.run(&quorate::Options::default(), &|_| {})?;
//! assert_eq!(summary.jobs[0].status, JobStatus::Planned(quorate::PlanStatus::Optimal));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod folder;
mod job;
mod memory;
mod naming;
mod scenario;
mod shard;
mod status;
mod summary;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use quorate_models::description::Settings;
use serde::Deserialize;

pub use folder::Folder;
pub use job::Job;
pub use shard::Shard;
pub use status::JobStatus;
pub use summary::{JobResult, Summary};

use super::find_inputs;
use crate::{Diagnostic, Options, Source};
use memory::Budget;

/// The memory budget, in bytes, where none is given.
const DEFAULT_MEMORY: u64 = 4 << 30;

/// What to replan, and where to.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Request {
    /// Problem files and folders of them.
    pub inputs: Vec<PathBuf>,
    /// A file that lists more problems.
    pub list: Option<PathBuf>,
    /// A file of scenarios. Each problem is planned under each.
    pub scenarios: Option<PathBuf>,
    /// The folder for the plans and the summary.
    pub output: PathBuf,
    /// An earlier batch's output, whose plans the jobs of the same names begin from.
    pub warm_start: Option<PathBuf>,
    /// Whether a job without a legal layout repairs what can be repaired, unless its scenario says otherwise.
    pub best_effort: bool,
    /// Settings that replace each problem's own, unless its scenario replaces them in turn.
    pub settings: Settings,
    /// The share of the jobs to run.
    pub shard: Option<Shard>,
    /// The bytes that the jobs in progress may take together, by estimate.
    pub memory: Option<u64>,
}

/// A list of jobs, and their folder.
#[derive(Debug)]
pub struct Batch {
    /// The jobs of this shard.
    pub jobs: Vec<Job>,
    /// Where their results go.
    pub folder: Folder,
    shard: Option<Shard>,
    memory: u64,
}

impl Batch {
    /// Lists the jobs and makes the folder ready. No problem is read yet.
    pub fn prepare(request: &Request) -> Result<Self, Diagnostic> {
        let folder = Folder::new(&request.output, request.warm_start.as_deref())?;
        request.inputs.iter().chain(&request.list).chain(&request.scenarios).try_for_each(|path| folder.spare(path))?;
        let mut inputs = find_inputs(&request.inputs, request.list.as_deref(), Some(&request.output))?;
        inputs.iter().flat_map(|input| &input.files).try_for_each(|path| folder.spare(path))?;
        let scenarios = request.scenarios.as_deref().map(|path| scenario::read(&Source::read(path)?)).transpose()?;
        if let Some(own) = request.scenarios.as_ref().and_then(|path| std::path::absolute(path).ok()) {
            inputs.retain(|input| std::path::absolute(&input.files[0]).is_ok_and(|path| path != own));
        }
        if inputs.is_empty() {
            return Err(Diagnostic::new("no problem was given"));
        }
        let all = naming::make_jobs(inputs, scenarios.as_deref(), request).into_iter().enumerate();
        let own = all.filter(|(position, _)| request.shard.is_none_or(|shard| shard.holds(*position)));
        let jobs: Vec<_> = own.map(|(_, job)| job).collect();
        folder.create()?;
        folder.sweep(&jobs);
        Ok(Self { jobs, folder, shard: request.shard, memory: request.memory.unwrap_or(DEFAULT_MEMORY) })
    }

    /// Runs the jobs that are not finished, and writes the summary. `on_result` hears of each as it ends.
    ///
    /// A job gets one thread, unless there are more threads than jobs. The time limit is for each job.
    /// A job that fails, fails alone; it is an error only if the folder cannot be written.
    pub fn run(&self, options: &Options, on_result: &(dyn Fn(&JobResult) + Sync)) -> Result<Summary, Diagnostic> {
        let threads =
            options.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let workers = threads.min(self.jobs.len()).max(1);
        let options = Options { threads: NonZeroUsize::new(threads / workers), ..options.clone() };
        let (next, budget) = (AtomicUsize::new(0), Budget::new(self.memory));
        let work = || {
            let mut results = Vec::new();
            loop {
                let position = next.fetch_add(1, Relaxed);
                let Some(job) = self.jobs.get(position).filter(|_| !options.stop.load(Relaxed)) else {
                    return Ok(results);
                };
                let result = job
                    .run_within(&self.folder, &options, &budget)
                    .inspect_err(|_| next.store(self.jobs.len(), Relaxed))?;
                on_result(&result);
                results.push((position, result));
            }
        };
        // One long task for each worker: a thread that waited inside a job could otherwise steal a second
        // job, and spend the first one's time and memory on it.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| Diagnostic::new(format!("cannot start {threads} threads: {error}")))?;
        let shares = pool.broadcast(|thread| if thread.index() < workers { work() } else { Ok(Vec::new()) });
        let shares = shares.into_iter().collect::<Result<Vec<_>, Diagnostic>>()?;
        self.finish(shares.into_iter().flatten())
    }

    /// Writes the summary, from results with the positions of their jobs. A job without one is pending.
    pub fn finish(&self, results: impl IntoIterator<Item = (usize, JobResult)>) -> Result<Summary, Diagnostic> {
        let mut jobs: Vec<_> = self.jobs.iter().map(JobResult::pending).collect();
        for (position, result) in results {
            *jobs.get_mut(position).ok_or_else(|| Diagnostic::new(format!("there is no job {position}")))? = result;
        }
        let summary = Summary::new(jobs);
        self.folder.sweep(&self.jobs);
        self.folder.write_summary(&summary, self.shard)?;
        Ok(summary)
    }
}
