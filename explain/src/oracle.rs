//! Decides questions: by counting if it can, else by solving for a short while.

use std::num::NonZeroUsize;
use std::time::Duration;

use quorate_models::{Cost, NodeState, PartitionId, Problem, Spread, Subproblem, Target, Tree};

use super::counting::count_shortfalls;
use super::question::{Demand, Question, Subject};
use quorate_solver::engine::Deadline;
use quorate_solver::engine::{Answer, count_replicas, decide, settles_unplaced, solve_until};
use quorate_solver::linear::model_size;
use quorate_solver::{Backend, Options, Outcome, Progress, Status};

/// One question gets the time limit divided by this, so a longer limit also buys a more patient explanation.
const QUESTION_SHARES: u32 = 500;
/// The least time that one question gets.
const LEAST_PATIENCE: Duration = Duration::from_millis(100);
/// The further time that a question gets for each replica in it.
const PATIENCE_PER_REPLICA: Duration = Duration::from_micros(10);
/// The time that making a question's problem is expected to take for each partition. Nothing looks at the clock meanwhile.
const SETUP_PER_PARTITION: Duration = Duration::from_micros(2);
/// The time that it is expected to take for each pool.
const SETUP_PER_POOL: Duration = Duration::from_micros(20);
/// The further time for each node of each pool, as a pool has a bit for each node.
const SETUP_PER_NODE: Duration = Duration::from_nanos(2);
/// Below this many replicas, starting threads costs more than they gain.
const FEW_REPLICAS: u32 = 5_000;
/// Up to this many variables, HiGHS gets a question that the fast path left open.
const FEW_VARIABLES: usize = 200;
/// The time for finding the most replicas that a lone partition can have, in ordinary questions.
const PLACE_MOST_PATIENCE: u32 = 8;

/// Answers questions until its deadline. Its patience is the time that one question may take.
#[derive(Clone)]
pub(super) struct Oracle {
    pub(super) deadline: Deadline,
    patience: Duration,
    threads: Option<NonZeroUsize>,
}

impl Oracle {
    pub(super) fn new(options: &Options, deadline: Deadline) -> Self {
        Self {
            deadline,
            patience: (options.time_limit / QUESTION_SHARES).max(LEAST_PATIENCE),
            threads: options.threads,
        }
    }

    /// How long one question about all of `problem` may take.
    pub(super) fn patience(&self, problem: &Problem) -> Duration {
        self.patience + PATIENCE_PER_REPLICA * count_replicas(problem)
    }

    /// The same oracle, with a deadline that is at most `time` away.
    pub(super) fn within(&self, time: Duration) -> Self {
        Self { deadline: self.deadline.or_after(time), ..self.clone() }
    }

    /// Whether the time that is left is enough to set up a question about so many `partitions` of `problem`.
    pub(super) fn has_time_for(&self, problem: &Problem, partitions: usize) -> bool {
        let pools = partitions.min(problem.pools.len());
        let per_pool = SETUP_PER_POOL + SETUP_PER_NODE * problem.nodes.len() as u32;
        self.deadline.left() > SETUP_PER_PARTITION * partitions as u32 + per_pool * pools as u32
    }

    /// Decides `question`. A layout in the answer has the question's partitions, in their order.
    pub(super) fn ask(&self, subject: &Subject, question: &Question) -> Answer {
        if !self.has_time_for(subject.problem, question.partitions.len()) {
            return Answer::Undecided;
        }
        let budget = subject.budget_in(question);
        let derived = without_misfits(subject.derive(question));
        if !count_shortfalls(&derived, question.demand, budget).is_empty() {
            return Answer::Impossible;
        }
        // The fast path takes every usable node to be in a live domain. Only the linear model does without that.
        let confined = confine_to_live_domains(&derived);
        match self.decide(confined.as_ref().unwrap_or(&derived), question.demand, budget, Backend::Auto) {
            found @ Answer::Possible(_) => found,
            Answer::Impossible if confined.is_none() => Answer::Impossible,
            Answer::Undecided if confined.is_none() && model_size(&derived) > FEW_VARIABLES => Answer::Undecided,
            _ => self.decide(&derived, question.demand, budget, Backend::Ilp),
        }
    }

