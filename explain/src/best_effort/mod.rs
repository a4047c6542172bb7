//! The best that can be done where no legal layout is to be had.
//!
//! It starts from today's layout and only ever takes one that the checker finds no worse. The solver
//! works on derived problems, in which the partitions that stay broken are frozen and an overloaded
//! node may keep its load. Between its runs, the frozen partitions are mended one by one.

mod harm;
mod mend;
mod tolerance;

use quorate_models::{Cost, Layout, Objective, PartitionId, Problem, Report, Rule, check};

use super::counting::count_shortfalls;
use super::oracle::Oracle;
use super::question::{Demand, Subject};
use super::run::{ConflictHook, Explanation, solve_and_explain};
use harm::Harm;
use quorate_solver::engine::Deadline;
use quorate_solver::engine::SharedState;
use quorate_solver::engine::solve_until;
use quorate_solver::{Backend, Measured, Options, Outcome, Progress, SolveError, Status};
use tolerance::{Leniency, Tolerance};

/// How often relief and mending take turns, since each may make room for the other.
const ROUNDS: usize = 3;
/// The time for one repair, in questions about the whole problem. What is left goes to the user's objectives.
const REPAIR_PATIENCE: u32 = 8;
/// The search for a legal layout is given up after the time limit divided by this, if it has found none.
const FIRST_LAYOUT_SHARES: u32 = 3;
/// One repair takes at most the time that is left, divided by this.
const REPAIR_SHARES: u32 = 4;
/// One round of mending takes at most the time that is left, divided by this.
const MEND_SHARES: u32 = 2;

/// Like [`solve`](super::solve), but always with a layout.
///
/// If the status is `Infeasible` or `Unknown`, the layout is **not legal**: its report lists what stays broken,
/// and its bounds are 0. It drops no running replica but the surplus, and makes no breach larger than today.
pub fn solve_best_effort(
    problem: &Problem,
    options: &Options,
    on_conflict: ConflictHook,
) -> Result<(Outcome, Explanation), SolveError> {
    let deadline = Deadline::of(options);
    let first_layout = deadline.or_after(options.time_limit / FIRST_LAYOUT_SHARES);
    let gives_up = |shared: &SharedState| first_layout.is_past() && shared.best().is_none();
    let (mut outcome, explanation) = solve_and_explain(problem, options, on_conflict, |_| (), gives_up)?;
    if outcome.layout.is_some() {
        return Ok((outcome, explanation));
    }
    let subject = Subject::new(problem, options.max_move_cost);
    let layout = Layout::today(problem);
    let report = check(problem, &layout);
    let mut effort = Effort { subject: &subject, options, oracle: Oracle::new(options, deadline), layout, report };
    effort.repair(&explanation.hopeless, outcome.status == Status::Infeasible);
    effort.oracle.deadline.check()?;
    let Effort { layout, report, .. } = effort;
    if report.violations.is_empty() {
        if outcome.status == Status::Infeasible {
            return Err(SolveError::Internal("a problem that was proved infeasible has a legal layout".into()));
        }
        outcome.status = Status::Feasible;
    }
    let measure = |objective| Measured { objective, value: report.values[objective], bound: 0 };
    outcome.objectives = Objective::order(problem, &options.minimize).into_iter().map(measure).collect();
    (outcome.layout, outcome.report) = (Some(layout), Some(report));
    Ok((outcome, explanation))
}

/// The least harmful layout so far, with the checker's report on it.
struct Effort<'a> {
    subject: &'a Subject<'a>,
    options: &'a Options,
    oracle: Oracle,
    layout: Layout,
    report: Report,
}

