//! `quorate tradeoff`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use quorate::formats::pace;
use quorate::operate::{self, Point, ScheduleOptions, WhatIf};
use quorate::{Objective, Options, OutputFile, Problem, Status};

use super::WhatIfFlags;
use crate::cli::flags::{SolverFlags, parse_moves, refuse_shared_outputs};
use crate::cli::output::{self, Output};
use crate::cli::{Answer, abandon, input};

const EXAMPLES: &str = "\
Examples:
  quorate tradeoff cluster.json --report curve.html
  quorate tradeoff cluster.json --minimize peak --moves 0,2,5,10 --plans plans

The time limit is for the whole curve. The exit status is 0 if some budget has a legal layout with every replica placed.";

/// About so many plans are written for a curve whose budgets are not given.
const USUAL_POINTS: usize = 10;

/// Show the best balance, peak or number of nodes that each budget of moves buys, with proved bounds
#[derive(clap::Args)]
#[command(
    after_help = EXAMPLES,
    mut_arg("minimize", |flag| flag.value_name("OBJECTIVE").help("imbalance, peak or nodes [default: imbalance]")),
    mut_arg("balance", |flag| flag.help("Take a node within P% of its fair share of load as balanced [default P: 5%]"))
)]
pub(crate) struct Tradeoff {
    /// A problem file, or Service Fabric's files; `-` is standard input
    #[arg(value_name = "PROBLEM", required = true)]
    files: Vec<PathBuf>,
    /// The budgets [default: about ten, from the fewest moves of a legal layout to those of the best]
    #[arg(long, value_name = "N,…", value_delimiter = ',', value_parser = parse_moves, allow_hyphen_values = true)]
    moves: Vec<u64>,
    /// Write the JSON here
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print JSON instead of the summary
    #[arg(long)]
    json: bool,
    /// Write the plan of each point that has a layout into this folder, as moves-N.json
    #[arg(long, value_name = "DIR")]
    plans: Option<PathBuf>,
    /// Also write an HTML report here, with the chart and the plan of the knee
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    solver: SolverFlags,
    // Last, since its heading in the help covers every flag after it.
    #[command(flatten)]
    what_if: WhatIfFlags,
}

impl Tradeoff {
    pub(super) fn run(self) -> Result<Answer> {
        let (started, mut options) = (Instant::now(), self.solver.options()?);
        refuse_shared_outputs([self.output.as_deref(), self.report.as_deref(), self.plans.as_deref()])?;
        let output = Output::new(self.output.as_deref(), &self.files)?;
        let report = self.report.as_deref().map(|path| Output::new(Some(path), &self.files)).transpose()?;
        let problem = input::load_problem(&self.files)?;
        let what_if = WhatIf { settings: self.solver.settings.given()?, ..self.what_if.changes(&problem)? };
        let what_if = what_if.keeping_seeds(&problem.description, &options.minimize);
        let problem = what_if.apply(problem)?;
        if let Some(folder) = &self.plans {
            std::fs::create_dir_all(folder).with_context(|| format!("{}: cannot make the folder", folder.display()))?;
            self.open_plan(folder, self.moves.first().copied().unwrap_or(0))?;
        }
        options.fit_to(&problem);
        let for_waves = pace::time_for_waves(&problem, options.time_limit);
        let plans = self.plans.as_ref().map_or(0, |_| self.moves.len().max(USUAL_POINTS)) as u32;
        let for_report = report.as_ref().map(|_| for_waves + pace::time_to_write(&problem)).unwrap_or_default();
        options.shorten(started.elapsed(), pace::time_to_finish(&problem) * (1 + plans) + for_report);

        let curve = operate::tradeoff(&problem, &self.moves, &options)?;
        if let Output::File(file) = &output {
            file.write(|out| out.write_all(operate::tradeoff_to_json(&curve).as_bytes()))?;
        }
        let prints_json = self.json || (self.output.is_some() && matches!(output, Output::Stdout));
        output::print(match prints_json {
            true => operate::tradeoff_to_json(&curve),
            false => operate::summarize_tradeoff(&problem, &curve),
        })?;
        self.write_plans(&problem, &what_if, &options, &curve.points)?;
        if let Some(report) = report {
            let knee = curve.knee.map(|at| curve.points[at].plan(&problem, &what_if, &options)).transpose()?;
            let (shown, plan) = knee.as_ref().map_or((&problem, None), |(limited, plan)| (limited, Some(plan)));
            let waves = ScheduleOptions { time_limit: for_waves, ..ScheduleOptions::default() };
            let page = operate::render_tradeoff_report(shown, plan, &curve, &waves)?;
            report.write(|out| out.write_all(page.as_bytes()))?;
        }
        let answer = conclude(&curve.points).unless_outage(&problem);
        abandon((problem, curve));
        Ok(answer)
    }

    fn open_plan(&self, folder: &Path, budget: u64) -> Result<OutputFile> {
        Ok(OutputFile::new(folder.join(format!("moves-{budget}.json")), &self.files)?)
    }

    fn write_plans(&self, problem: &Problem, what_if: &WhatIf, options: &Options, points: &[Point]) -> Result<()> {
        let Some(folder) = &self.plans else { return Ok(()) };
        for point in points.iter().filter(|point| point.values.is_some()) {
            let (limited, plan) = point.plan(problem, what_if, options)?;
            self.open_plan(folder, point.budget)?.write(|out| plan.write_json(&limited, out))?;
        }
        Ok(())
    }
}

/// The best of the answers that `solve` would give at each budget.
fn conclude(points: &[Point]) -> Answer {
    if points.iter().any(|point| point.values.is_some_and(|values| values[Objective::Unplaced] == 0)) {
        Answer::Yes
    } else if points.last().is_some_and(|point| point.outcome.status == Status::Unknown) {
        Answer::OutOfTime
    } else {
        Answer::No
    }
}
