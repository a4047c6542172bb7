//! `schedule`, `resilience`, `size`, `report` and `tradeoff`, and the flags that they lend to `solve`.

mod report;
mod resilience;
mod schedule;
mod size;
mod tradeoff;
mod what_if;

use super::Answer;
pub(super) use report::ReportFlag;
pub(super) use schedule::ThrottleFlags;
pub(super) use what_if::WhatIfFlags;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Schedule(schedule::Schedule),
    Resilience(resilience::Resilience),
    Size(Box<size::Size>),
    Report(report::Report),
    Tradeoff(Box<tradeoff::Tradeoff>),
}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<Answer> {
        match self {
            Self::Schedule(command) => command.run(),
            Self::Resilience(command) => command.run(),
            Self::Size(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Tradeoff(command) => command.run(),
        }
    }
}
