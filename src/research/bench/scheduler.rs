//! The schedulers that can be scored: built-in heuristics, the exact back ends, and outside programs.

use std::path::Path;
use std::process::Command;
use std::str::FromStr;
use std::time::{Duration, Instant};

use quorate_formats::problem_file;
use quorate_models::closest;
use quorate_solver::heuristics::Heuristic;

use super::entry::{self, Instance};
use super::process::{self, Limits};
use super::run::{Failure, Grade, Submission};
use crate::research::contain;
use crate::research::settings::BACKENDS;
use crate::{Backend, Diagnostic, Fit, Objective, Options, Plan, Problem, Source};

/// Something that answers a problem with a layout. Parse it from `NAME`, `COMMAND` or `LABEL=COMMAND`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scheduler {
    name: String,
    kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Kind {
    Heuristic(Heuristic),
    Exact(Backend),
    Program(String, Vec<String>),
    /// A program that reads and writes the files of machine reassignment, once it has been given an instance.
    Entry(String, Vec<String>, Option<Instance>),
}

impl FromStr for Scheduler {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_label =
            |label: &str| !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        let text = text.trim();
        let (name, command) = text.split_once('=').filter(|(label, _)| is_label(label)).unwrap_or((text, text));
        if let Some((_, kind)) = list_built_in().find(|(known, _)| known.eq_ignore_ascii_case(command)) {
            return Ok(Self { name: name.into(), kind });
        }
        let words = split_words(command, cfg!(windows)).ok_or("the command has a quote that is not closed")?;
        let (program, arguments) = words.split_first().ok_or("the command is empty")?;
        let kind = match arguments.iter().any(|word| word == entry::SOLUTION) {
            true => Kind::Entry(program.clone(), arguments.into(), None),
            false => Kind::Program(program.clone(), arguments.into()),
        };
        Ok(Self { name: name.into(), kind })
    }
}

/// Splits as a POSIX shell does. On Windows a backslash parts folders and escapes nothing, so it sits out the split
/// as the one character that no argument can hold.
fn split_words(command: &str, keeps_backslashes: bool) -> Option<Vec<String>> {
    let hidden = if keeps_backslashes { command.replace('\\', "\0") } else { command.into() };
    Some(shlex::split(&hidden)?.iter().map(|word| word.replace('\0', "\\")).collect())
}

fn list_built_in() -> impl Iterator<Item = (&'static str, Kind)> {
    let heuristics = Heuristic::ALL.map(|heuristic| (heuristic.name(), Kind::Heuristic(heuristic)));
    heuristics.into_iter().chain(BACKENDS.map(|(name, backend)| (name, Kind::Exact(backend))))
}

impl Scheduler {
    /// The built-in heuristics.
    pub fn heuristics() -> Vec<Self> {
        Heuristic::ALL.map(|heuristic| Self { name: heuristic.name().into(), kind: Kind::Heuristic(heuristic) }).into()
    }

    /// Its label, or else the text that it was parsed from.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// If its command has the word `{solution}`, it will be run on the files of `instance`.
    pub fn set_instance(&mut self, instance: &Instance) {
        if let Kind::Entry(.., own) = &mut self.kind {
            *own = Some(instance.clone());
        }
    }

    pub(super) fn submit(&self, problem: &Problem, options: &Options) -> Result<Submission, Diagnostic> {
        let timed = |work: &dyn Fn() -> Result<Plan, String>| {
            let started = Instant::now();
            (contain(work).map_err(|message| (Grade::Crashed, message)), started.elapsed())
        };
        let (answer, time) = match &self.kind {
            Kind::Heuristic(heuristic) => timed(&|| Ok(heuristic.schedule(problem, options).into())),
            &Kind::Exact(backend) => timed(&|| {
                crate::solve(problem, &Options { backend, ..options.clone() }).map_err(|error| error.to_string())
            }),
            Kind::Program(program, arguments) => {
                ask(Command::new(program).args(arguments), problem, options).map_err(|error| refuse(program, &error))?
            }
            Kind::Entry(program, arguments, Some(instance)) => {
                instance.ask((program, arguments), problem, options).map_err(|error| refuse(program, &error))?
            }
            Kind::Entry(..) => {
                (Err((Grade::NoLayout, "it reads only the files of machine reassignment".into())), Duration::ZERO)
            }
        };
        Ok(Submission::check(&self.name, problem, options, answer, time))
    }
}

fn refuse(program: &str, error: &std::io::Error) -> Diagnostic {
    let names: Vec<_> = list_built_in().map(|(name, _)| name).collect();
    let help = match closest(program, names.iter().copied()) {
        _ if Path::new(program).is_file() => {
            format!("give its interpreter too, in quotes, as in \"python3 {program}\"")
        }
        _ if program.contains(',') => "give --scheduler once for each".into(),
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("a scheduler is a command, or one of {}", names.join(", ")),
    };
    Diagnostic::new(format!("cannot start the scheduler `{program}`: {error}")).help(help)
}

/// Gives a program the problem on standard input and the terms in its environment.
fn ask(
    command: &mut Command,
    problem: &Problem,
    options: &Options,
) -> std::io::Result<(Result<Plan, Failure>, Duration)> {
    let order: Vec<_> = Objective::order(problem, &options.minimize).into_iter().map(Objective::name).collect();
    command.env("QUORATE_MINIMIZE", order.join(",")).env("QUORATE_SEED", options.seed.to_string());
    command.env("QUORATE_TIME_LIMIT", options.time_limit.as_secs_f64().to_string());
    match options.max_move_cost {
        Some(budget) => command.env("QUORATE_MAX_MOVE_COST", budget.to_string()),
        None => command.env_remove("QUORATE_MAX_MOVE_COST"),
    };
    let input = problem_file::to_string(&problem.description);
    let limits = Limits::new(problem, options, input.len());
    let (output, time) = process::run(command, input.into_bytes(), limits, &options.stop)?;
    let read = |bytes: Vec<u8>| {
        let plan =
            Source::decode(Path::new("output"), &bytes).and_then(|text| Plan::from_json(problem, &text, Fit::ToCheck));
        plan.map_err(Grade::malformed)
    };
    Ok((output.and_then(read), time))
}

#[cfg(test)]
mod tests {
    use super::split_words;

    #[test]
    fn a_windows_path_keeps_its_backslashes() {
        let words = split_words(r#"py "C:\My work\mine.py" \\host\share\"#, true).unwrap();
        assert_eq!(words, ["py", r"C:\My work\mine.py", r"\\host\share\"]);
    }
}
