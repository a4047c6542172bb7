//! An integer program that is not about a layout, such as the choice of a fleet, solved by HiGHS within a deadline.

use std::time::Instant;

use super::halt::Halt;
use super::highs::{Event, Job};
use super::worker::Worker;
use crate::deadline::Deadline;
use crate::formulation::model::{Model, Origin, Sum, Var};

/// Variables, by index, each with its weight.
pub type Terms = Vec<(usize, i128)>;

/// Whole variables from 0 up, and rows on them.
#[derive(Clone, Default)]
pub struct Program(Model);

/// What a run of a [`Program`] found.
#[derive(Default)]
pub struct Solved {
    /// The variables of the best solution. One whose upper bound is above 131,072 has only its lowest digits.
    pub values: Option<Vec<u64>>,
    /// No solution has a lower objective, as far as HiGHS's floating point can tell. With none at all it is `u64::MAX`.
    pub bound: u64,
}

impl Program {
    /// A new variable from 0 to `upper`.
    pub fn variable(&mut self, upper: u64) -> usize {
        self.0.variable(upper).0
    }

    /// Requires the sum of `terms` to be at least `low`.
    pub fn at_least(&mut self, terms: impl IntoIterator<Item = (usize, i128)>, low: i128) {
        self.0.require(Origin::Definition, Some(low), to_sum(terms), None);
    }

    /// Minimises `objective`, whose weights are not negative. A failure of HiGHS goes to [`Deadline::check`].
    pub fn minimise(self, objective: Terms, node_limit: Option<u32>, deadline: &Deadline) -> Solved {
        let (mut model, mut solved) = (self.0, Solved::default());
        if model.is_contradictory {
            return Solved { values: None, bound: u64::MAX };
        }
        let mut objective = to_sum(objective);
        model.simplify(&mut objective);
        let unit = objective.reduce();
        model.objective = objective;
        let (started, time_limit) = (Instant::now(), deadline.left());
        let job = Job { model, start: Vec::new(), node_limit, started, time_limit, seed: 0, presolve: true };
        let scaled = |bound: i128| u64::try_from(bound * unit).unwrap_or(0);
        let run = || {
            let worker = Worker::start(move |link| job.run(link))?;
            loop {
                match worker.wait(&|| deadline.is_past())? {
                    Event::Solution(values) => solved.values = Some(values.iter().map(|v| v.round() as u64).collect()),
                    Event::Bound(bound) => solved.bound = scaled(bound),
                    Event::Optimal(value) => break Ok(scaled(value)),
                    Event::Infeasible => break Ok(u64::MAX),
                    Event::Stopped | Event::OutOfMemory => break Err(Halt::Stopped),
                    Event::Failed(failure) => break Err(Halt::Failed(failure)),
                }
            }
        };
        match run() {
            Ok(bound) => solved.bound = bound,
            Err(Halt::Failed(failure)) if !deadline.is_past() => deadline.fail(format!("HiGHS failed: {failure}")),
            Err(_) => {}
        }
        solved
    }
}

fn to_sum(terms: impl IntoIterator<Item = (usize, i128)>) -> Sum {
    Sum::weighted(terms.into_iter().map(|(variable, weight)| (Var(variable), weight)))
}

/// The terms that give each of the `variables` the same `weight`.
pub fn weigh(variables: &[usize], weight: i128) -> impl Iterator<Item = (usize, i128)> + Clone {
    variables.iter().map(move |&variable| (variable, weight))
}
