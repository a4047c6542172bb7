//! A batch, whole or job by job.

use std::sync::Arc;

use pyo3::exceptions::{PyIndexError, PyOSError};
use pyo3::prelude::*;
use quorate::Diagnostic;
use quorate::research::batch::{self, Folder, Job};

use crate::{parse, read_options, read_problem_settings, refuse, run_interruptibly, to_json};

fn cannot_write(error: Diagnostic) -> PyErr {
    PyOSError::new_err(error.to_string())
}

/// A prepared batch and its settings.
#[pyclass(frozen, module = "quorate._native")]
pub(crate) struct Batch {
    batch: Arc<batch::Batch>,
    settings: String,
}

#[pymethods]
impl Batch {
    #[new]
    fn new(py: Python, request: &str, settings: String) -> PyResult<Self> {
        let request = batch::Request { settings: read_problem_settings(&settings)?, ..parse(request)? };
        let prepare = move |_| batch::Batch::prepare(&request).map_err(refuse);
        Ok(Self { batch: Arc::new(run_interruptibly(py, read_options(&settings)?, prepare)?), settings })
    }

    /// Runs every job here, and returns the summary.
    fn run(&self, py: Python) -> PyResult<String> {
        let batch = Arc::clone(&self.batch);
        run_interruptibly(py, read_options(&self.settings)?, move |options| {
            to_json(&batch.run(&options, &|_| {}).map_err(cannot_write)?)
        })
    }

    /// An argument of `run_job` for each job.
    fn list_jobs(&self) -> PyResult<Vec<String>> {
        self.batch.jobs.iter().map(|job| to_json(&(job, &self.batch.folder, &self.settings))).collect()
    }

    /// The result of the job at `position`, which could not be run.
    fn fail(&self, position: usize, message: String) -> PyResult<String> {
        let job = self.batch.jobs.get(position).ok_or_else(|| PyIndexError::new_err("there is no such job"))?;
        to_json(&job.fail(&self.batch.folder, message).map_err(cannot_write)?)
    }

    /// Writes and returns the summary of `results`, which come with the positions of their jobs.
    fn finish(&self, py: Python, results: Vec<(usize, String)>) -> PyResult<String> {
        py.detach(|| {
            let results = results.iter().map(|(position, result)| Ok((*position, parse(result)?)));
            to_json(&self.batch.finish(results.collect::<PyResult<Vec<_>>>()?).map_err(cannot_write)?)
        })
    }
}

/// Runs one job of a batch, in any process that sees its files.
#[pyfunction]
pub(crate) fn run_job(py: Python, job: &str) -> PyResult<String> {
    let (job, folder, settings): (Job, Folder, String) = parse(job)?;
    run_interruptibly(py, read_options(&settings)?, move |options| {
        to_json(&job.run(&folder, &options).map_err(cannot_write)?)
    })
}
