//! The forms in which Python gives a problem or a plan.

use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use quorate::{Diagnostic, Loaded, Source};

use crate::refuse;

/// A problem that has been read and validated. `quorate.load` makes one.
#[pyclass(frozen, module = "quorate")]
pub(crate) struct Problem(pub(crate) quorate::Problem);

#[pymethods]
impl Problem {
    fn __repr__(&self) -> String {
        format!("<Problem: {}>", quorate::formats::overview::describe_size(&self.0))
    }
}

/// The JSON text of a dict, or a file.
#[derive(FromPyObject)]
pub(crate) enum Input {
    Text(PyBackedBytes),
    File(PathBuf),
}

impl Input {
    pub(crate) fn read(&self) -> PyResult<Source> {
        self.read_with(Source::read)
    }

    fn read_with(&self, read: fn(&Path) -> Result<Source, Diagnostic>) -> PyResult<Source> {
        match self {
            Self::Text(bytes) => Source::decode("<dict>".as_ref(), bytes),
            Self::File(path) => read(path),
        }
        .map_err(refuse)
    }
}

/// What makes one problem.
#[derive(FromPyObject)]
pub(crate) enum Inputs {
    Loaded(Py<Problem>),
    Unread(Vec<Input>),
}

impl Inputs {
    /// The problem, and the warnings about it that have not been given before.
    pub(crate) fn load(self) -> PyResult<(quorate::Problem, Vec<String>)> {
        let sources = match self {
            Self::Loaded(problem) => return Ok((problem.get().0.clone(), Vec::new())),
            Self::Unread(inputs) => {
                inputs.iter().map(|input| input.read_with(Source::read_part)).collect::<PyResult<_>>()?
            }
        };
        let Loaded { problem, warnings } = quorate::load_sources(sources).map_err(refuse)?;
        Ok((problem, warnings.iter().map(ToString::to_string).collect()))
    }
}
