//! `quorate batch`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use quorate::PlanStatus;
use quorate::formats::printable;
use quorate::research::batch::{self, JobResult, JobStatus, Request, Shard, Summary};

use crate::cli::flags::SolverFlags;
use crate::cli::progress::show_count;
use crate::cli::{Answer, output};

const EXAMPLES: &str = "\
Examples:
  quorate batch fleet/ -o tonight --time-limit 30
  quorate batch cluster.json --scenarios outages.json -o what-if
  quorate batch fleet/ -o tonight --shard $SLURM_ARRAY_TASK_ID/8

Run the same command again after any interruption: finished jobs are kept.";

/// Replan many problems, or one under many scenarios, into a folder
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(in crate::cli) struct Batch {
    /// Problem files, and folders to search for .json and .vbp files
    #[arg(value_name = "INPUT", required_unless_present = "list")]
    inputs: Vec<PathBuf>,
    /// The folder for plans/NAME.json, summary.csv and summary.json
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// A file with one problem a line; tabs part the Service Fabric files of one cluster
    #[arg(long, value_name = "FILE")]
    list: Option<PathBuf>,
    /// Plan each problem under each scenario in this file
    #[arg(long, value_name = "FILE")]
    scenarios: Option<PathBuf>,
    /// Run every Nth job only; I runs from 0 to N-1, or from 1 to N
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// What the jobs in progress may take together, by estimate, such as 512M [default: 4G]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,
    /// Begin each job from its plan in this earlier output folder
    #[arg(long, value_name = "DIR")]
    warm_start: Option<PathBuf>,
    /// Where a job has no legal layout, repair what can be repaired and list what stays broken
    #[arg(long)]
    best_effort: bool,
    /// Print the summary's JSON instead of the counts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    solver: SolverFlags,
}

impl Batch {
    pub(super) fn run(self) -> Result<Answer> {
        let Self { inputs, output, list, scenarios, shard, memory, warm_start, best_effort, json, solver } = self;
        let (options, settings) = (solver.options()?, solver.settings.given()?);
        let request = Request { inputs, list, scenarios, output, warm_start, best_effort, settings, shard, memory };
        let batch = batch::Batch::prepare(&request)?;
        let bar = show_count(batch.jobs.len(), "jobs")?;
        let summary = batch.run(&options, &|result| {
            for message in result.error.iter().chain(result.warnings.iter().filter(|_| !result.reused)) {
                bar.suspend(|| output::warn(format_args!("job {}: {message}", result.name)));
            }
            bar.inc(1);
        });
        drop(bar);
        let summary = summary?;
        if json {
            output::write_stdout(|out| summary.write_json(out))?;
        } else {
            output::print(format_args!("{summary}Results: {}\n", printable(&request.output.to_string_lossy())))?;
        }
        conclude(&summary)
    }
}

/// The worst of the answers that `solve` would give.
fn conclude(summary: &Summary) -> Result<Answer> {
    if let Some(failed) = summary.counts.get(&JobStatus::Failed) {
        bail!("{failed} of {} jobs failed; the summary says why", summary.jobs.len());
    }
    if [JobStatus::Pending, JobStatus::Planned(PlanStatus::Unknown)]
        .iter()
        .any(|status| summary.counts.contains_key(status))
    {
        return Ok(Answer::OutOfTime);
    }
    Ok(if summary.jobs.iter().all(JobResult::is_well) { Answer::Yes } else { Answer::No })
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_ascii_uppercase();
    let text = text.trim_end_matches('B').trim_end_matches('I');
    let size = ['K', 'M', 'G', 'T']
        .into_iter()
        .zip(1..)
        .find_map(|(unit, power)| Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * 1024f64.powi(power)));
    size.filter(|&size| size >= 1.0).map(|size| size as u64).ok_or("expected a size with its unit, such as 512M or 4G")
}
