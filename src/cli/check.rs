//! `quorate check`.

use std::path::PathBuf;

use anyhow::Result;
use quorate::{Cost, Fit, Layout, Objective};

use super::{Answer, abandon, flags, input, output};

/// Check today's layout, or a plan's, against every rule
#[derive(clap::Args)]
#[command(
    override_usage = "quorate check [OPTIONS] <PROBLEM>... [PLAN]",
    after_help = "Examples:\n  quorate check cluster.json\n  quorate check cluster.json plan.json --json\n  \
        quorate check model.txt assignment.txt solution.txt"
)]
pub(super) struct Check {
    /// A problem file or Service Fabric's files, and perhaps a plan; `-` is standard input
    #[arg(value_name = "PROBLEM", required = true)]
    files: Vec<PathBuf>,
    /// The most that the plan's moves may cost [default: the plan's own budget]
    #[arg(long, value_name = "COST", value_parser = flags::parse_cost, allow_negative_numbers = true)]
    max_move_cost: Option<Cost>,
    #[command(flatten)]
    settings: flags::SettingFlags,
    /// Print JSON instead of the summary
    #[arg(long)]
    json: bool,
}

impl Check {
    pub(super) fn run(self) -> Result<Answer> {
        let (problem, mut plan) = input::load_problem_and_plan(&self.files, Fit::ToCheck)?;
        let problem = match &mut plan {
            Some(plan) => plan.reframe(problem, self.settings.given()?)?,
            None => self.settings.apply(problem)?,
        };
        let mut verdict = match &mut plan {
            Some(plan) => {
                plan.max_move_cost = self.max_move_cost.or(plan.max_move_cost);
                quorate::check_plan(&problem, plan)?
            }
            None => quorate::check(&problem, &Layout::today(&problem), self.max_move_cost),
        };
        verdict.notes.extend(quorate::cluster_notes(&problem));
        if self.json {
            output::write_stdout(|out| verdict.write_json(&problem, out))?;
        } else {
            let layout = plan.as_ref().and_then(|plan| plan.layout.as_ref());
            output::print(quorate::summarize_verdict(&problem, layout, &verdict))?;
        }
        let is_well = verdict.is_legal() && verdict.report.values[Objective::Unplaced] == 0;
        let answer = if is_well { Answer::Yes } else { Answer::No }.unless_outage(&problem);
        abandon((problem, plan, verdict));
        Ok(answer)
    }
}
