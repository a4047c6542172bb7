//! `quorate admit`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use quorate::models::trim_name;

use super::flags::SolverFlags;
use super::progress::ProgressLine;
use super::{Answer, input, output};

const EXAMPLES: &str = "\
Examples:
  quorate admit cluster.json fabric:/Shop/Search
  quorate admit cluster.json search.json --max-move-cost 0
  quorate admit cluster.json ApplicationManifest.xml Cloud.xml

The exit status is 0 if the services are both admitted and placeable, and no quorum is lost.";

/// Tell whether the cluster's capacity admits new services, and whether they can really be placed
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Admit {
    /// A problem file, or one of Service Fabric's that describes the cluster; `-` is standard input
    #[arg(value_name = "PROBLEM")]
    problem: PathBuf,
    /// A service of the problem that does not run yet, a JSON file of services, or an application's manifest
    #[arg(value_name = "SERVICE", required = true)]
    services: Vec<PathBuf>,
    /// Print JSON instead of the summary
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    solver: SolverFlags,
}

impl Admit {
    pub(super) fn run(self, started: Instant) -> Result<Answer> {
        let mut options = self.solver.options()?;
        let cluster = self.solver.settings.apply(input::load_problem(&[&self.problem])?)?;
        let (mut names, mut files) = (Vec::new(), Vec::new());
        for argument in &self.services {
            let is_known =
                |name: &str| cluster.services.iter().any(|service| trim_name(&service.name) == trim_name(name));
            let is_file = argument == Path::new("-")
                || argument.exists()
                || argument
                    .extension()
                    .is_some_and(|end| end.eq_ignore_ascii_case("json") || end.eq_ignore_ascii_case("xml"));
            match argument.to_str().filter(|&name| is_known(name) || !is_file) {
                Some(name) => names.push(name),
                None => files.push(input::read_part(argument)?),
            }
        }
        let (newcomers, warnings) = quorate::load_newcomers(cluster, &names, files)?;
        output::warn_all(&warnings);
        quorate::check_objectives(&newcomers.problem, &options)?;
        options.fit_to(&newcomers.problem);
        options.time_limit = options.time_limit.saturating_sub(started.elapsed());
        let progress = ProgressLine::show(&newcomers.problem, &mut options);
        let admission = quorate::admit(&newcomers, &options)?;
        drop(progress);
        output::print(if self.json { admission.to_json() } else { admission.summarize() })?;
        let answer = match admission.placeable {
            Some(true) if admission.admitted => Answer::Yes,
            None if admission.admitted => Answer::OutOfTime,
            _ => Answer::No,
        };
        Ok(answer.unless_outage(&newcomers.problem))
    }
}
