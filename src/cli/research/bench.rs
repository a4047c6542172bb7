//! `quorate bench`.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use quorate::operate::WhatIf;
use quorate::research::bench::{self, Instance, Results, Scheduler, Scores, Suite};
use quorate::research::{Input, find_inputs};
use quorate::{Diagnostic, Objective, OutputFile, Source};

use crate::cli::Answer;
use crate::cli::flags::{SolverFlags, parse_seconds, refuse_shared_outputs};
use crate::cli::output::{self, Output};
use crate::cli::progress::show_count;

const EXAMPLES: &str = "\
Examples:
  quorate bench problems/ --time-limit 1 --html scores.html
  quorate bench --suite core --scheduler first-fit --scheduler least-loaded
  quorate bench problems/ --scheduler first-fit --scheduler \"mine=python3 scheduler.py\" --csv scores.csv
  quorate bench instances/ --scheduler \"unchanged=cp {assignment} {solution}\"";

/// Score schedulers against proved optima and bounds
#[derive(clap::Args)]
#[command(
    after_help = EXAMPLES,
    mut_arg("time_limit", |limit| limit.default_value("60").help("Seconds for each scheduler on each problem"))
)]
pub(in crate::cli) struct Bench {
    /// Problem files, and folders to search for .json and .vbp files and ROADEF models
    #[arg(value_name = "PROBLEM", required_unless_present_any = ["list", "suite"])]
    problems: Vec<PathBuf>,
    /// A file with one problem a line; tabs part the Service Fabric files of one cluster
    #[arg(long, value_name = "FILE")]
    list: Option<PathBuf>,
    /// Generated problems with their optima, each scored on its family's objective: `core`, or a file
    #[arg(long, value_name = "SUITE", conflicts_with_all = ["minimize", "max_move_cost", "SettingFlags"])]
    suite: Option<PathBuf>,
    /// Prove the suite's optima and bounds anew, and write them into its file
    #[arg(long, requires = "suite")]
    update_suite: bool,
    /// first-fit, least-loaded, annealing, auto, ilp, sat, or a command that reads a problem and writes a
    /// plan; give it once for each [default: the first three]
    #[arg(long = "scheduler", value_name = "[LABEL=]NAME|COMMAND")]
    schedulers: Vec<Scheduler>,
    /// Seconds to spend on proving each optimum [default: the time limit]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, allow_negative_numbers = true)]
    optimum_time_limit: Option<Duration>,
    /// Keep optima and bounds here [default: quorate/optima in the user's cache folder]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Neither read nor write the cache
    #[arg(long, conflicts_with = "cache")]
    no_cache: bool,
    /// Write the scores here as JSON
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write one row for each run here
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write a page with performance profiles here
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print JSON instead of the table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    solver: SolverFlags,
}

type Writer = fn(&Results, &mut dyn std::io::Write) -> std::io::Result<()>;

impl Bench {
    pub(super) fn run(self) -> Result<Answer> {
        self.refuse_namesakes()?;
        let inputs = find_inputs(&self.problems, self.list.as_deref(), self.cache.as_deref())?;
        let outputs = self.open_outputs(&inputs)?;
        let mut suite = self.read_suite()?;
        let update = self.suite.as_ref().filter(|_| self.update_suite);
        let update = update.map(|path| OutputFile::new(path, &self.problems)).transpose()?;
        let shows_table = !outputs.iter().any(|(output, _)| matches!(output, Output::Stdout));
        let bench = self.set_up()?;
        let changes = WhatIf::from(self.solver.settings.given()?);
        let is_stopped = || bench.options.stop.load(Relaxed);

        let bar = show_count(inputs.len() + suite.as_ref().map_or(0, |suite| suite.problems.len()), "problems")?;
        let generated = suite.iter_mut().flat_map(|suite| &mut suite.problems).map(|problem| {
            if self.update_suite {
                problem.forget();
            }
            problem.score(&bench)
        });
        let mut results = Results::default();
        // The runs that an interrupt cut short would be scored unfairly, so their problem is left out.
        for scores in inputs
            .iter()
            .map(|input| score(&bench, &changes, input, &bar))
            .chain(generated)
            .take_while(|_| !is_stopped())
        {
            let scores = scores?;
            bar.suspend(|| show(&scores, shows_table))?;
            bar.inc(1);
            results.problems.push(scores);
        }
        drop(bar);

        outputs.iter().try_for_each(|(output, write)| output.write(|out| write(&results, out)))?;
        if shows_table && !results.standings().is_empty() {
            output::print(&results)?;
        }
        let failed = results.problems.iter().filter(|scores| scores.error.is_some()).count();
        ensure!(failed == 0, "{failed} of {} problems could not be scored", results.problems.len());
        if is_stopped() {
            return Ok(Answer::OutOfTime);
        }
        update.zip(suite).map(|(file, suite)| file.write(|out| suite.write_json(out))).transpose()?;
        Ok(Answer::Yes)
    }

