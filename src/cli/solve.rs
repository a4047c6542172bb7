//! `quorate solve`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use quorate::formats::pace;
use quorate::formats::roadef::Processes;
use quorate::operate::WhatIf;
use quorate::{Diagnostic, Fallback, Fit, Options, OutputFile, Plan, Problem, Technique};

use super::flags::{SolverFlags, refuse_shared_outputs};
use super::operate::{ReportFlag, WhatIfFlags};
use super::output::{self, Output};
use super::progress::{ProgressLine, announce_causes};
use super::verify::CertificateFlag;
use super::{Answer, abandon, input};

const EXAMPLES: &str = "\
Examples:
  quorate solve cluster.json -o plan.json
  quorate solve cluster.json --balance 10% --time-limit 10
  quorate solve cluster.json --minimize peak,move-cost --max-move-cost 200 --time-limit 10
  quorate solve cluster.json --drain node3 --best-effort
  quorate solve ClusterManifest.xml ApplicationManifest.xml
  quorate solve model.txt assignment.txt --solution solution.txt

Ctrl-C ends the run early with the best plan so far.";

/// Find the best legal layout, and prove how good it is
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Solve {
    /// A problem file, or Service Fabric's files; `-` is standard input
    #[arg(value_name = "PROBLEM", required = true)]
    files: Vec<PathBuf>,
    /// Write the plan here
    #[arg(short, long, value_name = "PLAN")]
    output: Option<PathBuf>,
    /// For a model and an assignment of machine reassignment, write the challenge's solution file here
    #[arg(long, value_name = "FILE")]
    solution: Option<PathBuf>,
    /// Print the plan's JSON instead of the summary
    #[arg(long)]
    json: bool,
    /// Begin from an earlier plan, which may be for a somewhat different problem
    #[arg(long, value_name = "PLAN")]
    warm_start: Option<PathBuf>,
    /// If there is no legal layout, repair what can be repaired and list what stays broken
    #[arg(long)]
    best_effort: bool,
    /// Show on standard error each technique's work, and the layouts and bounds that it gave
    #[arg(long)]
    stats: bool,
    /// Switch off these techniques, for a benchmark; `--stats` shows their names
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    without: Vec<Technique>,
    #[command(flatten)]
    solver: SolverFlags,
    #[command(flatten)]
    report: ReportFlag,
    #[command(flatten)]
    certificate: CertificateFlag,
    // Last, since its heading in the help covers every flag after it.
    #[command(flatten)]
    what_if: WhatIfFlags,
}

impl Solve {
    pub(super) fn run(self, started: Instant) -> Result<Answer> {
        let solution = self.solution.as_deref();
        refuse_shared_outputs([self.output.as_deref(), self.report.path(), self.certificate.path(), solution])?;
        // The plan may replace the warm start, which it supersedes. The other outputs may replace nothing.
        let output = Output::new(self.output.as_deref(), &self.files)?;
        let inputs: Vec<_> = self.files.iter().chain(&self.warm_start).collect();
        Output::new(self.report.path(), &inputs)?;
        let certificate = self.certificate.open(&inputs)?;
        let solution = solution.map(|path| OutputFile::new(path, &inputs)).transpose()?;
        let mut options = Options { without: self.without.clone(), ..self.solver.options()? };
        let (problem, processes) = input::load_with_processes(&self.files)?;
        ensure!(
            solution.is_none() || processes.is_some(),
            "--solution needs a model and an assignment of machine reassignment"
        );
        let what_if = WhatIf { settings: self.solver.settings.given()?, ..self.what_if.changes(&problem)? };
        let what_if = what_if.keeping_seeds(&problem.description, &options.minimize);
        warn_if_nothing_runs(&problem, &what_if);
        let problem = what_if.apply(problem)?;
        quorate::check_objectives(&problem, &options)?;
        if let Some(path) = &self.warm_start {
            options.warm_start = Plan::from_json(&problem, &input::read(path)?, Fit::Loose)?.layout;
        }
        options.fit_to(&problem);
        let for_waves = pace::time_for_waves(&problem, options.time_limit);
        let for_report = self.report.path().map(|_| for_waves + pace::time_to_write(&problem));
        options.shorten(started.elapsed(), pace::time_to_finish(&problem) + for_report.unwrap_or_default());
        let certifier = certificate.begin(&problem, &mut options);
        let progress = ProgressLine::show(&problem, &mut options);
        let plan = announce_causes(progress.as_ref(), |on_cause| {
            quorate::solve_with(
                &problem,
                &options,
                Fallback { best_effort: self.best_effort, on_cause: Some(on_cause) },
            )
        });
        let plan = Plan { what_if, ..plan? };
        drop(progress);
        if self.stats {
            output::note(quorate::summarize_statistics(&plan).trim_end());
        }

        if let Output::File(file) = &output {
            file.write(|out| plan.write_json(&problem, out))?;
        }
        if self.json || (self.output.is_some() && matches!(output, Output::Stdout)) {
            output::write_stdout(|out| plan.write_json(&problem, out))?;
        } else {
            output::print(quorate::summarize_plan(&problem, &plan))?;
        }
        if let Some((file, processes)) = solution.zip(processes) {
            write_solution(&file, &processes, &plan)?;
        }
        self.report.write(&problem, &plan, for_waves)?;
        certificate.finish(certifier, &plan)?;
        let answer = Answer::of_plan(&plan).unless_outage(&problem);
        abandon((problem, plan, options));
        Ok(answer)
    }
}

/// The file has no way to say that a rule is broken or a process left out, so only a whole, legal layout is written.
fn write_solution(file: &OutputFile, processes: &Processes, plan: &Plan) -> Result<()> {
    let layout = plan.layout.as_ref().filter(|_| !plan.is_best_effort());
    match layout.and_then(|layout| processes.to_solution(layout)) {
        Some(text) => file.write(|out| out.write_all(text.as_bytes()))?,
        None => output::warn(
            "no solution is written, as the plan does not put every process legally on a machine of the model",
        ),
    }
    Ok(())
}

/// Manifests and templates do not say where replicas run, so a drain of such a cluster seems to cost nothing.
fn warn_if_nothing_runs(problem: &Problem, what_if: &WhatIf) {
    let is_loss = !(what_if.down.is_empty() && what_if.drain.is_empty());
    if is_loss && problem.partitions.iter().all(|partition| partition.running.is_empty()) {
        output::warn(
            Diagnostic::new("no replica runs today, so this plan is a first placement and moves nothing")
                .help("`quorate capture` reads where replicas run; `quorate advance` takes a plan's layout as today's"),
        );
    }
}
