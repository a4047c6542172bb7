//! Gathers evidence for a run's bounds, after the run and within its time limit.

mod claim;
mod prices;
mod spreads;

use std::num::NonZeroUsize;
use std::time::Instant;

use quorate_models::open_ceilings;
use quorate_models::{Layout, Objective, Problem};
use quorate_proof::{Evidence, IMPOSSIBLE};

use claim::Claim;

use crate::deadline::Deadline;
use crate::parameters::certificates::{KEPT_SHARE, LONG_SHOT, LONG_SHOT_RUNS, STEP_SHARE, WRITING_SHARE};
use crate::records::Records;
use crate::{Measured, Options, SolveError, Status};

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
        options.time_limit = options.time_limit.mul_f64(1.0 - KEPT_SHARE);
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
        let (deadline, long_shot) =
            (deadline.share(1.0 - WRITING_SHARE), LONG_SHOT + LONG_SHOT_RUNS * started.elapsed());
        let none = [Measured { objective: Objective::Unplaced, value: IMPOSSIBLE, bound: IMPOSSIBLE }];
        let (layout, claims) = match status {
            Status::Infeasible => (None, &none[..]),
            _ => (layout, objectives),
        };
        if status == Status::Unknown || claims.iter().all(|claim| claim.bound == 0) {
            return Ok(Evidence::default());
        }
        let gather = || {
            let (facts, spreads) = spreads::find(problem, layout, &deadline.share(STEP_SHARE));
            let mut ceilings = open_ceilings(options.max_move_cost);
            let mut proofs = Vec::new();
            for (index, &Measured { objective, value, bound }) in claims.iter().enumerate() {
                let later = claims[index + 1..].iter().filter(|claim| claim.bound > 0).count();
                let deadline = deadline.share(1.0 / (1 + later) as f64);
                let claim = Claim {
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
                proofs.extend((bound > 0).then(|| claim.prove()));
                ceilings[objective] = ceilings[objective].min(value);
            }
            Evidence { spreads, proofs }
        };
        let threads = options.threads.map_or(0, NonZeroUsize::get);
        let evidence = crate::with_pool(threads, |pool| pool.install(gather)).unwrap_or_else(gather);
        deadline.check().map(|()| evidence)
    }
}