    /// Like [`Oracle::ask`] with nothing lifted but the budget, for a layout that is proved to place the most.
    pub(super) fn place_most(&self, subject: &Subject, question: &Question) -> Answer {
        let derived = without_misfits(subject.derive(question));
        // Every later question builds on this answer.
        let patient = Self { patience: PLACE_MOST_PATIENCE * self.patience, ..self.clone() };
        match patient.solve(&derived, Options::default(), settles_unplaced) {
            Some(Outcome { status: Status::Infeasible, .. }) => Answer::Impossible,
            Some(Outcome { layout: Some(layout), objectives, .. }) if objectives[0].value == objectives[0].bound => {
                Answer::Possible(layout)
            }
            _ => Answer::Undecided,
        }
    }

    /// Solves `problem` for as long as one question may take. An internal error goes to [`Deadline::check`].
    pub(super) fn solve(
        &self,
        problem: &Problem,
        options: Options,
        is_enough: impl Fn(&Progress) -> bool + Send + Sync + 'static,
    ) -> Option<Outcome> {
        let (options, deadline) = self.allot(problem, options);
        solve_until(problem, &options, &deadline, is_enough).ok()
    }

    fn decide(&self, derived: &Problem, demand: Demand, max_move_cost: Option<Cost>, backend: Backend) -> Answer {
        let (options, deadline) = self.allot(derived, Options { max_move_cost, backend, ..Options::default() });
        decide(derived, demand.spare(), &options, &deadline)
    }

    /// The threads and the time for one question about `problem`.
    fn allot(&self, problem: &Problem, options: Options) -> (Options, Deadline) {
        let threads = if count_replicas(problem) < FEW_REPLICAS { Some(NonZeroUsize::MIN) } else { self.threads };
        (Options { threads, ..options }, self.deadline.or_after(self.patience(problem)))
    }
}

/// Takes from the pool of a lone partition the nodes that are too small for it, so that its flow alone decides.
fn without_misfits(derived: Problem) -> Problem {
    let [partition] = derived.partitions.as_slice() else { return derived };
    let loads = || partition.running.iter().map(|running| running.loads).chain([partition.fresh]);
    let too_small = |roles: &[bool]| {
        derived.nodes_where(|node| {
            let exceeds = |load| {
                let mut pairs = derived.load(load).iter().zip(&node.capacities);
                pairs.any(|(&amount, limit)| limit.is_some_and(|limit| u64::from(amount) > limit.normal))
            };
            node.state != NodeState::Paused && loads().all(|loads| roles.iter().all(|&role| exceeds(loads.of(role))))
        })
    };
    let (for_any, for_primary) = (too_small(&[false, true]), too_small(&[true]));
    let mut derived = Subproblem::from(derived);
    if derived.service_of(PartitionId(0)).target != Target::EveryNode {
        let pool = &mut derived.pools_mut()[0];
        pool.stay.difference_with(&for_any);
        pool.arrive.difference_with(&for_any);
        pool.primary.difference_with(&(&for_primary ^ &for_any));
    }
    derived.build()
}

/// `derived` without the usable nodes that lie outside the live domains of a rule, if there are any.
fn confine_to_live_domains(derived: &Problem) -> Option<Problem> {
    let mut is_ruled = vec![[false; 2]; derived.pools.len()];
    for service in &derived.services {
        Tree::BOTH.into_iter().for_each(|tree| is_ruled[service.pool][tree] |= service.spread[tree] != Spread::Free);
    }
    let mut confined = None;
    for (index, pool) in derived.pools.iter().enumerate() {
        let is_outside = |&node: &usize| {
            Tree::BOTH.into_iter().any(|tree| is_ruled[index][tree] && derived.strays(pool, tree, node))
        };
        for node in pool.stay.ones().filter(is_outside) {
            let pool = &mut confined.get_or_insert_with(|| Subproblem::from(derived.clone())).pools_mut()[index];
            [&mut pool.eligible, &mut pool.stay, &mut pool.arrive].into_iter().for_each(|set| set.remove(node));
        }
    }
    confined.map(Subproblem::build)
}
