//! The best layout and the best bounds, shared by everything that works on one problem.
//!
//! A layout gets in the shared state only through the checker. A bound is stored with the ceilings on
//! earlier objectives that its proof assumed, and counts only for layouts within them.
//! Each checked layout is held to every bound, and each bound to the incumbent. If one is below
//! the other, the run ends with an internal error.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use quorate_models::open_ceilings;
use quorate_models::{Layout, Objective, Problem, Report, Values, check};

use crate::{Measured, Options, Outcome, Progress, SolveError, Status};

/// What tidying and checking the last layout take, for each partition and each move.
const FINISHING_TIME: Duration = Duration::from_micros(4);

/// A legal layout.
pub struct Incumbent {
    pub layout: Layout,
    pub report: Report,
    /// Its objectives in order, then its moves and its swaps, which break ties.
    rank: Vec<u64>,
}

/// The first objective whose bound has not met its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stage {
    pub objective: Objective,
    /// The proved optima of the earlier objectives, and the budget; `u64::MAX` for the rest.
    pub ceilings: Values,
    /// The incumbent's value, if there is an incumbent.
    pub value: Option<u64>,
    pub bound: u64,
}

struct Proof {
    objective: Objective,
    ceilings: Values,
    bound: u64,
}

#[derive(Default)]
struct State {
    best: Option<Arc<Incumbent>>,
    proofs: Vec<Proof>,
    history: Vec<Progress>,
    /// The first sign that something in the shared state may be false.
    fault: Option<String>,
}

pub struct SharedState<'a> {
    pub problem: &'a Problem,
    pub options: &'a Options,
    /// The objectives, in the order in which they are minimised.
    pub order: Vec<Objective>,
    started: Instant,
    /// The most that any incumbent has had, so that time which is up stays up.
    moves: AtomicU32,
    state: Mutex<State>,
    settled: AtomicBool,
    aborted: AtomicBool,
}

impl<'a> SharedState<'a> {
    /// The bound that says no layout exists within the ceilings.
    pub const IMPOSSIBLE: u64 = u64::MAX;

    pub fn new(problem: &'a Problem, options: &'a Options) -> Self {
        Self {
            problem,
            options,
            order: Objective::order(problem, &options.minimize),
            started: Instant::now(),
            moves: AtomicU32::new(0),
            state: Mutex::default(),
            settled: AtomicBool::new(false),
            aborted: AtomicBool::new(false),
        }
    }

    /// Whether to stop: all is proved, time is up, or the user said so.
    pub fn is_over(&self) -> bool {
        self.settled.load(Relaxed) || self.is_interrupted()
    }

    pub fn is_interrupted(&self) -> bool {
        // A stop stays in force even if the caller lowers the flag, as work that it cut short must not pass for complete.
        if self.options.stop.load(Relaxed) {
            self.abort();
        }
        self.aborted.load(Relaxed) || self.time_left().is_zero()
    }

    /// Whether the user has said stop, or the time that is kept for finishing is used up too.
    pub fn is_overdue(&self) -> bool {
        self.options.stop.load(Relaxed) || self.started.elapsed() >= self.options.time_limit
    }

    /// Ends the run, without raising the caller's own flag.
    pub fn abort(&self) {
        self.aborted.store(true, Relaxed);
    }

    /// Ends the run with an internal error in place of its outcome.
    pub fn fail(&self, fault: String) {
        self.state().fault.get_or_insert(fault);
        self.abort();
    }

    pub fn time_left(&self) -> Duration {
        let limit = self.options.time_limit;
        let finishing = FINISHING_TIME * (self.problem.partitions.len() as u32 + self.moves.load(Relaxed));
        (limit - finishing.min(limit / 2)).saturating_sub(self.started.elapsed())
    }

    pub fn best(&self) -> Option<Arc<Incumbent>> {
        self.state().best.clone()
    }

    /// The incumbent, if it is within `ceilings`.
    pub fn best_within(&self, ceilings: &Values) -> Option<Arc<Incumbent>> {
        self.best().filter(|best| is_within(&best.report.values, ceilings))
    }

    /// Takes `layout` if it is legal and no worse than the incumbent. Returns whether it is legal.
    pub fn offer(&self, layout: Layout) -> bool {
        self.submit(layout).is_some()
    }

    /// Like [`SharedState::offer`], but returns the checked layout, whether or not it is now the incumbent.
    pub fn submit(&self, layout: Layout) -> Option<Arc<Incumbent>> {
        let report = check(self.problem, &layout).within(self.options.max_move_cost);
        if !report.violations.is_empty() {
            return None;
        }
        let (mut moves, mut swaps) = (0, 0);
        for (partition, placement) in self.problem.partitions.iter().zip(&layout.placements) {
            for &replica in placement {
                moves += u64::from(partition.moves(replica));
                swaps += u64::from(partition.swaps(replica));
            }
        }
        let mut rank = report.values.ranked(&self.order);
        rank.extend([moves, swaps]);
        let checked = Arc::new(Incumbent { layout, report, rank });
        let mut state = self.state();
        if let Some(fault) = state.proofs.iter().find_map(|proof| proof.contradiction(&checked)) {
            drop(state);
            self.fail(fault);
        } else if state.best.as_ref().is_none_or(|best| checked.rank <= best.rank) {
            state.best = Some(Arc::clone(&checked));
            self.moves.fetch_max(moves as u32, Relaxed);
            self.announce(state);
        }
        Some(checked)
    }

