//! `quorate export`.

use std::path::PathBuf;
use std::time::Instant;
use std::{fmt, io};

use anyhow::{Result, bail};
use clap::ValueEnum;
use quorate::SolveError;
use quorate::solver::linear::{self, Format};

use super::flags::SolverFlags;
use super::output::{self, Output};
use super::{Answer, input};

const EXAMPLES: &str = "\
Examples:
  quorate export cluster.json -o model.mps
  quorate export cluster.json --format cnf --max-move-cost 30 | cadical

A model has one objective, so all but the last are minimised first, and become ceilings in the file.";

/// Write the model for another solver
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Export {
    /// A problem file, or Service Fabric's files; `-` is standard input
    #[arg(value_name = "PROBLEM", required = true)]
    files: Vec<PathBuf>,
    /// The model's format [default: the extension of -o, or else mps]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<FormatName>,
    /// Write the model here [default: standard output]
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    #[command(flatten)]
    solver: SolverFlags,
}

#[derive(ValueEnum, Clone, Copy)]
enum FormatName {
    /// Free-form MPS
    Mps,
    /// CPLEX LP
    Lp,
    /// DIMACS CNF, which the legal layouts within the ceilings satisfy
    Cnf,
}

impl Export {
    pub(super) fn run(self) -> Result<Answer> {
        let (started, mut options) = (Instant::now(), self.solver.options()?);
        let output = Output::new(self.output.as_deref(), &self.files)?;
        let problem = self.solver.settings.apply(input::load_problem(&self.files)?)?;
        quorate::check_objectives(&problem, &options)?;
        options.fit_to(&problem);
        output::warn_of_outage(&problem);
        let mut refusal = None;
        let written = output.write(|out| {
            options.time_limit = options.time_limit.saturating_sub(started.elapsed());
            let mut text = TextSink { out, written: Ok(()) };
            let exported = linear::export(&problem, &options, self.format(), &mut text);
            text.written?;
            // Failing the write keeps the old file; the solver's own words are then the better message.
            exported.map_err(|error| io::Error::other(refusal.insert(error).clone()))
        });
        match refusal {
            None => written.map(|()| Answer::Yes),
            Some(SolveError::TooLarge(size)) => bail!("the problem is too large to export: {size}"),
            Some(error) => Err(error.into()),
        }
    }

    fn format(&self) -> Format {
        let by_extension = || FormatName::from_str(self.output.as_ref()?.extension()?.to_str()?, true).ok();
        match self.format.or_else(by_extension) {
            None | Some(FormatName::Mps) => Format::Mps,
            Some(FormatName::Lp) => Format::Lp,
            Some(FormatName::Cnf) => Format::Cnf,
        }
    }
}

/// The solver does no I/O, so it writes through this, which keeps the error that `fmt` cannot carry.
struct TextSink<'a> {
    out: &'a mut dyn io::Write,
    written: io::Result<()>,
}

impl fmt::Write for TextSink<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.out.write_all(text.as_bytes()).map_err(|error| {
            self.written = Err(error);
            fmt::Error
        })
    }
}
