//! Arguments, dispatch and exit status.

mod capture;
mod multicluster;
mod operate;
mod research;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Provably optimal replica layouts for Service Fabric clusters.
#[derive(Parser)]
#[command(name = "quorate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Capture(capture::Command),
    #[command(flatten)]
    Operate(operate::Command),
    #[command(flatten)]
    Research(research::Command),
    #[command(flatten)]
    MultiCluster(multicluster::Command),
}

/// How a command that ran to its end answers. Any error is exit status 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Answer {
    Yes = 0,
    No = 1,
    OutOfTime = 3,
}

pub(crate) fn main() -> ExitCode {
    let answer = match Cli::parse().command {
        Command::Capture(command) => command.run(),
        Command::Operate(command) => command.run(),
        Command::Research(command) => command.run(),
        Command::MultiCluster(command) => command.run(),
    };
    answer.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        },
        |answer| ExitCode::from(answer as u8),
    )
}
