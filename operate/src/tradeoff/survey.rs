//! What the runs of one curve have found and proved, which each next run starts from.
//!
//! A layout is legal at every budget that covers its moves. A bound holds within the ceilings of its proof, among which
//! is its own budget, so it holds at every smaller one. The shared state of each run applies both rules, and holds every
//! bound to every layout.

use std::sync::{Mutex, MutexGuard, PoisonError};

use quorate_models::{Layout, Objective, Problem, Values};
use quorate_solver::engine::{Deadline, SharedState, Stall, solve_while_gaining};
use quorate_solver::{Bound, Options, Outcome, SolveError, Technique};

pub(super) struct Survey<'a> {
    problem: &'a Problem,
    /// Those of every point.
    options: &'a Options,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    layouts: Vec<(Layout, Values)>,
    bounds: Vec<Bound>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(problem: &'a Problem, options: &'a Options) -> Result<Self, SolveError> {
        options.check_warm_start(problem)?;
        Ok(Self { problem, options, known: Mutex::default() })
    }

    /// No legal layout has more moves than this.
    pub(super) fn most_moves(&self) -> u64 {
        let kept = self.problem.partitions.iter().map(|partition| u64::from(partition.kept)).sum();
        self.problem.ceilings[Objective::Moves].min(kept)
    }

    /// Solves within `budget`, or within the problem's own ceiling, and keeps what that shows.
    pub(super) fn run(
        &self,
        budget: Option<u64>,
        options: &Options,
        deadline: &Deadline,
        stall: Option<Stall>,
    ) -> Result<Outcome, SolveError> {
        let problem = self.within(budget);
        let outcome = solve_while_gaining(&problem, options, deadline, stall, |shared| self.tell(shared))?;
        let mut known = self.known();
        known.layouts.extend(outcome.layout.clone().zip(outcome.report.as_ref().map(|report| report.values)));
        for mut bound in outcome.bounds.iter().cloned() {
            // A technique may have read the budget from the problem without stating it.
            let ceiling = &mut bound.ceilings[Objective::Moves];
            *ceiling = problem.ceilings[Objective::Moves].min(*ceiling);
            known.bounds.push(bound);
        }
        Ok(outcome)
    }

    /// The best that all runs together show for `budget`.
    pub(super) fn conclude(&self, budget: u64) -> Result<Outcome, SolveError> {
        let problem = self.within(Some(budget));
        let shared = SharedState::new(&problem, self.options);
        self.tell(&shared);
        shared.finish()
    }

    fn within(&self, budget: Option<u64>) -> Problem {
        self.problem.with_ceiling(Objective::Moves, budget.or(self.problem.ceilings.ceiling(Objective::Moves)))
    }

    /// Gives a run the best layout within its budget, and the bounds on its objectives.
    fn tell(&self, shared: &SharedState) {
        let (known, ceilings) = (self.known(), shared.open_ceilings());
        let rank =
            |values: &Values| (values.ranked(&shared.order), values[Objective::Moves], values[Objective::MoveCost]);
        let legal = known.layouts.iter().filter(|(_, values)| values.is_within(&ceilings));
        let best = legal.min_by_key(|(_, values)| rank(values)).map(|(layout, _)| layout.clone());
        let holds = |bound: &&Bound| {
            shared.order.contains(&bound.objective) && ceilings[Objective::Moves] <= bound.ceilings[Objective::Moves]
        };
        let bounds = Vec::from_iter(known.bounds.iter().filter(holds).cloned());
        drop(known);
        best.into_iter().for_each(|layout| _ = shared.offer(layout, Technique::Given));
        bounds.into_iter().for_each(|bound| shared.post(bound));
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