    /// Records that every legal layout within `ceilings` has at least `bound` of `objective`.
    pub fn prove(&self, objective: Objective, ceilings: &Values, bound: u64) {
        let (mut state, proof) = (self.state(), Proof { objective, ceilings: *ceilings, bound });
        if let Some(fault) = state.best.as_ref().and_then(|best| proof.contradiction(best)) {
            drop(state);
            self.fail(fault);
        } else if bound > state.bound(objective, ceilings) {
            state.proofs.retain(|proof| proof.objective != objective || proof.ceilings != *ceilings);
            state.proofs.push(proof);
            self.announce(state);
        }
    }

    /// Records that no legal layout exists.
    pub fn prove_infeasible(&self) {
        self.prove(Objective::Unplaced, &self.open_ceilings(), Self::IMPOSSIBLE);
    }

    /// Records that no legal layout is within `ceilings`, as a bound on the last objective that has one.
    pub fn refute(&self, ceilings: &Values) {
        let open = self.open_ceilings();
        match self.order.iter().rfind(|&&objective| ceilings[objective] < open[objective]) {
            None => self.prove_infeasible(),
            Some(&last) => {
                let mut earlier = *ceilings;
                earlier[last] = open[last];
                self.prove(last, &earlier, ceilings[last] + 1);
            }
        }
    }

    /// The best proved bound on `objective` among the legal layouts within `ceilings`.
    pub fn bound(&self, objective: Objective, ceilings: &Values) -> u64 {
        self.state().bound(objective, ceilings)
    }

    /// The ceilings that every legal layout is within: only the budget.
    pub fn open_ceilings(&self) -> Values {
        open_ceilings(self.options.max_move_cost)
    }

    /// What to work on; `None` once the incumbent is proved optimal or the problem infeasible.
    pub fn stage(&self) -> Option<Stage> {
        self.stages(&self.state()).into_iter().find(Stage::is_open)
    }

    /// Every objective that has a gap, under the incumbent's values of those before it.
    pub fn open_stages(&self) -> Vec<Stage> {
        self.stages(&self.state()).into_iter().filter(Stage::is_open).collect()
    }

    /// Each objective under the incumbent's values of those before it; only the first, with no incumbent.
    fn stages(&self, state: &State) -> Vec<Stage> {
        let values = state.best.as_ref().map(|best| best.report.values);
        let mut ceilings = self.open_ceilings();
        let mut stages = Vec::new();
        for &objective in &self.order {
            let value = values.map(|values| values[objective]);
            stages.push(Stage { objective, ceilings, value, bound: state.bound(objective, &ceilings) });
            let Some(value) = value else { break };
            ceilings[objective] = value;
        }
        stages
    }

    pub fn finish(self) -> Result<Outcome, SolveError> {
        let stages = self.stages(&self.state());
        let state = self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Some(fault) = state.fault {
            return Err(SolveError::Internal(fault));
        }
        let objectives: Vec<Measured> = (stages.iter())
            .filter_map(|stage| Some(Measured { objective: stage.objective, value: stage.value?, bound: stage.bound }))
            .collect();
        let status = match (&state.best, stages.iter().any(Stage::is_open)) {
            (Some(_), false) => Status::Optimal,
            (Some(_), true) => Status::Feasible,
            (None, false) => Status::Infeasible,
            (None, true) => Status::Unknown,
        };
        let best = state.best.and_then(Arc::into_inner);
        let (layout, report) = best.map(|best| (best.layout, best.report)).unzip();
        Ok(Outcome { status, layout, report, objectives, history: state.history })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn announce(&self, mut state: MutexGuard<State>) {
        let stages = self.stages(&state);
        let open = stages.iter().find(|stage| stage.is_open());
        self.settled.store(open.is_none(), Relaxed);
        let Some(stage) = open.or(stages.last()).filter(|stage| stage.bound != Self::IMPOSSIBLE) else { return };
        let Stage { objective, value, bound, .. } = *stage;
        if state
            .history
            .last()
            .is_some_and(|last| (last.objective, last.value, last.bound) == (objective, value, bound))
        {
            return;
        }
        let progress = Progress { elapsed: self.started.elapsed(), objective, value, bound };
        state.history.push(progress);
        drop(state);
        if let Some(hook) = &self.options.on_progress {
            hook(&progress);
        }
    }
}

impl Stage {
    fn is_open(&self) -> bool {
        self.bound < self.value.unwrap_or(SharedState::IMPOSSIBLE)
    }
}

impl Proof {
    /// What is wrong, if the legal layout `checked` shows this to be false.
    fn contradiction(&self, checked: &Incumbent) -> Option<String> {
        let (values, objective) = (&checked.report.values, self.objective);
        (values[objective] < self.bound && is_within(values, &self.ceilings))
            .then(|| false_bound(objective, self.bound, values[objective]))
    }
}

/// The fault that `bound` was proved although a legal layout has the lower `value`.
pub fn false_bound(objective: Objective, bound: u64, value: u64) -> String {
    let claim = match bound {
        SharedState::IMPOSSIBLE => "no such layout exists".into(),
        _ => format!("the least is {}", objective.format(bound)),
    };
    format!("a checked layout has {objective} {}, against a proof that {claim}", objective.format(value))
}

fn is_within(values: &Values, ceilings: &Values) -> bool {
    Objective::ALL.into_iter().all(|each| values[each] <= ceilings[each])
}

impl State {
    fn bound(&self, objective: Objective, ceilings: &Values) -> u64 {
        let applies = |proof: &&Proof| proof.objective == objective && is_within(ceilings, &proof.ceilings);
        self.proofs.iter().filter(applies).map(|proof| proof.bound).max().unwrap_or(0)
    }
}
