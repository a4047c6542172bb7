//! Whether the nodes that a loss leaves can take the load.
//!
//! One sum rules out the largest losses. Most others change no rule, and are repaired in their
//! [induced subproblem](InducedSubproblems). Any other becomes a whole problem, so that live domains and adaptive rules
//! are worked out anew. Either problem gets a greedy pass, and then the solver.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use quorate_models::{
    Description, Layout, NodeId, NodeState, Objective, PartitionId, Placement, Problem, Report, Subproblem, advance,
    check,
};

use super::induced::InducedSubproblems;
use super::totals::Totals;
use super::{Lack, ResilienceOptions, Room, Scenario, lack};
use crate::crew;
use quorate_solver::engine::{Answer, Deadline, count_replicas, decide, settles_unplaced, solve_until};
use quorate_solver::{Options, Technique, heuristics};

/// The largest single losses say the most, so this many go first in case time runs out.
const FOREMOST: usize = 16;
/// The least time that the solver gets for one loss.
const LEAST_PATIENCE: Duration = Duration::from_millis(40);
/// The further time that it gets for each replica in the problem.
const PATIENCE_PER_REPLICA: Duration = Duration::from_micros(20);
/// The most replicas that the threads hold in copies of the problem, unless [`FEWEST_COPIES`] have more.
const COPIED_REPLICAS: u32 = 1_000_000;
/// This many threads may each hold a copy, however large the problem is.
const FEWEST_COPIES: u32 = 2;
/// The share of the time limit for repairing the layout before any loss.
const BASE_SHARE: f64 = 0.25;
/// A greedy pass gets the solver's least time for a loss, divided by this.
const GUESS_SHARES: u32 = 4;

/// A guess that is not legal.
struct Miss {
    layout: Layout,
    /// The nodes on which it breaks a rule.
    crowded: Vec<NodeId>,
}

/// The cluster before any loss, with its layout repaired if that was possible.
pub(super) struct Base<'a> {
    pub(super) problem: Cow<'a, Problem>,
    report: Report,
    /// The replicas that are unplaced even then.
    pub(super) tolerated: u64,
}

struct Assessor<'a> {
    base: &'a Problem,
    tolerated: u64,
    deadline: Deadline,
    threads: usize,
}

/// Works out the [`Room`] after each of `scenarios`, the cheap ways first, for as long as time lasts.
pub(super) fn assess(
    problem: &Problem,
    layout: &Layout,
    scenarios: &mut [Scenario],
    deadline: &Deadline,
    options: &ResilienceOptions,
) {
    let Some(Base { problem: base, report, tolerated }) =
        Base::new(problem, layout, &solver_options(options), &deadline.share(BASE_SHARE))
    else {
        return;
    };
    let threads = count_copies(&base, options.threads);
    let is_legal = report.violations.is_empty();
    let assessor = Assessor { base: &base, tolerated, deadline: deadline.clone(), threads };
    let mut open: Vec<&mut Scenario> = scenarios.iter_mut().collect();
    if is_legal && tolerated == 0 {
        let totals = Totals::new(&base);
        assessor.decide_each(&mut open, || (), |(), lost, _| totals.lack(lost).map_or(Room::Unknown, Room::No));
    }
    open.sort_by_key(|scenario| (!scenario.loss.is_single(), Reverse(scenario.nodes.len())));
    let singles = open.partition_point(|scenario| scenario.loss.is_single());
    let mut later = open.split_off(singles.min(FOREMOST));
    let induced = is_legal.then(|| InducedSubproblems::new(&base, report.loads));
    for open in [&mut open, &mut later] {
        if let Some(induced) = &induced {
            assessor.decide_each(open, || None, |small, lost, _| assessor.repair_locally(induced, lost, small));
        }
        assessor.decide_in_whole(open, |problem, _| assessor.judge(problem, Duration::ZERO));
    }
    open.append(&mut later);
    open.sort_by_key(|scenario| scenario.nodes.len());
    assessor.decide_in_whole(&mut open, |problem, share| assessor.judge(problem, share));
}

/// How many of the `threads` may each work on a copy of `problem`.
pub(crate) fn count_copies(problem: &Problem, threads: Option<NonZeroUsize>) -> usize {
    crew::count_threads(threads).min((COPIED_REPLICAS / count_replicas(problem).max(1)).max(FEWEST_COPIES) as usize)
}

pub(super) fn solver_options(options: &ResilienceOptions) -> Options {
    let ResilienceOptions { time_limit, threads, .. } = *options;
    Options { time_limit, threads, stop: Arc::clone(&options.stop), ..Options::default() }
}

impl<'a> Base<'a> {
    /// The cluster with `layout` as today's, made legal and as complete as can be.
    pub(super) fn new(problem: &'a Problem, layout: &Layout, options: &Options, deadline: &Deadline) -> Option<Self> {
        let mut problem = if *layout == Layout::today(problem) {
            Cow::Borrowed(problem)
        } else {
            Cow::Owned(Problem::new(advance(problem, layout)).ok()?)
        };
        let mut report = check(&problem, &Layout::today(&problem));
        if (!report.violations.is_empty() || report.values[Objective::Unplaced] > 0)
            && let Some(layout) = solve_until(&problem, options, deadline, settles_unplaced).ok()?.layout
        {
            problem = Cow::Owned(Problem::new(advance(&problem, &layout)).ok()?);
            report = check(&problem, &Layout::today(&problem));
        }
        let tolerated = if report.violations.is_empty() { report.values[Objective::Unplaced] } else { 0 };
        Some(Self { problem, report, tolerated })
    }
}

