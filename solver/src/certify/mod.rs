//! Gathers evidence for a run's bounds, after the run and within its time limit.

mod draft;
mod prices;
mod spreads;
mod stage;

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use quorate_models::open_ceilings;
use quorate_models::{Layout, Objective, Problem};
use quorate_proof::{Evidence, IMPOSSIBLE};

pub(crate) use draft::Draft;
use stage::Stage;

use crate::deadline::Deadline;
use crate::{Bound, Measured, Options, SolveError, Status};

/// The share of the time limit that is set aside.
const RESERVE: f64 = 0.3;
/// The share of the time that is left which writing the evidence may take.
const WRITING: f64 = 0.12;
/// The most numbers in a tree, and in the prices of single partitions: about 50 MB of text each.
const MOST_NUMBERS: usize = 8_000_000;
/// A tree that may never close gets this long, and a few times as long as the run took.
const LONG_SHOT: Duration = Duration::from_millis(20);

/// Where a run leaves its proof for a [`Certifier`].
#[derive(Clone, Default)]
pub struct Records {
    tree: Arc<OnceLock<Draft>>,
    bounds: Arc<OnceLock<Vec<Bound>>>,
}

impl Records {
    pub(crate) fn keep(&self, draft: Draft) {
        self.tree.get_or_init(|| draft);
    }

    pub(crate) fn keep_bounds(&self, bounds: &[Bound]) {
        self.bounds.get_or_init(|| bounds.to_vec());
    }
}

/// Gathers the evidence for one run.
pub struct Certifier {
    options: Options,
    started: Instant,
    deadline: Deadline,
}

impl Certifier {
    /// Changes `options` so that a run with them keeps its proof and leaves some of its time. Start that run next.
    pub fn new(options: &mut Options) -> Self {
        (options.certify, options.records) = (true, Records::default());
        let certifier = Self { options: options.clone(), started: Instant::now(), deadline: Deadline::of(options) };
        options.time_limit = options.time_limit.mul_f64(1.0 - RESERVE);
        certifier
    }

    /// The best evidence for the run's claims that the rest of the time limit allows.
    ///
    /// It is an internal error if a claim turns out to be false.
    pub fn gather(
        self,
        problem: &Problem,
        status: Status,
        layout: Option<&Layout>,
        objectives: &[Measured],
    ) -> Result<Evidence, SolveError> {
        let Self { options, started, deadline } = &self;
        let (deadline, long_shot) = (deadline.share(1.0 - WRITING), LONG_SHOT + 3 * started.elapsed());
        let none = [Measured { objective: Objective::Unplaced, value: IMPOSSIBLE, bound: IMPOSSIBLE }];
        let (layout, claims) = match status {
            Status::Infeasible => (None, &none[..]),
            _ => (layout, objectives),
        };
        if status == Status::Unknown || claims.iter().all(|claim| claim.bound == 0) {
            return Ok(Evidence::default());
        }
        let gather = || {
            let (facts, spreads) = spreads::find(problem, layout, &deadline.share(0.6));
            let mut ceilings = open_ceilings(options.max_move_cost);
            let mut proofs = Vec::new();
            for (index, &Measured { objective, value, bound }) in claims.iter().enumerate() {
                let later = claims[index + 1..].iter().filter(|claim| claim.bound > 0).count();
                let deadline = deadline.share(1.0 / (1 + later) as f64);
                let stage = Stage {
                    problem,
                    options,
                    facts: &facts,
                    layout,
                    objective,
                    ceilings,
                    bound,
                    value,
                    deadline,
                    long_shot,
                };
                proofs.extend((bound > 0).then(|| stage.prove()));
                ceilings[objective] = ceilings[objective].min(value);
            }
            Evidence { spreads, proofs }
        };
        let threads = options.threads.map_or(0, NonZeroUsize::get);
        let evidence = crate::with_pool(threads, |pool| pool.install(gather)).unwrap_or_else(gather);
        deadline.check().map(|()| evidence)
    }
}
