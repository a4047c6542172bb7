//! Solves a problem and, beside the solver, explains whatever keeps it from being placed.
//!
//! The explanation sleeps until the shared state shows trouble: a bound on `unplaced`, an end without a
//! full layout, or a long wait for one. So it costs nothing when all is placed, and does not wait for
//! a solver that runs to its limit.

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use quorate_models::{Objective, PartitionId, Problem};

use super::conflict::Conflict;
use super::diagnosis::Diagnosis;
use super::minimal_core::Refuted;
use super::oracle::Oracle;
use super::question::{Demand, Question, Subject};
use super::remedy::add_remedies;
use quorate_solver::engine::Deadline;
use quorate_solver::engine::false_bound;
use quorate_solver::engine::{Answer, POLL, watch};
use quorate_solver::engine::{SharedState, work};
use quorate_solver::{Options, Outcome, SolveError, Technique};

/// The most conflicts that are cut down to a minimal core and reported.
const MOST_CONFLICTS: usize = 50;
/// The time that each pass over the partitions may take, on top of [`PASS_PATIENCE`].
const PASS_TIME: Duration = Duration::from_secs(2);
/// The further time for a pass, in questions about the whole problem.
const PASS_PATIENCE: u32 = 2;
/// A pass takes at most the time that is left, divided by this.
const PASS_SHARES: u32 = 2;
/// How long a full layout is awaited before explaining starts, in questions about the whole problem.
const WAIT_PATIENCE: u32 = 2;

/// Called with each conflict as soon as its minimal core is found, before any remedy is tried.
pub type ConflictHook<'a> = &'a (dyn Fn(&Conflict) + Sync);

/// Why a run could not place everything.
#[derive(Clone, Debug, Default)]
pub struct Explanation {
    /// The gravest conflicts.
    pub conflicts: Vec<Conflict>,
    /// How many more were proved.
    pub omitted: usize,
    /// No legal layout leaves fewer replicas unplaced.
    pub least_unplaced: u64,
}

/// Like [`solve`](quorate_solver::solve), and explains within the same time limit why replicas stay unplaced.
pub fn solve(
    problem: &Problem,
    options: &Options,
    on_conflict: ConflictHook,
) -> Result<(Outcome, Explanation), SolveError> {
    solve_and_explain(problem, options, on_conflict, |_| (), |_| false)
}

