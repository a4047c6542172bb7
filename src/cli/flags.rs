//! Flags that several commands share.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use quorate::models::description;
use quorate::operate::WhatIf;
use quorate::research::{Balance, Settings};
use quorate::{Backend, Cost, Objective, Options, Percent, Problem};

/// The flags that replace the problem file's `settings`.
#[derive(clap::Args, Clone, Debug)]
pub(super) struct SettingFlags {
    /// Make the cheapest moves that bring every node within P% of its fair share of load [default P: 5%]
    #[arg(long, value_name = "P%", num_args = 0..=1, require_equals = true)]
    #[allow(clippy::option_option, reason = "the flag and its value are both optional")]
    balance: Option<Option<Percent>>,
    /// Let today's violations of these rules stay, or of `all`; none grows or is added
    #[arg(long, value_name = "RULE,…", value_delimiter = ',')]
    tolerate: Vec<String>,
    /// The most replicas that may change node; swaps do not count
    #[arg(long, value_name = "N", value_parser = parse_moves, allow_negative_numbers = true)]
    max_moves: Option<u64>,
    /// The most of any capacity that a node may use
    #[arg(long, value_name = "P%", alias = "max-utilization", allow_hyphen_values = true)]
    max_utilisation: Option<Percent>,
}

impl SettingFlags {
    fn to_settings(&self) -> Settings {
        Settings {
            balance: self.balance.map(|band| band.map_or(Balance::Asked(true), Balance::Within)),
            tolerate: self.tolerate.clone(),
            max_moves: self.max_moves,
            max_utilisation: self.max_utilisation,
            ..Settings::default()
        }
    }

    /// The settings that are replaced.
    pub(super) fn given(&self) -> Result<description::Settings> {
        Ok(self.to_settings().for_problem()?)
    }

    /// `problem` with those settings.
    pub(super) fn apply(&self, problem: Problem) -> Result<Problem> {
        Ok(WhatIf::from(self.given()?).apply(problem)?)
    }
}

/// Joins `--balance` to a number after it. Anything else that follows, such as a file, is then not taken for its value.
pub(super) fn join_band(arguments: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let is_number = |text: &str| text.ends_with('%') || text.parse::<f64>().is_ok();
    let mut joined: Vec<OsString> = Vec::new();
    for argument in arguments {
        match (joined.last_mut(), argument.to_str()) {
            (Some(last), Some(band)) if last == "--balance" && is_number(band) => last.push(format!("={band}")),
            _ => joined.push(argument),
        }
    }
    joined
}

/// How long to search, and with what means.
#[derive(clap::Args, Clone, Debug)]
pub(super) struct EffortFlags {
    /// Seconds to spend on a problem, after which the best plan so far is the answer [default: 9 up to 60 nodes, rising
    /// to 60 at 300 nodes, or until a gap under 1% stands still]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, allow_negative_numbers = true)]
    time_limit: Option<Duration>,
    /// Stop once every objective is proved to be this close to the best
    #[arg(long, value_name = "P%", allow_hyphen_values = true)]
    gap: Option<Percent>,
    /// Threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = parse_threads)]
    pub(super) threads: Option<NonZeroUsize>,
    /// With one thread, a run that finishes gives the same layout for the same seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(super) seed: u64,
}

impl EffortFlags {
    /// `options` with these flags and other `settings`. From here on, Ctrl-C and SIGTERM set their `stop` flag.
    pub(super) fn options(&self, settings: Settings, options: Options) -> Result<Options> {
        let options = Options { threads: self.threads, seed: self.seed, stop: super::stop::flag(), ..options };
        let time_limit = self.time_limit.map(|limit| limit.as_secs_f64());
        Ok(Settings { time_limit, gap: self.gap, ..settings }.apply(options)?)
    }
}

/// What to minimise, and with what means.
#[derive(clap::Args, Clone, Debug)]
pub(super) struct SolverFlags {
    /// Objectives after `unplaced` and `reserve`, in strict order: move-cost, moves, peak, nodes, imbalance, cost
    /// [default: cost if the problem states one, and else move-cost]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    minimize: Vec<Objective>,
    #[command(flatten)]
    pub(super) settings: SettingFlags,
    /// The most that the moves may cost
    #[arg(long, value_name = "COST", value_parser = parse_cost, allow_negative_numbers = true)]
    max_move_cost: Option<Cost>,
    #[command(flatten)]
    pub(super) effort: EffortFlags,
    /// The solver
    #[arg(long, value_enum, default_value = "auto", ignore_case = true)]
    backend: BackendName,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
enum BackendName {
    /// Search and decomposed bounds side by side, with HiGHS on what is left
    Auto,
    /// The whole problem through HiGHS
    Ilp,
    /// The whole problem through varisat
    Sat,
}

impl SolverFlags {
    /// The library's options. From here on, Ctrl-C and SIGTERM set their `stop` flag.
    pub(super) fn options(&self) -> Result<Options> {
        let minimize = self.minimize.iter().map(Objective::to_string).collect();
        let options = Options {
            max_move_cost: self.max_move_cost,
            backend: match self.backend {
                BackendName::Auto => Backend::Auto,
                BackendName::Ilp => Backend::Ilp,
                BackendName::Sat => Backend::Sat,
            },
            ..Options::untimed()
        };
        self.effort.options(Settings { minimize, ..self.settings.to_settings() }, options)
    }
}

pub(super) fn parse_cost(text: &str) -> Result<Cost, &'static str> {
    let cost = text.trim().parse().ok().and_then(Cost::from_decimal);
    cost.ok_or("a cost is a number from 0 up, with at most one decimal")
}

pub(super) fn parse_moves(text: &str) -> Result<u64, &'static str> {
    text.trim().parse().map_err(|_| "expected a whole number of moves from 0 up")
}

/// Seconds, or a time with its unit.
pub(super) fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let with_unit = || text.trim().parse().ok().map(|time: jiff::SignedDuration| time.as_secs_f64());
    let seconds = text.trim().parse().ok().or_else(with_unit);
    seconds.and_then(Settings::to_time_limit).ok_or("expected a number of seconds from 0 up, or a time such as 5m")
}

fn parse_threads(text: &str) -> Result<NonZeroUsize, &'static str> {
    let threads = text.trim().parse().ok().filter(|threads: &NonZeroUsize| threads.get() <= 1024);
    threads.ok_or("expected a whole number from 1 to 1024")
}

/// Refuses two `outputs` that name one file, however they spell it.
pub(super) fn refuse_shared_outputs<'a>(outputs: impl IntoIterator<Item = Option<&'a Path>>) -> Result<()> {
    let mut taken = Vec::new();
    for path in outputs.into_iter().flatten() {
        let place = quorate::OutputFile::resolve(path);
        anyhow::ensure!(!taken.contains(&place), "{}: two outputs name the same file", path.display());
        taken.push(place);
    }
    Ok(())
}