impl Effort<'_> {
    fn repair(&mut self, hopeless: &[PartitionId], is_infeasible: bool) {
        let problem = self.subject.problem;
        let mut given_up = vec![false; problem.partitions.len()];
        hopeless.iter().for_each(|&id| given_up[id] = true);
        for id in problem.partition_ids() {
            given_up[id] |= problem.service_of(id).affinity.is_some_and(|affinity| given_up[affinity.parent]);
        }
        let (hard, soft) = (self.breaking(|rule| rule != Rule::UpgradeDomain), self.breaking(|_| true));
        let yielding: Vec<bool> = problem.partition_ids().map(|id| given_up[id] || (soft[id] && !hard[id])).collect();
        // First all but the hopeless partitions are repaired. Failing that, upgrade domains stay broken; failing that too,
        // overloads are only lessened.
        let has_hope = !hopeless.is_empty() || !is_infeasible;
        let _ = (has_hope && self.solve(given_up.clone(), Leniency::Strict, false))
            || (yielding != given_up && self.solve(yielding.clone(), Leniency::Strict, false))
            || (self.is_overloaded() && self.solve(yielding, Leniency::Relieving, false));
        for _ in 0..ROUNDS {
            let before = self.harm().rank;
            let oracle = self.oracle.within(self.oracle.deadline.left() / MEND_SHARES);
            self.offer(mend::mend(self.subject, &oracle, self.layout.clone(), &self.report));
            if self.is_overloaded() {
                self.solve(self.breaking(|_| true), Leniency::Relieving, false);
            }
            if self.harm().rank == before || !self.is_overloaded() {
                break;
            }
        }
        self.solve(self.breaking(|_| true), Leniency::Full, true);
    }

    /// By partition, whether it, or a group or sharing limit that it is in, breaks a rule that passes `test`.
    fn breaking(&self, test: impl Fn(Rule) -> bool) -> Vec<bool> {
        let problem = self.subject.problem;
        let (mut partitions, mut couplings) =
            (vec![false; problem.partitions.len()], vec![false; problem.couplings().len()]);
        for violation in self.report.violations.iter().filter(|violation| test(violation.rule)) {
            violation.partition.into_iter().for_each(|id| partitions[id] = true);
            violation.coupling.into_iter().for_each(|id| couplings[id] = true);
        }
        for id in problem.partition_ids() {
            partitions[id] |= problem.couplings_of(id).iter().any(|&coupling| couplings[coupling]);
        }
        partitions
    }

    fn is_overloaded(&self) -> bool {
        self.report.violations.iter().any(|violation| violation.rule == Rule::Capacity)
    }

    fn harm(&self) -> Harm {
        Harm::of_layout(self.subject.problem, &self.layout, &self.report)
    }

    /// Solves with the `frozen` partitions as they are, and returns whether the result was taken.
    fn solve(&mut self, frozen: Vec<bool>, leniency: Leniency, is_last: bool) -> bool {
        let (problem, options) = (self.subject.problem, self.options);
        // Each frozen partition gets a pool of its own.
        let pools = problem.pools.len() + frozen.iter().filter(|&&is_frozen| is_frozen).count();
        if !self.oracle.has_time_for_pools(problem, problem.partitions.len(), pools) {
            return false;
        }
        let tolerance = Tolerance { problem, layout: &self.layout, report: &self.report, frozen, leniency };
        let derived = tolerance.derive();
        let (start, spent) = tolerance.start(&derived);
        let max_move_cost = options.max_move_cost.map(|budget| Cost(budget.0.saturating_sub(spent.0)));
        if !count_shortfalls(&derived, Demand::Survival, max_move_cost).is_empty() {
            return false;
        }
        // What is proved of a derived problem is no evidence for the real one.
        let (warm_start, backend, certify) = (Some(start), Backend::Auto, false);
        let mut options = Options { max_move_cost, warm_start, backend, certify, ..options.clone() };
        let mut deadline = self.oracle.deadline.clone();
        if !is_last {
            (options.minimize, options.on_progress) = (Vec::new(), None);
            deadline = deadline
                .or_after((deadline.left() / REPAIR_SHARES).min(REPAIR_PATIENCE * self.oracle.patience(problem)));
        }
        let is_enough = move |progress: &Progress| {
            let is_relieved = !matches!(progress.objective, Objective::Unplaced | Objective::Reserve);
            !is_last && progress.value.is_some() && (leniency == Leniency::Strict || is_relieved)
        };
        let solved = solve_until(&derived, &options, &deadline, is_enough).ok().and_then(|outcome| outcome.layout);
        let restored = solved.map(|layout| tolerance.restore(&derived, layout));
        restored.is_some_and(|layout| self.offer(layout))
    }

    /// Takes `layout` if the checker finds it no worse.
    fn offer(&mut self, layout: Layout) -> bool {
        let problem = self.subject.problem;
        let report = check(problem, &layout).within(self.options.max_move_cost);
        let is_no_worse = Harm::of_layout(problem, &layout, &report).is_no_worse_than(&self.harm());
        if is_no_worse {
            (self.layout, self.report) = (layout, report);
        }
        is_no_worse
    }
}