    fn refuse_namesakes(&self) -> Result<()> {
        for (position, name) in self.schedulers.iter().map(Scheduler::name).enumerate() {
            let is_new = self.schedulers[..position].iter().all(|earlier| earlier.name() != name);
            ensure!(is_new, "two schedulers are named `{name}`; give each its own LABEL=");
        }
        Ok(())
    }

    fn open_outputs(&self, inputs: &[Input]) -> Result<Vec<(Output, Writer)>> {
        let files: Vec<_> = inputs.iter().flat_map(|input| &input.files).chain(&self.list).chain(&self.suite).collect();
        let asked: [(Option<&Path>, Writer); 4] = [
            (self.output.as_deref(), Results::write_json),
            (self.csv.as_deref(), Results::write_csv),
            (self.html.as_deref(), Results::write_html),
            (self.json.then_some(Path::new("-")), Results::write_json),
        ];
        refuse_shared_outputs(asked.map(|(path, _)| path))?;
        let asked = asked.into_iter().filter(|(path, _)| path.is_some());
        asked.map(|(path, write)| Ok((Output::new(path, &files)?, write))).collect()
    }

    fn read_suite(&self) -> Result<Option<Suite>> {
        let Some(path) = &self.suite else { return Ok(None) };
        let is_built_in = path == Path::new("core") && !path.is_file();
        ensure!(!(is_built_in && self.update_suite), "--update-suite needs a suite file; `core` is built in");
        Ok(Some(if is_built_in { Suite::core()? } else { Suite::read(&Source::read(path)?)? }))
    }

    fn set_up(&self) -> Result<bench::Bench> {
        let options = self.solver.options()?;
        Ok(bench::Bench {
            schedulers: if self.schedulers.is_empty() { Scheduler::heuristics() } else { self.schedulers.clone() },
            optimum_time_limit: self.optimum_time_limit.unwrap_or(options.time_limit),
            cache: self.cache.clone().or_else(find_default_cache).filter(|_| !self.no_cache && !self.update_suite),
            options,
        })
    }
}

fn show(scores: &Scores, shows_table: bool) -> Result<()> {
    scores.warning.iter().chain(scores.error.iter().filter(|_| !shows_table)).for_each(output::warn);
    if shows_table { output::print(format_args!("{scores}\n")) } else { Ok(()) }
}

fn score(bench: &bench::Bench, changes: &WhatIf, input: &Input, bar: &ProgressBar) -> Result<Scores, Diagnostic> {
    let load = || {
        let sources = input.files.iter().map(|path| Source::read_part(path)).collect::<Result<_, _>>()?;
        let (loaded, processes) = quorate::formats::load::load_with_processes(sources)?;
        let problem = changes.apply(loaded.problem)?;
        quorate::check_objectives(&problem, &bench.options)?;
        Ok((quorate::Loaded { problem, ..loaded }, processes))
    };
    let (loaded, processes) = match load() {
        Ok(loaded) => loaded,
        Err(error) => return Ok(Scores::failed(&input.name, &error)),
    };
    bar.suspend(|| output::warn_all(&loaded.warnings));
    let mut bench = bench.clone();
    // Nothing runs in a packing instance, so the usual default, the move cost, would tell no layouts apart.
    let is_packing = input.files[0].extension().is_some_and(|extension| extension.eq_ignore_ascii_case("vbp"));
    if is_packing && bench.options.minimize.is_empty() {
        bench.options.minimize = vec![Objective::Nodes];
    }
    if let (Some(processes), [model, assignment]) = (processes, &input.files[..]) {
        let instance = Instance { model: model.clone(), assignment: assignment.clone(), processes };
        bench.schedulers.iter_mut().for_each(|scheduler| scheduler.set_instance(&instance));
    }
    bench.score(&input.name, &loaded.problem, None)
}

fn find_default_cache() -> Option<PathBuf> {
    let named = ["XDG_CACHE_HOME", "LOCALAPPDATA"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let home =
        std::env::home_dir().map(|home| home.join(if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" }));
    named.chain(home).find(|folder| folder.is_absolute()).map(|folder| folder.join("quorate").join("optima"))
}
