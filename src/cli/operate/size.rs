//! `quorate size`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use quorate::formats::{pace, problem_file};
use quorate::operate::{self, Growth, ScheduleOptions, SizeOptions, Survive, WhatIf};
use quorate::research::Settings;
use quorate::{Options, Percent, Status};

use super::WhatIfFlags;
use crate::cli::flags::{EffortFlags, refuse_shared_outputs};
use crate::cli::output::{self, Output};
use crate::cli::{Answer, abandon, input};

const EXAMPLES: &str = "\
Examples:
  quorate size cluster.json
  quorate size cluster.json --survive fault-domain --growth 20% -o resized.json --plan plan.json

A node type's `price`, `atLeast` and `atMost` are read from the problem file. The exit status is 0 if a fleet was found.";

/// Find the cheapest set of nodes that holds every replica, and has room to rebuild after a loss
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Size {
    /// A problem file, or Service Fabric's files; `-` is standard input
    #[arg(value_name = "PROBLEM", required = true)]
    files: Vec<PathBuf>,
    /// The losses: node, fault-domain, upgrade-domain, fault-during-upgrade, or none [default: node,upgrade-domain]
    #[arg(long, value_name = "LOSS,…")]
    survive: Vec<String>,
    /// Size for so much more load, of every metric or of one
    #[arg(long, value_name = "[METRIC=]P%", allow_hyphen_values = true)]
    growth: Vec<Growth>,
    /// The most of any capacity that a node may use while all are up
    #[arg(long, value_name = "P%", alias = "max-utilization", allow_hyphen_values = true)]
    max_utilisation: Option<Percent>,
    /// After a loss, let any survivor move to make room
    #[arg(long)]
    allow_shuffle: bool,
    /// Let a service end up with fewer fault or upgrade domains than it spreads over today
    #[arg(long)]
    allow_fewer_domains: bool,
    /// Remove each scale set's highest instances first, as Azure does
    #[arg(long)]
    highest_first: bool,
    /// Write the resized cluster here, with its replicas placed
    #[arg(short, long, value_name = "PROBLEM")]
    output: Option<PathBuf>,
    /// Write the plan that adds and drains the nodes here, for `schedule`
    #[arg(long, value_name = "PLAN")]
    plan: Option<PathBuf>,
    /// Also write an HTML report here, with the fleet and its plan
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Print JSON instead of the summary
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    effort: EffortFlags,
    // Last, since its heading in the help covers every flag after it.
    #[command(flatten)]
    what_if: WhatIfFlags,
}

impl Size {
    pub(super) fn run(self) -> Result<Answer> {
        let (started, survive) = (Instant::now(), Survive::parse_all(&self.survive)?);
        let settings = Settings { max_utilisation: self.max_utilisation, ..Settings::default() };
        let mut solver = self.effort.options(settings.clone(), Options::untimed())?;
        let paths = [&self.output, &self.plan, &self.report].map(Option::as_deref);
        refuse_shared_outputs(paths)?;
        let [resized, plan, report] =
            paths.map(|path| path.map(|path| Output::new(Some(path), &self.files)).transpose());
        let (resized, plan, report) = (resized?, plan?, report?);
        let printed = [&resized, &plan, &report].into_iter().filter(|own| matches!(own, Some(Output::Stdout))).count();
        anyhow::ensure!(printed + usize::from(self.json) <= 1, "only one output can go to standard output");
        let problem = input::load_problem(&self.files)?;
        let what_if = WhatIf { settings: settings.for_problem()?, ..self.what_if.changes(&problem)? };
        let problem = what_if.apply(problem)?;
        quorate::check_objectives(&problem, &solver)?;
        solver.fit_to(&problem);
        let for_waves = pace::time_for_waves(&problem, solver.time_limit);
        let files = paths.iter().flatten().count() as u32;
        solver.shorten(
            started.elapsed(),
            pace::time_to_finish(&problem) * (1 + 2 * files) + for_waves * u32::from(report.is_some()),
        );

        let Self { growth, allow_shuffle, allow_fewer_domains, highest_first, .. } = self;
        let options = SizeOptions { survive, growth, allow_shuffle, allow_fewer_domains, highest_first, solver };
        let sizing = operate::size(&problem, &options)?;
        if self.json {
            output::print(operate::sizing_to_json(&problem, &sizing))?;
        } else if printed == 0 {
            output::print(operate::summarize_sizing(&problem, &sizing))?;
        } else if sizing.fleet.is_none() {
            output::note(operate::summarize_sizing(&problem, &sizing));
        }
        if let Some((output, fleet)) = resized.zip(sizing.fleet.as_ref()) {
            let description = fleet.describe(&problem)?;
            output.write(|out| problem_file::write(out, &description))?;
        }
        let wanted = sizing.fleet.as_ref().filter(|_| plan.is_some() || report.is_some());
        let change = wanted.map(|fleet| fleet.plan(&problem, &what_if)).transpose()?;
        if let Some((output, (changed, plan))) = plan.zip(change.as_ref()) {
            output.write(|out| plan.write_json(changed, out))?;
        }
        if let Some(report) = report {
            let (shown, plan) = change.as_ref().map_or((&problem, None), |(changed, plan)| (changed, Some(plan)));
            let waves = ScheduleOptions { time_limit: for_waves, ..ScheduleOptions::default() };
            let page = operate::render_sizing_report(shown, plan, &sizing, &waves)?;
            report.write(|out| out.write_all(page.as_bytes()))?;
        }
        let answer = match sizing.status {
            Status::Optimal | Status::Feasible => Answer::Yes,
            Status::Infeasible => Answer::No,
            Status::Unknown => Answer::OutOfTime,
        };
        let answer = answer.unless_outage(&problem);
        abandon((problem, sizing, change));
        Ok(answer)
    }
}
