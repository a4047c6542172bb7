//! The commands that take many problems.

mod batch;
mod bench;

use super::Answer;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Bench(bench::Bench),
    Batch(batch::Batch),
}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<Answer> {
        match self {
            Self::Bench(command) => command.run(),
            Self::Batch(command) => command.run(),
        }
    }
}
