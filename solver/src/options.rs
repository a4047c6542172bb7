//! What to minimise, and with what means.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use quorate_models::{Cost, Layout, Objective, Problem};

use crate::{Progress, Records, SolveError, Technique};

/// Which solver takes the problem.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Backend {
    /// Search and decomposed bounds side by side, with HiGHS on what is left.
    #[default]
    Auto,
    /// The whole problem through HiGHS.
    Ilp,
    /// The whole problem through varisat.
    Sat,
}

/// Called from the solver's threads whenever the value or the bound improves.
pub type ProgressHook = Arc<dyn Fn(&Progress) + Send + Sync>;

/// How to solve. Start from [`Options::default`].
#[derive(Clone)]
pub struct Options {
    /// The objectives after `unplaced` and `reserve`, in strict order. Empty means `move-cost`.
    pub minimize: Vec<Objective>,
    /// The most that the moves may cost.
    pub max_move_cost: Option<Cost>,
    /// How long the call may take.
    pub time_limit: Duration,
    /// How many threads to use; `None` is one for each core.
    pub threads: Option<NonZeroUsize>,
    /// With one thread, a run that finishes gives the same plan for the same seed.
    pub seed: u64,
    /// Which solver takes the problem.
    pub backend: Backend,
    /// Techniques that the `auto` back end does without, for a benchmark.
    pub without: Vec<Technique>,
    /// A layout of this problem to begin from. It need not be legal, but one of another problem is an error.
    pub warm_start: Option<Layout>,
    /// Whether to keep what the run proves, for a certificate. [`Certifier::new`](crate::Certifier::new) sets it.
    pub certify: bool,
    /// Where the run keeps that.
    pub records: Records,
    /// Set this from any thread to end the run with the best layout so far.
    pub stop: Arc<AtomicBool>,
    /// Receives each improvement.
    pub on_progress: Option<ProgressHook>,
}

impl Options {
    /// Takes from the time limit what is `spent` already, and what is `kept` for the output: at most half of the rest.
    pub fn shorten(&mut self, spent: Duration, kept: Duration) {
        let left = self.time_limit.saturating_sub(spent);
        self.time_limit = left.saturating_sub(kept).max(left / 2);
    }

    /// Refuses a warm start that is not a layout of `problem`.
    pub fn check_warm_start(&self, problem: &Problem) -> Result<(), SolveError> {
        let misfit = self.warm_start.as_ref().and_then(|layout| layout.misfit(problem));
        misfit.map_or(Ok(()), |misfit| Err(SolveError::WarmStart(misfit)))
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            minimize: Vec::new(),
            max_move_cost: None,
            time_limit: Duration::from_secs(60),
            threads: None,
            seed: 0,
            backend: Backend::Auto,
            without: Vec::new(),
            warm_start: None,
            certify: false,
            records: Records::default(),
            stop: Arc::default(),
            on_progress: None,
        }
    }
}