impl Assessor<'_> {
    /// Gives `judge` its thread's workspace, each open loss and its share of the time. Those left unknown stay `open`.
    fn decide_each<W>(
        &self,
        open: &mut Vec<&mut Scenario>,
        workspace: impl Fn() -> W + Sync,
        judge: impl Fn(&mut W, &[NodeId], Duration) -> Room + Sync,
    ) {
        let decide = |workspace: &mut W, index: usize| match self.deadline.left() {
            Duration::ZERO => Room::Unknown,
            time => judge(workspace, &open[index].nodes, time / (open.len() - index).div_ceil(self.threads) as u32),
        };
        let answers = crew::share_out(open.len(), self.threads, workspace, decide);
        open.iter_mut().zip(answers).for_each(|(scenario, answer)| scenario.harm.room = answer);
        open.retain(|scenario| scenario.harm.room == Room::Unknown);
    }

    /// Gives `judge` the whole problem after each open loss.
    fn decide_in_whole(&self, open: &mut Vec<&mut Scenario>, judge: impl Fn(&Problem, Duration) -> Room + Sync) {
        let after_loss = |description: &mut Arc<Description>, lost: &[NodeId], share| {
            let nodes = &mut Arc::make_mut(description).nodes;
            nodes.iter_mut().zip(&self.base.description.nodes).for_each(|(node, base)| node.state = base.state);
            lost.iter().for_each(|&node| nodes[node].state = NodeState::Down);
            Problem::new(Arc::clone(description)).map_or(Room::Unknown, |problem| judge(&problem, share))
        };
        self.decide_each(open, || Arc::clone(&self.base.description), after_loss);
    }

    /// Tries to place anew only what the nodes `lost` held. That can show that there is room, but never that there is none.
    fn repair_locally(&self, induced: &InducedSubproblems, lost: &[NodeId], small: &mut Option<Subproblem>) -> Room {
        if !induced.covers(lost) {
            return Room::Unknown;
        }
        let ids = induced.touched(lost, &[]);
        if ids.is_empty() {
            return Room::Yes;
        }
        let small = small.get_or_insert_with(|| Subproblem::of(self.base, &[]));
        let mut spare = induced.cut_out(&ids, lost, small);
        let Err(miss) = self.guess(small, Vec::new(), spare) else { return Room::Yes };
        if let Some(Miss { layout, crowded }) = miss.filter(|miss| !miss.crowded.is_empty()) {
            let wider = induced.touched(lost, &crowded);
            let start = ids.iter().map(|id| PartitionId::new(wider.partition_point(|other| other < id)));
            spare = induced.cut_out(&wider, lost, small);
            if self.guess(small, start.zip(layout.placements).collect(), spare).is_ok() {
                return Room::Yes;
            }
        }
        // With most partitions in it, a search takes as long here as on the whole cluster, where it has more freedom.
        if 2 * small.partitions.len() > self.base.partitions.len() {
            return Room::Unknown;
        }
        // What does not fit here may still fit once other partitions move.
        if self.search(small, spare, Duration::ZERO) == Room::Yes { Room::Yes } else { Room::Unknown }
    }

    /// Decides the whole `problem` after a loss: by a sum, by a greedy pass, or by solving for `time`.
    fn judge(&self, problem: &Problem, time: Duration) -> Room {
        match lack::prove_lack(problem, self.tolerated) {
            Some(lack) => Room::No(lack),
            None if self.guess(problem, Vec::new(), self.tolerated).is_ok() => Room::Yes,
            None => self.search(problem, self.tolerated, time),
        }
    }

    /// Succeeds if a greedy pass finds a layout that the checker accepts, with at most `spare` replicas unplaced.
    fn guess(&self, problem: &Problem, start: Vec<(PartitionId, Placement)>, spare: u64) -> Result<(), Option<Miss>> {
        let deadline = self.deadline.or_after(patience(problem) / GUESS_SHARES);
        let layout = heuristics::complete(problem, start, spare, &deadline).ok_or(None)?;
        let report = check(problem, &layout);
        if report.violations.is_empty() && report.values[Objective::Unplaced] <= spare {
            return Ok(());
        }
        Err(Some(Miss { layout, crowded: report.violations.iter().filter_map(|violation| violation.node).collect() }))
    }

    /// Gives the solver `time`, but at least what an easy problem may take.
    fn search(&self, problem: &Problem, spare: u64, time: Duration) -> Room {
        // Nobody reads the layout, so it is not tidied.
        let options =
            Options { threads: Some(NonZeroUsize::MIN), without: vec![Technique::Tidying], ..Options::default() };
        match decide(problem, spare, &options, &self.deadline.or_after(time.max(patience(problem)))) {
            Answer::Possible(_) => Room::Yes,
            Answer::Impossible => Room::No(Lack::Layout),
            Answer::Undecided => Room::Unknown,
        }
    }
}

/// The time that an easy problem of this size may take the solver.
pub(crate) fn patience(problem: &Problem) -> Duration {
    LEAST_PATIENCE + PATIENCE_PER_REPLICA * count_replicas(problem)
}
