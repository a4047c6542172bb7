//! Gathers evidence for a run's bounds, after the run and within its time limit.

mod claim;
mod prices;
mod spreads;

use std::num::NonZeroUsize;
use std::time::Instant;

use quorate_models::open_ceilings;
use quorate_models::{Layout, Objective, Problem};
use quorate_proof::{Evidence, Facts, IMPOSSIBLE, ceilings_below, position_for};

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
            let problems = problem.for_proofs();
            let (mut ceilings, mut stages) = (open_ceilings(problem, options.max_move_cost), Vec::new());
            for &Measured { objective, value, bound } in claims {
                let position =
                    (bound > 0).then(|| position_for(&problems, &ceilings_below(ceilings, objective, bound)));
                stages.push((position, ceilings));
                ceilings[objective] = ceilings[objective].min(value);
            }
            let needed = (0..problems.len()).filter(|&at| stages.iter().any(|&(position, _)| position == Some(at)));
            let spreads: Vec<_> =
                needed.flat_map(|at| spreads::find(&problems[at], layout, &deadline.share(STEP_SHARE))).collect();
            let learn = |problem| Facts::learnt(problem, &spreads, &|| false).expect("the prices fit the problem");
            let facts: Vec<Facts> = problems.iter().map(|problem| learn(problem)).collect();
            // The tree that the run kept is one of the hardened problem.
            let without_tree = Options { records: options.records.without_tree(), ..options.clone() };
            let mut proofs = Vec::new();
            for (index, (&Measured { objective, value, bound }, (position, ceilings))) in
                claims.iter().zip(stages).enumerate()
            {
                let Some(position) = position else { continue };
                let later = claims[index + 1..].iter().filter(|claim| claim.bound > 0).count();
                let claim = Claim {
                    problem: &problems[position],
                    options: if position + 1 == problems.len() { options } else { &without_tree },
                    facts: &facts[position],
                    layout,
                    objective,
                    ceilings,
                    bound,
                    value,
                    deadline: deadline.share(1.0 / (1 + later) as f64),
                    long_shot,
                };
                proofs.push(claim.prove());
            }
            Evidence { spreads, proofs }
        };
        let threads = options.threads.map_or(0, NonZeroUsize::get);
        let evidence = crate::with_pool(threads, |pool| pool.install(gather)).unwrap_or_else(gather);
        deadline.check().map(|()| evidence)
    }
}