/// `prepare` may put in the shared state what is known already.
///
/// Solver and explanation both end once the shared state `is_enough`.
pub(super) fn solve_and_explain(
    problem: &Problem,
    options: &Options,
    on_conflict: ConflictHook,
    prepare: impl FnOnce(&SharedState),
    mut is_enough: impl FnMut(&SharedState) -> bool + Send,
) -> Result<(Outcome, Explanation), SolveError> {
    let deadline = Deadline::of(options);
    let own = Options { stop: Arc::new(deadline.is_past().into()), ..options.clone() };
    let shared = SharedState::new(problem, &own);
    prepare(&shared);
    let (is_moot, is_finished) = (Arc::new(AtomicBool::new(false)), AtomicBool::new(false));
    let oracle = Oracle::new(options, deadline.or_when(&own.stop).or_when(&is_moot));
    let explainer = Explainer { shared: &shared, is_finished: &is_finished, oracle, on_conflict };
    let is_over = || deadline.is_past() || is_enough(&shared);
    let (worked, explanation) = watch(&own.stop, is_over, || {
        std::thread::scope(|scope| {
            let explaining = scope.spawn(|| explainer.run());
            let worked = {
                let _finish = RaiseOnDrop(&is_finished);
                work(&shared)
            };
            is_moot.store(worked.is_err() || explainer.is_all_placed(), Relaxed);
            explaining.thread().unpark();
            (worked, explaining.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    });
    worked?;
    deadline.check()?;
    if let Some(unplaced) = shared.best().map(|best| best.report.values[Objective::Unplaced])
        && unplaced < explanation.least_unplaced
    {
        shared.fail(false_bound(Objective::Unplaced, explanation.least_unplaced, unplaced));
    }
    Ok((shared.finish()?, explanation))
}

/// Ends the explainer's wait even if the solver panics.
struct RaiseOnDrop<'a>(&'a AtomicBool);

impl Drop for RaiseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

struct Explainer<'a> {
    shared: &'a SharedState<'a>,
    is_finished: &'a AtomicBool,
    oracle: Oracle,
    on_conflict: ConflictHook<'a>,
}

impl Explainer<'_> {
    fn run(&self) -> Explanation {
        let (problem, mut explanation) = (self.shared.problem, Explanation::default());
        let long_wait = self.oracle.deadline.or_after((WAIT_PATIENCE * self.oracle.patience(problem)).min(PASS_TIME));
        self.wait_until(|| self.proved_unplaced() > 0 || self.is_all_placed() || long_wait.is_past());
        if self.is_all_placed() || (self.proved_unplaced() == 0 && self.oracle.deadline.is_past()) {
            return explanation;
        }
        // A soft rule never keeps a replica from being placed.
        let problem = problem.unmeasured();
        let subject = Subject::new(&problem, self.shared.options.max_move_cost);
        let mut diagnosis = Diagnosis::new(&subject);
        let mut found = diagnosis.try_alone(&self.pass());
        explanation.least_unplaced = diagnosis.unplaced_alone();
        if !self.oracle.deadline.is_past() {
            found.extend(diagnosis.count());
        }
        let is_joint = |refuted: &Refuted| refuted.alike.is_empty() || refuted.question.partitions.len() > 1;
        let mut has_joint = found.iter().any(is_joint);
        self.report(&subject, found, &mut explanation);
        // What counting missed, the solver may still prove.
        while !explanation.conflicts.iter().any(|conflict| conflict.demand == Demand::Survival) {
            let explained = if has_joint { SharedState::IMPOSSIBLE - 1 } else { explanation.least_unplaced };
            self.wait_until(|| self.proved_unplaced() > explained || self.is_all_placed());
            let refuted = match self.proved_unplaced() {
                SharedState::IMPOSSIBLE => diagnosis.survival(),
                proved if proved > explained => diagnosis.completion(),
                _ => break,
            };
            has_joint = true;
            self.report(&subject, vec![refuted], &mut explanation);
        }
        explanation.conflicts.sort_by_key(|conflict| conflict.demand != Demand::Survival);
        explanation.least_unplaced += u64::from(has_joint);
        explanation
    }

    /// Turns what was `found` impossible into conflicts with their remedies, the gravest first.
    fn report(&self, subject: &Subject, mut found: Vec<Refuted>, explanation: &mut Explanation) {
        if found.iter().any(|refuted| refuted.question.demand == Demand::Survival) {
            self.shared.refute(&self.shared.open_ceilings(), Technique::Explanation, self.oracle.deadline.evidence());
        }
        found.sort_by_key(|refuted| {
            let size = refuted.alike.len().max(refuted.question.partitions.len());
            (refuted.question.demand != Demand::Survival, Reverse(size))
        });
        let (oracle, mut conflicts) = (self.pass(), Vec::<Conflict>::new());
        for refuted in found {
            if let Some(same) = conflicts.iter_mut().find(|conflict| explains(conflict, &refuted, subject, &oracle)) {
                same.alike.extend(refuted.alike);
            } else if conflicts.len() < MOST_CONFLICTS {
                conflicts.push(refuted.into_minimal_core(subject, &oracle));
                conflicts.last().into_iter().for_each(self.on_conflict);
            } else {
                explanation.omitted += 1;
            }
        }
        conflicts.iter_mut().for_each(|conflict| conflict.alike.sort_unstable());
        let is_sole = explanation.conflicts.len() + conflicts.len() == 1;
        add_remedies(subject, &self.oracle, &mut conflicts, is_sole);
        explanation.conflicts.extend(conflicts);
    }

    /// The oracle for one pass over the partitions or the conflicts.
    fn pass(&self) -> Oracle {
        self.oracle.within(
            (PASS_TIME + PASS_PATIENCE * self.oracle.patience(self.shared.problem))
                .min(self.oracle.deadline.left() / PASS_SHARES),
        )
    }

    /// Returns early if the solver ends.
    fn wait_until(&self, condition: impl Fn() -> bool) {
        while !self.is_finished.load(Relaxed) && !condition() {
            std::thread::park_timeout(POLL);
        }
    }

    fn proved_unplaced(&self) -> u64 {
        self.shared.bound(Objective::Unplaced, &self.shared.open_ceilings())
    }

    fn is_all_placed(&self) -> bool {
        self.shared.best().is_some_and(|best| best.report.values[Objective::Unplaced] == 0)
    }
}

/// Whether `refuted` falls just as short as `conflict`, and is proved to do so under the same rules.
fn explains(conflict: &Conflict, refuted: &Refuted, subject: &Subject, oracle: &Oracle) -> bool {
    let Some((&known, &new)) = conflict.alike.first().zip(refuted.alike.first()) else { return false };
    let traits = |id: PartitionId| {
        let (partition, service) = (&subject.problem.partitions[id], subject.problem.service_of(id));
        (subject.exclusions.peer(partition.service), partition.wanted, service.spread, service.affinity)
    };
    let assumptions = || conflict.citations.iter().map(|citation| citation.assumption).collect();
    traits(known) == traits(new)
        && (conflict.demand, &conflict.shortfall) == (refuted.question.demand, &refuted.shortfall)
        && matches!(
            oracle.ask(subject, &Question { assumptions: assumptions(), ..refuted.question.clone() }),
            Answer::Impossible
        )
}
