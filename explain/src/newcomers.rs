//! A cluster solved without some new services, and then with them.
//!
//! Leaving services out of a legal layout keeps it legal, and raises no objective but `imbalance`. So what is proved of
//! the cost without them also holds with them.

use quorate_models::{Layout, Objective, Problem, ServiceId};

use super::run::{Explanation, solve_and_explain};
use quorate_solver::engine::Deadline;
use quorate_solver::engine::SharedState;
use quorate_solver::engine::{Stall, bound_on_cost, solve_while_gaining};
use quorate_solver::{Options, Outcome, SolveError};

/// Once the new services are proved not to fit, the solver goes on for the time limit divided by this.
const GRACE_SHARES: u32 = 200;
/// The cluster without the new services gets the time limit divided by this.
const BEFORE_SHARES: u32 = 3;

/// The outcome of `before`, which is `problem` without the services that are new, and the explained one of `problem`.
///
/// The time limit covers both. Once every replica is placed, a search that stands still ends early.
pub fn solve_with_newcomers(
    before: &Problem,
    problem: &Problem,
    is_new: &[bool],
    options: &Options,
) -> Result<(Outcome, (Outcome, Explanation)), SolveError> {
    let deadline = Deadline::of(options);
    let first_part = deadline.or_after(options.time_limit / BEFORE_SHARES);
    let alone = solve_while_gaining(before, options, &first_part, Stall::for_price(options), |_| ())?;
    let floor = bound_on_cost(before, &alone.objectives, options, first_part.evidence())
        .filter(|bound| bound.ceilings[Objective::Imbalance] == u64::MAX);
    let prepare = |shared: &SharedState| floor.into_iter().for_each(|bound| shared.post(bound));
    let mut stall = Stall::for_price(options);
    let unplaced_before = alone.objectives.first().map_or(u64::MAX, |unplaced| unplaced.value);
    let (grace, mut refused) = (options.time_limit / GRACE_SHARES, None);
    let is_enough = |shared: &SharedState| {
        // The answer is no once more must stay unplaced than before. The explanation outlasts the solver.
        if shared.bound(Objective::Unplaced, &shared.open_ceilings()) > unplaced_before
            && shared.best().is_some()
            && refused.get_or_insert_with(|| deadline.or_after(grace)).is_past()
        {
            shared.abort();
        }
        stall.has_come(shared) && shared.best().is_some_and(|best| best.report.values[Objective::Unplaced] == 0)
    };
    let warm_start = alone.layout.as_ref().map(|layout| widen(problem, is_new, layout));
    let options = Options { time_limit: deadline.left(), warm_start, ..options.clone() };
    Ok((alone, solve_and_explain(problem, &options, &|_| (), prepare, is_enough)?))
}

/// A layout without the new services, as one of `problem`.
fn widen(problem: &Problem, is_new: &[bool], layout: &Layout) -> Layout {
    let mut old = layout.placements.iter().cloned();
    let placement = |service: ServiceId| if is_new[service] { None } else { old.next() }.unwrap_or_default();
    Layout { placements: problem.partitions.iter().map(|partition| partition.service).map(placement).collect() }
}
