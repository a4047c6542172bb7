//! A program that speaks the files of machine reassignment, as the challenge's entries do.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use quorate_formats::roadef::Processes;

use super::process::{self, Limits};
use super::run::{Failure, Grade};
use crate::{Options, Plan, Problem, Source};

/// The word of a command that makes it an entry.
pub(super) const SOLUTION: &str = "{solution}";

/// One instance, as an entry needs it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    /// The model file.
    pub model: PathBuf,
    /// The file with the initial assignment.
    pub assignment: PathBuf,
    /// What was read from them.
    pub processes: Processes,
}

impl Instance {
    /// Runs an entry with its placeholders filled in, and reads the solution file that it leaves.
    pub(super) fn ask(
        &self,
        (program, arguments): (&str, &[String]),
        problem: &Problem,
        options: &Options,
    ) -> io::Result<(Result<Plan, Failure>, Duration)> {
        let folder = tempfile::tempdir()?;
        let solution = folder.path().join("solution.txt");
        let fill = |word: &String| -> OsString {
            match word.as_str() {
                "{model}" => self.model.clone().into(),
                "{assignment}" => self.assignment.clone().into(),
                SOLUTION => solution.clone().into(),
                // The challenge's limit is in whole seconds.
                "{seconds}" => options.time_limit.as_secs().to_string().into(),
                "{seed}" => options.seed.to_string().into(),
                _ => word.into(),
            }
        };
        let (mut command, limits) = (Command::new(program), Limits::new(problem, options, 0));
        let (output, time) = process::run(command.args(arguments.iter().map(fill)), Vec::new(), limits, &options.stop)?;
        let read = |_| {
            solution.is_file().then_some(()).ok_or((Grade::NoLayout, "it wrote no solution file".into()))?;
            let text = Source::read(&solution).map(|source| Source { path: "solution".into(), ..source });
            let layout = text.and_then(|text| self.processes.read_solution(problem, &text));
            layout.map(Plan::from).map_err(Grade::malformed)
        };
        Ok((output.and_then(read), time))
    }
}
