//! Standard output, standard error and `-o`. A reader that has gone away is no error.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::builder::styling::{AnsiColor, Style};
use quorate::OutputFile;
use quorate::formats::printable;

/// Where a command's product goes.
pub(super) enum Output {
    Stdout,
    File(OutputFile),
}

impl Output {
    /// The file that `-o` names, or standard output without one or for `-`.
    ///
    /// It fails at once if the file cannot be written or is one of `inputs`, so call it before the long work.
    pub(super) fn new(path: Option<&Path>, inputs: &[impl AsRef<Path>]) -> Result<Self> {
        match path.filter(|path| !["-", "/dev/stdout"].map(Path::new).contains(path)) {
            Some(path) => Ok(Self::File(OutputFile::new(path, inputs)?)),
            None => Ok(Self::Stdout),
        }
    }

    /// Like [`Output::new`], for a command that reads no file.
    pub(super) fn without_inputs(path: Option<&Path>) -> Result<Self> {
        Self::new(path, &[] as &[&Path])
    }

    pub(super) fn write(&self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        match self {
            Self::Stdout => write_stdout(content),
            Self::File(file) => Ok(file.write(content)?),
        }
    }

    /// Sums up the `problem` that was just written. If it went to standard output, only an outage is worth a word.
    pub(super) fn describe(&self, problem: &quorate::Problem) -> Result<()> {
        match self {
            Self::Stdout => _ = warn_of_outage(problem),
            Self::File(_) => print(quorate::summarize_problem(problem))?,
        }
        Ok(())
    }
}

pub(super) fn write_stdout(content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match content(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Writes `text` to standard output as it is. Pass the user's names through [`printable`] first.
pub(super) fn print(text: impl Display) -> Result<()> {
    write_stdout(|out| write!(out, "{text}"))
}

/// Writes `text` and a newline to standard error, with control characters escaped.
pub(super) fn note(text: impl Display) {
    write_stderr("", Style::new(), &text.to_string());
}

pub(super) fn warn(warning: impl Display) {
    write_stderr("warning: ", AnsiColor::Yellow.on_default().bold(), &warning.to_string());
}

pub(super) fn warn_all(warnings: &[impl Display]) {
    const MOST_SHOWN: usize = 200;
    warnings.iter().take(MOST_SHOWN).for_each(warn);
    if warnings.len() > MOST_SHOWN {
        note(format_args!("and {} more warnings", warnings.len() - MOST_SHOWN));
    }
}

/// Returns whether a quorum or the seed nodes' majority is lost.
pub(super) fn warn_of_outage(problem: &quorate::Problem) -> bool {
    let sentences = quorate::describe_outage(problem);
    warn_all(&sentences);
    !sentences.is_empty()
}

pub(super) fn report_error(error: &anyhow::Error) {
    write_stderr("error: ", AnsiColor::Red.on_default().bold(), &format!("{error:#}"));
}

/// `anstream` drops the colour under `NO_COLOR` and in a pipe, and translates it for Windows' old consoles.
fn write_stderr(label: &str, style: Style, text: &str) {
    let lines: Vec<_> = text.lines().map(printable).collect();
    // If standard error is closed, nobody is left to tell.
    let _ = anstream::stderr().write_all(format!("{style}{label}{style:#}{}\n", lines.join("\n")).as_bytes());
}
