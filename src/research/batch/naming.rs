//! Gives each job a name of its own that is a safe file name on any system.

use rustc_hash::{FxHashMap, FxHashSet};

use super::scenario::Scenario;
use super::{Job, Request};
use crate::research::{Input, digest};

const LONGEST: usize = 120;

/// One job for each distinct input under each scenario.
pub(super) fn make_jobs(mut inputs: Vec<Input>, scenarios: Option<&[Scenario]>, request: &Request) -> Vec<Job> {
    let mut seen = FxHashSet::default();
    inputs.retain(|input| seen.insert(input.files.clone()));
    let scenarios: Vec<_> = scenarios.map_or(vec![None], |all| all.iter().map(Some).collect());
    let make = |input: &Input, scenario: Option<&Scenario>| {
        let name = scenario.map_or_else(|| input.name.clone(), |scenario| format!("{}--{}", input.name, scenario.name));
        let best_effort = scenario.and_then(|scenario| scenario.best_effort).unwrap_or(request.best_effort);
        Job {
            name: make_safe(&name),
            files: input.files.clone(),
            scenario: scenario.cloned().map(Box::new),
            best_effort,
            settings: Box::new(request.settings.clone()),
        }
    };
    let mut jobs: Vec<_> = inputs.iter().flat_map(|input| scenarios.iter().map(|&one| make(input, one))).collect();
    // Some file systems ignore letter case.
    let mut uses = FxHashMap::<_, usize>::default();
    jobs.iter().for_each(|job| *uses.entry(job.name.to_lowercase()).or_default() += 1);
    for job in jobs.iter_mut().filter(|job| uses[&job.name.to_lowercase()] > 1) {
        let paths: Vec<_> = job.files.iter().map(|path| path.as_os_str().as_encoded_bytes()).collect();
        job.name = format!("{}-{}", job.name, &digest(&(paths, job.scenario.as_ref().map(|one| &one.name)))[..12]);
    }
    jobs
}

fn make_safe(name: &str) -> String {
    let kept = name.char_indices().take_while(|(at, _)| *at < LONGEST);
    let safe: String = kept.map(|(_, c)| if c.is_alphanumeric() || "-_.".contains(c) { c } else { '_' }).collect();
    let safe = safe.trim_start_matches(['.', '_', '-']);
    let stem = safe.split('.').next().unwrap_or_default().to_ascii_uppercase();
    let is_port = stem.len() == 4 && ["COM", "LPT"].contains(&stem.trim_end_matches(|c: char| c.is_ascii_digit()));
    let is_device = is_port || ["CON", "PRN", "AUX", "NUL"].contains(&stem.as_str());
    if safe.is_empty() || is_device { format!("job-{safe}") } else { safe.into() }
}
