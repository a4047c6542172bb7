//! Scores schedulers against proved optima and bounds.
//!
//! ```
//! use quorate::research::bench::{Bench, Scheduler};
//!
//! let problem = quorate::load(["datasets/examples/shop.json"])?.problem;
//! let options = quorate::Options { time_limit: std::time::Duration::from_millis(200), ..Default::default() };
//! let bench = Bench::new(Scheduler::heuristics(), options);
//! for run in bench.score("shop", &problem, None)?.runs {
//!     println!("{}: {:?}", run.scheduler, run.distance);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cache;
mod entry;
mod page;
mod process;
mod reference;
mod results;
mod run;
mod scheduler;
mod suite;
mod tables;

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub use entry::Instance;
pub use reference::{Baseline, Distance, Reference};
pub use results::{Results, Scores, Standing};
pub use run::{Grade, Run};
pub use scheduler::Scheduler;
pub use suite::{Suite, SuiteProblem};

use crate::{Diagnostic, Layout, Objective, Options, Plan, Problem};
use run::Submission;

/// Schedulers, and the terms on which they are scored.
#[derive(Clone)]
pub struct Bench {
    /// They run one after another, so that their times can be compared.
    pub schedulers: Vec<Scheduler>,
    /// The objectives, the budget, the seed and each scheduler's time limit.
    pub options: Options,
    /// How long to spend on proving a problem's optimum.
    pub optimum_time_limit: Duration,
    /// The folder that keeps optima and bounds between runs.
    pub cache: Option<PathBuf>,
}

impl Bench {
    /// A bench without a cache, which gives the optimum as much time as each scheduler.
    pub fn new(schedulers: Vec<Scheduler>, options: Options) -> Self {
        Self { schedulers, optimum_time_limit: options.time_limit, options, cache: None }
    }

    /// Runs and scores every scheduler. A `known` reference saves the solve, unless a layout refutes it.
    ///
    /// A scheduler that fails is scored so. It is an error only if its program cannot be started.
    pub fn score(&self, name: &str, problem: &Problem, known: Option<Reference>) -> Result<Scores, Diagnostic> {
        let submissions = self.schedulers.iter().map(|scheduler| scheduler.submit(problem, &self.options));
        Ok(self.judge(name, problem, submissions.collect::<Result<_, _>>()?, known))
    }

    /// Scores a plan that was made elsewhere, as the only run.
    pub fn score_plan(&self, problem: &Problem, plan: Plan) -> Scores {
        let misfit = plan.layout.as_ref().and_then(|layout| layout.misfit(problem));
        let answer = misfit.map_or(Ok(plan), |misfit| Err((Grade::Malformed, misfit)));
        let submission = Submission::check("plan", problem, &self.options, answer, Duration::ZERO);
        self.judge("problem", problem, vec![submission], None)
    }

    fn judge(&self, name: &str, problem: &Problem, submissions: Vec<Submission>, known: Option<Reference>) -> Scores {
        let order = Objective::order(problem, &self.options.minimize);
        let best = submissions.iter().filter_map(Submission::legal).min_by_key(|(_, values)| values.ranked(&order));
        let mut scores = Scores { problem: name.into(), ..Scores::default() };
        let entry =
            self.cache.as_ref().map(|folder| cache::Entry::new(folder, problem, &order, self.options.max_move_cost));
        let cached = std::iter::once_with(|| entry.as_ref()?.read(self.optimum_time_limit)).flatten();
        scores.reference = known.into_iter().chain(cached).filter(|stored| stored.is_for(&order)).find(|stored| {
            let holds = best.is_none_or(|(_, values)| stored.allows(values));
            if !holds {
                scores.warning = Some(format!(
                    "{name}: a checked layout refutes the stored result ({stored}), so it is proved anew; \
                     unless its file was edited, that is an internal error, so please report it"
                ));
            }
            holds
        });
        scores.cached = scores.reference.is_some();
        if !scores.cached {
            match self.find_reference(problem, best.map(|(layout, _)| layout)) {
                Ok(reference) => scores.reference = Some(reference),
                Err(error) => scores.error = Some(error),
            }
            if let (Some(entry), Some(reference), false) = (entry, &scores.reference, self.options.stop.load(Relaxed)) {
                let failure = entry.write(reference, self.optimum_time_limit).err().map(|error| error.to_string());
                scores.warning = scores.warning.take().or(failure);
            }
        }
        let best = best.map(|(_, values)| *values);
        let finish = |submission: Submission| submission.finish(&order, scores.reference.as_ref(), best.as_ref());
        scores.runs = submissions.into_iter().map(finish).collect();
        scores
    }

    fn find_reference(&self, problem: &Problem, start: Option<&Layout>) -> Result<Reference, String> {
        let options = Options {
            time_limit: self.optimum_time_limit,
            warm_start: start.cloned(),
            gap: None,
            is_untimed: false,
            ..self.options.clone()
        };
        let plan = super::contain(|| crate::solve(problem, &options).map_err(|error| error.to_string()))?;
        Ok(Reference { status: plan.status, objectives: plan.objectives })
    }
}
