//! One problem under one scenario.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use quorate_formats::{WhatIf, pace};
use quorate_models::description::Settings;
use serde::{Deserialize, Serialize};

use super::memory::{self, Budget};
use super::scenario::Scenario;
use super::{Folder, JobResult};
use crate::research::{contain, digest};
use crate::{Diagnostic, Fallback, Fit, Objective, Options, Plan, Problem, Status, describe_outage, solve_with};

/// One unit of a batch. It can be sent to another process that sees the same files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    /// Its name, which its plan file takes too.
    pub name: String,
    /// The files of its problem.
    pub files: Vec<PathBuf>,
    pub(super) scenario: Option<Box<Scenario>>,
    pub(super) best_effort: bool,
    pub(super) settings: Box<Settings>,
}

/// A job's problem, ready to solve.
struct Prepared {
    /// The cluster with `what_if` applied.
    problem: Problem,
    what_if: WhatIf,
    options: Options,
    warnings: Vec<String>,
}

impl Job {
    /// Plans the job into `folder`, unless that holds its plan for the same input and options.
    ///
    /// It is an error only if the folder cannot be written. Any other failure is in the result.
    pub fn run(&self, folder: &Folder, options: &Options) -> Result<JobResult, Diagnostic> {
        self.run_within(folder, options, &Budget::new(u64::MAX))
    }

    pub(super) fn run_within(
        &self,
        folder: &Folder,
        options: &Options,
        budget: &Budget,
    ) -> Result<JobResult, Diagnostic> {
        let mut needed = memory::estimate_reading(&self.files);
        let outcome = contain(|| {
            loop {
                let mut permit = budget.take(needed);
                let started = Instant::now();
                let prepared = self.prepare(options).map_err(|error| error.to_string())?;
                let key = prepared.key(self.best_effort);
                let attention = describe_outage(&prepared.problem);
                if let Some(result) = folder.find_finished(&self.name, &key) {
                    return Ok(Ok(JobResult { reused: true, input: self.describe_input(), attention, ..result }));
                }
                needed = memory::estimate_solving(&prepared.problem, prepared.options.backend);
                // If there is no room yet, the problem is dropped for the wait and read again after it.
                if permit.try_grow(needed) {
                    let stored = self.solve(folder, prepared, &key, started)?;
                    return Ok(stored.map(|result| JobResult { attention, ..result }));
                }
            }
        });
        outcome.unwrap_or_else(|message| self.fail(folder, message))
    }

    /// The result of this job when it fails. An earlier plan, which is for another input, is set aside.
    pub fn fail(&self, folder: &Folder, message: String) -> Result<JobResult, Diagnostic> {
        folder.set_aside(&self.name)?;
        Ok(JobResult::failed(self, message))
    }

    pub(super) fn describe_input(&self) -> String {
        self.files.first().map_or_else(String::new, |path| path.display().to_string())
    }

    fn prepare(&self, options: &Options) -> Result<Prepared, Diagnostic> {
        const MOST_WARNINGS: usize = 20;
        let crate::Loaded { problem, warnings } = crate::load(&self.files)?;
        let scenario = self.scenario.clone().unwrap_or_default();
        let (what_if, options) = (scenario.resolve(&problem, &self.settings)?, scenario.adjust(options.clone())?);
        let what_if = what_if.keeping_seeds(&problem.description, &options.minimize);
        let mut shown: Vec<_> = warnings.iter().take(MOST_WARNINGS).map(Diagnostic::to_string).collect();
        shown.extend((warnings.len() > MOST_WARNINGS).then(|| format!("and {} more", warnings.len() - MOST_WARNINGS)));
        let problem = what_if.apply(problem)?;
        crate::check_objectives(&problem, &options)?;
        Ok(Prepared { problem, what_if, options, warnings: shown })
    }

    /// The outer error is the job's, and the inner one the folder's.
    fn solve(
        &self,
        folder: &Folder,
        prepared: Prepared,
        key: &str,
        started: Instant,
    ) -> Result<Result<JobResult, Diagnostic>, String> {
        let Prepared { problem, what_if, mut options, mut warnings } = prepared;
        match folder.read_warm_start(&self.name).map(|source| Plan::from_json(&problem, &source?, Fit::Loose)) {
            Some(Ok(plan)) => options.warm_start = plan.layout,
            Some(Err(error)) => warnings.push(format!("the warm start was not used: {error}")),
            None => {}
        }
        options.fit_to(&problem);
        options.shorten(started.elapsed(), pace::time_to_write(&problem));
        let fallback = Fallback { best_effort: self.best_effort, ..Fallback::default() };
        let plan = Plan { what_if, ..solve_with(&problem, &options, fallback).map_err(|error| error.to_string())? };
        let is_final = matches!(plan.status, Status::Optimal | Status::Infeasible) && !plan.is_best_effort();
        if options.stop.load(Relaxed) && !is_final {
            return Ok(Ok(JobResult::pending(self)));
        }
        let result = JobResult { warnings, ..JobResult::solved(self, &problem, &plan, started.elapsed()) };
        Ok(folder.store(key, plan.to_json(&problem).as_bytes(), &result).map(|()| result))
    }
}

impl Prepared {
    /// Covers whatever decides the plan. Threads and a warm start only change how soon it is found.
    fn key(&self, best_effort: bool) -> String {
        let Options { minimize, max_move_cost, time_limit, is_untimed, gap, seed, backend, .. } = &self.options;
        let order: Vec<_> = Objective::order(&self.problem, minimize).into_iter().map(Objective::key).collect();
        let mut method = format!("{backend:?}{}", if best_effort { " best-effort" } else { "" });
        method.extend(is_untimed.then_some(" untimed"));
        method.extend(gap.map(|gap| format!(" gap {gap}")));
        let terms = (order, max_move_cost.map(|cost| cost.0), time_limit, seed, method);
        digest(&(env!("CARGO_PKG_VERSION"), &*self.problem.description, &self.what_if, terms))
    }
}
