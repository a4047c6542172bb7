//! The best layout and the best bounds, shared by everything that works on one problem.
//!
//! A layout gets in the shared state only through the checker. A bound is stored with the ceilings on
//! earlier objectives that its proof assumed, and counts only for layouts within them.
//! Each checked layout is held to every bound, and each bound to the incumbent. If one is below
//! the other, the run ends with an internal error.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use quorate_models::open_ceilings;
use quorate_models::{Layout, Objective, Problem, Report, Values, check};

use crate::parameters::stalls::FINISHING_TIME;
use crate::{Bound, Ending, Evidence, Measured, Options, Outcome, Progress, SolveError, Statistics, Status, Technique};

/// A legal layout.
pub struct Incumbent {
    /// The layout.
    pub layout: Layout,
    /// What the checker found in it.
    pub report: Report,
    /// Its objectives in order, then its moves and its swaps, which break ties.
    rank: Vec<u64>,
}

/// The first objective whose bound has not met its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stage {
    /// The objective.
    pub objective: Objective,
    /// The proved optima of the earlier objectives, and the open ceilings; `u64::MAX` for the rest.
    pub ceilings: Values,
    /// The incumbent's value, if there is an incumbent.
    pub value: Option<u64>,
    /// The best bound under those ceilings.
    pub bound: u64,
}

#[derive(Default)]
struct State {
    best: Option<Arc<Incumbent>>,
    bounds: Vec<Bound>,
    statistics: Statistics,
    history: Vec<Progress>,
    /// The first sign that something in the shared state may be false.
    fault: Option<String>,
}

/// The incumbent and the bounds of one run.
pub struct SharedState<'a> {
    /// The problem.
    pub problem: &'a Problem,
    /// How to solve it.
    pub options: &'a Options,
    /// The objectives, in the order in which they are minimised.
    pub order: Vec<Objective>,
    started: Instant,
    /// The most that any incumbent has had, so that time which is up stays up.
    moves: AtomicU32,
    state: Mutex<State>,
    settled: AtomicBool,
    aborted: AtomicBool,
    /// The run that this one works for, if any.
    relay: Option<&'a dyn Upstream>,
    ending: OnceLock<Ending>,
    /// The values of today's layout, once a gap has been measured.
    today: OnceLock<Values>,
}

impl<'a> SharedState<'a> {
    /// The bound that says no layout exists within the ceilings.
    pub const IMPOSSIBLE: u64 = u64::MAX;

