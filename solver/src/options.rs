//! What to minimise, and with what means.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use quorate_models::{Cost, Layout, Objective, Problem};

use crate::parameters::stalls::{LARGE_CLUSTER, LONGEST_DEFAULT, SHORTEST_DEFAULT, SMALL_CLUSTER};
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
    /// Whether nobody chose that limit. The run then also ends once its gap is under 1% and stands still, unless it has
    /// a `gap`, and [`Options::fit_to`] shortens the limit for a small cluster.
    pub is_untimed: bool,
    /// End the run once every objective is proved to be this close to its optimum, where 0.01 is 1%.
    pub gap: Option<f64>,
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
    /// The options of the command line without flags: those of [`Options::default`], but [untimed](Options::is_untimed).
    pub fn untimed() -> Self {
        Self { is_untimed: true, ..Self::default() }
    }

    /// The time limit for `problem` where nobody chose one. It grows with the number of nodes.
    pub fn default_time_limit(problem: &Problem) -> Duration {
        let above = problem.nodes.len().clamp(SMALL_CLUSTER, LARGE_CLUSTER) - SMALL_CLUSTER;
        let more = (LONGEST_DEFAULT - SHORTEST_DEFAULT).as_secs() as usize * above / (LARGE_CLUSTER - SMALL_CLUSTER);
        SHORTEST_DEFAULT + Duration::from_secs(more as u64)
    }

    /// Lowers a time limit that nobody chose to the [default](Options::default_time_limit) for `problem`.
    pub fn fit_to(&mut self, problem: &Problem) {
        if self.is_untimed {
            self.time_limit = self.time_limit.min(Self::default_time_limit(problem));
        }
    }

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
            time_limit: LONGEST_DEFAULT,
            is_untimed: false,
            gap: None,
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
