//! Arguments, dispatch and exit status.

mod admit;
mod advance;
mod capture;
mod check;
mod describe;
mod export;
mod flags;
mod generate;
mod import;
mod input;
mod memory;
mod multicluster;
mod operate;
mod output;
mod progress;
mod research;
mod solve;
mod stop;
mod verify;
mod why;

use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, Subcommand};

/// Provably optimal replica layouts for Service Fabric clusters.
#[derive(Parser)]
#[command(name = "quorate", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Example, which needs no file of yours:
  quorate generate -o cluster.json
  quorate solve cluster.json -o plan.json --report report.html

Exit status:
  0  all is well
  1  the answer is no: infeasible, replicas unplaced, rules broken, or a quorum lost
  2  bad input or usage
  3  no answer in time";

#[derive(Subcommand)]
enum Command {
    #[command(alias = "plan")]
    Solve(solve::Solve),
    Check(check::Check),
    Why(why::Why),
    Admit(admit::Admit),
    Verify(verify::Verify),
    Import(import::Import),
    Advance(advance::Advance),
    Export(export::Export),
    #[command(flatten)]
    Capture(capture::Command),
    #[command(flatten)]
    Operate(operate::Command),
    #[command(flatten)]
    Research(research::Command),
    #[command(flatten)]
    MultiCluster(multicluster::Command),
    Generate(generate::Generate),
    #[command(flatten)]
    Describe(describe::Command),
}

/// How a command that ran to its end answers. Any error is exit status 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Answer {
    Yes = 0,
    No = 1,
    OutOfTime = 3,
}

impl Answer {
    fn of_plan(plan: &quorate::Plan) -> Self {
        match plan.status {
            _ if plan.is_best_effort() => Self::No,
            quorate::Status::Unknown => Self::OutOfTime,
            _ if plan.value(quorate::Objective::Unplaced) == Some(0) && plan.layout.is_some() => Self::Yes,
            _ => Self::No,
        }
    }

    /// No answer about a cluster that has lost a quorum or its seed nodes is a yes. This also says why, as the last words.
    fn unless_outage(self, problem: &quorate::Problem) -> Self {
        if output::warn_of_outage(problem) { Self::No } else { self }
    }
}

pub(crate) fn main() -> ExitCode {
    let started = Instant::now();
    memory::spare_address_space();
    // Windows' shells leave wildcards to the program.
    let answer = match Cli::parse_from(flags::join_band(wild::args_os())).command {
        Command::Solve(command) => command.run(started),
        Command::Check(command) => command.run(),
        Command::Why(command) => command.run(started),
        Command::Admit(command) => command.run(started),
        Command::Verify(command) => command.run(started),
        Command::Import(command) => command.run(),
        Command::Advance(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::Capture(command) => command.run(),
        Command::Operate(command) => command.run(),
        Command::Research(command) => command.run(),
        Command::MultiCluster(command) => command.run(),
        Command::Generate(command) => command.run(),
        Command::Describe(command) => command.run(),
    };
    answer.map_or_else(
        |error| {
            output::report_error(&error);
            ExitCode::from(2)
        },
        |answer| ExitCode::from(answer as u8),
    )
}

/// Leaves `value` to the end of the process: freeing a million replicas one by one takes a while.
fn abandon<T>(value: T) {
    std::mem::forget(value);
}