    /// The state of a run that starts now.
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
            relay: None,
            ending: OnceLock::new(),
            today: OnceLock::new(),
        }
    }

    /// The state of a run that passes on what it finds.
    pub(crate) fn relaying(problem: &'a Problem, options: &'a Options, relay: &'a dyn Upstream) -> Self {
        Self { relay: Some(relay), ..Self::new(problem, options) }
    }

    /// Whether to stop: all is proved, time is up, or the user said so.
    pub fn is_over(&self) -> bool {
        self.settled.load(Relaxed) || self.is_interrupted()
    }

    /// Whether time is up, the user said stop, or the run has failed.
    pub fn is_interrupted(&self) -> bool {
        // A stop stays in force even if the caller lowers the flag, as work that it cut short must not pass for complete.
        if self.options.stop.load(Relaxed) || self.relay.is_some_and(Upstream::is_over) {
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

    /// Ends the run for this `reason`, which its outcome gives.
    pub(crate) fn end(&self, reason: Ending) {
        self.ending.get_or_init(|| reason);
        self.abort();
    }

    /// Whether `stage` has a value that is proved to be within `gap` of the optimum.
    pub(crate) fn is_near(&self, &Stage { objective, value, bound, .. }: &Stage, gap: f64) -> bool {
        let today = || self.today.get_or_init(|| Values::today(self.problem));
        value.is_some_and(|value| value <= bound || Measured { objective, value, bound }.gap(today()) <= gap)
    }

    /// Ends the run with an internal error in place of its outcome.
    pub fn fail(&self, fault: String) {
        self.relay.iter().for_each(|relay| relay.whole().fail(fault.clone()));
        self.state().fault.get_or_insert(fault);
        self.abort();
    }

    /// The time until the limit, less what finishing takes.
    pub fn time_left(&self) -> Duration {
        let limit = self.options.time_limit;
        let finishing = FINISHING_TIME * (self.problem.partitions.len() as u32 + self.moves.load(Relaxed));
        (limit - finishing.min(limit / 2)).saturating_sub(self.started.elapsed())
    }

    /// The time until the limit itself.
    pub(crate) fn time_to_limit(&self) -> Duration {
        self.options.time_limit.saturating_sub(self.started.elapsed())
    }

    /// The incumbent.
    pub fn best(&self) -> Option<Arc<Incumbent>> {
        self.state().best.clone()
    }

    /// The incumbent, if it is within `ceilings`.
    pub fn best_within(&self, ceilings: &Values) -> Option<Arc<Incumbent>> {
        self.best().filter(|best| best.report.values.is_within(ceilings))
    }

    /// Takes `layout` if it is legal and no worse than the incumbent. Returns whether it is legal.
    pub fn offer(&self, layout: Layout, source: Technique) -> bool {
        self.submit(layout, source).is_some()
    }

    /// Like [`SharedState::offer`], but returns the checked layout, whether or not it is now the incumbent.
    pub fn submit(&self, layout: Layout, source: Technique) -> Option<Arc<Incumbent>> {
        let report = check(self.problem, &layout).within(self.options.max_move_cost);
        report.violations.is_empty().then(|| self.accept(layout, report, source))
    }

    /// Takes `layout`, which the checker's `report` finds legal, if it is no worse than the incumbent.
    pub(crate) fn accept(&self, layout: Layout, report: Report, source: Technique) -> Arc<Incumbent> {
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
        if let Some(fault) = state.bounds.iter().find_map(|bound| contradiction(bound, &checked)) {
            drop(state);
            self.fail(fault);
        } else if state.best.as_ref().is_none_or(|best| checked.rank <= best.rank) {
            let is_better = state.best.replace(Arc::clone(&checked)).is_none_or(|best| checked.rank < best.rank);
            state.statistics.entry(source).or_default().layouts += u64::from(is_better);
            self.moves.fetch_max(moves as u32, Relaxed);
            self.announce(state);
            if let Some(relay) = self.relay {
                relay.pass_layout(&checked, source);
                relay.steer(self);
            }
        }
        checked
    }

    /// Takes `bound` if it is stronger than what is known. One that is above its own ceiling refutes the ceilings.
    pub fn post(&self, bound: Bound) {
        let is_refutation = bound.value > bound.ceilings[bound.objective] || bound.value == Self::IMPOSSIBLE;
        self.record(if is_refutation { self.as_refutation(bound) } else { bound });
    }

    /// Takes `bound` as it is, if it is stronger than what is known.
    pub(crate) fn record(&self, bound: Bound) {
        let mut state = self.state();
        if let Some(fault) = state.best.as_ref().and_then(|best| contradiction(&bound, best)) {
            drop(state);
            return self.fail(fault);
        }
        let known = state.strongest(bound.objective, &bound.ceilings).map_or((0, u8::MAX), Bound::strength);
        if bound.strength() > known {
            state.statistics.entry(bound.source).or_default().bounds += u64::from(bound.value > known.0);
            // A weaker bound with an argument stays, as it may be the best that a certificate can show.
            let is_replaced = |old: &Bound| bound.is_argued() || !old.is_argued();
            let is_rival = |old: &Bound| old.objective == bound.objective && old.ceilings == bound.ceilings;
            state.bounds.retain(|old| !(is_rival(old) && is_replaced(old)));
            state.bounds.push(bound.clone());
            self.announce(state);
            if let Some(relay) = self.relay {
                relay.pass_bound(bound);
                relay.steer(self);
            }
        }
    }

    /// Records that no legal layout is within `ceilings`.
    pub fn refute(&self, ceilings: &Values, source: Technique, evidence: Evidence) {
        self.post(Bound {
            objective: Objective::Unplaced,
            ceilings: *ceilings,
            value: Self::IMPOSSIBLE,
            source,
            evidence,
        });
    }

    /// The claim that no legal layout is within the ceilings of `bound`, as a bound on the last objective that has one.
    fn as_refutation(&self, bound: Bound) -> Bound {
        let (open, mut ceilings) = (self.open_ceilings(), bound.ceilings);
        match self.order.iter().rfind(|&&objective| ceilings[objective] < open[objective]) {
            None => Bound { objective: self.order[0], value: Self::IMPOSSIBLE, ..bound },
            Some(&last) => {
                let value = std::mem::replace(&mut ceilings[last], open[last]) + 1;
                Bound { objective: last, ceilings, value, ..bound }
            }
        }
    }

    /// Whether `technique` is switched on.
    pub(crate) fn uses(&self, technique: Technique) -> bool {
        !self.options.without.contains(&technique)
    }

    /// Counts one turn of `technique`, which did `work` since it `started`.
    pub(crate) fn tally(&self, technique: Technique, work: u64, started: Instant) {
        self.relay.iter().for_each(|relay| relay.whole().tally(technique, work, started));
        let mut state = self.state();
        let tally = state.statistics.entry(technique).or_default();
        (tally.steps, tally.work, tally.time) = (tally.steps + 1, tally.work + work, tally.time + started.elapsed());
    }

    /// How many better layouts and bounds `technique` has given so far.
    pub(crate) fn gains(&self, technique: Technique) -> u64 {
        self.state().statistics.get(&technique).map_or(0, |tally| tally.layouts + tally.bounds)
    }

    /// Takes a `turn` of a technique whose work is not counted.
    pub(crate) fn time<T>(&self, technique: Technique, turn: impl FnOnce() -> T) -> T {
        let (started, result) = (Instant::now(), turn());
        self.tally(technique, 0, started);
        result
    }

    /// The best proved bound on `objective` among the legal layouts within `ceilings`.
    pub fn bound(&self, objective: Objective, ceilings: &Values) -> u64 {
        self.state().bound(objective, ceilings)
    }

    /// Every bound that is known.
    pub(crate) fn bounds(&self) -> Vec<Bound> {
        self.state().bounds.clone()
    }

    /// The ceilings that every legal layout is within.
    pub fn open_ceilings(&self) -> Values {
        open_ceilings(self.problem, self.options.max_move_cost)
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

    /// Ends the run with what it has found and proved.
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
        let strongest = |stage: &Stage| state.strongest(stage.objective, &stage.ceilings).cloned();
        let bounds: Vec<Bound> = stages.iter().filter_map(strongest).collect();
        if self.options.certify {
            let argued = |stage: &Stage| {
                let own = state.applying(stage.objective, stage.ceilings).filter(|bound| bound.is_argued());
                own.max_by_key(|bound| bound.value).cloned()
            };
            self.options.records.keep_bounds(stages.iter().filter_map(argued).collect());
        }
        let best = state.best.and_then(Arc::into_inner);
        let (layout, report) = best.map(|best| (best.layout, best.report)).unzip();
        let ending = self.ending.into_inner().filter(|_| status == Status::Feasible);
        let State { history, statistics, .. } = state;
        Ok(Outcome { status, layout, report, objectives, history, bounds, statistics, ending })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn announce(&self, mut state: MutexGuard<State>) {
        let stages = self.stages(&state);
        let open = stages.iter().find(|stage| stage.is_open());
        self.settled.store(open.is_none(), Relaxed);
        if open.is_some() && self.options.gap.is_some_and(|gap| stages.iter().all(|stage| self.is_near(stage, gap))) {
            self.end(Ending::Gap);
        }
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

/// What a run on a derived problem tells the run that it works for.
pub(crate) trait Upstream: Sync {
    fn whole(&self) -> &SharedState<'_>;
    fn is_over(&self) -> bool;
    fn pass_layout(&self, checked: &Incumbent, source: Technique);
    fn pass_bound(&self, bound: Bound);
    /// Decides whether `run` goes on, after it has gained a layout or a bound.
    fn steer(&self, run: &SharedState);
}

impl Stage {
    /// Whether `imbalance` is its objective or has a ceiling, so that a technique which knows no bands is of little use.
    pub(crate) fn heeds_bands(&self) -> bool {
        self.objective == Objective::Imbalance || self.ceilings.ceiling(Objective::Imbalance).is_some()
    }

    /// Whether it has bands or a ceiling on `nodes`. Branch and price knows neither, so its patterns suggest no layouts.
    pub(crate) fn hides_from_trees(&self) -> bool {
        self.heeds_bands() || self.ceilings.ceiling(Objective::Nodes).is_some()
    }

    fn is_open(&self) -> bool {
        self.bound < self.value.unwrap_or(SharedState::IMPOSSIBLE)
    }
}

/// What is wrong, if the legal layout `checked` shows `bound` to be false.
fn contradiction(bound: &Bound, checked: &Incumbent) -> Option<String> {
    let (values, objective) = (&checked.report.values, bound.objective);
    (values[objective] < bound.value && values.is_within(&bound.ceilings))
        .then(|| format!("{} (from {})", false_bound(objective, bound.value, values[objective]), bound.source))
}

/// The fault that `bound` was proved although a legal layout has the lower `value`.
pub fn false_bound(objective: Objective, bound: u64, value: u64) -> String {
    let claim = match bound {
        SharedState::IMPOSSIBLE => "no such layout exists".into(),
        _ => format!("the least is {}", objective.format(bound)),
    };
    format!("a checked layout has {objective} {}, against a proof that {claim}", objective.format(value))
}

impl State {
    /// The bounds on `objective` that hold within `ceilings`.
    fn applying(&self, objective: Objective, ceilings: Values) -> impl Iterator<Item = &Bound> {
        self.bounds.iter().filter(move |bound| bound.objective == objective && ceilings.is_within(&bound.ceilings))
    }

    fn strongest(&self, objective: Objective, ceilings: &Values) -> Option<&Bound> {
        self.applying(objective, *ceilings).max_by_key(|bound| bound.strength())
    }

    fn bound(&self, objective: Objective, ceilings: &Values) -> u64 {
        self.strongest(objective, ceilings).map_or(0, |bound| bound.value)
    }
}
